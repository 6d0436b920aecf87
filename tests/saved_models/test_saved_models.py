"""Every saved model predicts as the release that wrote it did. `far/` has rows outside the data."""

import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import leastwise as lw
from leastwise.columns import encoding
from leastwise.maps import MAPS
from leastwise.methods import METHODS
from leastwise.model import extrapolation, target
from leastwise.model.format.file import FORMAT_VERSION
from leastwise.uncertainty import conformal, support

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("version-*/*.json"))
each_file = pytest.mark.parametrize(
    "file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}"
)


def assert_predicts_as_saved(model, file):
    for folder, level in (file.parent, 0.9), (file.parent / "far", 0.999):
        expected = pl.read_csv(folder / f"{file.stem}.csv").with_columns(
            pl.col("flags").fill_null("")
        )
        found = model.predict(folder / "queries.csv", level)
        assert_frame_equal(found, expected, rel_tol=1e-9, abs_tol=0)


@each_file
def test_a_model_predicts_as_it_did_and_again_once_saved_anew(file, tmp_path):
    assert_predicts_as_saved(model := lw.load(file), file)
    model.save(tmp_path)
    assert_predicts_as_saved(lw.load(tmp_path), file)


@each_file
def test_no_default_of_ours_changes_a_saved_model(file, monkeypatch):
    for module in encoding, extrapolation, target, conformal, support:
        for name, value in vars(module).items():
            if name.isupper() and name[0] == "_" and type(value) in (int, float):
                monkeypatch.setattr(module, name, 3 * value)
    assert_predicts_as_saved(lw.load(file), file)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_version_has_every_method_and_map_of_its_time(version):
    files = [json.loads(file.read_text()) for file in (HERE / f"version-{version}").glob("*.json")]
    assert {file["format_version"] for file in files} == {version}
    chosen = [file["model"] for file in files if "formula" not in file["model"]]
    assert (len(chosen) < len(files)) == (version > 1)
    methods, maps = ({model[key] for model in chosen} for key in ("method", "features"))
    count = len([*METHODS, "blend"]), len([*MAPS, "mixed"])
    assert (len(methods - {"mean"}), len(maps - {"none"})) == ((6, 7) if version == 1 else count)
    assert "mean" in methods


def test_a_model_that_has_drifted_from_its_schema_is_not_written(tmp_path):
    class Grown(lw.Model, frozen=True):
        extra: int = 0

    model = lw.load(FILES[0])
    with pytest.raises(ValueError, match="unknown field `extra`"):
        Grown(*(getattr(model, name) for name in model.__struct_fields__)).save(tmp_path)
    assert not list(tmp_path.iterdir())

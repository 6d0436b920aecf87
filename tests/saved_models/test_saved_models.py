from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import leastwise as lw
from leastwise.workflow.options import METHODS
from leastwise.workflow.storage import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("method", [*METHODS, "mean"])
def test_models_of_every_version_predict_as_they_did(version, method):
    folder = Path(__file__).parent / f"version-{version}"
    found = lw.load(folder / f"{method}.json").predict(folder / "queries.csv")
    assert_frame_equal(found, pl.read_csv(folder / f"{method}.csv"), rel_tol=1e-9, abs_tol=0)

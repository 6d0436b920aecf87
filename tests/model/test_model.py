import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.maps import MAPS
from leastwise.methods import METHODS
from tests.support import ROOT

PENGUINS = ROOT / "examples/penguins.csv"


@pytest.fixture(scope="module")
def houses():
    random = np.random.default_rng(0)
    area, town = random.uniform(50, 200, 300), random.choice(["Ash", "Elm", "Oak"], 300)
    price = np.exp(area**2 / 9000 + (town == "Oak") + random.normal(size=300) / 10)
    ids = [f"0{number}" for number in range(2134, 2434)]
    return pl.DataFrame({"id": ids, "area": area, "town": town, "price": price})


@pytest.fixture(scope="module")
def model(houses):
    return lw.compare(houses, "price", methods="ridge", features="squares", log_target=True).best


@pytest.mark.parametrize(
    "options",
    [
        *({"methods": m, "features": "linear"} for m in METHODS),
        *({"methods": "ridge", "features": f} for f in MAPS),
    ],
    ids=str,
)
def test_a_saved_model_predicts_exactly_as_before(tmp_path, options):
    result = lw.compare(PENGUINS, "body_mass_g", folds=3, **options)
    result.best.save(tmp_path / "model.json")
    assert lw.load(tmp_path).predict(PENGUINS).equals(result.best.predict(PENGUINS))
    holds_rows = options["methods"] in ("local", "gaussian-process")
    assert ("[39.1,18.7,181.0" in (tmp_path / "model.json").read_text()) == holds_rows
    assert any("holds training rows" in note for note in result.notes) == holds_rows


def test_predictions_match_columns_by_name_and_keep_the_rows(model, houses):
    expected = model.predict(houses)
    assert expected.columns == ["id", "prediction", "lower", "upper", "flags"]
    assert expected["id"].equals(houses["id"])
    shuffled = houses.select(
        pl.col("town").alias("TOWN"), pl.lit(1).alias("extra"), "area", "id"
    ).reverse()
    assert model.predict(shuffled).reverse().equals(expected)
    assert_allclose(model.predict(houses[7])[:, 1:4], expected[7, 1:4], rtol=1e-13)
    with pytest.raises(lw.InputError, match="lacks the column 'area'"):
        model.predict(houses.drop("area"))


def test_doubtful_rows_are_flagged(model):
    rows = pl.DataFrame({"area": [100, 900, None, 100], "town": ["Ash", "Ash", "Elm", "Yew"]})
    far = "outside range: area; held back from extrapolating"
    flags = ["", far, "imputed: area", "unseen category: town"]
    assert model.predict(rows)["flags"].to_list() == flags


def test_nothing_explodes_or_goes_negative_outside_the_data(model, houses):
    rows = pl.DataFrame({"area": [-5000.0, 0, 199, 260, 320, 380], "town": "Oak"})
    predictions = model.predict(rows, level=0.999)
    assert predictions["lower"].min() > 0
    # At the last row, the formula gives thousands of times the highest price.
    assert predictions["prediction"][5] < 60 * houses["price"].max() < predictions["upper"][5]
    steps = predictions["prediction"].diff()[-2:]
    assert_allclose(steps[0], steps[1])


def test_evaluate_scores_the_predictions(model, houses):
    scores, found = model.evaluate(houses, level=0.8), model.predict(houses, level=0.8)
    assert scores["n"] == 300
    assert scores["rmse"] == pytest.approx(lw.metrics.rmse(houses["price"], found["prediction"]))
    covered = (found["lower"] <= houses["price"]) & (houses["price"] <= found["upper"])
    assert scores["coverage"] == pytest.approx(covered.mean())
    assert 0.75 < scores["coverage"] < 0.87


def test_reformatting_a_model_file_does_no_harm(tmp_path, model, houses):
    model.save(path := tmp_path / "model.json")
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert lw.load(path).predict(houses).equals(model.predict(houses))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[1, 2]", "not a leastwise model"),
        (lambda text: text.replace('"format_version":', '"format_version":9'), "Upgrade"),
        (lambda text: text.replace('"training_rows":300', '"training_rows":301'), "checksum"),
    ],
)
def test_a_bad_model_file_is_explained(tmp_path, model, spoil, message):
    model.save(path := tmp_path / "model.json")
    path.write_text(spoil(path.read_text()))
    with pytest.raises(lw.InputError, match=message):
        lw.load(path)


def test_random_damage_is_refused_or_harmless(tmp_path, model, houses):
    model.save(path := tmp_path / "model.json")
    whole, expected, random = path.read_bytes(), model.predict(houses[:3]), np.random.default_rng(0)
    for place in [*range(0, 200, 3), *random.integers(len(whole), size=150)]:
        path.write_bytes(whole[:place] + random.bytes(int(random.integers(3))) + whole[place + 1 :])
        try:
            loaded = lw.load(path)
        except lw.InputError:
            continue
        assert loaded.predict(houses[:3]).equals(expected)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"decimals": ","}, "Did you mean 'decimal'"),
        ({"folds": 3}, "no option 'folds'"),
        ({"skip": "1"}, "skip= takes a number"),
        ({"separator": 1}, "separator= takes text"),
        ({"header": "no"}, "header= takes True or False"),
        ({"target": np.ones(3)}, "target_file="),
    ],
)
def test_a_wrong_keyword_is_named(model, houses, keywords, message):
    for method in model.predict, model.evaluate:
        with pytest.raises(lw.InputError, match=message):
            method(houses, **keywords)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"weights": np.ones(300)}, "as a column"), ({"log_target": "no"}, "True or False")],
)
def test_a_wrong_option_of_a_comparison_is_named(houses, keywords, message):
    with pytest.raises(lw.InputError, match=message):
        lw.compare(houses, "price", **keywords)


def test_columns_labelled_by_numbers_and_declared_categories():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(60, 3)))
    frame[3] = pd.Categorical([1, 2, 3] * 20)
    frame[0] = frame[1] + 5 * (frame[3] == 2)
    model = lw.compare(frame, 0, ignore=2, methods="least-squares", features="linear").best
    assert [column.role for column in model.plan.columns] == [
        "target",
        "number",
        "ignored",
        "category",
    ]
    assert_allclose(model.predict(frame)["prediction"], frame[0])


@pytest.mark.parametrize("path", ["", None, "a\0b", "~no-such-user/a"])
def test_what_is_no_path_is_refused(model, path):
    for call in lw.load, model.predict:
        with pytest.raises(lw.InputError):
            call(path)


def test_a_tilde_is_the_home_folder_for_writing_too(model, houses, tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    model.save("~")
    lw.load("~/model.json").write_predictions(houses, "~/out.csv")
    assert {path.name for path in tmp_path.iterdir()} == {"model.json", "out.csv"}


def test_no_form_of_input_is_overwritten(model, houses, tmp_path):
    houses.write_csv(file := tmp_path / "part-1.csv")
    before = file.read_bytes()
    for source in file, tmp_path, tmp_path / "part-*.csv":
        with pytest.raises(lw.InputError, match="is an input"):
            model.write_predictions(source, file)
    with pytest.raises(lw.InputError, match="not a leastwise model"):
        model.save(file)
    assert file.read_bytes() == before
    for _ in range(2):
        model.save(tmp_path / "houses.model")

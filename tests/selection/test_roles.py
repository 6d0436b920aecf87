"""Whole numbers are codes or quantities as held-out rows say, whatever they are called."""

import numpy as np
import polars as pl
import pytest

import leastwise as lw

QUICK = {"methods": "ridge", "features": "linear,categories,cross,splines", "folds": 5}


def roles(result):
    return dict(result.columns.select("name", "role").rows())


@pytest.mark.parametrize(
    "shape", [lambda p: 2 * p, lambda p: (p - 5) ** 2 / 2, np.sin], ids=["line", "bowl", "wave"]
)
def test_a_factor_of_a_design_stays_a_quantity(shape):
    pressure, time = (grid.ravel() for grid in np.meshgrid(np.arange(1, 13), np.arange(1, 11)))
    y = (
        shape(pressure * (0.5 if shape is np.sin else 1))
        + time
        + np.random.default_rng(0).normal(0, 0.1, 120)
    )
    result = lw.compare(pl.DataFrame({"pressure": pressure, "time": time, "y": y}), "y", **QUICK)
    assert roles(result)["pressure"] == "number"
    found = result.best.predict(pl.DataFrame({"pressure": [11.5], "time": [5]}))["prediction"][0]
    assert found == pytest.approx(shape(11.5 * (0.5 if shape is np.sin else 1)) + 5, abs=0.3)


@pytest.mark.parametrize(("levels", "rows"), [(8, 300), (40, 600), (500, 3000), (3000, 40_000)])
def test_arbitrary_codes_become_levels(levels, rows):
    random = np.random.default_rng(levels)
    codes, x = random.integers(levels, size=rows + 1000), random.normal(size=rows + 1000)
    y = x + random.normal(0, 3, levels)[codes] + random.normal(size=len(x))
    table = pl.DataFrame({"outlet": 100 + 3 * codes, "x": x, "y": y})
    result = lw.compare(table[:rows], "y", test=table[rows:], **QUICK)
    assert roles(result)["outlet"] == "category"
    assert result.test["rmse"] < 1.2
    assert roles(lw.compare(table[:300], "y", numeric="outlet", **QUICK))["outlet"] == "number"


def test_numbered_animals_get_their_own_growth(reference_data):
    table = pl.read_csv(reference_data / "tables/chickweight.csv")
    assert roles(lw.compare(table, "weight", **QUICK))["Chick"] != "number"


@pytest.mark.parametrize(("people", "signal"), [(300, 1), (40, 1), (8, 0)])
def test_a_model_names_no_level_that_it_does_not_use(people, signal, tmp_path):
    random = np.random.default_rng(0)
    who, x = np.resize(np.arange(people), 400), random.normal(size=400)
    mails = [f"{'abcdefghij'[k % 10]}{'xy' * (k // 10)}@example.org" for k in who]
    table = pl.DataFrame({"contact": mails, "x": x, "y": signal * x + random.normal(size=400)})
    lw.compare(table, "y", **QUICK).best.save(tmp_path)
    assert "@" not in (tmp_path / "model.json").read_text()


def test_rare_levels_beside_common_ones_are_not_named(tmp_path):
    random = np.random.default_rng(0)
    kind = np.r_[random.choice(["ash", "elm"], 390), [f"secret{letter}" for letter in "abcdefghij"]]
    table = pl.DataFrame({"kind": kind, "y": 3 * (kind == "ash") + random.normal(size=400)})
    lw.compare(table, "y", **QUICK).best.save(tmp_path)
    assert "secret" not in (tmp_path / "model.json").read_text()

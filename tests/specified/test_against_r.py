"""Stated models give R's values, which tests/r/formulas.R wrote."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from tests.specified.tables import load
from tests.support import ROOT

R = json.loads((ROOT / "tests/r/formulas.json").read_text())
WAGE = "log(wage) ~ educ + poly(exper, 2) + female*married"
INVEST, COUNTS = "invest ~ value + capital | firm + year", "fatal ~ beertax + unemp | state + year"
EXPOSED = {"family": "poisson", "offset": "log(pop)"}
PANELS = {
    "grunfeld firm": (INVEST, "Grunfeld", {"cluster": "firm"}),
    "grunfeld both": (INVEST, "Grunfeld", {"cluster": "firm,year"}),
    "grunfeld classical": (INVEST, "Grunfeld", {"errors": "classical"}),
    "grunfeld robust": (INVEST, "Grunfeld", {}),
    "grunfeld plain": ("invest ~ value + capital", "Grunfeld", {"cluster": ["firm", "year"]}),
    "deaths": ("I(fatal/pop*10000) ~ beertax | state + year", "Fatalities", {"cluster": "state"}),
    "deaths counted": (COUNTS, "Fatalities", EXPOSED | {"cluster": "state"}),
    "deaths counted classical": (COUNTS, "Fatalities", EXPOSED | {"errors": "classical"}),
    "deaths counted robust": (COUNTS, "Fatalities", EXPOSED),
    "panel": ("y ~ x + z | a + b + c", "panel", {"weights": "w", "cluster": "a"}),
    "panel counted": (
        "k ~ x + z | a + b",
        "panel",
        {"weights": "w", "cluster": "c", "family": "poisson"},
    ),
}


def agree(name, *parts, rtol=1e-8):
    assert_allclose(np.concatenate([np.ravel(part) for part in parts]), R[name], rtol, 1e-300)


def test_the_wage_equation():
    model = lw.regress(WAGE, load("wage1"))
    test, contrast = (
        model.test("educ = 0.08, female = 0"),
        model.contrast("female + female:married"),
    )
    agree("wage", model.table["estimate"])
    agree("wage figures", [model.statistics[k] for k in ("r2", "log_likelihood", "aic", "bic")])
    agree("wage test", test.statistic, test.p_value)
    agree("wage contrast", contrast["estimate"], contrast["std_error"])


@pytest.mark.parametrize("kind", ["classical", "HC0", "HC1", "HC2", "HC3", "serial"])
def test_each_kind_of_errors(kind):
    model = lw.regress(WAGE, load("wage1"), errors=kind, lags=3 if kind == "serial" else None)
    agree(f"wage {kind}", model.table["std_error"])
    agree(f"wage {kind}", np.sqrt(model.covariance.diagonal()))


@pytest.mark.parametrize("name", PANELS)
def test_absorbed_effects_and_clusters(name):
    formula, table, options = PANELS[name]
    found = lw.regress(formula, load(table), **options).table
    estimates, errors, p_values = np.reshape(R[name], (3, -1))
    assert_allclose(found["estimate"], estimates, 1e-8)
    # fixest takes a Poisson fit's errors from the weights of its last step but one.
    assert_allclose(found["std_error"], errors, 1e-6 if "family" in options else 1e-8)
    assert_allclose(np.log(found["p_value"] + 1e-300), np.log(p_values + 1e-300), 1e-5)


def test_the_figures_of_absorbed_effects():
    found = lw.regress(INVEST, load("Grunfeld")).statistics
    names = "r2", "adjusted_r2", "within_r2", "log_likelihood", "aic", "bic"
    agree("grunfeld figures", [found[name] for name in names])


@pytest.mark.parametrize("curve", [name for name in R if "(age" in name])
def test_a_curve_with_its_band(curve):
    model = lw.regress(f"wage ~ {curve}", load("Wage"), errors="classical")
    band = model.effect("age", [18, 25, 40.5, 60, 80])
    agree(curve, model.table["estimate"], band["estimate"], band["lower"], band["upper"])


def test_a_test_for_each_term():
    model = lw.regress("wage ~ age + education + jobclass", load("Wage"), errors="classical")
    agree("education", model.term_tests()["statistic"])
    assert model.test("education").statistic == pytest.approx(R["education"][1], 1e-8)


def test_engels_quantiles():
    model = lw.regress("foodexp ~ income", load("engel"))
    agree("engel", model.quantiles([0.1, 0.25, 0.5, 0.75, 0.9])["estimate"])


def test_a_weighted_calibration_curve():
    model = lw.regress("density ~ poly(conc, 2)", load("DNase"), weights="1/conc")
    found = model.predict(pl.DataFrame({"conc": [0.5, 3, 10]}), 0.95)
    agree("calibration", model.table["estimate"], model.statistics["aic"], *found[:, :3])

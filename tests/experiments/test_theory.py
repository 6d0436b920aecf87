"""Bias, variance and evidence, against their formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.dummy import DummyRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import leastwise as lw
from leastwise import experiments
from tests.support import TEXTBOOK, case, linear_data

X, y = linear_data(25, 3)


def fixed_design():
    data, parameters, expected = case("bias_variance_fixed_design")
    models = {
        f"degree_{d}": lw.LeastSquares(features=lw.Polynomial(d)) for d in parameters["degrees"]
    }
    return (models, data["x"][:, None], data["f"]), expected


def test_closed_form_on_the_fixed_design():
    arguments, expected = fixed_design()
    table = experiments.bias_variance(*arguments, noise_variance=0.25, exact=True).table
    assert table["method"].to_list() == list(expected)
    right = [[row["bias2"], row["variance"], row["noise"]] for row in expected.values()]
    assert_allclose(table.select("squared_bias", "variance", "noise"), right, rtol=1e-10)


def test_simulation_on_the_fixed_design():
    arguments, expected = fixed_design()
    table = experiments.bias_variance(*arguments, noise_variance=0.25, trials=500).table
    for row, right in zip(table.iter_rows(named=True), expected.values(), strict=True):
        margin = 4 * row["std_error"]
        assert margin < 0.2 * right["variance"]
        assert abs(row["expected_error"] - sum(right.values())) < margin
        assert abs(row["variance"] - right["variance"]) < margin
        assert abs(row["squared_bias"] - right["bias2"]) < margin


def test_few_trials_do_not_inflate_the_squared_bias():
    options = {"noise_variance": 25.0, "trials": 2}
    found = [
        experiments.bias_variance(DummyRegressor(), X, np.ones(25), seed=seed, **options)
        for seed in range(200)
    ]
    biases = [result.table["squared_bias"].item() for result in found]
    assert abs(np.mean(biases)) < 3 * np.std(biases) / 200**0.5 < 0.3  # Uncorrected, it is 0.5.


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_closed_form_of_weighted_ridge_at_new_rows(scale):
    queries, truth = linear_data(7, 3, seed=1)
    weights = np.random.default_rng(0).uniform(0.5, 2, 25)
    hat = queries @ np.linalg.solve(X.T * weights @ X + 4 * np.eye(3), X.T * weights)
    points = experiments.bias_variance(
        lw.Ridge(4.0, **TEXTBOOK),
        X,
        scale * y,
        noise_variance=2 * scale**2,
        exact=True,
        test=(queries, scale * truth),
        sample_weight=weights,
    ).points
    assert_allclose(points["bias"], scale * (hat @ y - truth))
    assert_allclose(points["variance"], 2 * scale**2 * (hat**2).sum(axis=1))


def test_closed_form_takes_any_linear_smoother():
    models = [
        KNeighborsRegressor(4),
        lw.LocalRegression(np.inf, 0.0),
        lw.BayesianRegression(1e12, 1),
    ]
    table = experiments.bias_variance(models, X, y, noise_variance=2, exact=True).table
    assert_allclose(table["variance"], [2 / 4, 2 * 4 / 25, 2 * 4 / 25])


@pytest.mark.parametrize(
    "model",
    [
        *(lw.Lasso(penalty) for penalty in (1e-9, 1.0, 1e7)),
        lw.QuantileRegression(),
        lw.Ridge(),
        lw.BayesianRegression(),
        lw.LocalRegression(),
        DecisionTreeRegressor(max_depth=2),
        DummyRegressor(strategy="median"),
    ],
    ids=repr,
)
def test_closed_form_refuses_what_is_not_linear(model):
    with pytest.raises(lw.InputError, match="not linear in y"):
        experiments.bias_variance(model, X, y, noise_variance=1, exact=True)


def test_regularised_mean_is_ridge_on_a_column_of_ones():
    table = experiments.regularised_mean(2.0, 5.0, 8, penalties=[0, 0.3, 4], trials=20_000).table
    models = {penalty: lw.Ridge(8 * penalty, **TEXTBOOK) for penalty in table["penalty"]}
    ridge = experiments.bias_variance(
        models, np.ones((8, 1)), np.full(8, 2.0), noise_variance=5, exact=True
    ).table
    assert_allclose(table["variance"], ridge["variance"])
    assert_allclose(table["squared_bias"][1:], ridge["squared_bias"][1:])
    gaps = (table["simulated_expected_error"] - table["expected_error"]).abs()
    assert (gaps < 4 * table["simulated_std_error"]).all()
    assert_allclose(table["simulated_variance"], table["variance"], rtol=0.04)


def test_regularised_mean_is_best_at_noise_over_signal():
    best = experiments.regularised_mean().table.filter("best")
    assert_allclose(best.select("penalty", "expected_error").row(0), [0.9, 9 / 19])


def test_evidence_is_the_normal_density_of_y():
    table = experiments.evidence_surface(
        lw.BayesianRegression(**TEXTBOOK), X, y, prior_variances=[5, 0.1], noise_variances=[1, 4, 9]
    ).table
    expected = [
        multivariate_normal(cov=prior * X @ X.T + noise * np.eye(25)).logpdf(y)
        for prior, noise in table.select("prior_variance", "noise_variance").iter_rows()
    ]
    assert len(table) == 6
    assert_allclose(table["log_evidence"], expected)
    assert table["best"].arg_true().to_list() == [np.argmax(expected)]


@pytest.mark.parametrize("target", [y, 1e8 * y, np.random.default_rng(3).normal(size=25)])
def test_default_surface_holds_the_peak_and_falls_away(target):
    found = experiments.evidence_surface(lw.BayesianRegression(), X, target)
    peak = lw.BayesianRegression().fit(X, target).log_evidence_
    assert_allclose(found.table["log_evidence"].max(), peak)
    for column in ("prior_variance", "noise_variance"):
        top = found.table.filter(found.table[column] == found.table[column].max())
        assert top["log_evidence"].max() < peak - 3

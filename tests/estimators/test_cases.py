"""Small inputs on which other libraries go wrong, with values from exact arithmetic."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, cross_val_predict

import leastwise as lw
from tests.support import case, coefficients, columns

FIVE = "x1", "x2", "x3", "x4", "x5"


def classical_errors(model, **options):
    return model.summary(errors="classical", **options).table["std_error"].to_numpy()


def test_mixed_units():
    data, _, right = case("ols_mixed_units")
    model = lw.LeastSquares().fit(columns(data, "revenue", "rate", "flag"), data["y"])
    assert_allclose(coefficients(model), right["coef"], rtol=1e-10)
    assert_allclose(classical_errors(model), right["se"], rtol=1e-10)
    assert_allclose(model.summary().statistics["r2"], right["r2"], rtol=1e-10)
    assert model.rank_ == right["rank"]


def test_epoch_seconds():
    data, given, right = case("ols_epoch_seconds")
    model = lw.LeastSquares().fit(columns(data, "t"), data["y"])
    assert_allclose(coefficients(model), right["coef"], rtol=1e-13)
    assert_allclose(classical_errors(model), right["se"], rtol=1e-12)
    assert_allclose(model.predict(np.c_[given["query"]]), right["pred"], rtol=1e-13)
    assert model.rank_ == right["rank"]


@pytest.mark.parametrize("name", ["poly_years_deg3", "poly_years_deg4"])
def test_polynomials_in_years(name):
    data, given, right = case(name)
    X = columns(data, "year")
    model = lw.LeastSquares(features=lw.Polynomial(given["degree"])).fit(X, data["y"])
    assert_allclose(model.predict(np.c_[given["query"]]), right["pred"], rtol=1e-12)
    assert_allclose(np.sum((data["y"] - model.predict(X)) ** 2), right["rss"], rtol=1e-11)
    assert_allclose(coefficients(model), right["raw_coef"], rtol=1e-13)
    assert model.rank_ == right["rank"]


def test_rank_deficient():
    data, _, right = case("ols_rank_deficient")
    X = pd.DataFrame({name: data[name] for name in "xabck"})
    with pytest.warns(lw.RankWarning, match="'a', 'b', 'c' and 'k'"):
        model = lw.LeastSquares().fit(X, data["y"])
    x, a, b, c, k = model.coef_
    summary = model.summary(errors="classical")
    assert (model.rank_, summary.statistics["df_residual"]) == (right["rank"], right["df_resid"])
    assert model.dependent_columns_ == list("abck")
    assert k == 0
    assert_allclose(
        [
            x,
            a - c,
            b - c,
            summary.table["std_error"][1],
            np.sum((data["y"] - model.predict(X)) ** 2),
        ],
        [right[key] for key in ("coef_x", "a_minus_c", "b_minus_c", "se_x", "rss")],
        rtol=1e-10,
    )
    assert summary.table["std_error"].is_null().to_list() == [True, False, True, True, True, True]
    assert_allclose(model.predict(X)[:3], right["fitted_first3"], rtol=1e-10)


@pytest.mark.parametrize("kind", ["precision", "frequency"])
def test_zero_weights(kind):
    data, _, right = case("wls_zero_weights")
    model = lw.LeastSquares().fit(columns(data, "x1", "x2"), data["y"], data["w"])
    assert_allclose(coefficients(model), right["coef"], rtol=1e-10)
    assert_allclose(classical_errors(model, weights=kind), right[f"se_{kind}"], rtol=1e-10)
    assert model.summary(weights=kind).statistics["df_residual"] == right[f"df_{kind}"]


def test_ridge_convention():
    data, given, right = case("ridge_convention")
    model = lw.Ridge(given["lam"] * len(data), standardize=False).fit(
        columns(data, *FIVE), data["y"]
    )
    assert_allclose(coefficients(model), right["coef"], rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "target"),
    [("lasso_intercept", "y"), ("lasso_small_units", "y_small"), ("lasso_correlated", "y")],
)
def test_lasso(name, target):
    data, given, right = case(name)
    X, y = columns(data, *(n for n in data.dtype.names if n.startswith("x"))), data[target]
    model = lw.Lasso(2 * len(y) * given["lam"], standardize=False).fit(X, y)
    assert_allclose(coefficients(model), right["coef"], rtol=1e-6, atol=0)
    objective = np.mean((y - model.predict(X)) ** 2) / 2 + given["lam"] * np.abs(model.coef_).sum()
    assert_allclose(objective, right["objective"], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "target"),
    [("lad_plain", "y"), ("quantile_90", "y"), ("quantile_small_units", "y_small")],
)
def test_quantile(name, target):
    data, given, right = case(name)
    model = lw.QuantileRegression(given["tau"]).fit(columns(data, "x"), data[target])
    assert_allclose(coefficients(model), right["coef"], rtol=1e-8)
    assert_allclose(model.objective_, right["objective"], rtol=1e-10)
    assert model.certified_
    assert not model.summary().notes


def test_an_optimum_that_is_not_unique_is_reported():
    data, _, right = case("lad_non_unique")
    model = lw.QuantileRegression().fit(columns(data, "x"), data["y"])
    assert_allclose(model.objective_, right["objective"], rtol=1e-12)
    assert coefficients(model).round(10).tolist() in right["optimal_vertices"]
    assert "not unique" in model.summary().notes[0]


def test_quantiles_never_cross():
    data, given, right = case("quantile_crossing")
    X, query = columns(data, "x"), [[given["query"]]]
    model = lw.QuantileRegression(given["taus"]).fit(X, data["y"])
    assert_allclose(model.intercept_ + model.coef_ @ query[0], right["pred_by_tau"], rtol=1e-8)
    assert_allclose(model.predict(query)[0], right["rearranged"], rtol=1e-8)
    falling = lw.QuantileRegression(given["taus"][::-1]).fit(X, data["y"])
    assert_allclose(falling.predict(query)[0], right["rearranged"][::-1], rtol=1e-8)


@pytest.mark.parametrize(
    ("name", "inputs", "target"),
    [
        ("bayes_base", FIVE, "y"),
        ("bayes_big_units", FIVE, "y_big"),
        ("bayes_intercept_uncertainty", "x", "y"),
    ],
)
def test_bayesian(name, inputs, target):
    data, given, right = case(name)
    model = lw.BayesianRegression(standardize=False).fit(columns(data, *inputs), data[target])
    query = np.reshape(given["query"], (-1, len(inputs)))
    assert_allclose(coefficients(model), right["coef"], rtol=1e-9)
    assert_allclose(model.noise_variance_, right["noise_var"], rtol=1e-9)
    assert_allclose(model.prior_variance_, right["prior_var"], rtol=1e-9)
    assert_allclose(model.predict(query, True), [right["pred_mean"], right["pred_sd"]], rtol=1e-9)
    assert_allclose(model.predict(query, True, noise=False)[1], right["sd_of_mean"], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "target"), [("local_gap", "y"), ("local_reproduces_line", "y_line")]
)
def test_local_far_from_the_data(name, target):
    data, given, right = case(name)
    model = lw.LocalRegression(given["h"], 0, standardize=False).fit(
        columns(data, "x"), data[target]
    )
    values, flags = model.predict(np.c_[given["query"]], return_flags=True)
    assert_allclose(values, right["pred"], rtol=1e-7)
    assert flags.astype(bool).tolist() == [False, True, True, True, True]
    with pytest.warns(lw.FallbackWarning, match="4 rows, from row 1"):
        model.predict(np.c_[given["query"]])


def test_local_in_five_inputs():
    data, given, right = case("local_5d")
    model = lw.LocalRegression(given["h"][0], 0, standardize=False).fit(
        columns(data, *FIVE), data["y"]
    )
    assert_allclose(model.predict(given["query"]), right["pred"], rtol=1e-10)


def test_leave_one_out_is_pooled():
    data, _, right = case("cv_loo_pooled_r2")
    X, y = columns(data, *FIVE), data["y"]
    assert_allclose(lw.Ridge([0], cv="loo").fit(X, y).cv_error_, right["mse"], rtol=1e-10)
    held_out = cross_val_predict(lw.LeastSquares(), X, y, cv=LeaveOneOut())
    assert_allclose(lw.metrics.r2(y, held_out), right["r2"], rtol=1e-10)


def test_scaling_happens_inside_each_fold():
    data, given, right = case("cv_scaling_inside_folds")
    training_rows = np.sum(data["fold"] != 0)
    model = lw.Ridge(np.multiply(given["lams"], training_rows), cv=PredefinedSplit(data["fold"]))
    model.fit(columns(data, "x1", "x2", "x3"), data["y"])
    assert_allclose(model.cv_error_, right["mse"], rtol=1e-10)

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import variance_inflation_factor

import leastwise as lw
from tests.support import ESTIMATORS, linear_data, with_ones

GROUPS = np.arange(80) % 11
WEIGHTS = np.random.default_rng(3).integers(1, 5, 80).astype(float)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {"cov_type": "HC3"}),
        ({"errors": "classical"}, {}),
        (
            {"errors": "CR1", "groups": GROUPS},
            {"cov_type": "cluster", "cov_kwds": {"groups": GROUPS}},
        ),
        ({"errors": "serial", "lags": 3}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}),
    ],
    ids=["HC3", "classical", "cluster", "serial"],
)
@pytest.mark.parametrize("weights", [np.ones(80), WEIGHTS], ids=["even", "weighted"])
@pytest.mark.parametrize("constant", ["intercept", "column", "none"])
def test_least_squares_agrees_with_statsmodels(ours, theirs, weights, constant):
    X, y = linear_data()
    design = X if constant == "none" else with_ones(X)
    peer = sm.WLS(y, design, weights).fit(use_t=True, **theirs)
    model = lw.LeastSquares(fit_intercept=constant == "intercept")
    summary = model.fit(design if constant == "column" else X, y, weights).summary(**ours)
    assert_allclose(
        summary.table.select("estimate", "std_error", "t", "p_value", "lower", "upper"),
        np.column_stack([peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int()]),
        rtol=1e-9,
    )
    assert_allclose(
        [summary.statistics[key] for key in ("r2", "adjusted_r2", "f", "f_p_value")],
        [peer.rsquared, peer.rsquared_adj, peer.fvalue, peer.f_pvalue],
        rtol=1e-8,
    )


def test_influence_and_inflation_agree_with_statsmodels():
    X, y = linear_data()
    summary = lw.LeastSquares().fit(X, y).summary()
    peer = sm.OLS(y, with_ones(X)).fit().get_influence()
    assert_allclose(summary.rows["leverage"], peer.hat_matrix_diag)
    assert_allclose(summary.rows["cooks_distance"], peer.cooks_distance[0])
    assert_allclose(
        summary.table["vif"][1:], [variance_inflation_factor(with_ones(X), j) for j in range(1, 5)]
    )


@pytest.mark.parametrize("errors", ["robust", "classical", "cluster"])
def test_frequency_weights_are_repeated_rows(errors):
    X, y = linear_data()
    counts = WEIGHTS.astype(int) - 1
    weighted = lw.LeastSquares().fit(X, y, counts, GROUPS).summary(errors, weights="frequency")
    repeated = (
        lw.LeastSquares()
        .fit(X.repeat(counts, 0), y.repeat(counts), groups=GROUPS.repeat(counts))
        .summary(errors)
    )
    assert_allclose(weighted.table.drop("term"), repeated.table.drop("term"), rtol=1e-9)
    assert weighted.statistics == pytest.approx(repeated.statistics)


def test_a_row_with_its_own_dummy_has_a_finite_robust_error():
    X, y = linear_data()
    model = lw.LeastSquares().fit(np.c_[X, np.arange(80) == 0], y)
    robust, classical = (model.summary(kind).table["std_error"] for kind in ("robust", "classical"))
    assert_allclose(robust[-1], classical[-1], rtol=0.1)


def test_classical_intervals_agree_with_statsmodels():
    X, y = linear_data()
    model, peer = lw.LeastSquares().fit(X, y), sm.OLS(y, with_ones(X))
    queries = X[:6] * 3
    expected = peer.fit().get_prediction(with_ones(queries))
    assert_allclose(
        model.predict_interval(queries, method="classical"), expected.conf_int(True, 0.1)
    )
    assert_allclose(
        model.predict_interval(queries, method="classical", of="mean"),
        expected.conf_int(False, 0.1),
    )
    robust = peer.fit(cov_type="HC3", use_t=True).get_prediction(with_ones(queries))
    assert_allclose(model.predict_interval(queries, of="mean"), robust.conf_int(False, 0.1))


@pytest.mark.parametrize("quantile", [0.5, 0.85])
def test_quantile_errors_match_the_spread_of_the_estimates(quantile):
    random = np.random.default_rng(0)
    estimates, errors = [], []
    for _ in range(200):
        x = random.uniform(0, 2, (500, 1))
        y = x[:, 0] + (0.5 + x[:, 0] ** 2) * random.normal(size=500)
        table = lw.QuantileRegression(quantile).fit(x, y).summary().table
        estimates.append(table["estimate"])
        errors.append(table["std_error"])
    assert_allclose(np.mean(errors, axis=0), np.std(estimates, axis=0), rtol=0.25)


def test_several_quantiles_share_one_table():
    X, y = linear_data()
    table = lw.QuantileRegression([0.25, 0.75]).fit(X, y).summary().table
    single = lw.QuantileRegression(0.75).fit(X, y).summary().table
    assert table.filter(quantile=0.75).drop("quantile").equals(single)


def test_ridge_degrees_of_freedom_are_the_trace_of_its_smoother():
    X, y = linear_data(20)
    trace = sum(lw.Ridge(9).fit(X, unit).predict(X) @ unit for unit in np.eye(20))
    summary = lw.Ridge(9).fit(X, y).summary()
    assert_allclose(summary.statistics["degrees_of_freedom"], trace)
    assert "p_value" not in summary.table.columns


def test_lasso_selects_real_terms_more_often():
    X, y = linear_data(300)
    summary = lw.Lasso(100).fit(X, y).summary()
    assert summary.table["selected"][1] == 1
    assert summary.table["selected"][3] < 0.6
    assert summary.statistics["degrees_of_freedom"] == (summary.table["estimate"] != 0).sum()


def test_lasso_shows_its_zeros_among_centred_powers():
    x = np.linspace(90, 110, 41)
    summary = lw.Lasso(1.0, features=lw.Polynomial(3)).fit(x[:, None], (x - 100) ** 2).summary()
    assert summary.table["term"].to_list()[1:] == ["(x0 - 100)", "(x0 - 100)^2", "(x0 - 100)^3"]
    assert_allclose(summary.table["estimate"][1:], [0, 1, 0], rtol=1e-3)
    assert_allclose(summary.table["raw_estimate"][1:], [-200, 1, 0], rtol=1e-3)


def test_local_slopes_follow_the_curve():
    x = np.linspace(0, 10, 400)
    summary = lw.LocalRegression(0.1, 0, standardize=False).fit(x[:, None], x**2).summary()
    slope = summary.table.row(1, named=True)
    assert_allclose([slope["p10"], slope["estimate"], slope["p90"]], [2, 10, 18], atol=0.1)
    assert_allclose(
        summary.statistics["effective_neighbours"], 2 * np.pi**0.5 * 0.1 / (x[1] - x[0])
    )


@pytest.mark.parametrize("method", ESTIMATORS)
@pytest.mark.parametrize(
    "features", [None, lw.Polynomial(2), lw.Splines(4), lw.RadialBasis(8)], ids=str
)
def test_effects_rank_inputs_whatever_their_units(method, features):
    X, y = linear_data(300, noise=0.2)
    effects = method(features=features).fit(X * [1e6, 1, 1e-6, 1e-3], y).summary().effects
    assert effects["input"].to_list() == ["x0", "x1", "x3", "x2"]
    assert_allclose(
        effects["standardized_effect"],
        ([2, -1, 0, 0.5] * X.std(axis=0) / y.std())[[0, 1, 3, 2]],
        atol=0.05,
    )


@pytest.mark.parametrize("method", ESTIMATORS)
def test_names_stay_text(method):
    X, y = linear_data(p=2)
    summary = method().fit(pd.DataFrame(X, columns=["<b>&", "\x1b[31m"]), y).summary()
    assert "&lt;b&gt;&amp;" in summary._repr_html_()
    assert "\\x1b[31m" in str(summary)


def test_variance_inflation_when_indicators_make_up_the_constant():
    X, y = linear_data(90, 2)
    X = np.c_[X + 3, np.eye(3)[np.arange(90) % 3]]
    others = [np.delete(X, j, axis=1) for j in range(5)]
    expected = [1 / (1 - sm.OLS(X[:, j], others[j]).fit().rsquared) for j in range(5)]
    assert_allclose(lw.LeastSquares(fit_intercept=False).fit(X, y).summary().table["vif"], expected)


def test_several_quantiles_are_scored_by_the_middle_one():
    X, y = linear_data()
    expected = lw.metrics.r2(y, lw.QuantileRegression().fit(X, y).predict(X))
    assert lw.QuantileRegression([0.1, 0.5, 0.9]).fit(X, y).score(X, y) == pytest.approx(expected)

"""Huber's regression."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import leastwise as lw
from tests.penalties import draw_columns
from tests.support import coefficients, linear_data, with_ones


@pytest.mark.parametrize("rows", [25, 400, 40_000])
def test_it_is_the_fixed_point_of_reweighted_least_squares(rows):
    X, y = linear_data(rows)
    y[::7] += 30
    peer = sm.RLM(y, with_ones(X)).fit(
        maxiter=500, tol=1e-13, conv="coefs", scale_est=lambda _, r: np.median(np.abs(r)) / 0.6745
    )
    model = lw.HuberRegression().fit(X, y)
    assert_allclose(coefficients(model), peer.params, rtol=1e-9)
    assert model.scale_ == pytest.approx(peer.scale, rel=1e-9)


@pytest.mark.parametrize("shape", [(4, 1), (12, 5), (60, 12), (500, 30), (9000, 6)], ids=str)
def test_drawn_problems_solve_their_equations(shape):
    for seed in range(25):
        random = np.random.default_rng(seed)
        X, n = draw_columns(random, *shape), shape[0]
        noise = [random.standard_cauchy(n), random.lognormal(0, 2, n), random.integers(3, size=n)]
        y = X[:, 0] / (X[:, 0].std() or 1) + noise[seed % 3]
        threshold, weights = random.choice([0.3, 1, 1.345, 3]), random.integers(1, 2 + seed % 4, n)
        model = lw.HuberRegression(threshold).fit(X, y, weights)
        residuals, rounding = y - model.predict(X), 1e-12 * np.abs(y).max()
        scale = np.median(np.abs(residuals).repeat(weights)) / 0.6745
        assert model.scale_ == pytest.approx(scale, rel=1e-8, abs=rounding), seed
        psi, Z = residuals.clip(-threshold * scale, threshold * scale), with_ones(X)
        assert np.all(
            np.abs(weights * psi @ Z) <= (1e-9 * scale + rounding) * (weights @ np.abs(Z))
        ), seed


def test_a_high_threshold_gives_least_squares_with_its_errors():
    X, y = linear_data()
    ours, plain = lw.HuberRegression(50).fit(X, y), lw.LeastSquares().fit(X, y)
    groups = np.arange(80) // 8
    for options in {"errors": "robust"}, {"errors": "classical"}, {"groups": groups}, {"lags": 2}:
        found, expected = (model.summary(**options).table for model in (ours, plain))
        assert_allclose(found["estimate", "std_error"], expected["estimate", "std_error"])


def test_rows_on_an_exact_line_are_found_among_outliers():
    X, y = linear_data(noise=0)
    y[::9] += np.arange(9) ** 3
    model = lw.HuberRegression().fit(X, y)
    assert_allclose(coefficients(model), [3, 2, -1, 0, 0.5], atol=1e-12)
    assert model.scale_ == 0
    assert "scale is 0" in model.summary().notes[0]


@pytest.mark.parametrize("rows", [30, 200])
def test_sandwich_intervals_cover_under_heavy_uneven_noise(rows):
    hits = 0
    for seed in range(250):
        random = np.random.default_rng(seed)
        X = random.normal(size=(rows, 2))
        y = X[:, 0] + random.standard_t(2, rows) * (0.5 + np.abs(X[:, 0]))
        row = lw.HuberRegression().fit(X, y).summary().table.row(1, named=True)
        hits += row["lower"] < 1 < row["upper"]
    assert 0.91 < hits / 250 < 0.985


def test_a_bad_threshold_is_refused():
    with pytest.raises(lw.InputError, match="threshold=0"):
        lw.HuberRegression(0).fit(*linear_data())


def test_a_level_that_a_sample_would_miss_is_fitted():
    X, y = linear_data(20_000)
    X[:, 2], X[:, 3] = np.arange(20_000) < 2, np.arange(20_000) % 5000 == 7
    y[:2] += 100
    model = lw.HuberRegression().fit(X, y)
    psi = (y - model.predict(X)).clip(-1.345 * model.scale_, 1.345 * model.scale_)
    assert_allclose(psi @ with_ones(X), 0, atol=1e-6)

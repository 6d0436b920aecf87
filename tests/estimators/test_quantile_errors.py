import numpy as np
import polars as pl
import pytest
from scipy import stats

import leastwise as lw


def estimates_and_errors(X, y, q, w=None):
    table = lw.QuantileRegression(q).fit(X - X.mean(axis=0), y, w).summary().table
    return table["estimate"].to_numpy(), table["std_error"].to_numpy()


@pytest.mark.parametrize(("n", "q"), [(60, 0.9), (300, 0.5), (300, 0.1), (1500, 0.98)])
def test_intervals_cover_under_uneven_noise(n, q):
    rng, noise, covered = np.random.default_rng(n), stats.t(3).ppf(q), []
    for _ in range(300):
        X = np.column_stack([rng.random(n), rng.standard_normal(n)])
        estimates, errors = estimates_and_errors(X, (1 + 4 * X[:, 0]) * rng.standard_t(3, n), q)
        truth = noise * np.array([1 + 4 * X[:, 0].mean(), 4, 0])
        covered.append(abs(estimates - truth) < 1.96 * errors)
    assert 0.91 < np.mean(covered) < 0.98


@pytest.mark.parametrize("q", [0.5, 0.9])
def test_errors_approach_the_asymptotic_value(q):
    rng, n = np.random.default_rng(0), 200_000
    samples = (rng.standard_normal((n, 3)) for _ in range(12))  # Each estimate is off by some 4%.
    errors = np.mean([estimates_and_errors(s[:, 1:], s[:, 0], q)[1] for s in samples], axis=0)
    expected = np.sqrt(q * (1 - q) / n) / stats.norm.pdf(stats.norm.ppf(q))
    np.testing.assert_allclose(errors, expected, rtol=0.04)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_errors_follow_the_units_of_y_and_ignore_those_of_the_weights(unit):
    rng = np.random.default_rng(0)
    X, y, w = rng.standard_normal((80, 2)), rng.standard_normal(80), rng.random(80) + 0.5
    plain = estimates_and_errors(X, y, 0.3, w)[1]
    np.testing.assert_allclose(estimates_and_errors(X, y * unit, 0.3, w * unit)[1], plain * unit)


def test_ties_and_a_level_of_one_row_leave_errors_of_the_size_of_the_noise():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.standard_normal(200), np.arange(200) == 0])
    errors = estimates_and_errors(X, rng.poisson(2, 200) * 1.0, 0.5)[1]
    assert np.all((errors[:2] > 0.02) & (errors[:2] < 0.5))
    assert 0.5 < errors[2] < 5


def test_a_perfect_fit_has_no_errors():
    X = np.arange(9.0)[:, None] / 7
    assert np.isnan(estimates_and_errors(X, 0.3 * X[:, 0] + 0.1, 0.5)[1]).all()


@pytest.mark.parametrize("q", [0.1, 0.5, 0.9])
def test_intervals_cover_where_a_skewed_input_sets_the_noise(q):
    rng, covered = np.random.default_rng(0), []
    x = rng.lognormal(0, 0.45, 235)
    for _ in range(500):
        model = lw.QuantileRegression(q).fit(x[:, None], x * rng.standard_normal(235))
        slope = model.summary().table.row(1, named=True)
        covered.append(slope["lower"] < stats.norm.ppf(q) < slope["upper"])
    assert 0.92 <= np.mean(covered) <= 0.98


def test_errors_on_engel_vary_smoothly(reference_data):
    income, food = (
        pl.read_csv(reference_data / "tables/engel.csv")["income", "foodexp"].to_numpy().T
    )
    quantiles = np.arange(4, 97) / 100
    errors = np.array([estimates_and_errors(income[:, None], food, q)[1][1] for q in quantiles])
    assert np.abs(np.diff(np.log(errors))).max() < 0.3
    assert 0.03 < errors[1] < 0.055  # The bootstrap gives 0.04.

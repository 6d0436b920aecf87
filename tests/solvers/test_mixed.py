"""Random effects against the dense formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.linalg.rows import Rows
from leastwise.solvers.mixed import EffectSmoother, RandomFactor, backfit, solve_mixed, tuned

RNG = np.random.default_rng(0)
WEIGHTS, TIMES = RNG.uniform(0.5, 1.5, 200), np.sort(RNG.uniform(0, 10, 25))
LEVELS = RandomFactor(RNG.integers(-1, 30, 200), 31, 2.0)
SERIES = RandomFactor(RNG.integers(24, size=200), 25, 3.0, TIMES, 4.0)
each_factor = pytest.mark.parametrize("factor", [LEVELS, SERIES], ids=["levels", "series"])


def dense(factor):
    """The indicators, and the prior covariance."""
    links = np.eye(factor.size)
    if factor.times is not None:
        links = np.exp(-np.abs(TIMES - TIMES[:, None]) / factor.timescale)
    return (factor.codes[:, None] == np.arange(factor.size)) * 1.0, factor.variance * links


def covariance(*factors):
    return np.diag(1 / WEIGHTS) + sum(Z @ K @ Z.T for Z, K in map(dense, factors))


@each_factor
def test_the_posterior_of_one_factor(factor):
    (Z, K), V, r = dense(factor), covariance(factor), np.random.default_rng(1).normal(size=200)
    smoother = EffectSmoother(factor, WEIGHTS)
    assert_allclose(smoother.effects(r), K @ Z.T @ np.linalg.solve(V, r), atol=1e-10)
    assert_allclose(smoother.variances(), np.diag(K - K @ Z.T @ np.linalg.solve(V, Z @ K)))
    assert smoother.volume() == pytest.approx(np.linalg.slogdet(V * WEIGHTS)[1])


def test_backfitting_reaches_the_joint_posterior():
    r = np.random.default_rng(1).normal(size=200)
    left = backfit([EffectSmoother(factor, WEIGHTS) for factor in (SERIES, LEVELS)], r)[1]
    assert_allclose(left, np.linalg.solve(covariance(SERIES, LEVELS), r) / WEIGHTS, atol=5e-3)


@each_factor
def test_strong_slopes_are_those_of_generalised_least_squares(factor):
    random, V = np.random.default_rng(2), covariance(factor)
    X = random.normal(50, 3, (200, 2))
    y = X @ [300.0, -200.0] + np.linalg.cholesky(V) @ random.normal(size=200)
    design = np.c_[np.ones(200), X]
    exact = np.linalg.solve(design.T @ np.linalg.solve(V, design), design.T @ np.linalg.solve(V, y))
    line = solve_mixed(Rows(X, y, WEIGHTS), None, [factor])[0]
    assert_allclose(line.predict(X), design @ exact, atol=1e-3)


def test_the_variance_is_recovered():
    random = np.random.default_rng(3)
    codes = random.integers(5000, size=30_000)
    residuals = 7 + 3 * (random.normal(0, 2, 5000)[codes] + random.normal(size=30_000))
    found = tuned(RandomFactor(codes, 5000), residuals, np.ones(30_000))[0]
    assert found.variance == pytest.approx(4, rel=0.08)

"""The Gaussian process against direct formulas in high precision, and against differences."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.linalg import triangles
from leastwise.linalg.batches import Batch, merge_all
from leastwise.linalg.exponential import exponentiate
from leastwise.linalg.rows import Rows
from leastwise.solvers.gaussian_process.coordinates import learn_coordinates
from leastwise.solvers.gaussian_process.evidence import Evidence
from leastwise.solvers.gaussian_process.observations import Observations
from leastwise.solvers.gaussian_process.posterior import centred_posterior, exact_posterior
from leastwise.solvers.gaussian_process.priors import Prior


def mixed(rows, seed=0):
    """A skewed number, an even one, a switch and three levels."""
    random = np.random.default_rng(seed)
    numbers = random.lognormal(size=rows), random.normal(size=rows), random.integers(2, size=rows)
    X = np.column_stack([*numbers, np.eye(3)[random.integers(3, size=rows)]])
    y = 50 + 9 * np.sin(X[:, 1]) * X[:, 2] + X[:, 0] + 4 * X[:, 3] + random.normal(size=rows)
    return X, y, random.uniform(0.5, 3, rows)


def drawn_prior(observed, seed=0):
    prior = Prior.of(learn_coordinates(observed.X, [(3, 4, 5)], True, True), True, 5000)
    return prior, np.random.default_rng(seed).normal(0, 0.4, prior.loadings.shape[1])


def broken_line(knots, heights, x, goes_on):
    knots, heights, x = [*map(mp.mpf, knots)], [*map(mp.mpf, heights)], mp.mpf(x)
    inside = min(max(x, knots[0]), knots[-1])
    k = max(i for i in range(len(knots) - 1) if knots[i] <= inside)
    share = (inside - knots[k]) / (knots[k + 1] - knots[k])
    slope = goes_on * (heights[-1] - heights[0]) / (knots[-1] - knots[0])
    return heights[k] + share * (heights[k + 1] - heights[k]) + slope * (x - inside)


def direct_kernel(covariance, first, second):
    """From the formula in the manual, with the Matérn kernels by their Bessel functions."""
    numbers, gaps, squares, value = covariance.coordinates.numbers, [], 0, covariance.constant
    for scale, linear in zip(numbers, covariance.linear, strict=True):
        x, z, u = (
            [broken_line(scale.knots, heights, row[scale.column], on) for row in (first, second)]
            for heights, on in zip(scale.heights, (True, True, False), strict=True)
        )
        value, squares = value + linear * x[0] * x[1], squares + (z[0] - z[1]) ** 2
        gaps.append(abs(u[0] - u[1]))
    for columns, apart in zip(covariance.coordinates.categories, covariance.apart, strict=True):
        gaps.append(int(any(first[j] != second[j] for j in columns)))
        squares += gaps[-1] * mp.mpf(apart) ** 2
    value += sum(size * (1 - gap) for size, gap in zip(covariance.additive, gaps, strict=True))
    value += covariance.steps * mp.exp(-mp.fdot(covariance.rates, gaps))
    r = mp.sqrt(squares)
    for order, size in zip((0.5, 1.5, 4.5), covariance.matern, strict=True):
        shape = (
            2 ** (1 - mp.mpf(order)) / mp.gamma(order) * r**order * mp.besselk(order, r) if r else 1
        )
        value += size * shape
    return value


@pytest.mark.parametrize("grouped", [False, True])
@mp.workdps(30)
def test_the_posterior_and_the_evidence_are_those_of_the_formulas(grouped):
    X, y, weights = mixed(12)
    groups = np.arange(12) % 4 if grouped else None
    observed = Observations.of(Rows(X, y, weights), groups, True)
    prior, deviations = drawn_prior(observed)
    covariance, noise = prior.model(prior.values(deviations))
    posterior = exact_posterior(covariance, noise, observed)

    queries = mixed(3, 1)[0] * [9, 1, 1, 1, 1, 1]
    queries[0, 3:] = 1 / 3  # An unseen level.
    level = np.average(y, weights=weights)
    variance = mp.mpf(np.average((y - level) ** 2, weights=weights))
    K, labels = mp.matrix(12), np.arange(12) if groups is None else groups
    for i, j in zip(*map(list, np.tril_indices(12)), strict=True):
        error = (
            noise.shared * (labels[i] == labels[j])
            + (i == j) * noise.own * weights.mean() / weights[i]
        )
        K[int(i), int(j)] = K[int(j), int(i)] = variance * (
            direct_kernel(covariance, X[i], X[j]) + error
        )
    inverse, centred = K**-1, mp.matrix(y - level)
    evidence = -((centred.T * inverse * centred)[0] + mp.log(mp.det(2 * mp.pi * K))) / 2
    assert posterior.log_evidence == pytest.approx(float(evidence), rel=1e-11)
    for x in queries:
        k = variance * mp.matrix([direct_kernel(covariance, x, row) for row in X])
        spread = mp.sqrt(variance * direct_kernel(covariance, x, x) - (k.T * inverse * k)[0])
        assert_allclose(
            posterior.mean.at(x[None]), level + float((k.T * inverse * centred)[0]), rtol=1e-11
        )
        assert_allclose(posterior.deviation(x[None], np.inf), float(spread), rtol=1e-10)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("rows", [40, 280], ids=["one run", "several"])
def test_the_gradient_is_that_of_differences(rows, grouped):
    X, y, weights = mixed(rows)
    X[-8:] = X[:8]
    observed = Observations.of(Rows(X, y, weights), np.arange(rows) % 8 if grouped else None, True)
    prior, deviations = drawn_prior(observed)
    evidence = Evidence(prior, observed)
    differences = [
        (
            evidence.loss(deviations + step, np.float64)[0]
            - evidence.loss(deviations - step, np.float64)[0]
        )
        / 2e-5
        for step in 1e-5 * np.eye(len(deviations))
    ]
    assert_allclose(evidence.loss(deviations, np.float64)[1], differences, atol=1e-5)
    assert_allclose(evidence.loss(deviations, np.float32)[1], differences, atol=0.02, rtol=1e-3)


def test_the_search_climbs_the_evidence_that_is_reported():
    X, y, weights = mixed(60)
    observed = Observations.of(Rows(X, y, weights), None, True)
    prior, totals = drawn_prior(observed)[0], []
    for seed in range(3):
        deviations = drawn_prior(observed, seed)[1]
        posterior = exact_posterior(*prior.model(prior.values(deviations)), observed)
        totals.append(posterior.log_evidence + Evidence(prior, observed).loss(deviations)[0])
    assert np.ptp(totals) < 0.01


@pytest.mark.parametrize("most", [40, 300], ids=["some rows", "all rows"])
def test_centres_give_bayesian_regression_on_their_kernels_in_any_batches(most):
    X, y, weights = mixed(300)
    rows, queries = Rows(X, y, weights), mixed(9, 1)[0]
    observed = Observations.of(rows, None, True)
    prior, deviations = drawn_prior(observed)
    covariance, noise = prior.model(prior.values(deviations))

    def run(function, merge):
        parts = np.array_split(np.arange(300), 7)
        return merge_all((function(Batch(rows.take(p), p, 0 * p)) for p in parts), merge)

    posterior = centred_posterior(covariance, noise, observed, most, 300, run)
    centres, points = posterior.mean.points, covariance.coordinates.points(np.vstack([X, queries]))
    across = covariance.between(points, centres)
    Q = across @ np.linalg.solve(covariance.between(centres, centres), across.T) * observed.unit**2
    K = Q[:300, :300] + np.diag(noise.variances(weights / weights.mean()) * observed.unit**2)
    alpha = np.linalg.solve(K, y - observed.level)
    assert_allclose(posterior.mean.at(queries), observed.level + Q[300:, :300] @ alpha, rtol=1e-7)
    evidence = -(alpha @ (y - observed.level) + np.linalg.slogdet(2 * np.pi * K)[1]) / 2
    assert posterior.log_evidence == pytest.approx(evidence, rel=1e-7)
    explained = np.diag(Q[300:, :300] @ np.linalg.solve(K, Q[:300, 300:]))
    variances = covariance.variances(points)[300:] * observed.unit**2 - explained
    assert_allclose(posterior.deviation(queries, np.inf) ** 2, variances, rtol=1e-5)
    if most == 300:
        exact = exact_posterior(covariance, noise, observed)
        assert_allclose(posterior.mean.at(queries), exact.mean.at(queries), rtol=1e-7)


def test_the_estimator_conditions_on_the_hyperparameters_that_it_reports():
    X, y, _ = mixed(50)
    model = lw.GaussianProcess().fit(X, y)
    covariance = model.curve_.kernels.covariance
    points = covariance.coordinates.points(X)
    K = covariance.between(points, points) * y.var() + model.noise_variance_ * np.eye(50)
    alpha = np.linalg.solve(K, y - y.mean())
    assert_allclose(y - model.predict(X), model.noise_variance_ * alpha, atol=1e-9)
    evidence = -(alpha @ (y - y.mean()) + np.linalg.slogdet(2 * np.pi * K)[1]) / 2
    assert model.log_evidence_ == pytest.approx(evidence, rel=1e-10)


@pytest.mark.parametrize(("size", "dtype"), [(1, "f8"), (70, "f4"), (1600, "f8")])
def test_triangles_agree_with_numpy(size, dtype):
    rows = np.random.default_rng(0).normal(size=(size, 30)).astype(dtype)
    whole, matrix = np.eye(size) * 9 + rows.astype(float) @ rows.T, np.eye(size, dtype=dtype) * 9
    triangles.add_products(matrix, rows)
    assert triangles.factor(matrix)
    tolerance = 1e3 * np.finfo(dtype).eps
    assert_allclose(np.tril(matrix), np.linalg.cholesky(whole), atol=tolerance)
    assert_allclose(whole @ triangles.solve(matrix, rows[:, 0]), rows[:, 0], atol=tolerance)
    assert not triangles.factor(-np.eye(size, dtype=dtype))


def test_the_exponential_is_as_exact_as_its_argument():
    x = np.r_[np.linspace(-700, 700, 9001), np.linspace(-1, 1, 999)]
    exponentiate(found := x.copy(), len(x))
    assert (np.abs(found / np.exp(x) - 1) < 2.3e-16 * (3 + np.abs(x))).all()

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.linalg import null_space
from scipy.stats import multivariate_normal, norm

import leastwise as lw
from tests.support import TEXTBOOK, linear_data, with_ones

shapes = pytest.mark.parametrize("shape", [(30, 4), (12, 20)], ids=["tall", "wide"])


def log_evidence(X, y, prior, noise):
    contrasts = null_space(np.ones((1, len(y))))
    projected = contrasts.T @ X
    covariance = prior * projected @ projected.T + noise * np.eye(len(y) - 1)
    return multivariate_normal(cov=covariance).logpdf(y @ contrasts) - np.log(len(y)) / 2


@shapes
def test_the_posterior_is_the_textbook_one(shape):
    X, y = linear_data(*shape)
    queries = linear_data(5, shape[1], seed=1)[0]
    model = lw.BayesianRegression(2, 5, **TEXTBOOK).fit(X, y)
    covariance = np.linalg.inv(np.eye(shape[1]) / 2 + X.T @ X / 5)
    assert_allclose(model.coef_covariance_, covariance, atol=1e-13)
    assert_allclose(model.coef_, covariance @ X.T @ y / 5)
    variance = np.diag(queries @ covariance @ queries.T)
    assert_allclose(model.predict(queries, True, noise=False)[1] ** 2, variance)
    assert_allclose(model.predict(queries, True)[1] ** 2, variance + 5)
    marginal = multivariate_normal(cov=2 * X @ X.T + 5 * np.eye(len(y)))
    assert_allclose(model.log_evidence_, marginal.logpdf(y))


@shapes
@pytest.mark.parametrize("features", [None, lw.Polynomial(1)], ids=str)
def test_the_intercept_has_a_flat_prior(shape, features):
    X, y = linear_data(*shape)
    X, design = X + 3, with_ones(X + 3)
    model = lw.BayesianRegression(2, 5, features=features).fit(X, y)
    covariance = np.linalg.inv(np.diag(np.r_[0, X.var(axis=0) / 2]) + design.T @ design / 5)
    mean, deviation = covariance @ design.T @ y / 5, np.sqrt(np.diag(covariance))
    summary = model.summary(level=0.8)
    assert_allclose(summary.table["std_error"], deviation)
    assert_allclose(
        summary.table.select("lower", "upper").to_numpy().T, norm.interval(0.8, mean, deviation)
    )
    assert_allclose(
        summary.statistics["effective_parameters"], np.trace(design @ covariance @ design.T) / 5
    )
    spread = np.sqrt(np.diag(design @ covariance @ design.T))
    assert_allclose(
        model.predict_interval(X, of="mean").T, norm.interval(0.9, design @ mean, spread)
    )
    assert_allclose(
        model.predict_interval(X, method="posterior").T,
        norm.interval(0.9, design @ mean, np.hypot(spread, 5**0.5)),
    )


def test_the_evidence_integrates_the_intercept_out():
    X, y = linear_data(6, 2)
    marginal = multivariate_normal(cov=2 * X @ X.T + 5 * np.eye(6))
    integral = quad(lambda b: marginal.pdf(y - b), -50, 50, epsabs=0, points=[3])[0]
    model = lw.BayesianRegression(2, 5, standardize=False).fit(X, y)
    assert_allclose(model.log_evidence_, np.log(integral))


@shapes
@pytest.mark.parametrize("fixed", [{}, {"prior_variance": 0.3}, {"noise_variance": 3.0}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_no_other_variances_have_more_evidence(shape, fixed, seed):
    X, y = linear_data(*shape, seed, noise=2)
    X[:, 0] *= 100  # Unequal scales give the evidence several peaks.
    model = lw.BayesianRegression(**fixed, standardize=False).fit(X, y)
    assert_allclose(
        model.log_evidence_,
        log_evidence(X, y, model.prior_variance_, model.noise_variance_),
        rtol=1e-7,
    )
    nearby = np.r_[np.geomspace(1e-5, 1e5, 41), 0.999, 1.001]
    grid = {
        "prior_variance": model.prior_variance_ * nearby,
        "noise_variance": model.noise_variance_ * nearby,
    }
    others = lw.BayesianRegression(**grid | fixed, standardize=False).fit(X, y)
    assert others.log_evidence_ <= model.log_evidence_ + 1e-8


def test_a_grid_of_candidates():
    X, y = linear_data(20)
    priors, noises = [0.01, 1, 100], [0.5, 2]
    model = lw.BayesianRegression(priors, noises, standardize=False).fit(X, y)
    expected = np.array([[log_evidence(X, y, a, s) for s in noises] for a in priors])
    assert_allclose(model.log_evidences_, expected)
    assert [model.prior_variance_, model.noise_variance_] == model.candidates_.reshape(-1, 2)[
        expected.argmax()
    ].tolist()


def test_boundaries_are_reported():
    X, y = linear_data(noise=0)
    with pytest.warns(lw.BoundaryWarning, match="noise variance goes to 0"):
        assert lw.BayesianRegression().fit(X, y).noise_variance_ < 1e-25
    unrelated = null_space(with_ones(X).T)[:, 0]
    with pytest.warns(lw.BoundaryWarning, match="prior variance goes to 0"):
        assert lw.BayesianRegression().fit(X, unrelated).boundary_ == "prior"


def test_faint_noise_is_measured():
    X, y = linear_data(noise=1e-10)
    expected = lw.LeastSquares().fit(X, y).summary().statistics["residual_sd"] ** 2
    assert_allclose(lw.BayesianRegression().fit(X, y).noise_variance_, expected, rtol=1e-6)


def test_weights_that_sum_to_one_are_refused():
    with pytest.raises(lw.InputError, match="mean of 1"):
        lw.BayesianRegression().fit(*linear_data(), np.full(80, 1 / 80))

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from tests.support import coefficients, exact_fit, linear_data, with_ones


def classical_errors(model):
    return model.summary(errors="classical").table["std_error"].to_numpy()


def conditioned(condition, n=40, p=6, seed=0):
    random = np.random.default_rng(seed)
    left, right = (np.linalg.qr(random.normal(size=shape))[0] for shape in ((n, p), (p, p)))
    X = left * np.geomspace(1, 1 / condition, p) @ right
    return X, X @ random.normal(size=p) + 1e-3 * random.normal(size=n)


@pytest.mark.parametrize("condition", [1e2, 1e4, 1e6, 1e9, 1e12])
@pytest.mark.parametrize("weighted", [False, True])
def test_ill_conditioned_fits_match_exact_arithmetic(condition, weighted):
    X, y = conditioned(condition)
    weights = np.random.default_rng(1).uniform(0.1, 10, len(y)) if weighted else None
    model = lw.LeastSquares().fit(X, y, weights)
    coef, errors = exact_fit(with_ones(X), y, weights)
    assert_allclose(coefficients(model), coef, rtol=1e-14)
    assert_allclose(classical_errors(model), errors, rtol=1e-12)


@pytest.mark.parametrize(
    ("x", "degree"),
    [
        (np.arange(1950.0, 2025), 8),
        (1.76e9 + 3600.5 * np.arange(60), 5),
        (1.76e12 + np.arange(40.0), 3),
        (np.linspace(-9, -3, 70), 14),
    ],
    ids=["years", "seconds", "milliseconds", "degree 14"],
)
@pytest.mark.parametrize("constant", [False, True])
def test_polynomials_match_exact_arithmetic(x, degree, constant):
    y = np.sin(np.linspace(0, 5, len(x))) + np.random.default_rng(0).normal(size=len(x)) / 9 + 3
    features = lw.Polynomial(degree, constant=constant)
    model = lw.LeastSquares(features=features, fit_intercept=not constant).fit(x[:, None], y)
    with mpmath.workdps(150):
        coef, errors = exact_fit([[mpmath.mpf(v) ** k for k in range(degree + 1)] for v in x], y)
    assert_allclose(model.summary().table["estimate"], coef, rtol=1e-13)
    assert_allclose(classical_errors(model), errors, rtol=1e-12)
    assert_allclose(
        model.predict(x[:, None]),
        np.polynomial.Legendre.fit(x - x[0], y, degree)(x - x[0]),
        rtol=1e-11,
    )


def test_cross_terms_with_offsets_match_exact_arithmetic():
    X, y = linear_data(50, 3)
    X = np.c_[X[:, 0] + 2000, X[:, 1] * 1e-3 + 7, X[:, 2] > 0]
    model = lw.LeastSquares(features=lw.Polynomial(3, interactions=True)).fit(X, y)
    names = model.summary().table["term"][1:]
    with mpmath.workdps(150):
        rows = [{f"x{j}": mpmath.mpf(v) for j, v in enumerate(row)} for row in X]
        design = [[1, *(eval(name.replace("^", "**"), row) for name in names)] for row in rows]
    coef, errors = exact_fit(design, y)
    assert_allclose(coefficients(model), coef, rtol=1e-13)
    assert_allclose(classical_errors(model), errors, rtol=1e-12)


@pytest.mark.parametrize("condition", [1, 1e4, 1e8])
def test_large_fits_equal_the_small_ones_they_repeat(condition):
    X, y = conditioned(condition)
    model = lw.LeastSquares().fit(np.tile(X, (3000, 1)), np.tile(y, 3000))
    assert_allclose(model.coef_, exact_fit(with_ones(X), y)[0][1:], rtol=1e-12)


def test_a_large_polynomial_far_from_zero_keeps_its_digits():
    x = np.tile(np.arange(1950.0, 2025), 400)
    model = lw.LeastSquares(features=lw.Polynomial(3)).fit(x[:, None], 1 + x + x**2 + x**3)
    assert_allclose(coefficients(model), 1, rtol=1e-13)


def test_a_small_intercept_beside_large_means_keeps_its_digits():
    x = 1e6 + np.arange(30_000.0)
    model = lw.LeastSquares().fit(x[:, None], 3 * x + 2.0**-20)
    assert_allclose(coefficients(model), [2.0**-20, 3], rtol=1e-13)


def test_extreme_weights():
    X, y = linear_data(30)
    weights = np.r_[1e14, 1e14, np.ones(28)]
    model = lw.LeastSquares().fit(X, y, weights)
    assert_allclose(coefficients(model), exact_fit(with_ones(X), y, weights)[0], rtol=1e-13)


@pytest.mark.parametrize("n", [3, 5, 60, 40_000])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("intercept", [True, False])
def test_dependent_columns_get_the_least_norm(n, standardize, intercept):
    X, y = linear_data(n)
    X = np.c_[X, X[:, 0] - 3 * X[:, 1], X[:, 1] * 100]
    with pytest.warns(lw.RankWarning):
        model = lw.LeastSquares(standardize=standardize, fit_intercept=intercept).fit(X, y)
    centred = X - intercept * X.mean(axis=0)
    scale = np.sqrt(np.mean(centred**2, axis=0)) if standardize else 1
    assert_allclose(model.coef_, np.linalg.pinv(centred / scale, 1e-10) @ y / scale, rtol=1e-8)
    if n > 5:
        assert model.dependent_columns_ == ["x0", "x1", "x4", "x5"]
        assert model.rank_ == 4 + intercept


@pytest.mark.parametrize("method", [lw.LeastSquares, lw.QuantileRegression])
def test_dependence_survives_the_rounding_of_an_offset(method):
    X, y = linear_data(201)
    X = np.c_[X, X[:, 0] + X[:, 1]]
    shifted = X + np.eye(5)[4] * 1.7e9
    model = method().fit(shifted, y)
    assert model.dependent_columns_ == ["x0", "x1", "x4"]
    assert_allclose(model.predict(shifted), method().fit(X, y).predict(X), atol=1e-5)


def test_rows_that_repeat_in_wide_data():
    X, y = linear_data(6, 20)
    X[1] = X[0]
    fitted = lw.LeastSquares().fit(X, y).predict(X)
    assert_allclose(fitted, np.r_[y[:2].mean(), y[:2].mean(), y[2:]], rtol=1e-11)


@pytest.mark.parametrize("method", [lw.LeastSquares, lw.QuantileRegression])
@pytest.mark.parametrize("n", [300, 3000, 60_000])
@pytest.mark.parametrize("levels", [2, 7])
@pytest.mark.parametrize("sort", [False, True])
def test_scaled_dummies_are_seen_to_sum_to_the_intercept(method, n, levels, sort):
    random = np.random.default_rng(n)
    codes = random.integers(levels, size=n)
    codes = np.sort(codes) if sort else codes
    X = np.eye(levels)[codes] * random.uniform(0.01, 3, levels)
    for weights in None, np.full(n, 0.1):
        assert method().fit(X, codes + random.normal(size=n), weights).rank_ == levels

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import leastwise as lw
from tests.support import ESTIMATORS, linear_data

MAPS = [lw.Polynomial(3, interactions=True), lw.Splines(), lw.RadialBasis(12)]


@parametrize_with_checks(MAPS)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_polynomial_gives_raw_powers_in_rising_order():
    X = linear_data(p=3)[0]
    assert_allclose(
        lw.Polynomial(3, True, True).fit_transform(X), PolynomialFeatures(3).fit_transform(X)
    )
    assert_allclose(lw.Polynomial(2).fit_transform(X), np.c_[X, X**2])


def test_polynomial_names_terms_and_skips_powers_of_flags():
    frame = pl.DataFrame({"a": [1, 2, 5], "on": [0, 1, 1]})
    names = lw.Polynomial(3, interactions=True, constant=True).fit(frame).get_feature_names_out()
    assert list(names) == ["1", "a", "on", "a^2", "a*on", "a^3", "a^2*on"]


def test_whole_numbers_do_not_overflow():
    assert lw.Polynomial(7).fit_transform(np.array([[2024]]))[0, -1] == pytest.approx(2024**7)


def test_a_huge_expansion_is_refused_with_its_size():
    X, y = linear_data(p=100)
    with pytest.raises(lw.InputError, match=r"96,560,645 terms: 61.8 GB"):
        lw.Ridge(features=lw.Polynomial(5, interactions=True)).fit(X, y)


@pytest.mark.parametrize("method", ESTIMATORS[:5])
@pytest.mark.parametrize("features", MAPS, ids=str)
@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"fit_intercept": False}], ids=str)
def test_coefficients_multiply_the_transformed_columns(method, features, options):
    X, y = linear_data(150, 2)
    y += np.sin(2 * X[:, 0]) * X[:, 1]
    model = method(features=features, **options).fit(X, y)
    terms = features.fit(X, y).transform(X)
    assert_allclose(model.intercept_ + terms @ model.coef_, model.predict(X), atol=1e-7)
    table = model.summary().table.tail(terms.shape[1])
    assert_array_equal(
        table["raw_estimate" if "raw_estimate" in table else "estimate"], model.coef_
    )


@pytest.mark.parametrize("features", MAPS, ids=str)
def test_maps_ignore_units_and_offsets(features):
    X, y = linear_data(150, 2)
    X = X.round(3)
    moved = X * [1e9, 1e3] + [0, 1.7e9]
    expected = lw.Ridge(features=features).fit(X, y).predict(X)
    assert_allclose(lw.Ridge(features=features).fit(moved, y).predict(moved), expected, rtol=1e-7)


def test_splines_span_the_natural_cubic_splines():
    x = np.linspace(0, 6, 61)
    curve = CubicSpline(np.arange(7), [0, 3, -1, 2, 2, 5, 1], bc_type="natural")
    model = lw.LeastSquares(features=lw.Splines(7)).fit(x[:, None], curve(x))
    assert_allclose(model.predict(x[1:, None] - 0.03), curve(x[1:] - 0.03), atol=1e-11)
    beyond = [curve(0) - 50 * curve(0, 1), curve(6) + 50 * curve(6, 1)]
    assert_allclose(model.predict([[-50], [56]]), beyond)


def test_splines_shrink_toward_the_straight_line():
    x = np.linspace(0, 6, 200)[:, None]
    y = 2 * x[:, 0] + 3 * np.sin(x[:, 0] * 1.5)
    line = lw.LeastSquares().fit(x, y).predict(x)
    gaps = [
        lw.metrics.rmse(line, lw.Ridge(p, features=lw.Splines()).fit(x, y).predict(x))
        for p in (1e-4, 0.1, 5)
    ]
    assert gaps[0] > gaps[1] > gaps[2]
    assert gaps[2] < 0.15 * gaps[0]


def test_splines_leave_flags_and_constants_alone():
    X = np.c_[np.arange(30.0) % 3, np.arange(30) % 2, np.ones(30)]
    assert list(lw.Splines().fit(X).get_feature_names_out()) == ["x0", "x1", "x2", "x0 curve 1"]


@pytest.mark.parametrize("method", [lw.Ridge, lw.BayesianRegression])
def test_radial_features_learn_an_interaction(method):
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (900, 2))
    truth = np.sin(X[:, 0] * X[:, 1])
    model = method(features=lw.RadialBasis()).fit(
        X[:500], truth[:500] + random.normal(size=500) / 10
    )
    assert lw.metrics.rmse(truth[500:], model.predict(X[500:])) < 0.06


def test_the_radial_width_follows_the_target():
    random = np.random.default_rng(0)
    x, noise = random.uniform(-3, 3, (400, 1)), random.normal(size=400) / 10
    gentle, rapid = (lw.RadialBasis().fit(x, np.sin(rate * x[:, 0]) + noise) for rate in (1, 8))
    assert rapid.basis_.width < gentle.basis_.width / 3


@pytest.mark.parametrize("method", ESTIMATORS[:5])
def test_a_function_is_a_feature_map(method):
    X, y = linear_data()
    original = X.copy()
    model = method(features=lambda X: np.tanh(X, out=X)).fit(X, y)
    assert_allclose(model.predict(X), method().fit(np.tanh(X), y).predict(np.tanh(X)))
    assert_array_equal(X, original)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_transformer_sees_the_frame(kind):
    X, y = linear_data()
    frame = kind(dict(zip("abcd", X.T, strict=True)))
    model = lw.LeastSquares(features=make_column_transformer((StandardScaler(), ["b"]))).fit(
        frame, y
    )
    assert_allclose(model.predict(frame), lw.LeastSquares().fit(X[:, 1:2], y).predict(X[:, 1:2]))
    assert model.summary().table["term"][1] == "standardscaler__b"


def test_a_map_that_learns_from_the_target_is_fitted_inside_each_fold():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60, 1000)), random.normal(size=60)
    assert (
        lw.Ridge([1.0], features=SelectKBest(f_regression, k=10)).fit(X, y).cv_error_[0] > y.var()
    )


def test_a_map_that_gives_nan_is_refused():
    X, y = linear_data()
    model = lw.Ridge(features=lambda X: np.where(X > 9, np.nan, X)).fit(X, y)
    X[4, 1] = 10
    for use in model.predict, lambda X: model.fit(X, y):
        with pytest.raises(lw.InputError, match="feature map contains NaN in row 4, column 1"):
            use(X)


def test_overflow_is_refused():
    X, y = linear_data(p=1)
    with pytest.raises(lw.InputError, match="row 1 overflow"):
        lw.Ridge(features=lw.Polynomial(9)).fit(X, y).predict([[0], [1e50]])
    with pytest.raises(lw.InputError, match="width=1e-200"):
        lw.RadialBasis(width=1e-200).fit(X)

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

import leastwise as lw
from tests.support import coefficients, exact_fit, linear_data, with_ones

both = pytest.mark.parametrize("method", [lw.Ridge, lw.Lasso])


def refitted_errors(model, X, y, weights, splits):
    """Each fold's weight and squared error for each candidate, from separate fits."""
    single = type(model)(**model.get_params(deep=False))
    errors = [
        [
            lw.metrics.mse(
                y[test],
                single.set_params(penalty=penalty)
                .fit(X[train], y[train], weights[train])
                .predict(X[test]),
                weights[test],
            )
            for penalty in model.candidates_
        ]
        for train, test in splits
    ]
    return np.array([weights[test].sum() for _, test in splits]), np.array(errors)


@both
@pytest.mark.parametrize("shape", [(120, 5), (24, 22), (20, 50)], ids=["tall", "square", "wide"])
@pytest.mark.parametrize(
    "splitter", [KFold(4), TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)], ids=type
)
@pytest.mark.parametrize(
    "options", [{}, {"fit_intercept": False}, {"features": lw.Polynomial(2)}], ids=str
)
def test_cv_errors_equal_those_of_separate_fits(method, shape, splitter, options):
    X, y = linear_data(*shape)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model = method([3.0, 0.1, 50.0], cv=splitter, **options).fit(X, y, weights)
    sizes, errors = refitted_errors(model, X, y, weights, list(splitter.split(X)))
    pooled = np.average(errors, axis=0, weights=sizes)
    assert_allclose(model.cv_error_, pooled, rtol=1e-9)
    assert model.penalty_ == [3.0, 0.1, 50.0][pooled.argmin()]
    variance = np.average((errors - pooled) ** 2, axis=0, weights=sizes) / (len(sizes) - 1)
    assert_allclose(model.cv_std_error_, np.sqrt(variance), rtol=1e-7)


@pytest.mark.parametrize("shape", [(70, 4), (14, 30)], ids=["tall", "wide"])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_is_exact(shape, standardize, intercept):
    X, y = linear_data(*shape)
    X[0, 0] = 1e5
    X = np.c_[X, np.arange(len(y)) == 3, X[:, 1], np.ones(len(y))]
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model = lw.Ridge([1e-3, 1, 300], cv="loo", standardize=standardize, fit_intercept=intercept)
    model.fit(X, y, weights)
    _, errors = refitted_errors(model, X, y, weights, list(LeaveOneOut().split(X)))
    assert_allclose(model.cv_error_, np.average(errors, axis=0, weights=weights), rtol=1e-8)
    X[0, 0] = 0
    _, errors = refitted_errors(model, X, y, weights, list(LeaveOneOut().split(X)))
    assert_allclose(
        model.fit(X, y, weights).cv_error_, np.average(errors, axis=0, weights=weights), rtol=1e-9
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_on_wide_data_with_no_penalty(intercept):
    X, y = linear_data(14, 30)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model = lw.Ridge([0, 1e-9, 5], cv="loo", standardize=False, fit_intercept=intercept).fit(
        X, y, weights
    )
    _, errors = refitted_errors(model, X, y, weights, list(LeaveOneOut().split(X)))
    assert_allclose(model.cv_error_, np.average(errors, axis=0, weights=weights), rtol=1e-10)


def test_a_close_fit_has_an_accurate_held_out_error():
    X, y = linear_data(200, noise=1e-9)
    model = lw.Ridge([0.0], cv=KFold(5)).fit(X, y)
    _, errors = refitted_errors(model, X, y, np.ones(200), list(KFold(5).split(X)))
    assert_allclose(model.cv_error_, errors.mean(), rtol=1e-4)


@both
def test_groups_stay_together(method):
    X, y = linear_data()
    groups = np.array(list("abcd")).repeat(20)
    expected = method(cv=GroupKFold(4)).fit(X, y, groups=groups).cv_error_
    assert_allclose(method().fit(X, y, groups=groups).cv_error_, expected, rtol=1e-10)


@both
def test_one_standard_error_rule(method):
    X, y = linear_data()
    least, cautious = method().fit(X, y), method(rule="one-se").fit(X, y)
    best = least.cv_error_.argmin()
    near = least.cv_error_ <= least.cv_error_[best] + least.cv_std_error_[best]
    assert cautious.penalty_ == least.candidates_[near].max() > least.penalty_


@both
def test_the_grid_widens_at_its_edge(method):
    X, y = linear_data(noise=1e-7)
    model = method().fit(X, y)
    assert model.candidates_.min() < model.penalty_ < 1e-4
    assert model.cv_error_.min() < 2e-14


def test_ties_go_to_the_smoother_fit():
    X, y = linear_data()
    assert lw.Lasso([1e7, 1e9, 1e8]).fit(X, y).penalty_ == 1e9


@both
def test_the_path_holds_the_fit_at_each_candidate(method):
    X, y = linear_data()
    model = method([1.0, 100.0, 10.0], features=lw.Polynomial(2)).fit(X, y)
    for penalty, intercept, coef in zip(
        model.candidates_, model.intercept_path_, model.coef_path_, strict=True
    ):
        assert_allclose(
            np.r_[intercept, coef],
            coefficients(method(penalty, features=lw.Polynomial(2)).fit(X, y)),
        )


@pytest.mark.parametrize("penalty", [1e-12, 1e-3, 1e6])
@pytest.mark.parametrize("shape", [(30, 5), (6, 9)], ids=["tall", "wide"])
@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("units", [1, 1e9])
def test_ridge_matches_exact_arithmetic(penalty, shape, listed, units):
    X, y = linear_data(*shape)
    X[:, 3] = X[:, 2] + 1e-5 * X[:, 3]
    X[:, :2] *= units, 1 / units
    model = lw.Ridge([penalty] * 2 if listed else penalty, standardize=False).fit(X, y)
    exact = exact_fit(with_ones(X), y, ridge=[0] + [penalty] * shape[1])[0]
    assert_allclose(coefficients(model), exact, rtol=1e-7)


@pytest.mark.parametrize("shape", [(200, 30), (30, 200)], ids=["tall", "wide"])
def test_lasso_meets_its_optimality_conditions(shape):
    X, y = linear_data(*shape)
    X = X * 0.03 + X[:, :1]
    X = np.c_[X, X[:, :3]]
    model = lw.Lasso().fit(X, y)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    largest = np.abs(2 * y @ scaled).max()
    for penalty, intercept, coef in zip(
        model.candidates_, model.intercept_path_, model.coef_path_, strict=True
    ):
        pull = 2 * (y - intercept - X @ coef) @ scaled
        breach = np.where(coef == 0, np.abs(pull) - penalty, np.abs(pull - penalty * np.sign(coef)))
        assert breach.max() <= 1e-9 * largest


def test_penalties_convert_to_scikit_learn():
    X, y = linear_data()
    peer = linear_model.Lasso(0.2, tol=1e-14).fit(X, y)
    ours = lw.Lasso(2 * len(y) * 0.2, standardize=False).fit(X, y)
    assert_allclose(coefficients(ours), coefficients(peer), rtol=1e-9)
    assert_array_equal(ours.coef_ == 0, peer.coef_ == 0)
    assert_allclose(
        lw.Ridge(7, standardize=False).fit(X, y).coef_, linear_model.Ridge(7).fit(X, y).coef_
    )


@pytest.mark.parametrize("features", [None, lw.Polynomial(2), lw.Splines(4)], ids=str)
def test_an_infinite_bandwidth_is_ridge(features):
    X, y = linear_data()
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    ridge = lw.Ridge(0.1 * weights.sum(), features=features).fit(X, y, weights)
    for bandwidth in 1e7, np.inf:
        local = lw.LocalRegression(bandwidth, 0.1, features=features).fit(X, y, weights)
        assert_allclose(local.predict(X), ridge.predict(X), rtol=1e-9)


def test_local_errors_have_an_axis_for_each_search():
    X, y = linear_data()
    model = lw.LocalRegression([0.5, 4, 2], [1e-3, 1], cv=KFold(4)).fit(X, y)
    single = lw.LocalRegression(2, 1)
    errors = [
        lw.metrics.mse(y[b], single.fit(X[a], y[a]).predict(X[b])) for a, b in KFold(4).split(X)
    ]
    assert model.cv_error_.shape == (3, 2)
    assert_allclose(model.cv_error_[2, 1], np.mean(errors), rtol=1e-9)
    assert_allclose(
        lw.LocalRegression(2, [1e-3, 1], cv=KFold(4)).fit(X, y).cv_error_, model.cv_error_[2]
    )


def test_local_tuning_finds_a_fine_curve():
    random = np.random.default_rng(0)
    x = random.uniform(0, 100, (1500, 1))
    model = lw.LocalRegression().fit(x, np.sin(x[:, 0]) + random.normal(size=1500) / 10)
    assert model.candidates_.min() < model.bandwidth_ < model.candidates_.max()
    assert lw.metrics.rmse(np.sin(x[:, 0]), model.predict(x)) < 0.06

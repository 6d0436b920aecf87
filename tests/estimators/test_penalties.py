"""The elastic net, penalty weights and bounds."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear
from sklearn import linear_model

import leastwise as lw
from tests.penalties import breach, draw_columns, draw_limits, draw_target
from tests.support import coefficients, exact_fit, linear_data, with_ones

SHAPES = [(5, 3), (40, 8), (150, 40), (12, 40), (60, 260)]
METHODS = [lw.Ridge, lw.Lasso, lw.ElasticNet]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_drawn_problems_meet_their_conditions(method, shape):
    for seed in range(12):
        random = np.random.default_rng(seed)
        X = draw_columns(random, *shape)
        y = draw_target(random, X[:, 0] / (X[:, 0].std() or 1))
        weights = random.uniform(0.1, 3, len(y)) if seed % 2 else None
        penalty = len(y) * 10 ** random.uniform(-5, 0.5)
        model = method(penalty, fit_intercept=seed % 5 > 0, **draw_limits(random, X))
        assert breach(model.fit(X, y, weights), X, y, weights) < 1e-9, seed


@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_a_tuned_path_meets_them_too(method, shape):
    random = np.random.default_rng(1)
    X, y = linear_data(*shape)
    options = {"penalty_weights": np.r_[0, random.uniform(0.5, 2, shape[1] - 1)]}
    model = method(**options, bounds=(-0.3, 1.0), cv=3).fit(X, y)
    assert breach(model, X, y) < 1e-9
    for k in 0, len(model.candidates_) // 2:
        alone = method(model.candidates_[k], **options, bounds=(-0.3, 1.0)).fit(X, y)
        assert_allclose(model.coef_path_[k], alone.coef_, atol=1e-7)


@pytest.mark.parametrize("shape", [(60, 8), (30, 250)], ids=str)
def test_the_elastic_net_is_scikit_learns_and_has_the_others_as_its_ends(shape):
    X, y = linear_data(*shape)
    penalty, a = 20.0, 0.3
    l1, l2 = penalty * a / (2 * len(y)), penalty * (1 - a) / len(y)
    peer = linear_model.ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-14, max_iter=100_000)
    ours = lw.ElasticNet(penalty, a, standardize=False).fit(X, y)
    assert_allclose(coefficients(ours), coefficients(peer.fit(X, y)), atol=1e-8)
    for ratio, end in (0, lw.Ridge), (1, lw.Lasso):
        ours, theirs = lw.ElasticNet(l1_ratio=ratio).fit(X, y), end().fit(X, y)
        assert_array_equal(coefficients(ours), coefficients(theirs))


def test_a_tuned_ratio_has_the_least_error_of_its_candidates():
    X, y = linear_data(50, 30)
    each = {a: lw.ElasticNet(l1_ratio=a).fit(X, y) for a in (0.1, 0.5, 1.0)}
    model = lw.ElasticNet(l1_ratio=list(each)).fit(X, y)
    assert model.l1_ratio_ == min(each, key=lambda a: each[a].cv_error_.min())
    assert_array_equal(model.coef_, each[model.l1_ratio_].coef_)
    assert lw.ElasticNet(3.0, l1_ratio=list(each)).fit(X, y).penalty_ == 3


def test_degrees_of_freedom_are_the_trace_of_the_fits_derivative():
    X, y = linear_data(30, 6)
    for model in lw.ElasticNet(15.0), lw.Ridge(15.0, penalty_weights=[0, 1, 2, 1, 0, 3]):
        fitted, found = model.fit(X, y).predict(X), model.summary().statistics
        moves = [model.fit(X, y + 1e-6 * row).predict(X) - fitted for row in np.eye(len(y))]
        assert found["degrees_of_freedom"] == pytest.approx(np.trace(moves) / 1e-6, rel=1e-6)


@pytest.mark.parametrize("shape", [(30, 6), (10, 25)], ids=str)
def test_ridge_with_weights_is_its_formula(shape):
    X, y = linear_data(*shape)
    weights = np.resize([0, 1, 5, 0.01, 2, 1, 1, 1, 1, 1, 1, 1, 1], shape[1])
    for penalty in 1e-7, 3.0:
        expected = exact_fit(with_ones(X), y, ridge=np.r_[0, penalty * weights * X.var(axis=0)])[0]
        model = lw.Ridge(penalty, penalty_weights=weights).fit(X, y)
        assert_allclose(coefficients(model), expected, rtol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_bounds_without_a_penalty_give_bounded_least_squares(method):
    X, y = linear_data(40, 9)
    X = X * 10.0 ** np.arange(-4, 5)
    upper = 1.5 / X.std(axis=0)
    peer = lsq_linear(with_ones(X), y, (np.r_[-np.inf, 0 * upper], np.r_[np.inf, upper]), "bvls")
    model = method(0, bounds=(0, upper)).fit(X, y)
    assert_allclose(coefficients(model), peer.x, rtol=1e-8, atol=1e-13)
    assert (model.coef_ == 0).any()
    assert (model.coef_ == upper).any()


def test_the_first_candidate_leaves_only_the_unpenalised_terms():
    X, y = linear_data()
    model = lw.Lasso(penalty_weights={"x1": 0, "x3": 4}).fit(X, y)
    alone = lw.LeastSquares().fit(X[:, [1]], y).coef_[0]
    assert_allclose(model.coef_path_[0], [0, alone, 0, 0], atol=1e-12)
    assert np.count_nonzero(model.coef_path_[1]) > 1


def test_every_way_to_give_them_agrees():
    X, y = linear_data()
    frame = pd.DataFrame(X, columns=list("abcd"))
    expected = lw.Lasso(9, penalty_weights=[1, 0, 1, 1], bounds=([-9, -0.5, None, None], 1))
    for weights, bounds in [
        ({"b": 0}, ({"b": -0.5}, 1)),
        (pd.Series({"b": 0, "a": 1}), {"b": (-0.5, None), "a": (None, 1)}),
        ({1: 0}, (pd.Series({"b": -0.5}), np.ones(4))),
    ]:
        model = lw.Lasso(9, penalty_weights=weights, bounds=bounds).fit(frame, y)
        assert_array_equal(model.coef_, expected.fit(X, y).coef_)
    assert_allclose(lw.Ridge(2, penalty_weights=3).fit(X, y).coef_, lw.Ridge(6).fit(X, y).coef_)


@pytest.mark.parametrize("features", [lw.Polynomial(3), lw.Splines(4)], ids=str)
def test_bounds_hold_for_the_terms_of_a_map(features):
    X, y = linear_data()
    model = lw.Lasso(features=features, bounds=(0, None)).fit(X + 5, y)
    assert model.coef_.min() == 0 < model.coef_.max()
    assert np.isfinite(model.predict_interval(X + 5)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty_weights": {"x9": 0}}, "names 'x9', which is not a term"),
        ({"penalty_weights": [1, 2]}, "one for each of 4 terms"),
        ({"penalty_weights": [1, -2, 1, 1]}, "is -2 for 'x1'"),
        ({"penalty_weights": np.nan}, "is nan for 'x0'"),
        ({"penalty_weights": "heavy"}, "numbers only"),
        ({"bounds": 0}, r"Give \(lower, upper\)"),
        ({"bounds": ({"x2": 3}, 1)}, "bounds of 'x2' are 3 and 1"),
        ({"l1_ratio": 50}, "from 0 .ridge. to 1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.ElasticNet(**options).fit(*linear_data())


@pytest.mark.parametrize("shape", [(40, 3), (8, 10)], ids=str)
@pytest.mark.parametrize("difference", [1e-6, 1e-7, 1e-8, 1e-10])
def test_nearly_equal_columns_meet_the_conditions(shape, difference):
    for seed, share in enumerate([1e-8, 1e-10, 0, 0]):
        random = np.random.default_rng(seed)
        X = random.normal(size=shape)
        X, y = np.c_[X, X * [1, 2.54][seed % 2] + difference * random.normal(size=shape)], X[:, 0]
        y = y + random.normal(size=len(y))
        top = 2 * np.abs((y - y.mean()) @ (X / X.std(axis=0))).max()
        coef = lw.Lasso(share * top).fit(X, y).coef_
        with mpmath.workdps(60):
            centring = mpmath.eye(len(y)) - mpmath.ones(len(y)) / len(y)
            residuals = centring * (mpmath.matrix(y) - mpmath.matrix(X) * mpmath.matrix(coef))
            pulls = np.array(list(2 * mpmath.matrix(X).T * residuals), float) / X.std(axis=0) / top
        assert np.where(coef, abs(pulls - share * np.sign(coef)), abs(pulls) - share).max() < 1e-9

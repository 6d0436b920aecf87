"""What happens to an estimator between `fit` and the results that it works out later."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.kernel_approximation import RBFSampler
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut
from sklearn.preprocessing import StandardScaler

import leastwise as lw
from tests.support import ESTIMATORS, linear_data

every_estimator = pytest.mark.parametrize("method", ESTIMATORS)


@every_estimator
@pytest.mark.parametrize(
    ("make", "change"),
    [(lw.Polynomial, {"features__degree": 3}), (lambda: PCA(2), {"features__n_components": 3})],
    ids=["ours", "theirs"],
)
def test_changing_the_feature_map_after_fit_changes_nothing(method, make, change):
    X, y = linear_data()
    expected = method(features=make()).fit(X, y)
    model = method(features=make()).fit(X, y).set_params(**change)
    assert_array_equal(model.predict_interval(X), expected.predict_interval(X))
    assert model.summary().table.equals(expected.summary().table)


def test_errors_belong_to_the_random_features_that_were_fitted():
    X, y = linear_data()
    sampler = RBFSampler(gamma=0.1, n_components=4)
    model = lw.LeastSquares(features=sampler).fit(X, y)
    peer = sm.OLS(y, sm.add_constant(model.curve_.basis.expand(X))).fit()
    assert_allclose(model.summary("classical").table["std_error"], peer.bse, rtol=1e-7)
    interval = model.predict_interval(X, 0.9, method="classical", of="mean")
    assert_allclose(interval, peer.get_prediction().conf_int(alpha=0.1), atol=1e-7 * y.std())


@every_estimator
def test_a_failed_refit_leaves_nothing_of_either_fit(method):
    X, y = linear_data()
    model = method().fit(X, y)
    with pytest.raises(lw.InputError):
        model.fit(X, y, groups=[1, 2])
    assert not [name for name in vars(model) if name.endswith("_")]
    saved = pickle.dumps(model)
    assert y[0].tobytes() not in saved
    with pytest.raises(NotFittedError):
        pickle.loads(saved).predict(X)


def test_a_feature_map_is_unfitted_after_a_failed_refit():
    X, _ = linear_data()
    splines = lw.Splines().fit(X)
    with pytest.raises(lw.InputError):
        splines.set_params(knots=1).fit(X[:, :2])
    with pytest.raises(NotFittedError):
        splines.transform(X[:, :2])


def test_a_generator_of_splits_is_read_during_fit():
    X, y = linear_data()
    splits = KFold(4).split(X)
    model = lw.LeastSquares(cv=splits).fit(X, y)
    assert not list(splits)
    expected = lw.LeastSquares(cv=KFold(4)).fit(X, y)
    assert_array_equal(model.predict_interval(X), expected.predict_interval(X))


def test_a_splitter_that_cannot_split_is_named_and_does_not_stop_a_pickle():
    X, y = linear_data()
    model = lw.LeastSquares(cv=GroupKFold(3)).fit(X, y)
    with pytest.raises(lw.InputError, match=r"GroupKFold.*groups"):
        model.predict_interval(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_leave_one_out_leaves_out_whole_groups():
    X, y = linear_data()
    groups = np.arange(len(y)) // 8
    found, expected = (
        lw.Ridge([0.1, 10], cv=cv).fit(X, y, groups=groups).cv_error_
        for cv in ("loo", LeaveOneGroupOut())
    )
    assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize(
    "labels",
    [
        [1.0, 2.0, np.nan],
        ["a", "b", np.nan],
        ["a", "b", None],
        ["a", "b", pd.NA],
        np.ma.masked_equal([1, 2, 3], 3),
    ],
    ids=str,
)
def test_rows_without_a_label_are_not_a_group(labels):
    with pytest.raises(lw.InputError, match="no label in row 2"):
        lw.Ridge().fit(*linear_data(3), groups=labels)


def test_unusable_inputs_raise_input_errors():
    X, y = linear_data()
    days = np.datetime64("2020-01-01") + np.arange(len(y))[:, None]
    for unusable in days, days - days[0], X[:, 0], np.full(X.shape, "a"):
        with pytest.raises(lw.InputError, match="X is not a table of numbers"):
            lw.LeastSquares().fit(unusable, y)
    with pytest.raises(lw.InputError, match="expecting 4"):
        lw.LeastSquares().fit(X, y).predict(X[:, :2])


@every_estimator
def test_unknown_errors_are_refused(method):
    with pytest.raises(lw.InputError, match="not known"):
        method().fit(*linear_data()).summary("hc9")


@every_estimator
def test_no_queries_give_no_rows_through_a_transformer(method):
    X, y = linear_data()
    model = method(features=StandardScaler()).fit(X, y)
    assert model.predict(X[:0]).shape == (0,)
    assert model.predict_interval(X[:0]).shape == (0, 2)


def test_warnings_point_to_the_caller():
    X, y = linear_data()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lw.LeastSquares().fit(X[:, [0, 0]], y[:, None])
        lw.BayesianRegression().fit(X, X[:, 0])
        lw.LocalRegression(1.0, 0.1).fit(X, y).predict(X + 100)
    assert [warning.filename for warning in caught] == [__file__] * 4

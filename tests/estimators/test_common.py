"""What holds for every estimator."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import Parallel, cpu_count, delayed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, PredefinedSplit
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

import leastwise as lw
from leastwise.linalg.threads import thread_count
from tests.support import ESTIMATORS, linear_data

every_estimator = pytest.mark.parametrize("method", ESTIMATORS)


@parametrize_with_checks([method() for method in ESTIMATORS])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@every_estimator
@pytest.mark.parametrize("shape", [(81, 4), (20, 45)], ids=["tall", "wide"])
@pytest.mark.parametrize("factor", [1e9, 1e-9])
def test_units_change_nothing_else(method, shape, factor):
    X, y = linear_data(*shape)
    queries = linear_data(10, shape[1], seed=1)[0]
    expected = method().fit(X, y).predict(queries)
    assert_allclose(method().fit(X, y * factor).predict(queries) / factor, expected, rtol=1e-8)
    units = np.ones(shape[1])
    units[:2] = factor, 1 / factor
    assert_allclose(method().fit(X * units, y).predict(queries * units), expected, rtol=1e-8)


@every_estimator
@pytest.mark.parametrize("shape", [(81, 4), (20, 45)], ids=["tall", "wide"])
def test_a_huge_offset_changes_nothing(method, shape):
    X, y = linear_data(*shape)
    offset = np.eye(shape[1])[0] * 1.7e9
    X = X + offset - offset  # Now adding the offset is exact.
    expected = method().fit(X[3:], y[3:]).predict(X[:3])
    assert_allclose(
        method().fit(X[3:] + offset, y[3:]).predict(X[:3] + offset), expected, rtol=1e-8
    )


@every_estimator
@pytest.mark.parametrize(
    "features", [None, lw.Polynomial(2), lw.Splines(4), lw.RadialBasis(4)], ids=str
)
def test_whole_weights_are_copies_of_rows(method, features):
    X, y = linear_data(90)
    weights, fold = np.random.default_rng(0).integers(0, 4, len(y)), np.arange(len(y)) % 3
    weighted = method(features=features, cv=PredefinedSplit(fold)).fit(X, y, weights)
    repeated = method(features=features, cv=PredefinedSplit(fold.repeat(weights)))
    repeated.fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted.predict(X), repeated.predict(X), rtol=1e-7)


@every_estimator
def test_rows_of_zero_weight_affect_nothing(method):
    X, y = linear_data()
    padded = method().fit(
        np.r_[X[:5] * 1e12, X], np.r_[y[:5] * 1e20, y], np.r_[np.zeros(5), np.ones(80)]
    )
    plain = method().fit(X, y)
    assert_allclose(padded.predict(X), plain.predict(X), rtol=1e-10)
    assert_allclose(padded.predict_interval(X), plain.predict_interval(X), rtol=1e-7)
    assert_allclose(padded.summary().table["std_error"], plain.summary().table["std_error"])


@every_estimator
def test_order_of_rows_and_columns_does_not_matter(method):
    X, y = linear_data(81)
    rows, fold = np.random.default_rng(0).permutation(81), np.arange(81) % 4
    shuffled = method(cv=PredefinedSplit(fold[rows])).fit(X[rows, ::-1], y[rows])
    assert_allclose(
        shuffled.predict(X[:, ::-1]), method(cv=PredefinedSplit(fold)).fit(X, y).predict(X)
    )


@every_estimator
def test_every_container_gives_the_same_fit(method):
    X, y = linear_data()
    X = X.astype(np.float32).astype(float)
    X[:, 2] = X[:, 2] > 0
    expected = method().fit(X, y).predict(X)
    table = {"a": X[:, 0], "b": X[:, 1].astype(np.float32), "c": X[:, 2] > 0, "d": X[:, 3]}
    for given, target in [
        (X.tolist(), y.tolist()),
        (np.asfortranarray(X), y),
        (X.astype(np.float32), y),
        (X.repeat(2, axis=1)[:, ::2], y.repeat(2)[::2]),
        (pd.DataFrame(table), pd.Series(y)),
        (pd.DataFrame(table).convert_dtypes(), pd.Series(y).convert_dtypes()),
        (pl.DataFrame(table), pl.Series(y)),
    ]:
        assert_allclose(method().fit(given, target).predict(given), expected, rtol=1e-10)


@every_estimator
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.array([[1.0, 2.0]]), np.array([3.0])),
        (np.array([[1.0], [2.0]]), np.array([3.0, 3.0])),
        (linear_data()[0], np.full(80, 0.1)),
        (linear_data()[0], np.zeros(80)),
        (linear_data(5, 9)[0], np.full(5, -7.0)),
    ],
    ids=["one row", "two rows", "constant", "zero", "wide"],
)
def test_a_constant_target_is_predicted(method, X, y):
    model = method().fit(X, y)
    assert_allclose(model.predict(X + 0.5), y, rtol=1e-13)
    assert "estimate" in repr(model.summary())


@every_estimator
def test_constant_inputs_give_a_constant(method):
    y = np.arange(9.0)
    model = method().fit(np.full((9, 2), 0.1), y)
    assert_allclose(model.predict([[0.1, 0.1], [5, 5]]), 4)
    assert np.isfinite(model.predict_interval([[0.1, 0.1], [5, 5]])).all()


@every_estimator
def test_a_perfect_fit_is_found(method):
    X, y = linear_data(noise=0)
    assert_allclose(
        method().fit(X, y).predict(X),
        y,
        atol=1e-4 if method in (lw.LocalRegression, lw.GaussianProcess) else 1e-9,
    )


@every_estimator
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y, w: X.iloc.__setitem__((7, 2), np.nan), "NaN in row 7, column 'c'"),
        (lambda X, y, w: X.iloc.__setitem__((3, 0), -np.inf), "infinity in row 3, column 'a'"),
        (lambda X, y, w: X.iloc.__setitem__((3, 1), 1e200), "1e.200 in row 3, column 'b'"),
        (lambda X, y, w: X.__setitem__("b", X["b"] * 1e-200), "column 'b' never exceeds"),
        (lambda X, y, w: X.__setitem__("d", "text"), "Column 'd'"),
        (lambda X, y, w: y.put(11, np.nan), "y contains NaN in row 11"),
        (lambda X, y, w: w.put(5, -1), "sample_weight is -1 in row 5"),
        (lambda X, y, w: w.put(6, np.nan), "sample_weight is NaN in row 6"),
    ],
)
def test_bad_input_is_named(method, spoil, message):
    X, y = linear_data()
    X, weights = pd.DataFrame(X, columns=list("abcd")), np.ones(len(y))
    spoil(X, y, weights)
    with pytest.raises(lw.InputError, match=message):
        method().fit(X, y, weights)


@pytest.mark.parametrize(
    "model",
    [
        lw.Ridge(-1),
        lw.Ridge([]),
        lw.Lasso("1"),
        lw.Lasso(rule="best"),
        lw.Ridge(cv=1),
        lw.Ridge(cv=[([0, 1], [999])]),
        lw.QuantileRegression(50),
        lw.BayesianRegression(0),
        lw.LocalRegression(np.nan),
        lw.LeastSquares(features="poly"),
        lw.LeastSquares(features=lw.Splines),
        lw.LeastSquares(fit_intercept="no"),
    ],
    ids=repr,
)
def test_bad_options_are_refused(model):
    with pytest.raises(lw.InputError):
        model.fit(*linear_data())


@every_estimator
def test_columns_in_another_order_are_refused(method):
    X, y = linear_data()
    frame = pl.DataFrame(X, schema=list("abcd"), orient="row")
    with pytest.raises(ValueError, match="same order"):
        method().fit(frame, y).predict(frame.select(list("bacd")))


@every_estimator
def test_a_pickle_is_calibrated_and_holds_no_rows(method):
    X, y = linear_data(3000)
    model = method().fit(X, y)
    saved = pickle.dumps(model)
    for twin in pickle.loads(saved), copy.deepcopy(model):
        assert_array_equal(twin.predict(X[:9]), model.predict(X[:9]))
        assert_array_equal(twin.predict_interval(X[:9], 0.8), model.predict_interval(X[:9], 0.8))
        assert twin.summary().table.equals(model.summary().table)
    leaked = [value.tobytes() in saved for value in np.r_[X[:50, 0], y[:50]]]
    held = {lw.LocalRegression: 100, lw.GaussianProcess: 50}.get(method, 0)
    assert all(leaked[:held])
    assert sum(leaked[held:]) <= 2


@every_estimator
def test_changed_training_arrays_are_noticed(method):
    X, y = linear_data()
    queries = X.copy()
    model = method().fit(X, y)
    before = model.predict(queries)
    X[[3, 4]] = X[[4, 3]]
    assert_array_equal(model.predict(queries), before)
    if method is lw.LocalRegression:
        assert_array_equal(
            model.predict_interval(queries), method().fit(queries, y).predict_interval(queries)
        )
        return
    for derive in model.summary, lambda: model.predict_interval(queries):
        with pytest.raises(lw.InputError, match="changed since fit"):
            derive()


@pytest.mark.parametrize("method", [lw.Ridge, lw.Lasso, lw.LocalRegression])
def test_a_count_means_shuffled_folds(method):
    X, y = linear_data(83)
    listed = list(KFold(5, shuffle=True, random_state=0).split(X))
    assert_allclose(method().fit(X, y).cv_error_, method(cv=listed).fit(X, y).cv_error_, rtol=1e-12)


def fitted_slope(seed):
    return lw.Ridge().fit(*linear_data(30_000, 40, seed)).coef_[0]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_agree_and_leave_blas_alone():
    before = threadpool_info()
    expected = [fitted_slope(seed) for seed in range(3)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fitted_slope, range(3))) == expected
    with threadpool_limits(1):
        assert fitted_slope(0) == expected[0]
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.map_async(fitted_slope, range(3)).get(60) == expected
    assert threadpool_info() == before


@every_estimator
def test_mismatched_shapes_are_named(method):
    X, y = linear_data()
    with pytest.raises(lw.InputError, match=r"y has shape \(80,\).*79 rows"):
        method().fit(X[1:], y)
    with pytest.raises(lw.InputError, match=r"sample_weight has shape \(3,\).*80 rows"):
        method().fit(X, y, [1, 2, 3])


def blas_threads_around_a_fit(seed):
    before = thread_count()
    fitted_slope(seed)
    return before, thread_count()


def test_parallel_workers_share_the_cores_and_keep_their_limits():
    found = Parallel(2)(delayed(blas_threads_around_a_fit)(seed) for seed in range(2))
    assert all(before == after <= max(cpu_count() // 2, 1) for before, after in found)

"""Other code's threads and settings, and the state of Numba's cache."""

import os
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

import leastwise as lw
from leastwise.linalg import threads
from tests.support import linear_data


def limits():
    return [found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"]


def test_overlapping_holds_leave_blas_as_it_was():
    before, inside, leave = limits(), threading.Event(), threading.Event()

    def other():
        with threads.serial_blas:
            inside.set()
            leave.wait(10)

    with threads.serial_blas:
        (thread := threading.Thread(target=other)).start()
        inside.wait(10)
    assert set(limits()) == {1}
    leave.set()
    thread.join()
    assert limits() == before


def test_another_thread_may_set_the_limits_after_a_fit():
    lw.Ridge().fit(*linear_data())
    seen = []

    def other():
        with threadpool_limits(1, "blas"):
            seen.extend(limits())

    (thread := threading.Thread(target=other)).start()
    thread.join()
    assert set(seen) == {1}


class PerThreadLibrary(threading.local):
    limit = 2

    def get_num_threads(self):
        return self.limit

    def set_num_threads(self, limit):
        self.limit = limit


def test_a_limit_that_holds_for_one_thread_is_set_in_each(monkeypatch):
    library, both = PerThreadLibrary(), threading.Barrier(2, timeout=10)
    monkeypatch.setattr(threads, "_blas_libraries", lambda per_thread: [library] * per_thread)
    assert threads.parallel_map(lambda _: (both.wait(), library.limit)[1], range(2)) == [1, 1]
    assert library.limit == 2


def test_without_a_known_library_the_environment_sets_the_threads(monkeypatch):
    monkeypatch.setattr(threads, "_blas_libraries", lambda per_thread: [])
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.thread_count() == 1


def test_scikit_learns_settings_reach_the_folds():
    X, y = linear_data()
    by_name = make_pipeline(
        StandardScaler(), make_column_transformer(("passthrough", ["x0", "x1"]))
    )
    with sklearn.config_context(transform_output="pandas"):
        model = lw.Ridge(features=by_name).fit(X := pd.DataFrame(X).add_prefix("x"), y)
        assert model.predict_interval(X).shape == (len(y), 2)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.to_arrow,
        pl.DataFrame.lazy,
        lambda frame: frame.to_pandas().rename(columns={"b": 0}),
    ],
    ids=["arrow", "lazy", "mixed labels"],
)
def test_names_are_checked_in_every_kind_of_table(convert):
    X, y = linear_data(80, 2)
    frame = pl.DataFrame(X, ["a", "b"], orient="row")
    model = lw.LeastSquares().fit(convert(frame), y)
    np.testing.assert_allclose(
        model.predict(convert(frame)), lw.LeastSquares().fit(X, y).predict(X)
    )
    with pytest.raises(lw.InputError, match="order"):
        model.predict(convert(frame.select("b", "a")))


def test_a_series_is_one_column_and_a_matrix_an_array():
    X, y = linear_data(80, 1)
    for table in pd.Series(X[:, 0]), pl.Series("a", X[:, 0]), np.asmatrix(X):
        np.testing.assert_allclose(
            lw.Ridge(1).fit(table, y).predict(table), lw.Ridge(1).fit(X, y).predict(X)
        )


def slope_in_a_new_process(**environment):
    code = "import leastwise as lw; m = lw.LeastSquares().fit([[0.], [1.], [3.]], [1, 3, 7])"
    code += "; print(m.coef_[0])"
    options = {"capture_output": True, "text": True, "env": os.environ | environment, "check": True}
    return float(subprocess.run([sys.executable, "-W", "error", "-c", code], **options).stdout)


def test_kernels_run_uncompiled():
    assert slope_in_a_new_process(NUMBA_DISABLE_JIT="1") == pytest.approx(2)


def test_an_emptied_cache_index_is_rebuilt(tmp_path):
    slope_in_a_new_process(NUMBA_CACHE_DIR=str(tmp_path))
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert slope_in_a_new_process(NUMBA_CACHE_DIR=str(tmp_path)) == pytest.approx(2)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.features import prepared
from leastwise.linalg.moments import column_moments, complements, merge, moments_of_groups
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import parallel_map
from tests.support import ESTIMATORS, linear_data


@given(st.integers(0, 999), st.sampled_from([9, 700, 30_000]), st.integers(2, 6), st.booleans())
def test_merged_moments_are_those_of_the_rows(seed, n, count, fortran):
    X, y = linear_data(n, 3, seed)
    X = np.round(X * 1024) / 1024  # So that adding the offset is exact.
    weights = np.random.default_rng(seed).lognormal(size=n)
    rows = Rows(np.array(X + [1.7e9, 0, 0], order="F" if fortran else "C"), y, weights)  # noqa: RUF005
    parts = moments_of_groups(rows, [np.arange(k, n, count) for k in range(count)])

    def scatter(kept):
        return np.cov(np.c_[X, y][kept].T, aweights=weights[kept], ddof=0) * weights[kept].sum()

    whole = scatter(slice(None))
    assert_allclose(merge(parts).scatter, whole, atol=1e-13 * whole.max())
    assert_allclose(column_moments(rows)[1] ** 2, whole.diagonal() / weights.sum(), rtol=1e-12)
    for k, others in enumerate(complements(parts)):
        assert_allclose(
            others.scatter, scatter(np.arange(n) % count != k), atol=1e-13 * whole.max()
        )


@pytest.mark.parametrize("method", ESTIMATORS)
@pytest.mark.parametrize("features", [lw.Polynomial(3), lw.Splines(4)], ids=str)
def test_expanding_a_block_at_a_time_changes_nothing(monkeypatch, method, features):
    X, y = linear_data(201)
    held = method(features=features).fit(X, y)
    expected = held.predict_interval(X), held.summary().table.drop("term")
    monkeypatch.setattr(prepared, "_MOST_HELD_CELLS", 0)
    lazy = method(features=features).fit(X, y)
    assert_allclose(lazy.predict_interval(X), expected[0], rtol=1e-9)
    assert_allclose(lazy.summary().table.drop("term"), expected[1], rtol=1e-9)


def test_an_error_in_any_thread_reaches_the_caller():
    assert parallel_map(lambda k: parallel_map(abs, [k, -k]), range(9)) == [
        [k, k] for k in range(9)
    ]
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda k: 1 / (k - 7), range(20))

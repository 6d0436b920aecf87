"""Clustered errors, against Bell and McCaffrey's formulas in full and against their purpose."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import leastwise as lw
from tests.support import linear_data, with_ones


@pytest.mark.parametrize("weighted", [False, True])
def test_errors_and_degrees_of_freedom_are_those_of_cr2(weighted):
    random, (X, y) = np.random.default_rng(0), linear_data()
    groups = np.sort(random.integers(9, size=len(y)))
    weights = random.uniform(1, 4, len(y)) if weighted else np.ones(len(y))
    table = lw.LeastSquares().fit(X, y, weights, groups).summary().table
    D, t = with_ones(X) * weights[:, None] ** 0.5, y * weights**0.5
    maker, members = np.eye(len(y)) - D @ np.linalg.pinv(D), groups[:, None] == np.arange(9)
    blocks = (np.linalg.eigh(maker[np.ix_(own, own)]) for own in members.T)
    adjusted = np.linalg.pinv(D) @ block_diag(*(v / w**0.5 @ v.T for w, v in blocks))
    for row, error, freedom in zip(adjusted, table["std_error"], table["df"], strict=True):
        G = maker @ (row[:, None] * members)
        assert error == pytest.approx(np.linalg.norm(t @ G), rel=1e-9)
        assert freedom == pytest.approx(np.sum(G**2) ** 2 / np.sum((G.T @ G) ** 2), rel=1e-9)


@pytest.mark.parametrize("model", [lw.LeastSquares(), lw.QuantileRegression()], ids=repr)
@pytest.mark.parametrize(("treated", "count"), [(2, 12), (2, 20), (4, 20)])
def test_a_true_null_is_seldom_rejected(model, treated, count):
    random, groups, rejected = np.random.default_rng(count), np.arange(count).repeat(15), []
    for _ in range(200):
        y = random.normal(size=count)[groups] + random.normal(size=len(groups))
        X = np.c_[groups < treated, random.normal(size=len(y))]
        rejected.append(model.fit(X, y, groups=groups).summary().table["p_value"][1] < 0.05)
    assert np.mean(rejected) <= 0.1


def test_one_treated_cluster_has_no_p_value_and_the_reason():
    random, groups = np.random.default_rng(0), np.arange(12).repeat(20)
    X = np.c_[groups == 0, random.normal(size=240)]
    summary = lw.LeastSquares().fit(X, random.normal(size=240), groups=groups).summary()
    assert summary.table["p_value"].is_null().to_list() == [False, True, False]
    assert "one group alone" in summary.notes[0]


@pytest.mark.parametrize("count", [150, 2000])
def test_many_even_clusters_get_the_usual_errors(count):
    X, y = linear_data(10 * count)
    model = lw.LeastSquares().fit(X, y, groups=np.arange(len(y)) % count)
    found, usual = (model.summary(errors).table["std_error"] for errors in (None, "CR1"))
    assert_allclose(found, usual, rtol=0.01)

"""Calls that must not give a wrong answer in silence."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.preprocessing import TargetEncoder

import leastwise as lw
from tests.support import linear_data, with_ones


@pytest.mark.parametrize("scale", [1.0, 1000.0])
def test_a_classical_interval_takes_the_new_rows_weights(scale):
    X, y = linear_data()
    weights = np.random.default_rng(0).uniform(1, 9, len(y))
    model = lw.LeastSquares().fit(X, y, scale * weights)
    peer = sm.WLS(y, with_ones(X), weights).fit().get_prediction(with_ones(X), weights=weights)
    found = model.predict_interval(X, method="classical", sample_weight=scale * weights)
    assert_allclose(found, peer.conf_int(obs=True, alpha=0.1))
    with pytest.raises(lw.InputError, match="sample_weight="):
        model.predict_interval(X, method="classical")


def test_a_map_that_learns_from_the_target_finds_nothing_in_noise():
    random = np.random.default_rng(0)
    X, y = random.integers(150, size=(450, 1)) * 1.0, random.normal(size=450)
    model = lw.LeastSquares(features=TargetEncoder(target_type="continuous")).fit(X, y)
    assert model.summary().table["p_value"][1] > 1e-5


def test_a_posterior_refuses_clustered_errors_and_says_so_with_groups():
    X, y = linear_data()
    model = lw.BayesianRegression().fit(X, y, groups=np.arange(len(y)) % 8)
    with pytest.raises(lw.InputError, match="independent"):
        model.summary(errors="cluster")
    assert "too narrow" in model.summary().notes[-1]


def test_misaligned_indexes_are_refused():
    X, y = linear_data()
    X, y = pd.DataFrame(X).add_prefix("x"), pd.Series(y)
    order = X.sort_values("x0").index
    with pytest.raises(lw.InputError, match="X and y have different pandas indexes"):
        lw.LeastSquares().fit(X.loc[order], y)
    with pytest.raises(lw.InputError, match="X and sample_weight"):
        lw.Ridge().fit(X.loc[order], y.loc[order], y.abs())
    model = lw.LeastSquares().fit(X.loc[order], y.loc[order])
    with pytest.raises(lw.InputError, match="indexes"):
        model.score(X, y.loc[order])
    wrapped = lw.LeastSquares().fit(X.set_index("row " + X.index.astype(str)), y)
    assert_allclose(wrapped.coef_, model.coef_)


@pytest.mark.parametrize("model", [lw.Ridge(), lw.BayesianRegression()], ids=repr)
def test_intervals_cover_with_far_more_columns_than_rows(model):
    random, covered = np.random.default_rng(0), []
    for _ in range(25):
        X = random.normal(size=(340, 300))
        y = X[:, :5].sum(axis=1) + random.normal(size=340)
        lower, upper = model.fit(X[:40], y[:40]).predict_interval(X[40:]).T
        covered.append((lower < y[40:]) & (y[40:] < upper))
    assert 0.86 < np.mean(covered) < 0.96

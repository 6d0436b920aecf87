"""Local regression's learned scales, its cells, its tree and its band."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.metrics import rmse


def truth(X):
    return np.sin(2 * X[:, 0]) + 2 * X[:, -1]


def draw(rows, inputs, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (rows, inputs))
    return X, truth(X) + 0.2 * random.normal(size=rows)


def direct(X, y, x, distances, bandwidth, penalty):
    weights = np.exp(-(((X - x) / distances) ** 2).sum(axis=1) / (2 * bandwidth**2))
    terms = np.c_[np.ones(len(X)), (X - x) / X.std(axis=0)]
    moments = terms.T * weights / weights.sum()
    ridge = penalty * np.diag([0, *[1] * X.shape[1]])
    return np.linalg.solve(moments @ terms + ridge, moments @ y)[0]


def test_learned_scales_keep_idle_inputs_from_diluting_the_neighbours():
    (X, y), queries = draw(600, 8), draw(500, 8, 1)[0]
    plain, scaled = (lw.LocalRegression(learn_scales=on).fit(X, y) for on in (False, True))
    assert rmse(truth(queries), scaled.predict(queries)) < 0.4 * rmse(
        truth(queries), plain.predict(queries)
    )
    assert (plain.scales_ == 1).all()
    assert scaled.scales_[0] == 1 > 5 * scaled.scales_[1:].max()
    settings = X.std(axis=0) / scaled.scales_, scaled.bandwidth_, scaled.penalty_
    assert_allclose(scaled.predict(queries[:5]), [direct(X, y, x, *settings) for x in queries[:5]])
    units = 10.0 ** np.arange(-4, 4)
    again = lw.LocalRegression(learn_scales=True).fit(X * units, y)
    assert_allclose(again.predict(queries * units), scaled.predict(queries), atol=1e-8)


def test_the_tree_leaves_out_no_row_that_matters():
    (X, y), queries = draw(30_000, 5), draw(300, 5, 1)[0] * 1.1
    found = lw.LocalRegression(0.12, 1e-4).fit(X, y).predict(queries)[:20]
    assert_allclose(
        found, [direct(X, y, x, X.std(axis=0), 0.12, 1e-4) for x in queries[:20]], rtol=1e-9
    )


def test_cells_learn_from_every_row_and_keep_the_slope_of_a_linear_input():
    (X, y), queries = draw(40_000, 3), draw(500, 3, 1)[0]
    options = {"bandwidth": 0.05, "penalty": 1e-5, "learn_scales": True}
    model = lw.LocalRegression(**options, cells=1024).fit(X, y)
    curve, sampled = model.curve_, lw.LocalRegression(**options).fit(X[:1024], y[:1024])
    assert len(curve.y) <= 1024
    assert_allclose(curve.weights @ np.c_[curve.X, curve.y], np.c_[X, y].sum(axis=0))
    assert rmse(truth(queries), model.predict(queries)) < 0.6 * rmse(
        truth(queries), sampled.predict(queries)
    )


def test_the_band_covers_the_curve_and_follows_the_noise():
    x, covered, widths = np.linspace(0.2, 5.8, 60)[:, None], [], []
    for seed in range(25):
        random = np.random.default_rng(seed)
        X = random.uniform(0, 6, (400, 1))
        y = np.sin(2 * X[:, 0]) + (0.1 + X[:, 0] / 10) * random.normal(size=400)
        lower, upper = lw.LocalRegression().fit(X, y).predict_interval(x, of="mean").T
        covered.append((lower <= np.sin(2 * x[:, 0])) & (np.sin(2 * x[:, 0]) <= upper))
        widths.append(upper - lower)
    assert 0.87 < np.mean(covered) < 0.97
    assert np.mean(widths, axis=0)[-15:].mean() > 1.5 * np.mean(widths, axis=0)[:15].mean()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cells": 1}, "cells"),
        ({"learn_scales": "yes"}, "True or False"),
        ({"cells": 8, "features": lw.Polynomial(2)}, "Drop cells= or features="),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.LocalRegression(**options).fit(*draw(30, 2))


def test_there_is_no_band_for_grouped_rows():
    model = lw.LocalRegression().fit(*draw(60, 2), groups=np.arange(60) // 3)
    with pytest.raises(lw.InputError, match="independent"):
        model.predict_interval([[0, 0]], of="mean")


def test_the_band_allows_for_the_bias_of_several_inputs():
    covered = []
    for seed in range(4):
        X = np.random.default_rng(seed).normal(size=(1500, 3))
        y = truth(X) + 0.1 * np.random.default_rng(9).normal(size=1500)
        lower, upper = (
            lw.LocalRegression().fit(X[:1000], y[:1000]).predict_interval(X[1000:], of="mean").T
        )
        covered.append((lower <= truth(X[1000:])) & (truth(X[1000:]) <= upper))
    assert 0.86 < np.mean(covered) < 0.98
    with pytest.raises(lw.InputError, match="cells=None"):
        lw.LocalRegression(cells=64).fit(X, y).predict_interval(X, of="mean")


def test_scales_are_learned_whatever_the_units_without_standardising():
    X, y = draw(200, 3)
    units = np.array([1, 100, 1])
    plain, raw = (
        lw.LocalRegression(learn_scales=True, standardize=on).fit(X * units, y)
        for on in (True, False)
    )
    expected = plain.scales_ / (X * units).std(axis=0)
    assert_allclose(raw.scales_, expected / expected.max(), rtol=1e-6)

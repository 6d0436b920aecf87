"""What users rely on in `GaussianProcess`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.methods import gaussian_process
from leastwise.metrics import rmse


def wavy(X):
    return np.sin(2 * X[:, 0]) * X[:, 1]


def draw(rows, inputs=2, truth=wavy, noise=0.2, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (rows, inputs))
    return X, truth(X) + noise * random.normal(size=rows)


QUERIES = draw(1000, 12, seed=9)[0]


def error(model, truth=wavy):
    X = QUERIES[:, : model.n_features_in_]
    return rmse(truth(X), model.predict(X))


def test_irrelevant_inputs_cost_little_and_are_seen_for_what_they_are():
    X, y = draw(300, 12)
    model = lw.GaussianProcess().fit(X, y)
    assert error(model) < 1.35 * error(lw.GaussianProcess().fit(X[:, :2], y))
    assert model.length_scales_[2:].min() > 5 * model.length_scales_[:2].max()
    summary = model.summary()
    assert set(summary.effects["input"][:2]) == {"x0", "x1"}
    assert summary.table["importance"][3:].max() < 0.01


def test_the_summary_tells_linear_additive_and_interaction_apart():
    def truth(X):  # The parts have variances 4/3, 1/2 and 16/9.
        return X[:, 0] + np.cos(np.pi * X[:, 1]) + X[:, 2] * X[:, 3]

    summary = lw.GaussianProcess().fit(*draw(500, 4, truth, 0.1)).summary()
    shares = [summary.statistics[f"{part}_share"] for part in ("linear", "additive", "interaction")]
    parts = np.array([4 / 3, 1 / 2, 16 / 9])
    assert_allclose(shares, parts / parts.sum(), atol=0.04)
    assert_allclose(summary.table["importance"][1:], parts[[0, 1, 2, 2]] / parts.sum(), atol=0.07)
    assert summary.table["estimate"][1] == pytest.approx(1, abs=0.06)


def test_copies_of_rows_are_not_taken_for_a_lack_of_noise():
    X, y = draw(200)
    plain = lw.GaussianProcess().fit(X, y)
    assert_allclose(
        lw.GaussianProcess().fit(np.tile(X, (3, 1)), np.tile(y, 3)).predict(X),
        plain.predict(X),
        atol=1e-9,
    )
    some = np.r_[np.arange(200), np.arange(60).repeat(4)]
    assert error(lw.GaussianProcess().fit(X[some], y[some])) < 1.25 * error(plain)


def test_replicates_show_the_noise_and_pin_down_their_means():
    x = np.arange(4.0).repeat(200)[:, None]
    y = (np.random.default_rng(0).random(800) < np.repeat([0.1, 0.8, 0.3, 0.6], 200)) * 1.0
    model = lw.GaussianProcess().fit(x, y)
    assert_allclose(model.predict(x[::200]), y.reshape(4, -1).mean(axis=1), atol=0.05)
    assert model.noise_variance_ == pytest.approx(y.reshape(4, -1).var(axis=1).mean(), rel=0.15)


@pytest.mark.parametrize("value", [0.0, 0.1, -7e12])
def test_a_constant_target_is_predicted_exactly(value):
    X, _ = draw(40)
    model = lw.GaussianProcess().fit(X, np.full(40, value))
    mean, spread = model.predict(5 * X, return_std=True)
    assert (mean == value).all()
    assert spread.max() < 1e-3 * (abs(value) or 1)
    assert (model.predict_interval(X) == value).all()
    assert model.summary().table["importance"].max() == 0


@pytest.mark.parametrize(("truth", "most"), [(wavy, 2e-3), (lambda X: 3 * X[:, 0] - X[:, 1], 1e-4)])
def test_noise_free_rows_are_interpolated(truth, most):
    X, y = draw(300, truth=truth, noise=0)
    model = lw.GaussianProcess().fit(X, y)
    assert_allclose(model.predict(X), y, atol=5e-4)
    assert error(model, truth) < 3 * most


def test_a_step_is_not_smoothed_away():
    def truth(X):
        return 2.0 * (X[:, 0] > 0.5) * (X[:, 1] > -0.5)

    model = lw.GaussianProcess().fit(*draw(500, 3, truth, 0.1))
    smooth = lw.Ridge(features=lw.RadialBasis(150)).fit(*draw(500, 3, truth, 0.1))
    assert error(model, truth) < 0.8 * error(smooth, truth)


def test_weights_favour_the_precise_rows():
    X, y = draw(300, noise=0)
    weights = np.resize([1.0, 400.0], 300)
    y += np.random.default_rng(1).normal(size=300) / np.sqrt(weights)
    weighted = lw.GaussianProcess().fit(X, y, weights)
    assert error(weighted) < 0.4 * error(lw.GaussianProcess().fit(X, y))
    assert_allclose(
        lw.GaussianProcess().fit(X, y, weights * 1e-6).predict(X), weighted.predict(X), atol=1e-8
    )


def test_a_groups_shared_error_is_not_taken_for_the_curve():
    random, groups = np.random.default_rng(0), np.arange(40).repeat(8)
    X = np.c_[random.uniform(-2, 2, 40)[groups], random.uniform(-2, 2, 320)]
    y = X.sum(axis=1) + random.normal(size=40)[groups] + 0.1 * random.normal(size=320)
    errors = [
        error(lw.GaussianProcess().fit(X, y, groups=g), lambda X: X.sum(axis=1))
        for g in (groups, None)
    ]
    assert errors[0] < min(0.35, 0.7 * errors[1])


def test_intervals_cover_and_the_spread_grows_away_from_the_rows():
    model, (X, y) = lw.GaussianProcess().fit(*draw(400)), draw(3000, seed=1)
    for method, of, target in (
        ("conformal", "observation", y),
        ("posterior", "observation", y),
        ("posterior", "mean", wavy(X)),
    ):
        lower, upper = model.predict_interval(X, method=method, of=of).T
        covered = np.mean((lower <= target) & (target <= upper))
        assert covered > 0.86
        assert covered < 0.94 or of == "mean"  # The prior allows for rougher curves than this.
    assert model.noise_variance_ == pytest.approx(0.04, rel=0.25)
    near, far = model.predict([[0, 0], [6, 6]], return_std=True, noise=False)[1]
    assert far > 10 * near
    copy = pickle.loads(pickle.dumps(model))
    assert_allclose(copy.predict(X[:9], return_std=True), model.predict(X[:9], return_std=True))


def test_beyond_the_exact_rows_each_further_row_still_helps(monkeypatch):
    monkeypatch.setattr(gaussian_process, "FULL", gaussian_process.Effort(400, 1000, (500, 500), 0))
    models = [lw.GaussianProcess().fit(*draw(rows, noise=0.5)) for rows in (1000, 6000, 60_000)]
    assert [len(model.centres_) for model in models] == [1000, 500, 500]
    errors = np.array([*map(error, models)])
    assert errors[0] > errors[1] > 2 * errors[2]


def test_one_very_heavy_row_does_not_flatten_the_fit():
    X, y = draw(150)
    heavy = lw.GaussianProcess().fit(X, y, np.r_[1e7, np.ones(149)])
    assert error(heavy) < 1.3 * error(lw.GaussianProcess().fit(X, y))


def test_one_row_leaves_the_curve_in_doubt():
    assert lw.GaussianProcess().fit([[1.0]], [300.0]).predict([[9.0]], return_std=True)[1] > 50

"""Drawn penalised problems, and the breach of their optimality conditions on the data itself."""

import numpy as np
from scipy.special import expit

FAMILIES = ["poisson", "binomial", "gamma", "tweedie"]
POWERS = {"poisson": 1, "gamma": 2, "tweedie": 1.5}


def draw_columns(random, n, p):
    X = random.normal(size=(n, p))
    kind = random.integers(5)
    if kind == 0:
        X = 0.05 * X + random.normal(size=(n, 1))
    elif kind == 1:
        X = X[:, random.integers(p, size=p)]
    elif kind == 2:
        X[:, : p // 2] = random.integers(max(p // 2, 1), size=(n, 1)) == np.arange(p // 2)
    elif kind == 3:
        X *= random.random((n, p)) < 0.2
    return X * 10.0 ** random.choice([0, 0, -6, 6], p)


def draw_target(random, eta, family=None):
    if family is None:
        return eta + random.normal(size=len(eta))
    if family == "binomial":
        return 1.0 * (random.random(len(eta)) < expit(eta))
    if family == "gamma":
        return random.gamma(2, np.exp(eta) / 2)
    counts = random.poisson(np.exp(eta))
    return 1.0 * counts if family == "poisson" else random.gamma(2 * counts, 0.5)


def draw_limits(random, X):
    """Penalty weights and bounds, or neither."""
    p, options = X.shape[1], {}
    if random.random() < 0.6:
        weights = 10 ** random.uniform(-1, 1, p)
        weights[random.integers(p, size=min(2, len(X) // 10))] = 0
        options["penalty_weights"] = np.where(random.random(p) < 0.05, np.inf, weights)
    if random.random() < 0.6:
        units = np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
        lower = random.choice([-np.inf, 0, -0.1, 0.01], p, p=[0.4, 0.4, 0.18, 0.02])
        options["bounds"] = lower / units, random.choice([np.inf, 0.2], p) / units
    return options


def scores(y, eta, family):
    if family is None:
        return y - eta
    if family == "binomial":
        return y - 1 / (1 + np.exp(-eta))
    return (y - np.exp(eta)) * np.exp((1 - POWERS[family]) * eta)


def breach(model, X, y, weights=None, offset=0.0):
    """As a share of the largest correlation, in extended precision."""
    X, y = X.astype(np.longdouble), y.astype(np.longdouble)
    w, family = np.ones(len(y)) if weights is None else weights, getattr(model, "family", None)
    Z = X - w @ X / w.sum() * model.fit_intercept
    scale = np.sqrt(w @ Z**2 / w.sum())
    scale = np.where(scale > 1e-14 * np.abs(X).max(axis=0), scale, np.inf)
    scale = scale if model.standardize else np.where(scale < np.inf, 1, np.inf)
    line = model.curve_.line
    eta = line.level + (X - line.centre) @ line.coef + offset
    pulls = 2 * (w * scores(y, eta, family)) @ Z / scale
    top = max(np.abs(2 * (w * y) @ Z / scale).max(), np.abs(pulls).max())
    a = getattr(model, "l1_ratio_", type(model).__name__ == "Lasso")
    v = np.ones(len(scale)) if model.penalty_weights is None else model.penalty_weights
    lower, upper = model.bounds or (-np.inf, np.inf)
    coef, left_out, v = line.coef, v == np.inf, np.where(v == np.inf, 0, v)
    assert np.all((lower <= coef) & (coef <= upper))
    assert np.all((coef == np.clip(0, lower, upper))[left_out])
    pulls -= 2 * model.penalty_ * (1 - a) * v * coef * np.where(scale < np.inf, scale, 0)
    kink = model.penalty_ * a * v
    up = (pulls - np.where(coef >= 0, kink, -kink)) * (coef < upper)
    down = (np.where(coef > 0, kink, -kink) - pulls) * (coef > lower)
    worst = np.maximum(up, down)[~left_out & (scale < np.inf)].max(initial=0)
    level = abs(w @ scores(y, eta, family)) / (w @ np.abs(y)) * model.fit_intercept
    return float(max(worst / (top or 1), level))

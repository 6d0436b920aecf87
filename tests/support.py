"""Data and oracles that several test files share."""

import json
from functools import cache, partial
from pathlib import Path

import mpmath
import numpy as np

import leastwise as lw
from leastwise.io.dataset import load_dataset
from leastwise.io.table import DEFAULT_OPTIONS

ROOT = Path(__file__).parent.parent
ESTIMATORS = [
    lw.LeastSquares,
    lw.Ridge,
    lw.Lasso,
    partial(lw.ElasticNet, l1_ratio=None),
    lw.QuantileRegression,
    lw.HuberRegression,
    lw.BayesianRegression,
    lw.LocalRegression,
    lw.GaussianProcess,
]
TEXTBOOK = {"fit_intercept": False, "standardize": False}


def read_table(source, options=DEFAULT_OPTIONS, like=None):
    return load_dataset(source, options=options, like=like).table


def read_csv(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def columns(data, *names):
    return np.column_stack([data[name] for name in names])


def case(name):
    """A shared case's table, parameters and right values."""
    cases = json.loads((ROOT / "tests/cases/cases.json").read_text())["cases"]
    (found,) = (entry for entry in cases if entry["id"] == name)
    return read_csv(ROOT / "tests/cases" / found["file"]), found["parameters"], found["expected"]


def linear_data(n=80, p=4, seed=0, noise=1.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p)) + 0.5 * random.normal(size=(n, 1))
    return X, 3 + X @ np.resize([2.0, -1.0, 0.0, 0.5], p) + noise * random.normal(size=n)


def coefficients(model):
    return np.r_[model.intercept_, model.coef_]


def exact_fit(design, y, weights=None, ridge=None):
    """Coefficients and classical standard errors, in 150 digits."""
    with mpmath.workdps(150):
        A, b = mpmath.matrix(np.asarray(design).tolist()), mpmath.matrix(list(y))
        W = mpmath.diag([1] * len(y) if weights is None else list(weights))
        gram = A.T * (W * A) + mpmath.diag([0] * A.cols if ridge is None else list(ridge))
        inverse = gram**-1
        coef = inverse * (A.T * (W * b))
        residuals = b - A * coef
        variance = (residuals.T * (W * residuals))[0] / max(A.rows - A.cols, 1)
        errors = [mpmath.sqrt(variance * inverse[j, j]) for j in range(A.cols)]
        return np.array(list(coef), dtype=float), np.array(errors, dtype=float)


@cache
def from_r(name):
    """What tests/r/values.R found."""
    return json.loads((ROOT / "tests/r/values.json").read_text())[name]


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])

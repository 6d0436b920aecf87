"""Local regression against its definition, evaluated in many-digit arithmetic."""

import mpmath
import numpy as np
import pytest

from leastwise.solvers.local.data import LocalData
from leastwise.solvers.local.predict import LocalFlag, local_diagnostics, local_predict


def exact_fit(data, position, row, bandwidth, penalty):
    """Value, slopes, effective neighbours and variance factor; a zero penalty is the limit."""
    distances = (((data.positions - position) / data.position_scale) ** 2).sum(axis=1)
    decades = int(np.ptp(distances) / bandwidth**2 / 4.6)
    with mpmath.workdps(2 * decades + 400):
        exact = np.vectorize(mpmath.mpf, otypes=[object])
        w = exact(np.ones(len(data.y)) if data.weights is None else data.weights)
        steps = (exact(data.positions) - exact(position)) / exact(data.position_scale)
        rate = 1 / (2 * mpmath.mpf(bandwidth) ** 2)
        a = w * [mpmath.exp(-rate * squared) for squared in (steps**2).sum(axis=1)]
        a /= a.sum()
        X, x = exact(data.design), exact(row)
        ridge = exact(data.design_scale) ** 2 * (penalty or mpmath.mpf(10) ** -(decades + 150))
        if data.intercept:
            X, x, ridge = np.c_[exact(np.ones(len(X))), X], np.r_[1, x], np.r_[0, ridge]
        G = mpmath.matrix(((X.T * a) @ X + np.diag(ridge)).tolist())
        theta = np.array(list(mpmath.lu_solve(G, list((X.T * a) @ exact(data.y)))))
        smoother = a * (X @ np.array(list(mpmath.lu_solve(G, list(x)))))
        slopes = theta[data.intercept :].astype(float)
        return float(x @ theta), slopes, float(1 / (a**2 / w).sum()), float((smoother**2 / w).sum())


def smooth(rng, rows, inputs):
    return rng.normal(size=(rows, inputs)), rng.normal(size=(2, inputs)) * [[1], [3]]


def lattice(rng, rows, inputs):
    """Repeated and collinear rows, so that the heaviest ones are short of rank."""
    return rng.integers(0, 3, (rows, inputs)) * 1.0, rng.integers(-2, 9, (2, inputs)) / 4


def rare_level(rng, rows, inputs):
    X, queries = smooth(rng, rows, inputs + 1)
    X[:, 0], queries[:, 0] = 3.0 * (np.arange(rows) < 2), [0, 1]
    return X, queries


def dependent(rng, rows, inputs):
    """A duplicate, a constant and a dummy trap. The second query breaks all three."""
    X = rng.normal(size=(rows + 2, inputs))
    X = np.c_[X, X[:, 0], np.full(rows + 2, 7.0), np.eye(3)[np.arange(rows + 2) % 3]]
    X[-1] += rng.normal(size=X.shape[1]) / 4
    return X[:-2], X[-2:]


def few_rows(rng, rows, inputs):
    return smooth(rng, inputs, inputs + 2)


def mixed_units(rng, rows, inputs):
    X, queries = smooth(rng, rows, inputs + 1)
    units, offsets = np.resize([1, 1e9, 1e-9], inputs + 1), np.resize([1.7e9, 0, 0], inputs + 1)
    return X * units + offsets, queries * units + offsets


def near_duplicates(rng, rows, inputs):
    X, queries = smooth(rng, rows, inputs)
    X[::2] = X[1::2] + 1e-4 * X[::2]
    return X, queries


SHAPES = [smooth, lattice, rare_level, dependent, few_rows, mixed_units, near_duplicates]


def problem(shape, form, seed):
    rng = np.random.default_rng(seed)
    X, queries = shape(rng, 24, 1 + seed % 3)
    scale = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
    y = np.sin((X[:, -1] - X[0, -1]) / scale[-1]) + rng.normal(size=len(X))
    weights = 10 ** rng.uniform(-6, 6, len(X)) if seed % 2 else None
    design, rows, design_scale = X, queries, scale
    if form == "ones":
        design, rows = np.c_[X, np.full(len(X), 2.0)], np.c_[queries, [2.0, 2.0]]
        design_scale = np.ones(design.shape[1])
    return LocalData(X, design, y, weights, form == "intercept", scale, design_scale), queries, rows


@pytest.mark.parametrize("form", ["intercept", "ones", "origin"])
@pytest.mark.parametrize("shape", SHAPES)
def test_values_and_diagnostics_match_exact_arithmetic(shape, form):
    data, queries, rows = problem(shape, form, SHAPES.index(shape) + len(form))
    bandwidths, penalties = [0.08, 0.3, np.inf], [0.0, 1e-12, 0.1]
    values = local_predict(data, queries, rows, bandwidths, penalties).values
    for h, k in np.ndindex(3, 3):
        found = local_diagnostics(data, queries, rows, bandwidths[h], penalties[k])
        for q in range(len(queries)):
            value, slopes, neighbours, variance = exact_fit(
                data, queries[q], rows[q], bandwidths[h], penalties[k]
            )
            close = pytest.approx(value, rel=3e-9, abs=3e-9 * np.ptp(data.y))
            assert values[q, h, k] == close
            assert found.values[q] == close
            assert found.effective_neighbours[q] == pytest.approx(neighbours, rel=1e-9, abs=0)
            assert found.variance_factor[q] == pytest.approx(variance, rel=1e-6, abs=1e-20)
            scale = data.design.std(axis=0) + (np.ptp(data.design, axis=0) == 0)
            size = max(np.abs(slopes * scale).max(), np.ptp(data.y))
            assert found.slopes[q] * scale == pytest.approx(slopes * scale, abs=1e-6 * size)


@pytest.mark.parametrize("bandwidth", [1e-300, 0.1, 1.0, np.inf])
def test_only_a_query_that_breaks_a_relation_is_undetermined(bandwidth):
    data, queries, rows = problem(dependent, "intercept", 0)
    flags = local_predict(data, queries, rows, [bandwidth], [0, 1e-9]).flags[:, 0]
    assert (flags == LocalFlag.UNDETERMINED).tolist() == [[False, False], [True, False]]

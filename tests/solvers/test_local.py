"""Local regression: known values, limits, invariances, and each of its routes."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from leastwise.solvers.local.data import LocalData
from leastwise.solvers.local.predict import LocalFlag, local_diagnostics, local_predict

TESTS = Path(__file__).parents[1]


def local_data(X, y, weights=None, intercept=True, scale=None):
    scale = np.ones(X.shape[1]) if scale is None else scale
    return LocalData(X, X, y, weights, intercept, scale, scale)


def predict(data, queries, bandwidths, penalties):
    return local_predict(data, queries, queries, bandwidths, penalties)


def sample(rows, inputs, queries=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, inputs))
    y = np.sin(2 * X[:, 0]) + X[:, -1] + 0.3 * rng.normal(size=rows)
    return X, y, rng.uniform(0.2, 3, rows), rng.normal(size=(queries, inputs))


def plain_fit(X, y, w, query, bandwidth, penalty):
    """Value, slopes, effective neighbours and variance factor, from the SVD of one system."""
    distances = ((X - query) ** 2).sum(axis=1)
    a = w * np.exp((distances.min() - distances) / (2 * bandwidth**2))
    a /= a.sum()
    mean = a @ X
    left, singular, right = np.linalg.svd(np.sqrt(a)[:, None] * (X - mean), full_matrices=False)
    real = singular > 1e-12 * singular[0]
    to_slopes = (right.T * real * singular / (singular**2 + penalty)) @ left.T * np.sqrt(a)
    to_slopes -= np.outer(to_slopes.sum(axis=1), a)
    smoother = a + (query - mean) @ to_slopes
    return smoother @ y, to_slopes @ y, 1 / (a**2 / w).sum(), (smoother**2 / w).sum()


@pytest.mark.parametrize(
    ("name", "target", "flags"),
    [
        ("local_gap", "y", [0, 1, 1, 1, 1]),
        ("local_reproduces_line", "y_line", [0, 1, 1, 1, 1]),
        ("local_5d", "y", [0]),
    ],
)
def test_reference_cases(name, target, flags):
    cases = json.loads((TESTS / "cases/cases.json").read_text())["cases"]
    case = next(case for case in cases if case["id"] == name)
    table = np.genfromtxt(TESTS / "cases" / case["file"], delimiter=",", names=True)
    X = np.column_stack([table[name] for name in table.dtype.names if name.startswith("x")])
    queries = np.reshape(case["parameters"]["query"], (-1, X.shape[1]))
    found = predict(local_data(X, table[target]), queries, np.max(case["parameters"]["h"]), 0)
    assert found.values.ravel() == pytest.approx(case["expected"]["pred"], rel=1e-10)
    assert found.flags.ravel().tolist() == flags


def test_boston_cross_validation_curve():
    table = np.loadtxt(TESTS.parent / "examples/boston.csv", delimiter=",", skiprows=1)
    X, y = np.c_[np.ones(len(table)), table[:, :-1]], table[:, -1]
    bandwidths = np.geomspace(10, 1000, 200)
    held_out = np.empty((len(y), 200))
    for fold in range(5):
        test = np.arange(len(y)) % 5 == fold
        data = local_data(X[~test], y[~test], intercept=False)
        held_out[test] = predict(data, X[test], bandwidths, 1e-5).values[:, :, 0]
    error = ((held_out - y[:, None]) ** 2).mean(axis=0)
    assert [error[0], error.min(), error[-1]] == pytest.approx(
        [31.6053, 11.8759, 23.0695], abs=5e-5
    )
    assert bandwidths[error.argmin()] == pytest.approx(31.08, abs=0.005)


@pytest.mark.parametrize(
    ("rows", "inputs", "bandwidths"),
    [
        (1500, 5, [0.5, 2, np.inf]),
        (30_001, 1, [0.002, 0.05, 3]),
        (20_001, 2, [0.06, 1]),
        (9001, 3, [0.2, 1]),
        (700, 60, [2, np.inf]),
        (40, 300, [4, np.inf]),
        (8, 20, [2, np.inf]),
    ],
)
def test_every_shape_matches_one_plain_solve_per_query(rows, inputs, bandwidths):
    X, y, w, queries = sample(rows, inputs, queries=3)
    data, penalties = local_data(X, y, w), [0, 1e-3, 1]
    values = predict(data, queries, bandwidths, penalties).values
    for h, k in np.ndindex(values.shape[1:]):
        found = local_diagnostics(data, queries, queries, bandwidths[h], penalties[k])
        fits = [plain_fit(X, y, w, query, bandwidths[h], penalties[k]) for query in queries]
        value, slopes, neighbours, variance = map(np.array, zip(*fits, strict=True))
        assert values[:, h, k] == pytest.approx(value, abs=5e-9)
        assert found.values == pytest.approx(value, abs=5e-9)
        assert found.slopes == pytest.approx(slopes, rel=1e-6, abs=1e-6)
        assert found.effective_neighbours == pytest.approx(neighbours, rel=1e-9)
        assert found.variance_factor == pytest.approx(variance, rel=1e-6)


def test_infinite_bandwidth_is_global_ridge():
    X, y, w, queries = sample(200, 4)
    design = np.c_[np.ones(200), X]
    ridge = np.diag([0, 1, 1, 1, 1]) * 0.3 * w.sum()
    theta = np.linalg.solve(design.T * w @ design + ridge, design.T * w @ y)
    found = predict(local_data(X, y, w), queries, [np.inf, 1e300], 0.3)
    for values in found.values[:, :, 0].T:
        assert values == pytest.approx(theta[0] + queries @ theta[1:], rel=1e-11)
    assert not found.flags.any()


@pytest.mark.parametrize(("rows", "inputs"), [(50, 1), (50, 4), (10_001, 1), (10_001, 3), (90, 55)])
def test_vanishing_bandwidth_uses_the_nearest_rows(rows, inputs):
    X, y, w, queries = sample(rows, inputs, queries=20)
    found = predict(local_data(X, y, w), queries, [1e-9, 1e-300], [0, 1e-3])
    for query, values in zip(queries, found.values, strict=True):
        nearest = np.argsort(((X - query) ** 2).sum(axis=1))[: inputs + 1]
        plane = np.linalg.solve(np.c_[np.ones(inputs + 1), X[nearest] - query], y[nearest])
        assert values[:, 0] == pytest.approx(plane[0], rel=1e-9, abs=1e-9)
        assert values[:, 1] == pytest.approx(y[nearest[0]], rel=1e-12)
    assert (found.flags == LocalFlag.FAR).all()


def test_tied_rows_keep_their_weights_at_any_bandwidth():
    X, y = np.array([[0.0], [0], [1], [1], [5]]), np.array([1.0, 5, 10, 20, -99])
    data = local_data(X, y, np.array([3.0, 1, 1, 4, 1]))
    found = predict(data, np.array([[0.25]]), [0.01, 1e-20, 1e-300], 0)
    assert found.values.ravel() == pytest.approx(2 + 0.25 * (18 - 2), rel=1e-13)


def test_a_term_is_determined_by_rows_beyond_many_tied_ones():
    X = np.repeat([0.0, 1, 3], [20_000, 2, 5000])[:, None]
    y = np.r_[np.tile([0.0, 2], 10_000), 4, 6, np.zeros(5000)]
    found = predict(local_data(X, y), np.array([[0.25], [-2]]), [0.02, 1e-300], 0)
    assert found.values[:, :, 0] == pytest.approx(np.array([[2, 2], [-7, -7]]), rel=1e-12)


@pytest.mark.parametrize("distance", [1e3, 1e20, 1e200])
def test_a_very_far_query_extends_the_last_two_rows(distance):
    X, y, _, _ = sample(6000, 1)
    last, second = np.argsort(-X[:, 0])[:2]
    slope = (y[last] - y[second]) / (X[last, 0] - X[second, 0])
    found = predict(local_data(X, y), np.array([[distance]]), 0.1, [0, 1])
    assert found.values[0, 0, 0] == pytest.approx(y[last] + slope * (distance - X[last, 0]))
    assert found.values[0, 0, 1] == pytest.approx(y[last])
    assert (found.flags == LocalFlag.FAR).all()


@pytest.mark.parametrize("inputs", [3, 80])
def test_one_row_gives_its_own_value(inputs):
    X = np.arange(inputs, dtype=float)[None]
    found = predict(local_data(X, np.array([7.0])), np.r_[X, X + 0.01], 1, [0, 1])
    assert found.values == pytest.approx(7, rel=1e-15)
    assert found.flags[:, 0].tolist() == [[0, 0], [LocalFlag.UNDETERMINED, 0]]


def test_wide_data_determines_only_queries_in_the_span_of_its_rows():
    X, y, _, queries = sample(20, 100, queries=1)
    found = predict(local_data(X, y), np.r_[X[:2], [(X[2] + X[3]) / 2], queries], [3, np.inf], 0)
    assert pytest.approx(np.tile([*y[:2], y[2:4].mean()], (2, 1))) == found.values[:3, :, 0].T
    assert (found.flags[:, :, 0].T == [0, 0, 0, LocalFlag.UNDETERMINED]).all()


@pytest.mark.parametrize("constant", [0.0, 1.7e9])
def test_a_constant_target_is_returned_exactly(constant):
    X, _, w, queries = sample(60, 3)
    found = predict(local_data(X, np.full(60, constant), w), queries, [1e-300, 0.2, 5], [0, 1])
    assert (found.values == constant).all()


@pytest.mark.parametrize("shape", [(300, 3), (6000, 3), (30, 60)])
@pytest.mark.parametrize("factor", [1e-150, 1e-9, 1e9, 1e150])
def test_units_and_offsets_change_nothing(shape, factor):
    X, y, w, queries = sample(*shape)
    X, y, queries = (np.round(values * 2**20) / 2**20 for values in (X, y, queries))
    grid = [0.05, 0.5, 5, np.inf], [0, 1e-4, 1]
    expected = predict(local_data(X, y, w), queries, *grid)
    units, offsets = np.resize([factor, 1, 1 / factor], shape[1]), np.eye(shape[1])[1] * 1.7e9
    data = local_data(X * units + offsets, y * factor, w * factor, scale=units)
    found = predict(data, queries * units + offsets, *grid)
    assert found.values / factor == pytest.approx(expected.values, rel=1e-8, abs=1e-8)
    assert (found.flags == expected.flags).all()
    shifted = predict(local_data(X, y + 1.7e9, w), queries, *grid)
    assert shifted.values == pytest.approx(expected.values + 1.7e9, rel=1e-15)


def test_an_outlier_does_not_blur_the_other_rows():
    X, y, _, queries = sample(200, 3)
    grid = [0.05, 0.5, 3], [0, 1e-2]
    expected = predict(local_data(X, y), queries, *grid).values
    spoilt = local_data(np.r_[np.full((1, 3), 1e14), X], np.r_[1e14, y])
    assert predict(spoilt, queries, *grid).values == pytest.approx(expected, rel=1e-8, abs=1e-8)


@pytest.mark.parametrize(("bandwidth", "penalty"), [(0.05, 0), (0.7, 0), (0.7, 0.1)])
def test_a_weight_counts_as_copies(bandwidth, penalty):
    X, y, w, queries = sample(40, 2)
    copies = np.ceil(w).astype(int)
    weighted, repeated = (
        local_diagnostics(data, queries, queries, bandwidth, penalty)
        for data in (
            local_data(X, y, copies * 1.0),
            local_data(X.repeat(copies, axis=0), y.repeat(copies)),
        )
    )
    for name in ("values", "slopes", "effective_neighbours", "variance_factor"):
        assert getattr(weighted, name) == pytest.approx(getattr(repeated, name), rel=1e-7)


def test_the_design_can_expand_the_positions():
    X, _, w, queries = sample(100, 1)
    powers, cubic = np.arange(1, 4), np.array([2, -1, 0.5])
    data = replace(
        local_data(X, 3 + X**powers @ cubic, w), design=X**powers, design_scale=np.ones(3)
    )
    found = local_predict(data, queries, queries**powers, [0.05, 0.5, np.inf], 0)
    for values in found.values[:, :, 0].T:
        assert values == pytest.approx(3 + queries**powers @ cubic, rel=1e-8)


@pytest.mark.parametrize("shape", [(400, 6), (12_000, 2)])
def test_a_value_does_not_depend_on_other_queries(shape):
    X, y, w, queries = sample(*shape, queries=700)
    data, grid = local_data(X, y, w), ([0.003, 0.1, 1], [0, 0.01])
    together = predict(data, queries, *grid)
    for q in range(0, 700, 70):
        alone = predict(data, queries[q : q + 1], *grid)
        assert alone.values[0] == pytest.approx(together.values[q], rel=5e-9, abs=5e-9)
        assert (alone.flags[0] == together.flags[q]).all()


def test_read_only_inputs_no_queries_and_pickling():
    X, y, w, queries = sample(50, 2)
    X = np.asfortranarray(X)
    for values in (X, y, w, queries):
        values.flags.writeable = False
    data = local_data(X, y, w)
    unprepared = pickle.dumps(data)
    values = predict(data, queries, [0.01, 1], 0).values
    assert pickle.dumps(data) == unprepared
    assert (predict(pickle.loads(unprepared), queries, [0.01, 1], 0).values == values).all()
    assert predict(data, queries[:0], [0.01, 1], 0).values.shape == (0, 2, 1)


def test_dependent_columns_keep_the_fast_route_without_a_penalty(monkeypatch):
    X, y, w, _ = sample(500, 2)
    levels = np.eye(3)[np.arange(500) % 3]
    trapped = np.c_[X, levels, X[:, 0], X.sum(axis=1), np.full(500, 0.1)]
    reduced = replace(local_data(trapped, y, w), design=trapped[:, :4], design_scale=np.ones(4))
    monkeypatch.setattr("leastwise.solvers.local.predict.solve_stiff", None)
    expected = local_predict(reduced, trapped[:50], trapped[:50, :4], [1.5, np.inf], 0)
    found = predict(local_data(trapped, y, w, intercept=np.True_), trapped[:50], [1.5, np.inf], 0)
    assert found.values == pytest.approx(expected.values, abs=2e-9)
    assert not found.flags.any()


def test_extreme_weights_penalties_and_queries_give_finite_values():
    X, y, _, queries = sample(60, 3, queries=3)
    queries *= [[1], [1e150], [1e307]]
    data = local_data(X, y, np.geomspace(1e-300, 1e300, 60))
    found = predict(data, queries, [1e-300, 0.1, np.inf], [0, 1e-300, 1, 1e300])
    assert np.isfinite(found.values).all()
    assert found.values[0, 2, 3] == pytest.approx(y[-1])

"""Known answers and edges of the LASSO solvers."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import hadamard

from leastwise.linalg.threads import parallel_map
from leastwise.solvers.lasso import gram_path, wide_path
from leastwise.solvers.penalty import Penalty

CASES = Path(__file__).parents[1] / "cases"


def tall_path(Z, t, penalties):
    return gram_path(Z.T @ Z, t @ Z, penalties)


@pytest.fixture(params=[tall_path, wide_path])
def solver(request):
    return request.param


def problem(n, p, seed=0):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, p))
    t = Z[:, :5].sum(axis=1) + rng.normal(size=n)
    return Z, t, 2 * np.abs(t @ Z).max() * np.geomspace(1, 1e-3, 40)


@pytest.mark.parametrize(
    ("name", "target"),
    [("lasso_intercept", "y"), ("lasso_small_units", "y_small"), ("lasso_correlated", "y")],
)
def test_cases_solved_in_high_precision(name, target, solver):
    cases = json.loads((CASES / "cases.json").read_text(encoding="utf-8"))["cases"]
    case = next(case for case in cases if case["id"] == name)
    table = np.genfromtxt(CASES / case["file"], delimiter=",", names=True)
    intercept, *expected = case["expected"]["coef"]
    X, y = np.column_stack([table[f"x{j + 1}"] for j in range(len(expected))]), table[target]
    penalty = 2 * len(y) * case["parameters"]["lam"]
    theta = solver(X - X.mean(axis=0), y - y.mean(), np.array([penalty])).coefs[0]
    np.testing.assert_allclose(theta, expected, rtol=1e-9)
    np.testing.assert_allclose(y.mean() - X.mean(axis=0) @ theta, intercept, rtol=1e-9)


def test_orthogonal_columns_are_soft_thresholded_through_ties(solver):
    Z = hadamard(8).astype(float)
    truth = np.array([3.0, -3, 3, 2, -2, 1, 0, 0])
    shrinkage = np.array([np.inf, 4, 3, 3, 2.5, 2, 2, 1, 0.5, 0, 0])
    expected = np.sign(truth) * np.maximum(np.abs(truth) - shrinkage[:, None], 0)
    np.testing.assert_allclose(solver(Z, Z @ truth, 16 * shrinkage).coefs, expected, rtol=1e-14)


@pytest.mark.parametrize("shape", [(60, 20), (60, 300)])
def test_a_perfect_sparse_fit_has_true_zeros_at_the_limit(shape, solver):
    for seed in range(10):
        Z, _, _ = problem(*shape, seed)
        truth = np.zeros(shape[1])
        truth[:6] = [1, -2, 3, 0.5, -1, 1e-4]
        np.testing.assert_allclose(solver(Z, Z @ truth, np.zeros(1)).coefs[0], truth, rtol=1e-9)


def test_one_row_uses_its_largest_entry(solver):
    path = solver(np.array([[1.0, -4, 0, 4]]), np.array([2.0]), np.array([16.0, 8, 0]))
    np.testing.assert_allclose(path.coefs[:, 1], [0, -0.25, -0.5], rtol=1e-14)
    assert not path.coefs[:, [0, 2, 3]].any()


@pytest.mark.parametrize(("Z", "t"), [(np.eye(3), np.zeros(3)), (np.zeros((3, 2)), np.ones(3))])
def test_nothing_to_fit_gives_zeros(Z, t, solver):
    path = solver(Z, t, np.array([1.0, 0]))
    np.testing.assert_array_equal(path.coefs, np.zeros((2, Z.shape[1])))
    np.testing.assert_array_equal(path.violation, [0, 0])


@pytest.mark.parametrize("z_unit", [1e-100, 1e100])
@pytest.mark.parametrize("t_unit", [1e-150, 1e150])
def test_units_change_nothing_else(z_unit, t_unit, solver):
    Z, t, penalties = problem(20, 50)
    scaled = solver(Z * z_unit, t * t_unit, penalties[1:] * z_unit * t_unit).coefs
    expected = solver(Z, t, penalties[1:]).coefs
    np.testing.assert_allclose(scaled * z_unit / t_unit, expected, rtol=1e-8)


def test_one_penalty_matches_its_row_of_the_path(solver):
    Z, t, penalties = problem(50, 200)
    coefs = solver(Z, t, penalties).coefs
    for row in (1, 20, 39):
        alone = solver(Z, t, penalties[row : row + 1]).coefs[0]
        np.testing.assert_allclose(alone, coefs[row], rtol=1e-8)


def test_screening_loses_no_column():
    Z, t, penalties = problem(100, 2000)
    expected = tall_path(Z, t, penalties).coefs
    np.testing.assert_allclose(wide_path(Z, t, penalties).coefs, expected, rtol=1e-8)


def test_identical_wide_columns_need_no_square_matrix():
    Z = np.repeat(np.arange(5.0)[:, None], 20_000, axis=1)
    wide_path(Z[:, :9], Z[:, 0], np.zeros(1))  # Compiles.
    tracemalloc.start()
    try:
        theta = wide_path(Z, Z[:, 0], np.zeros(1)).coefs[0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.flatnonzero(theta).tolist() == [0]
    assert peak < 50e6


def test_threads_share_read_only_inputs(solver):
    arrays = problem(40, 100)
    expected = solver(*arrays).coefs
    for array in arrays:
        array.flags.writeable = False
    for path in parallel_map(lambda _: solver(*arrays), range(6)):
        np.testing.assert_allclose(path.coefs, expected, rtol=1e-10)


def test_breaches_measure_each_condition():
    correlations, coefs = np.array([[2.0, 2, -3, 1, -2.5]]), np.array([[1.0, -1, 0, 0, -1]])
    measured = Penalty.of(5, 1.0, 0.0).breaches(correlations, coefs, np.array([2.0]))
    np.testing.assert_array_equal(measured, [[0, 4, 1, 0, 0.5]])


def test_an_unsolvable_problem_ends_and_reports_its_violation():
    """Equal columns with opposite correlations come from no data, and have no minimum."""
    path = gram_path(np.ones((2, 2)), np.array([1.0, -1]), np.array([1.0]))
    assert path.violation[0] > 0.1

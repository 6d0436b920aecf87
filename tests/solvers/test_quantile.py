import itertools
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog
from threadpoolctl import threadpool_limits

from leastwise.solvers.quantile import is_unique, solve_quantile
from leastwise.solvers.quantile.problem import Programme
from leastwise.solvers.quantile.vertex import certify, vertex_through

CASES = Path(__file__).parents[1] / "cases"
DESIGNS = ["gaussian", "integer", "one_hot", "rare", "duplicates", "dependent", "powers", "heavy"]
TARGETS = ["t2", "integer", "mostly_exact", "perfect", "constant", "outliers", "uneven", "inflated"]


def draw_design(rng, kind, n, p):
    X = rng.standard_normal((n, p))
    if kind == "integer":
        return rng.integers(-2, 3, (n, p)).astype(float)
    if kind == "one_hot" and p:
        return np.eye(p)[rng.integers(p, size=n)]
    if kind == "rare":
        for j in range(p // 2, p):
            X[:, j] = 0
            X[rng.integers(n, size=rng.choice([1, 2, 5, 40])), j] = 1
    if kind == "duplicates":
        return X[rng.integers(max(n // 10, 1), size=n)]
    if kind == "dependent" and p > 2:
        X = np.round(8 * X)
        X[:, 0], X[:, 1] = X[:, 2] - X[:, -1], 3.0
    if kind == "powers":
        return rng.uniform(0, 1, (n, 1)) ** np.arange(1, min(p, 6) + 1)
    if kind == "heavy":
        return rng.standard_cauchy((n, p))
    return X


def draw_target(rng, kind, X):
    n, p = X.shape
    line = X @ rng.integers(-3, 4, p)
    noise = rng.standard_t(2, n)
    first = X[:, 0] if p else np.zeros(n)
    return {
        "t2": line + noise,
        "integer": rng.poisson(2, n).astype(float),
        "mostly_exact": line + np.round(noise) * (rng.random(n) < 0.3),
        "perfect": line,
        "constant": np.full(n, 0.1),
        "outliers": line + noise * np.where(rng.random(n) < 0.05, 1e4, 1),
        "uneven": line + noise * np.exp(2 * np.clip(first, -2, 2)),
        "inflated": np.where(first > 0, abs(line + noise), 0),
    }[kind]


def draw_problem(seed, sizes, widths):
    rng = np.random.default_rng(seed)
    n, p = rng.choice(sizes), rng.choice(widths)
    X = draw_design(rng, DESIGNS[seed % 8], n, p)
    y = draw_target(rng, TARGETS[seed // 8 % 8], X)
    if rng.random() < 0.3:
        X, y = X[np.argsort(y)], np.sort(y)
    if rng.random() < 0.3:
        X = np.asfortranarray(X)
    weights = [None, None, rng.integers(1, 4, n) * 1.0, 10 ** rng.uniform(-4, 4, n)]
    q = rng.choice([0.5, 0.5, 0.25, 0.9, 0.001, 0.999])
    X.flags.writeable = y.flags.writeable = False
    return X, y, weights[rng.integers(4)], q, X.mean(axis=0) if rng.random() < 0.8 else None


def loss(r, w, q):
    return np.sum((1 if w is None else w) * r * (q - (r < 0)))


def residuals(X, y, fit, centre):
    return y - fit.level - (X if centre is None else X - centre) @ fit.coef


def with_ones(X, centre):
    return X if centre is None else np.column_stack([np.ones(len(X)), X - centre])


def highs_objective(X, y, w, q, centre):
    """The loss of the plane that HiGHS finds, which bounds the optimum from above."""
    D, w = with_ones(X, centre), np.ones(len(y)) if w is None else w
    if not D.shape[1]:
        return loss(y, w, q)
    bounds = np.column_stack([(q - 1) * w, q * w])
    dual = linprog(
        -y, A_eq=D.T, b_eq=np.zeros(D.shape[1]), bounds=bounds, options={"presolve": False}
    )
    return loss(y + D @ dual.eqlin.marginals, w, q)


def assert_optimal(X, y, w, q, centre):
    fit = solve_quantile(X, y, w, q, centre=centre)
    assert fit.certified
    sizes = abs(y) + abs(fit.level) + abs(X if centre is None else X - centre) @ abs(fit.coef)
    rounding = 1e-12 * np.sum(sizes if w is None else w * sizes)
    reached = loss(residuals(X, y, fit, centre), w, q)
    assert abs(fit.objective - reached) <= rounding
    assert reached <= highs_objective(X, y, w, q, centre) + rounding
    assert not np.delete(fit.coef, fit.kept).any()
    return fit


@pytest.mark.parametrize("seed", range(192))
def test_small_problems_match_highs(seed):
    assert_optimal(*draw_problem(seed, [1, 2, 3, 7, 30, 200], [0, 1, 2, 5, 12]))


@pytest.mark.parametrize("seed", range(64))
def test_tall_problems_match_highs(seed):
    assert_optimal(*draw_problem(seed, [2500, 4000], [1, 3, 6]))


@pytest.mark.parametrize("seed", range(0, 64, 3))
def test_wide_problems_match_highs(seed):
    assert_optimal(*draw_problem(seed, [40, 300], [45, 60]))


def case(name):
    cases = json.loads((CASES / "cases.json").read_text())["cases"]
    entry = next(entry for entry in cases if entry["id"] == name)
    return entry, np.genfromtxt(CASES / entry["file"], delimiter=",", names=True)


@pytest.mark.parametrize(
    ("name", "target"),
    [("lad_plain", "y"), ("quantile_90", "y"), ("quantile_small_units", "y_small")],
)
def test_exact_cases(name, target):
    entry, table = case(name)
    X, y, q = table["x"][:, None], table[target], entry["parameters"]["tau"]
    centre = X.mean(axis=0)
    fit = solve_quantile(X, y, None, q, centre=centre)
    line = [fit.level - centre @ fit.coef, *fit.coef]
    np.testing.assert_allclose(line, entry["expected"]["coef"], rtol=1e-13)
    np.testing.assert_allclose(fit.objective, entry["expected"]["objective"], rtol=1e-13)
    assert fit.certified
    assert is_unique(X, y, None, q, fit, centre=centre)


def test_tied_case_ends_on_a_vertex_that_is_not_unique():
    entry, table = case("lad_non_unique")
    X, y, centre = table["x"][:, None], table["y"], np.array([0.5])
    fit = solve_quantile(X, y, None, 0.5, centre=centre)
    line = [fit.level - centre @ fit.coef, *fit.coef]
    assert np.round(line, 12).tolist() in entry["expected"]["optimal_vertices"]
    np.testing.assert_allclose(fit.objective, entry["expected"]["objective"], rtol=1e-13)
    assert not is_unique(X, y, None, 0.5, fit, centre=centre)


def unique_by_enumeration(D, y, w, q):
    """Whether all the best planes through k rows coincide. D and y hold small integers."""
    subsets = np.array(list(itertools.combinations(range(len(y)), D.shape[1])))
    subsets = subsets[abs(np.linalg.det(D[subsets])) > 0.5]
    planes = np.linalg.solve(D[subsets], y[subsets][..., None])[..., 0]
    r = y - planes @ D.T
    losses = (r * (q - (r < 0))) @ w
    return np.ptp(planes[losses < losses.min() + 1e-9], axis=0).max() < 1e-9


def test_uniqueness_at_degenerate_vertices():
    answers = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        n, p, q = rng.integers(4, 13), rng.integers(4), rng.choice([0.25, 0.5, 0.5])
        X, y = rng.integers(3, size=(n, p)) * 1.0, rng.integers(3, size=n) * 1.0
        w, centre = rng.integers(1, 2 + seed % 2, n) * 1.0, X.mean(axis=0)
        fit = solve_quantile(X, y, w, q, centre=centre)
        answers.append(is_unique(X, y, w, q, fit, centre=centre))
        D = np.column_stack([np.ones(n), X[:, fit.kept]])
        assert answers[-1] == unique_by_enumeration(D, y, w, q), seed
    assert 0.2 < np.mean(answers) < 0.8


@pytest.mark.parametrize(("extra", "unique"), [(0, False), (1, True)])
def test_uniqueness_of_tall_tied_groups(extra, unique):
    y = np.r_[np.repeat([0.0, 1.0, 2.0], 5000), np.repeat([3.0, 4.0], [4000, 4000 + extra])]
    X, centre = (y > 2.5)[:, None] * 1.0, np.array([0.3])
    fit = solve_quantile(X, y, None, 0.5, centre=centre)
    assert is_unique(X, y, None, 0.5, fit, centre=centre) == unique


@pytest.mark.parametrize("n", [60, 6000])
@pytest.mark.parametrize("unit", [2.0**-500, 1e-9, 1e9, 2.0**500])
def test_units_and_offsets_change_nothing(n, unit):
    rng = np.random.default_rng(n)
    X = np.round(rng.standard_normal((n, 3)) * 2**20) / 2**20  # Survives the offset exactly.
    y = np.round((X.sum(axis=1) + rng.standard_t(2, n)) * 2**20) / 2**20
    plain = solve_quantile(X, y, None, 0.3, centre=X.mean(axis=0))
    scales = np.array([1e9, 1e-9, 1.0])
    moved = X * scales + [0, 0, 1.7e9]
    for target, scale in [(y * unit, unit), (y + 1.7e9, 1.0)]:
        fit = solve_quantile(moved, target, np.full(n, 1 / unit), 0.3, centre=moved.mean(axis=0))
        assert fit.certified
        np.testing.assert_allclose(fit.coef * scales / scale, plain.coef, rtol=1e-11)
        np.testing.assert_allclose(fit.objective * unit / scale, plain.objective, rtol=1e-11)


@pytest.mark.parametrize(("n", "p"), [(100, 3), (8000, 3), (400, 45)])
@pytest.mark.parametrize("size", [1e12, 1e100, 1e300])
def test_outliers_count_by_their_sign_alone(n, p, size):
    rng = np.random.default_rng(p)
    X, y = rng.standard_normal((n, p)), rng.standard_normal(n)
    signs = rng.choice([-1, 0, 1], n, p=[0.03, 0.94, 0.03])
    mild, wild = (
        solve_quantile(X, y + far * signs, None, 0.5, centre=X.mean(axis=0)) for far in (100, size)
    )
    assert wild.certified
    np.testing.assert_allclose(wild.coef, mild.coef, rtol=1e-9)


@pytest.mark.parametrize("n", [200, 20_000])
@pytest.mark.parametrize("degree", [8, 12])
def test_raw_powers_fit_as_well_as_orthogonal_ones(n, degree):
    rng = np.random.default_rng(degree)
    x = np.sort(rng.random(n))
    y = np.sin(6 * x) + 0.1 * rng.standard_t(3, n)
    powers = x[:, None] ** np.arange(1, degree + 1)
    chebyshev = np.polynomial.chebyshev.chebvander(2 * x - 1, degree)[:, 1:]
    raw, tame = (
        solve_quantile(X, y, None, 0.7, centre=X.mean(axis=0)) for X in (powers, chebyshev)
    )
    assert raw.certified
    assert sorted(raw.basis) == sorted(tame.basis)
    np.testing.assert_allclose(raw.objective, tame.objective, rtol=1e-8)


@pytest.mark.parametrize("q", [0.001, 0.5, 0.999])
@pytest.mark.parametrize("whole_numbers", [False, True])
def test_sorted_groups_get_their_own_quantiles(q, whole_numbers):
    rng = np.random.default_rng(0)
    sizes = [1, 3, 11, 101, 1501, 30_001, 70_001]
    groups = [np.sort(rng.normal(j, 1 + j, size)) for j, size in enumerate(sizes)]
    groups = [np.round(group) for group in groups] if whole_numbers else groups
    X = np.repeat(np.eye(len(sizes)), sizes, axis=0)
    centre = X.mean(axis=0)
    fit = solve_quantile(X, np.concatenate(groups), None, q, centre=centre)
    assert fit.certified
    assert len(fit.kept) == len(sizes) - 1
    expected = [np.quantile(group, q, method="inverted_cdf") for group in groups]
    np.testing.assert_allclose(fit.level + fit.coef - centre @ fit.coef, expected, atol=1e-10)


def test_integer_weights_are_repeated_rows():
    rng = np.random.default_rng(0)
    X, y, w = rng.standard_normal((3000, 4)), rng.standard_t(2, 3000), rng.integers(1, 9, 3000)
    weighted = solve_quantile(X, y, w * 1.0, 0.8, centre=np.zeros(4))
    repeated = solve_quantile(X.repeat(w, axis=0), y.repeat(w), None, 0.8, centre=np.zeros(4))
    np.testing.assert_allclose(weighted.coef, repeated.coef, rtol=1e-10)


def test_the_certificate_rejects_every_other_vertex():
    rng = np.random.default_rng(0)
    X, y, centre = rng.standard_normal((15, 1)), rng.standard_normal(15), np.zeros(1)
    problem = Programme(X, y, None, 0.4, centre)
    passed = [
        list(pair)
        for pair in itertools.combinations(range(15), 2)
        if certify(problem, vertex_through(problem, np.array(pair), 2.0)).holds
    ]
    assert passed == [sorted(assert_optimal(X, y, None, 0.4, centre).basis)]


def test_near_ties_around_far_inputs_are_certified():
    X, y, w, q, centre = draw_problem(343, [30_000, 100_000], [2, 8, 20, 45])
    assert solve_quantile(X, y, w, q, centre=centre).certified


def test_threads_do_not_change_the_answer():
    X, y, w, q, centre = draw_problem(8, [50_000], [6])
    with threadpool_limits(1):
        alone = solve_quantile(X, y, w, q, centre=centre)
    np.testing.assert_array_equal(alone.coef, solve_quantile(X, y, w, q, centre=centre).coef)


@pytest.mark.parametrize("target", ["t2", "integer"])
def test_tall_data_is_not_copied(target):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1_000_000, 20))
    y, centre = draw_target(rng, target, X), X.mean(axis=0)
    solve_quantile(X[:20_000], y[:20_000], None, 0.5, centre=centre)  # Compiles.
    tracemalloc.start()
    try:
        with threadpool_limits(2):
            assert solve_quantile(X, y, None, 0.5, centre=centre).certified
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 4
    finally:
        tracemalloc.stop()

"""Random hard problems, judged in extended precision on the data itself."""

import mpmath
import numpy as np
import pytest
from scipy.linalg import hadamard
from scipy.optimize import linprog
from sklearn.linear_model import lasso_path

from leastwise.solvers.lasso import gram_path, wide, wide_path


def gaussian(rng, n, p):
    return rng.normal(size=(n, p))


def duplicates(rng, n, p):
    return gaussian(rng, n, p)[:, rng.integers(1 + p // 2, size=p)] * rng.choice([-1, 0, 1, 1], p)


def near_duplicates(rng, n, p):
    return duplicates(rng, n, p) + 10.0 ** -rng.integers(4, 16) * gaussian(rng, n, p)


def one_hot(rng, n, p):
    sizes = rng.integers(2, 7, size=1 + p // 4)
    Z = np.hstack([np.eye(size)[rng.integers(size, size=n)] for size in sizes])
    Z -= Z.mean(axis=0)
    return Z / np.where(Z.any(axis=0), Z.std(axis=0), 1) if rng.random() < 0.5 else Z


def correlated(rng, n, p):
    return np.sqrt(0.999) * gaussian(rng, n, 1) + np.sqrt(0.001) * gaussian(rng, n, p)


def integers(rng, n, p):
    return rng.integers(rng.integers(-1, 1), 2, size=(n, p)).astype(float)


def orthogonal(rng, n, p):
    H = hadamard(1 << int(n).bit_length()).astype(float)
    return np.hstack([H, np.eye(len(H)), (H + np.roll(H, 1, axis=1)) / 2])[:, :p]


def circulant(rng, n, p):
    column = rng.integers(-2, 3, size=n).astype(float)
    return np.column_stack([np.roll(column + column[::-1], shift) for shift in range(p)])


def low_rank(rng, n, p):
    rank = rng.integers(1, 2 + min(n, p) // 2)
    return gaussian(rng, n, rank) @ gaussian(rng, rank, p)


def polynomial(rng, n, p):
    Z = rng.uniform(rng.choice([-1, 0]), 1, size=(n, 1)) ** np.arange(min(p, 25))
    return Z / np.linalg.norm(Z, axis=0)


def mixed_units(rng, n, p):
    return gaussian(rng, n, p) * 10.0 ** rng.choice([-9, 0, 9], p)


DESIGNS = [
    gaussian,
    duplicates,
    near_duplicates,
    one_hot,
    correlated,
    integers,
    orthogonal,
    circulant,
    low_rank,
    polynomial,
    mixed_units,
]


def draw(design, seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([1, 2, 3, 5, 8, 20, 50, 120]), rng.choice([1, 2, 4, 7, 15, 40, 100, 400])
    Z = np.ascontiguousarray(design(rng, n, p))
    n, p = Z.shape
    signal = Z @ (
        rng.integers(-2, 3, size=p) * (rng.random(p) < 4 / p) / np.abs(Z).max(0).clip(1e-20)
    )
    t = [
        signal,
        signal + rng.normal(size=n) * 10.0 ** -rng.integers(4),
        rng.normal(size=n),
        rng.integers(-2, 3, size=n).astype(float),
    ][rng.integers(4)]
    Z, t = Z * 2.0 ** rng.choice([0, -200, 200]), t * 2.0 ** rng.choice([0, -200, 200])
    fractions = [
        np.geomspace(1, 1e-4, 30),
        np.array([2, 1, 0.75, 0.5, 0.5, 0.25, 0.125, 0]),
        np.geomspace(1, 1e-22, 12),
        10 ** -rng.uniform(0, 7, size=1),
        np.zeros(1),
    ][rng.integers(5)]
    return Z, t, 2 * np.abs(t @ Z).max() * fractions


def tall_path(Z, t, penalties):
    return gram_path(Z.T @ Z, t @ Z, penalties)


def true_violation(Z, t, penalties, coefs):
    Z, t = Z.astype(np.longdouble), t.astype(np.longdouble)
    gradient = 2 * (t - coefs @ Z.T) @ Z
    bound = penalties[:, None]
    low, high = np.where(coefs > 0, bound, -bound), np.where(coefs < 0, -bound, bound)
    return np.abs(gradient - gradient.clip(low, high)).max(axis=1) / np.abs(2 * t @ Z).max()


def solved(design, solver, count):
    """Seeded problems whose Zᵀt is more than rounding, each with its path."""
    for seed in range(count):
        Z, t, penalties = draw(design, seed)
        if np.abs(t @ Z).max() > 1e-10 * np.linalg.norm(t) * np.abs(Z).max():
            yield seed, Z, t, penalties, solver(Z, t, penalties)


@pytest.fixture(params=["tall", "wide", "cramped"])
def solver(request, monkeypatch):
    if request.param == "cramped":  # Small problems then meet failed checks and evictions.
        monkeypatch.setattr(wide, "_INTAKE", 2)
    return tall_path if request.param == "tall" else wide_path


@pytest.mark.parametrize("design", DESIGNS)
def test_optimality_conditions_hold(design, solver):
    for seed, Z, t, penalties, path in solved(design, solver, 60):
        limit = np.full(len(penalties), 1e-9)
        if design in (near_duplicates, polynomial):
            # Coefficients reach 1/√ε here, so their own rounding breaches by √ε.
            limit[penalties < 1e-7 * 2 * np.abs(t @ Z).max()] = 1e-7
        assert (true_violation(Z, t, penalties, path.coefs) <= limit).all(), seed
        assert (path.violation <= limit).all(), seed


@pytest.mark.parametrize("design", [duplicates, one_hot, integers, orthogonal, circulant])
def test_first_of_equal_columns_takes_the_coefficient(design, solver):
    for seed, Z, _, _, path in solved(design, solver, 40):
        leading = Z[(Z != 0).argmax(axis=0), np.arange(Z.shape[1])]
        _, firsts = np.unique(Z * np.sign(leading) + 0.0, axis=1, return_index=True)
        assert not np.delete(path.coefs, firsts, axis=1).any(), seed


@pytest.mark.parametrize("design", [gaussian, duplicates, one_hot, integers, circulant, low_rank])
def test_zero_penalty_gives_the_least_squares_fit_of_least_norm(design, solver):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        Z = np.ascontiguousarray(design(rng, 16, rng.choice([10, 40])))
        t = rng.normal(size=len(Z))
        fit = Z @ np.linalg.lstsq(Z, t, rcond=1e-10)[0]
        least = linprog(np.ones(2 * Z.shape[1]), A_eq=np.hstack([Z, -Z]), b_eq=fit).fun
        theta = solver(Z, t, np.zeros(1)).coefs[0]
        np.testing.assert_allclose(Z @ theta, fit, atol=1e-9 * np.linalg.norm(t))
        assert np.abs(theta).sum() == pytest.approx(least, rel=1e-7), seed


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("design", DESIGNS)
def test_objective_is_no_worse_than_coordinate_descent(design, solver):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        Z = np.ascontiguousarray(design(rng, 20, rng.choice([10, 40])))
        t = rng.normal(size=len(Z))
        penalties = 2 * np.abs(t @ Z).max() * np.geomspace(1, 1e-3, 8)
        peer = lasso_path(Z, t, alphas=penalties / (2 * len(Z)), tol=1e-12)[1].T
        ours, theirs = (
            ((t - coefs @ Z.T) ** 2).sum(axis=1) + penalties * np.abs(coefs).sum(axis=1)
            for coefs in (solver(Z, t, penalties).coefs, peer)
        )
        assert (ours <= theirs * (1 + 1e-12)).all(), seed


@pytest.mark.parametrize("shape", [(30, 9), (6, 12)])
def test_every_coefficient_is_right_in_mixed_units(shape, solver):
    """The support and signs are certified, and the values recomputed, to 80 digits."""
    for seed in range(5):
        rng = np.random.default_rng(seed)
        Z, t = mixed_units(rng, *shape), rng.normal(size=shape[0])
        penalties = 2 * np.abs(t @ Z).max() * np.geomspace(0.5, 1e-21, 8)
        with mpmath.workdps(80):
            exact_Z, exact_t = mpmath.matrix(Z), mpmath.matrix(t)
            for penalty, theta in zip(penalties, solver(Z, t, penalties).coefs, strict=True):
                support = mpmath.matrix(Z[:, theta != 0])
                pull = mpmath.matrix(np.sign(theta[theta != 0]) * penalty / 2)
                exact = mpmath.lu_solve(support.T * support, support.T * exact_t - pull)
                gradient = 2 * exact_Z.T * (exact_t - support * exact)
                assert max(map(abs, gradient)) <= penalty * (1 + 1e-9), seed
                np.testing.assert_allclose(theta[theta != 0], list(map(float, exact)), rtol=1e-9)

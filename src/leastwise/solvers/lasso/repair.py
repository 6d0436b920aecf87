"""The penalised optimum where nearly equal columns take huge coefficients of opposite sign.

A Gram matrix cannot resolve such columns, so the active-set method runs again on a QR factor, with
θ and the correlations in double-double. Rounding each huge coefficient by itself would still breach
the conditions, so they are rounded together, to the floats that breach them least.
"""

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Mask
from leastwise.linalg.compensated import add_to
from leastwise.linalg.lattice import nearest_combination
from leastwise.linalg.problem import Problem
from leastwise.linalg.rank import solve_upper
from leastwise.linalg.rows import Rows, merge_roots
from leastwise.solvers.least_squares import exact_gradient
from leastwise.solvers.penalty import L1, L2, LOWER, TOLERANCE, UPPER, Penalty

_GOAL = TOLERANCE / 8
_RESOLVED = 1e-13  # Columns that differ by less are taken as dependent.
_ROUNDINGS = 6


def rounding_breaches(problem: Problem, thetas: Floats, top: float) -> Floats:
    """For each row of θ, a bound on the breach that its rounding, or that of ZᵀZ, could hide."""
    norms = np.sqrt(problem.diagonal)
    return 8 * EPS * norms.max(initial=0.0) * (np.abs(thetas) @ norms) / top


def repaired(
    problem: Problem, penalty: Penalty, level: float, coef: Floats, top: float
) -> tuple[Floats, float]:
    """Better coefficients, and their breach on the rows themselves as a share of `top`.

    The coefficients and the penalty's bounds are in the columns' own units.
    """
    scale, scaled = problem.scale, penalty.scaled(problem.scale)

    def pulls_at(coef: Floats) -> Floats:
        solution = np.array([np.r_[problem.level, coef], np.zeros(len(coef) + 1)])
        gradient = exact_gradient(problem.rows, None, problem.centre, solution)
        c = (gradient[1:] - problem.centre_low * gradient[0]) * problem.inverse_scale
        return scaled.pulls(c[None], coef[None] * scale, np.array([level]))[0] / top

    best, least = coef, float(np.abs(pulls_at(coef)).max())
    if least <= _GOAL:
        return best, least
    if problem.wide:
        Z, t = problem.matrix, problem.response
    else:
        root = problem.rows.root(problem.mean)
        Z, t = root[:, :-1] * problem.inverse_scale, root[:, -1].copy()
    theta, free = _active_set(Rows(Z, t), scaled, level, coef * scale, top)
    coef, gram = penalty.snapped(theta / scale), Z[:, free].T @ Z[:, free]
    gram += np.diag(2 * level * scaled.table[L2, free])
    for _ in range(_ROUNDINGS):
        if (breach := float(np.abs(pulls := pulls_at(coef)).max())) < least:
            best, least = coef.copy(), breach
        if least <= _GOAL or not free.any():
            break
        effects = gram * (scale[free] / top)
        sizes = np.abs(effects).max(axis=0)
        units = np.maximum(
            np.spacing(np.abs(coef[free])), 2.0 ** np.floor(np.log2(_GOAL / 64 / sizes))
        )
        # A cost on the moves keeps them short enough for `effects` to predict.
        basis = np.vstack([effects * units, np.diag(1024 * EPS * sizes * units)])
        coef[free] += units * nearest_combination(basis, np.r_[pulls[free], np.zeros(len(units))])
        coef = penalty.snapped(coef)
    return best, least


def _active_set(
    rows: Rows, penalty: Penalty, level: float, start: Floats, top: float
) -> tuple[Floats, Mask]:
    """θ, and which of it is free. A column is admitted once the free ones are solved for."""
    Z, (l1, l2, lower, upper) = rows.X, penalty.table[[L1, L2, LOWER, UPPER]]
    pair, origin = np.zeros((2, len(start) + 1)), np.zeros(len(start))
    theta, ridge = pair[0, 1:], np.sqrt(2 * level * l2 + _RESOLVED**2 * np.sum(Z**2, axis=0))
    theta[:] = start
    for _ in range(20 * min(Z.shape) + 50):
        c = exact_gradient(rows, None, origin, pair)[1:]
        pulls = penalty.pulls(c[None], theta[None], np.array([level]))[0]
        free = (lower < theta) & (theta < upper) & ((theta != 0) | (l1 == 0)) & (ridge > 0)
        if np.abs(pulls).max() <= _GOAL * top / 4:
            break
        moving = free.copy()
        if np.abs(pulls[free]).max(initial=0.0) <= _GOAL * top / 64:
            pulls[free] = 0.0
            moving[np.abs(pulls).argmax()] = True
        triangle = np.asfortranarray(merge_roots([Z[:, moving], np.diag(ridge[moving])]))
        step = np.zeros(len(theta))
        step[moving] = solve_upper(triangle, solve_upper(triangle, pulls[moving], transposed=True))
        ends = np.where(step > 0, upper, lower)
        ends[(l1 > 0) & (theta * step < 0) & (np.sign(theta) != np.sign(ends))] = 0.0
        reach = np.divide(ends - theta, step, out=np.full(len(step), np.inf), where=step != 0)
        add_to(pair, np.r_[0.0, min(reach.min(), 1.0) * step])
        if reach[first := reach.argmin()] <= 1:
            pair[:, 1 + first] = ends[first], 0.0
    return theta, free

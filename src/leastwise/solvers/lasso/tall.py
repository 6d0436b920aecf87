"""A penalised path from the Gram matrix, for data with more rows than columns."""

from functools import partial

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.solvers.lasso.active_set import ActiveSet
from leastwise.solvers.lasso.optimality import LassoPath, checked_path
from leastwise.solvers.penalty import Penalty


def gram_path(
    gram: Floats,
    cross: Floats,
    penalties: Floats,
    penalty: Penalty | None = None,
    start: tuple[float, Floats] | None = None,
) -> LassoPath:
    """Minimise θᵀGθ − 2bᵀθ + λ·penalty(θ) for each descending λ, with b = `cross`.

    The penalty is by default ‖θ‖₁. `start` is a larger λ, and θ there.
    """
    penalty = penalty or Penalty.of(len(cross), 1.0, 0.0)
    return checked_path(partial(_solve, gram, cross, penalty, start), penalties)


def _solve(
    G: Floats,
    b: Floats,
    penalty: Penalty,
    start: tuple[float, Floats] | None,
    levels: Floats,
    damping: float,
) -> LassoPath:
    rest = penalty.rest
    pulled = b - rest @ G if rest.any() else b
    top = float(max(np.abs(b).max(initial=0.0), np.abs(pulled).max(initial=0.0)))
    if top == 0:
        return LassoPath(np.tile(rest, (len(levels), 1)), np.zeros(len(levels)))
    if start:
        level, first = start[0] / 2, start[1]
    else:
        entries = penalty.entry_levels(pulled)
        level, first = float(entries.max(initial=0.0, where=entries < np.inf)), rest
    damped = G + np.diag(damping * G.diagonal()) if damping else G
    active = ActiveSet(len(b), max(level, float(levels[0])))
    theta, c = active.follow(damped, b, levels, penalty, first)
    if damping:
        c = b - theta @ G
    return LassoPath(theta, penalty.breaches(c, theta, levels).max(axis=1, initial=0.0) / top)

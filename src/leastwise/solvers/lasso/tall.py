"""The LASSO path from the Gram matrix, for data with more rows than columns."""

from functools import partial

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.solvers.lasso.active_set import ActiveSet
from leastwise.solvers.lasso.optimality import LassoPath, breaches, checked_path


def gram_path(gram: Floats, cross: Floats, penalties: Floats) -> LassoPath:
    """Minimise θᵀGθ − 2bᵀθ + λ‖θ‖₁ for each descending λ, with G = `gram` and b = `cross`."""
    return checked_path(partial(_solve, gram, cross), penalties)


def _solve(G: Floats, b: Floats, levels: Floats, damping: float) -> LassoPath:
    top = float(np.abs(b).max(initial=0.0))
    if top == 0:
        return LassoPath(np.zeros((len(levels), len(b))), np.zeros(len(levels)))
    damped = G + np.diag(damping * G.diagonal()) if damping else G
    theta, c = ActiveSet(len(b), top).follow(damped, b, levels)
    if damping:
        c = b - theta @ G
    return LassoPath(theta, breaches(c, theta, levels).max(axis=1, initial=0.0) / top)

"""The LASSO path from the Gram matrix, for data with more rows than columns."""

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.solvers.lasso.active_set import ActiveSet
from leastwise.solvers.lasso.optimality import LassoPath, breaches


def gram_path(gram: Floats, cross: Floats, penalties: Floats) -> LassoPath:
    """Minimise θᵀGθ − 2bᵀθ + λ‖θ‖₁ for each descending λ, with G = `gram` and b = `cross`."""
    levels = np.asarray(penalties, dtype=np.float64) / 2
    top = float(np.abs(cross).max(initial=0.0))
    if top == 0:
        return LassoPath(np.zeros((len(levels), len(cross))), np.zeros(len(levels)))
    coefs, correlations = ActiveSet(len(cross), top).follow(gram, cross, levels)
    return LassoPath(coefs, breaches(correlations, coefs, levels).max(axis=1, initial=0.0) / top)

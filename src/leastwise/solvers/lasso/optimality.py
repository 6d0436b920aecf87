"""A LASSO path, and the check of its optimality conditions.

With μ = λ/2 and the correlations c = Zᵀ(t − Zθ), θ is optimal exactly when cⱼ = μ·sign(θⱼ)
wherever θⱼ ≠ 0, and |cⱼ| ≤ μ elsewhere.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Floats


@dataclass(frozen=True)
class LassoPath:
    """One row of `coefs` per penalty, and that row's worst breach as a fraction of λ_max."""

    coefs: Floats
    violation: Floats


def breaches(correlations: Floats, coefs: Floats, levels: Floats) -> Floats:
    """How far each cⱼ is from its condition, one row per level μ; negative if it has room."""
    mu = levels[:, None]
    return np.where(
        coefs == 0, np.abs(correlations) - mu, np.abs(correlations - np.copysign(mu, coefs))
    )

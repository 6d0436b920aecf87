"""A LASSO path, the check of its optimality conditions, and the repair when the check fails.

With μ = λ/2 and the correlations c = Zᵀ(t − Zθ), θ is optimal exactly when cⱼ = μ·sign(θⱼ)
wherever θⱼ ≠ 0, and |cⱼ| ≤ μ elsewhere.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import EPS, Floats

TOLERANCE = 1e-9
_DAMPINGS = (8 * EPS, 64 * EPS, 1024 * EPS)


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


def checked_path(solve: Callable[[Floats, float], LassoPath], penalties: Floats) -> LassoPath:
    """Run `solve(levels, damping)`, and again from the start for the rows that fail the check.

    Rows fail where λ is so small that columns which differ by about √ε both enter. The rounded
    Gram matrix may then be indefinite, so the retries scale its diagonal by 1 + damping. All are
    judged on the undamped problem, and each row keeps its best.
    """
    levels = np.asarray(penalties, dtype=np.float64) / 2
    path = solve(levels, 0.0)
    for damping in _DAMPINGS:
        failed = np.flatnonzero(path.violation > TOLERANCE)
        if not len(failed):
            break
        retry = solve(levels[failed], damping)
        better = retry.violation < path.violation[failed]
        path.coefs[failed[better]] = retry.coefs[better]
        path.violation[failed[better]] = retry.violation[better]
    return path

"""A path, with the check of its optimality conditions, and a second try where that fails."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import EPS, Floats
from leastwise.solvers.penalty import TOLERANCE

_DAMPINGS = (8 * EPS, 64 * EPS, 1024 * EPS)
_HIGHEST_LEVEL = 1e300  # Infinity times a weight of zero would be NaN.


@dataclass(frozen=True)
class LassoPath:
    """One row of `coefs` per penalty, and that row's worst breach as a fraction of λ_max."""

    coefs: Floats
    violation: Floats


def checked_path(solve: Callable[[Floats, float], LassoPath], penalties: Floats) -> LassoPath:
    """Run `solve(levels, damping)`, and again from the start for the rows that fail the check.

    Rows fail where λ is so small that columns which differ by about √ε both enter. The rounded
    Gram matrix may then be indefinite, so the retries scale its diagonal by 1 + damping. All are
    judged on the undamped problem, and each row keeps its best.
    """
    levels = np.minimum(np.asarray(penalties, dtype=np.float64) / 2, _HIGHEST_LEVEL)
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

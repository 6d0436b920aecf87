"""The whole-number combination of some vectors that comes near a target.

Lenstra, Lenstra and Lovász's reduction makes the vectors nearly orthogonal, and Babai's rounding
then takes them one at a time.
"""

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.jit import kernel
from leastwise.linalg.rows import merge_roots


def nearest_combination(basis: Floats, target: Floats) -> Floats:
    """Whole numbers m with a small ‖basis·m − target‖. The columns must be independent."""
    order = np.argsort(np.linalg.norm(basis, axis=0), kind="stable")
    triangle = merge_roots([np.column_stack([basis[:, order], target])])[: len(order)].copy()
    _reduce(triangle, mixes := np.eye(len(order)))
    counts, found = np.zeros(len(order)), np.empty(len(order))
    for k in reversed(range(len(order))):
        counts[k] = np.rint((triangle[k, -1] - triangle[k, :-1] @ counts) / triangle[k, k])
    found[order] = counts @ mixes
    return found


@kernel
def _reduce(R: Floats, mixes: Floats) -> None:
    """Row k of `mixes` says which of the first vectors make column k. The target rides along."""
    k, count = 1, len(mixes)
    for _ in range(200 * count * count):
        if k >= count:
            return
        for j in range(k - 1, -1, -1):
            times = np.rint(R[j, k] / R[j, j])
            if times != 0:
                for i in range(count):
                    R[i, k], mixes[k, i] = (
                        R[i, k] - times * R[i, j],
                        mixes[k, i] - times * mixes[j, i],
                    )
        length = np.hypot(R[k - 1, k], R[k, k])
        if length >= 0.9 * abs(R[k - 1, k - 1]):
            k += 1
            continue
        cos, sin = R[k - 1, k] / length, R[k, k] / length
        for i in range(count):
            R[i, k - 1], R[i, k] = R[i, k], R[i, k - 1]
            mixes[k - 1, i], mixes[k, i] = mixes[k, i], mixes[k - 1, i]
        for j in range(k - 1, count + 1):
            upper, lower = R[k - 1, j], R[k, j]
            R[k - 1, j], R[k, j] = cos * upper + sin * lower, cos * lower - sin * upper
        R[k, k - 1], k = 0.0, max(k - 1, 1)

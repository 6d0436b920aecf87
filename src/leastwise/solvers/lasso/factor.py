"""The Cholesky factor R of the active columns: solves with it, and its upkeep.

RᵀR is their Gram matrix with its diagonal raised by a few roundings, so it exists even for
dependent columns. The solves work on four rows at a time. Past the active count, R is therefore
kept equal to the identity. Unsigned indices let the loops vectorise.
"""

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.linalg.jit import vector_kernel
from leastwise.linalg.routines import factor_upper, scratch
from leastwise.solvers.penalty import L2, as_argument

RAISE = 4 * EPS


def identity_for(capacity: int) -> Floats:
    """R for no columns, with room for so many."""
    return np.eye((capacity + 7) // 8 * 8 | 8)  # A power-of-two stride would thrash the cache.


def newton_steps(
    grams: Floats, which: Indices, pulls: Floats, table: Floats, levels: Floats, free: Indices
) -> Floats:
    """For each row of `pulls`, the step in the `free` columns, with G = `grams[which]`."""
    steps, R = np.zeros(pulls.shape), identity_for(len(free))
    grams, pulls, table, levels = map(as_argument, (grams, pulls, table, levels))
    _newton_steps(grams, pulls, table, levels, which, free, R, steps)
    return steps


@vector_kernel
def solve_lower(R: Floats, count: int, v: Floats) -> None:
    """v ← R⁻ᵀv."""
    stop = (count + 3) & -4
    for i in range(0, stop, 4):
        i0, i1, i2, i3 = np.uintp(i), np.uintp(i + 1), np.uintp(i + 2), np.uintp(i + 3)
        v0 = v[i0] / R[i0, i0]
        v1 = (v[i1] - v0 * R[i0, i1]) / R[i1, i1]
        v2 = (v[i2] - v0 * R[i0, i2] - v1 * R[i1, i2]) / R[i2, i2]
        v3 = (v[i3] - v0 * R[i0, i3] - v1 * R[i1, i3] - v2 * R[i2, i3]) / R[i3, i3]
        v[i0], v[i1], v[i2], v[i3] = v0, v1, v2, v3
        for j in range(np.uintp(i + 4), np.uintp(stop)):
            v[j] -= v0 * R[i0, j] + v1 * R[i1, j] + v2 * R[i2, j] + v3 * R[i3, j]


@vector_kernel
def solve_upper(R: Floats, count: int, v: Floats, x: Floats) -> None:
    """x ← R⁻¹v."""
    stop = (count + 3) & -4
    for i in range(stop - 4, -4, -4):
        i0, i1, i2, i3 = np.uintp(i), np.uintp(i + 1), np.uintp(i + 2), np.uintp(i + 3)
        v0, v1, v2, v3 = v[i0], v[i1], v[i2], v[i3]
        for j in range(np.uintp(i + 4), np.uintp(stop)):
            v0 -= R[i0, j] * x[j]
            v1 -= R[i1, j] * x[j]
            v2 -= R[i2, j] * x[j]
            v3 -= R[i3, j] * x[j]
        x[i3] = x3 = v3 / R[i3, i3]
        x[i2] = x2 = (v2 - R[i2, i3] * x3) / R[i2, i2]
        x[i1] = x1 = (v1 - R[i1, i3] * x3 - R[i1, i2] * x2) / R[i1, i1]
        x[i0] = (v0 - R[i0, i3] * x3 - R[i0, i2] * x2 - R[i0, i1] * x1) / R[i0, i0]


@vector_kernel
def remove_column(R: Floats, count: int, place: int, y: Floats) -> None:
    """Givens rotations restore R, and carry y along."""
    last, one = count - 1, np.uintp(1)
    for i in range(count):
        for j in range(np.uintp(max(place, i - 1)), np.uintp(last)):
            R[i, j] = R[i, j + one]
        R[i, last] = 0.0
    for i in range(place, last):
        below = i + 1
        length = np.sqrt(R[i, i] * R[i, i] + R[below, i] * R[below, i])
        cos, sin = R[i, i] / length, R[below, i] / length
        for j in range(np.uintp(i), np.uintp(last)):
            upper, lower = R[i, j], R[below, j]
            R[i, j], R[below, j] = cos * upper + sin * lower, cos * lower - sin * upper
        y[i], y[below] = cos * y[i] + sin * y[below], cos * y[below] - sin * y[i]
    R[last, last], y[last] = 1.0, 0.0


@vector_kernel
def refactor(G: Floats, table: Floats, mu: float, columns: Indices, count: int, R: Floats) -> None:
    """R anew, with the penalty's squares at μ on the diagonal. The raise grows until R exists."""
    raised, room = RAISE, scratch()
    while count and raised < 1e3:
        for i in range(count):
            row = np.uintp(columns[i])
            for j in range(np.uintp(i), np.uintp(count)):
                R[i, j] = G[row, np.uintp(columns[j])]
            R[i, i] = (R[i, i] + 2 * mu * table[L2, row]) * (1 + raised) + 1e-300
        if factor_upper(R, count, room):
            break
        raised *= 16


@vector_kernel
def _newton_steps(
    grams: Floats,
    pulls: Floats,
    table: Floats,
    levels: Floats,
    which: Indices,
    free: Indices,
    R: Floats,
    steps: Floats,
) -> None:
    y, x = np.zeros(len(R)), np.zeros(len(R))
    for k in range(len(levels)):
        refactor(grams[which[k]], table, levels[k], free, len(free), R)
        for i in range(len(free)):
            y[i] = pulls[k, free[i]]
        solve_lower(R, len(free), y)
        solve_upper(R, len(free), y, x)
        for i in range(len(free)):
            steps[k, free[i]] = x[i]

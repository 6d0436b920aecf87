"""The simplex method with long steps (Barrodale and Roberts), which ends on an exact vertex.

Each pivot frees the basis row whose dual is furthest out of bounds per unit length of its edge,
and follows that edge across as many rows as lowers the objective. Residuals are updated, never
recomputed, so the infinitesimals that break ties keep their digits and every pivot makes progress.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.linalg.jit import vector_kernel
from leastwise.solvers.quantile.band import Band
from leastwise.solvers.quantile.problem import middle
from leastwise.solvers.quantile.scans import INFINITESIMAL, tie_breakers
from leastwise.solvers.quantile.vertex import invert

_OPTIMAL, _UNBOUNDED, _UNFINISHED = 0, 1, 2
_MOST_RESTARTS = 20


@dataclass(frozen=True)
class Corner:
    """A vertex of a band."""

    basis: Indices  # Positions in the band.
    r: Floats  # Zero in the basis alone.


def closest_basis(Z: Floats, r: Floats, noise: float) -> Indices | None:
    """k independent rows with small residuals, by pivoted elimination; None if there are none."""
    m, k = Z.shape
    if m < k:
        return None
    distances = abs(r)
    close = max(middle(distances, (k - 1) / m), INFINITESIMAL)
    # A far row must still outbid the rounding error of a close, dependent one.
    priority = np.maximum(close / np.maximum(distances, close), noise ** (1 / 3))
    factors, swaps, _ = lapack.dgetrf(Z * priority[:, None], overwrite_a=True)
    order = np.arange(m)
    for position, other in enumerate(swaps.tolist()):
        order[position], order[other] = order[other], order[position]
    basis = order[:k]
    return basis if np.all(abs(factors.diagonal()) > noise**0.75 * priority[basis]) else None


def optimal_basis(band: Band, start: Indices, tolerance: float, noise: float) -> Corner | None:
    """Pivot from `start` until no dual exceeds its bounds by `tolerance` times its edge's length.

    Returns None if the band's objective has no lower bound.
    """
    Z, w, q = band.Z, band.w, band.q
    m, k = Z.shape
    basis, r = start.copy(), band.r.copy()
    jitter = tie_breakers(band.rows)
    for _ in range(_MOST_RESTARTS):  # Each sheds the rounding errors of the updates.
        edges = invert(Z[basis])
        r -= Z @ (edges @ r[basis])
        r = np.where(r == 0, INFINITESIMAL * jitter, r)
        r[basis] = 0.0
        pull = band.pull(r)
        status = _pivot(
            Z.T, r, w, q, jitter, basis, edges.T, pull, tolerance, 16 * noise, 100 + 5 * k,
            np.empty(m), np.empty(m), np.empty(m, np.intp), np.empty(k),
        )  # fmt: skip
        if status != _UNFINISHED:
            break
    return None if status == _UNBOUNDED else Corner(basis, r)


@vector_kernel
def _pivot(
    columns: Floats,
    r: Floats,
    w: Floats,
    q: float,
    jitter: Floats,
    basis: Indices,
    edges: Floats,
    pull: Floats,
    tolerance: float,
    noise: float,
    most_pivots: int,
    a: Floats,
    speed: Floats,
    queue: Indices,
    entering_row: Floats,
) -> int:
    """Update r, the basis, its edges (one per row) and the pull. The last four are workspace."""
    k, m = columns.shape
    for _ in range(most_pivots):
        leaving, steepest, descent, length = -1, tolerance, 0.0, 0.0
        for h in range(k):
            dual, square = 0.0, 0.0
            for j in range(k):
                dual -= edges[h, j] * pull[j]
                square += edges[h, j] * edges[h, j]
            above, below = dual - q * w[basis[h]], (q - 1.0) * w[basis[h]] - dual
            excess, norm = above if above > below else below, np.sqrt(square)
            if excess > steepest * norm:
                leaving, steepest, length = h, excess / norm, norm
                descent = -excess if above > below else excess
        if leaving < 0:
            return _OPTIMAL

        # A step t along the edge turns rᵢ into rᵢ − t aᵢ, which is zero at t = 1 / speedᵢ.
        sign = 1.0 if descent > 0.0 else -1.0
        _multiply(columns, edges[leaving], sign, a)
        for h in range(k):
            a[basis[h]] = 0.0
        for i in range(m):
            a[i] = a[i] if abs(a[i]) > noise * length else 0.0
            speed[i] = a[i] / r[i]
        entering = _turning_row(speed, a, w, abs(descent), queue)
        if entering < 0:
            return _UNBOUNDED

        t, freed = r[entering] / a[entering], basis[leaving]
        a[freed] = sign
        for i in range(m):
            old = r[i]
            new = old - t * a[i]
            new = new if abs(new) >= 4.0 * EPS * abs(old) else EPS * jitter[i] * old
            r[i] = new if i != entering else 0.0
            speed[i] = _score(r[i], q) - _score(old, q)
        for i in range(m):
            if speed[i] != 0.0:
                for j in range(k):
                    pull[j] += speed[i] * w[i] * columns[j, i]

        basis[leaving] = entering
        for j in range(k):
            entering_row[j] = columns[j, entering]
        _exchange(edges, leaving, entering_row, sign * a[entering])
    return _UNFINISHED


@vector_kernel
def _score(residual: float, q: float) -> float:
    return q if residual > 0.0 else (q - 1.0 if residual < 0.0 else 0.0)


@vector_kernel
def _multiply(columns: Floats, edge: Floats, sign: float, a: Floats) -> None:
    """a = sign × Z edge, four columns at a time so that a is seldom stored."""
    k, m = columns.shape
    for i in range(m):
        a[i] = 0.0
    for j in range(k % 4):
        e0 = sign * edge[j]
        for i in range(m):
            a[i] += e0 * columns[j, i]
    for j in range(k % 4, k, 4):
        e0, e1, e2, e3 = edge[j], edge[j + 1], edge[j + 2], edge[j + 3]
        c0, c1, c2, c3 = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
        for i in range(m):
            a[i] += sign * (e0 * c0[i] + e1 * c1[i] + e2 * c2[i] + e3 * c3[i])


@vector_kernel
def _turning_row(speed: Floats, a: Floats, w: Floats, descent: float, queue: Indices) -> int:
    """The row at which the slope turns upwards, or −1. Crossing row i adds wᵢ|aᵢ| to −descent.

    This is a weighted quickselect among the rows of positive speed, fastest first.
    """
    count, past_the_turn = 0, -1
    for i in range(len(speed)):
        queue[count] = i
        count += speed[i] > 0.0
    while count:
        # The turn comes early, so split at the fastest of a few.
        split = queue[0]
        for position in range(0, count, 8 + count // 16):
            if speed[queue[position]] > speed[split]:
                split = queue[position]
        bar, faster, level = speed[split], 0.0, 0.0
        for position in range(count):
            i = queue[position]
            rise = w[i] * abs(a[i])
            faster += rise * (speed[i] > bar)
            level += rise * (speed[i] == bar)
        if faster + level >= descent:
            past_the_turn, side = split, 1.0
            if faster < descent:
                break
        else:
            descent -= faster + level
            side = -1.0
        remaining = 0
        for position in range(count):
            i = queue[position]
            queue[remaining] = i
            remaining += side * speed[i] > side * bar
        count = remaining
    return past_the_turn


@vector_kernel
def _exchange(edges: Floats, leaving: int, z: Floats, pivot: float) -> None:
    """Update B⁻ᵀ as the row z, whose product with the leaving edge is `pivot`, takes its place."""
    k = len(z)
    freed = edges[leaving]
    for j in range(k):
        freed[j] /= pivot
    for h in range(k):
        if h != leaving:
            edge, product = edges[h], 0.0
            for j in range(k):
                product += edge[j] * z[j]
            for j in range(k):
                edge[j] -= product * freed[j]

"""An active-set method that follows the LASSO path on a Gram matrix.

It minimises ½θᵀGθ − bᵀθ + μ‖θ‖₁ at falling levels μ = λ/2. The active columns A have fixed signs
s and a Cholesky factor RᵀR = G_AA. Each round

1. admits columns whose correlation c = b − Gθ exceeds μ,
2. takes the Newton step G_AA⁻¹(c_A − μs), dropping each coefficient that reaches zero on the way,
3. computes c afresh from G.

Every round lowers the objective, so ties need no special order, and step 3 makes every round a
step of iterative refinement, so rounding does not build up along the path. A column that depends
on the active ones takes the place of one of them, as in the simplex method.

The kernels work on four rows at a time. Past the active count, R is therefore kept equal to the
identity and θ equal to zero. Unsigned indices let their loops vectorise.
"""

from copy import copy

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.linalg.jit import vector_kernel

# A pivot under this fraction of its column's squared norm is examined for dependence.
_DOUBTFUL_PIVOT = 1e-6
# The rounding that a Gram matrix summed over many rows can carry.
_GRAM_ROUNDING = 1024 * EPS
# A dependent column's breach below this fraction of its scale may be rounding in G or b alone.
_NEGLIGIBLE_BREACH = 1e-11
# A term under this fraction of the fit may be a zero in disguise, and must earn its place again.
_FAINT_TERM = 1e-9
# μ falls by at most this factor at once while the active set is changing.
_STRIDE = 0.75
_LONGEST_STRIDE = 1e-2
# After this many candidates prove false, fresh correlations are cheaper than more trials.
_MISSES = 6


class ActiveSet:
    """A point on the path, from which `follow` goes on. It holds at most `capacity` columns."""

    def __init__(self, capacity: int, level: float) -> None:
        self.capacity = capacity
        self.level = level
        self.count = 0
        padded = (capacity + 12) // 8 * 8 | 8  # A power-of-two stride would thrash the cache.
        self.factor = np.eye(padded)
        self.columns = np.zeros(padded, dtype=np.intp)
        self.signs = np.zeros(padded)
        self.theta = np.zeros(padded)

    def copy(self) -> "ActiveSet":
        twin = copy(self)
        twin.factor = np.eye(len(self.factor))
        twin.factor[: self.count, : self.count] = self.factor[: self.count, : self.count]
        twin.columns, twin.signs = self.columns.copy(), self.signs.copy()
        twin.theta = self.theta.copy()
        return twin

    def follow(self, gram: Floats, cross: Floats, levels: Floats) -> tuple[Floats, Floats]:
        """Move down through `levels`, and return θ and c at each.

        G is the leading block of `gram` that matches `cross`.
        """
        width = len(cross)
        coefs, correlations = np.zeros((len(levels), width)), np.empty((len(levels), width))
        self.count, self.level = _follow(
            _read_only(gram),
            _read_only(cross),
            _read_only(levels),
            self.level,
            self.capacity,
            self.count,
            self.factor,
            self.columns,
            self.signs,
            self.theta,
            np.zeros((5, width)),
            np.zeros((3, len(self.theta))),
            np.empty(width, dtype=np.intp),
            coefs,
            correlations,
        )
        return coefs, correlations


def _read_only(array: Floats) -> Floats:
    """One array type for every caller, so that the kernels compile once."""
    view = np.ascontiguousarray(array, dtype=np.float64).view()
    view.flags.writeable = False
    return view


@vector_kernel
def _solve_lower(R: Floats, count: int, v: Floats) -> None:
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
def _solve_upper(R: Floats, count: int, v: Floats, x: Floats) -> None:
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
def _correlate(
    G: Floats, b: Floats, columns: Indices, theta: Floats, count: int, c: Floats
) -> None:
    """c ← b − Gθ."""
    for j in range(len(b)):
        c[j] = b[j]
    for i in range(0, count, 4):
        i0, i1, i2, i3 = columns[i], columns[i + 1], columns[i + 2], columns[i + 3]
        t0, t1, t2, t3 = theta[i], theta[i + 1], theta[i + 2], theta[i + 3]
        for j in range(len(b)):
            c[j] -= t0 * G[i0, j] + t1 * G[i1, j] + t2 * G[i2, j] + t3 * G[i3, j]


@vector_kernel
def _drop(
    R: Floats, columns: Indices, signs: Floats, theta: Floats, y: Floats, count: int, place: int
) -> int:
    """Take out the active column at `place`, rotating R and y = R⁻ᵀ(c − μs). Returns the count."""
    last, one = count - 1, np.uintp(1)
    for i in range(place):
        for j in range(np.uintp(place), np.uintp(last)):
            R[i, j] = R[i, j + one]
        R[i, last] = 0.0
    for i in range(place, last):
        columns[i], signs[i], theta[i] = columns[i + 1], signs[i + 1], theta[i + 1]
    # The dropped column's row is carried down in the last row's shadow, which is unused.
    carried = R[len(R) - 1]
    for j in range(np.uintp(place), np.uintp(count)):
        carried[j] = R[place, j]
    for i in range(place, last):
        above, below = carried[i + 1], R[i + 1, i + 1]
        length = np.sqrt(above * above + below * below)
        cos, sin = above / length, below / length
        upper, lower = R[i], R[i + 1]
        for j in range(np.uintp(i + 1), np.uintp(count)):
            above, below = carried[j], lower[j]
            upper[j - one] = cos * above + sin * below
            carried[j] = cos * below - sin * above
        upper[last] = 0.0
        y[i], y[i + 1] = cos * y[i] + sin * y[i + 1], cos * y[i + 1] - sin * y[i]
    R[last, last], theta[last], y[last] = 1.0, 0.0, 0.0
    return last


@vector_kernel
def _first_zero(
    signs: Floats, theta: Floats, count: int, direction: Floats, reach: float
) -> tuple[int, float]:
    """The first coefficient to reach zero along `direction` within `reach` (or −1), and when."""
    place = -1
    for i in range(count):
        fall = -signs[i] * direction[i]
        if fall > 0 and signs[i] * theta[i] <= reach * fall:
            place, reach = i, max(signs[i] * theta[i], 0.0) / fall
    return place, reach


@vector_kernel
def _follow(
    G: Floats,
    b: Floats,
    levels: Floats,
    mu: float,
    capacity: int,
    count: int,
    R: Floats,
    columns: Indices,
    signs: Floats,
    theta: Floats,
    by_column: Floats,
    by_place: Floats,
    queue: Indices,
    coefs: Floats,
    correlations: Floats,
) -> tuple[int, float]:
    norms, c, settled_c, slope, urge = (
        by_column[0],
        by_column[1],
        by_column[2],
        by_column[3],
        by_column[4],
    )
    y, r, x = by_place[0], by_place[1], by_place[2]
    width = len(b)
    scale, least_norm = 0.0, np.inf
    for j in range(width):
        norms[j] = np.sqrt(G[j, j])
        if norms[j] > 0:
            scale, least_norm = max(scale, abs(b[j]) / norms[j]), min(least_norm, norms[j])
    _correlate(G, b, columns, theta, count, c)
    stride = _STRIDE
    row = 0
    while row < len(levels):
        step = max(levels[row], mu * stride)
        if not EPS * scale * least_norm < step < mu:
            step = levels[row]
        fall, mu = mu - min(step, mu), min(step, mu)
        arrived = not mu > levels[row]
        stationary, pruned, changed = False, not arrived, False
        slack, refinements = EPS, 0
        for j in range(width):
            settled_c[j] = c[j]
        for turn in range(4 * capacity + 200):
            size = 0.0
            for i in range(count):
                size += abs(theta[i]) * norms[columns[i]]
            if turn > 2 * capacity + 50:
                slack *= 1.5
            tolerance = slack * (32 * scale + 2 * size)
            ahead = fall if turn == 0 else 0.0
            for j in range(width):
                urge[j] = abs(c[j] + ahead * slope[j]) - mu
            rough = False
            for i in range(count):
                j = columns[i]
                urge[j] = 0.0
                y[i] = c[j] - mu * signs[i]
                rough |= abs(y[i]) > tolerance * norms[j]
            waiting = 0
            for j in range(width):
                if urge[j] > tolerance * norms[j]:
                    queue[waiting] = j
                    waiting += 1
            if waiting or rough or not stationary:
                _solve_lower(R, count, y)
            admitted, misses = False, 0
            while waiting and (misses < _MISSES or (stationary and not admitted)):
                best, j = 0, queue[0]
                for i in range(waiting):
                    if urge[queue[i]] > urge[j] + tolerance * norms[j]:
                        best, j = i, queue[i]
                waiting -= 1
                for i in range(best, waiting):
                    queue[i] = queue[i + 1]
                sign = np.copysign(1.0, c[j] + ahead * slope[j])
                value, gap = 0.0, c[j] - mu * sign
                while True:
                    for i in range(count):
                        r[i] = G[j, columns[i]]
                    _solve_lower(R, count, r)
                    pivot, excess = G[j, j], gap
                    for i in range(count):
                        pivot -= r[i] * r[i]
                        excess -= r[i] * y[i]
                    accept = value != 0 or sign * excess > tolerance * norms[j]
                    if count == capacity:
                        pivot = 0.0
                    if not accept or pivot > _DOUBTFUL_PIVOT * G[j, j]:
                        break
                    if admitted or not stationary:
                        accept, waiting = False, 0
                        break
                    _solve_upper(R, count, r, x)
                    spread, saving = G[j, j], -1.0
                    for i in range(count):
                        x[i] *= -sign
                        term = x[i] * norms[columns[i]]
                        spread += term * term
                        saving -= x[i] * signs[i]
                    if pivot > _GRAM_ROUNDING * spread:
                        break
                    if (
                        value == 0
                        and sign * excess < _NEGLIGIBLE_BREACH * scale * norms[j]
                        and min(sign * excess, mu * saving) <= tolerance * np.sqrt(spread)
                    ):
                        accept = False
                        break
                    place, reach = _first_zero(
                        signs, theta, count, x, sign * excess / max(pivot, EPS * spread)
                    )
                    if place < 0:
                        least_pivot = 2 * EPS * np.sqrt(spread) * norms[j]
                        accept = value != 0 or pivot > least_pivot
                        pivot = max(pivot, least_pivot)
                        break
                    for i in range(count):
                        theta[i] += reach * x[i]
                    value += reach * sign
                    gap -= reach * sign * pivot
                    count = _drop(R, columns, signs, theta, y, count, place)
                    changed = True
                if not accept:
                    misses += 1
                    continue
                for i in range(count):
                    R[i, count] = r[i]
                R[count, count] = np.sqrt(pivot)
                y[count] = excess / R[count, count]
                columns[count], signs[count], theta[count] = j, sign, value
                count += 1
                admitted = changed = True
                if pivot <= _DOUBTFUL_PIVOT * G[j, j]:
                    break
            if stationary and not admitted and (not rough or refinements == 3):
                before = count
                for i in range(0 if pruned else count):
                    place = before - 1 - i
                    if abs(theta[place]) * norms[columns[place]] < _FAINT_TERM * scale:
                        count = _drop(R, columns, signs, theta, y, count, place)
                if count == before:
                    break
                stationary, pruned = False, True
            else:
                refinements = refinements + 1 if stationary and not admitted else 0
                while True:
                    _solve_upper(R, count, y, x)
                    place, reach = _first_zero(signs, theta, count, x, 1.0)
                    for i in range(count):
                        theta[i] += reach * x[i]
                        y[i] *= 1 - reach
                    if place < 0:
                        break
                    count = _drop(R, columns, signs, theta, y, count, place)
                    changed = True
                stationary = True
            _correlate(G, b, columns, theta, count, c)
        stride = _STRIDE if changed else max(stride * stride, _LONGEST_STRIDE)
        for j in range(width):
            slope[j] = (c[j] - settled_c[j]) / fall if fall > 1e-6 * mu else 0.0
        if arrived:
            for i in range(count):
                coefs[row, columns[i]] = theta[i]
            for j in range(width):
                correlations[row, j] = c[j]
            row += 1
    return count, mu

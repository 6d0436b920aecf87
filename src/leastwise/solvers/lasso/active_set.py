"""An active-set method that follows the LASSO path on a Gram matrix.

It minimises ½θᵀGθ − bᵀθ + μ‖θ‖₁ at falling levels μ = λ/2. The active columns A have fixed signs
s and a Cholesky factor R. Each round

1. admits columns whose correlation c = b − Gθ exceeds μ,
2. takes the Newton step G_AA⁻¹(c_A − μs), dropping each coefficient that reaches zero on the way,
3. computes c afresh from G.

Every round lowers the objective, so ties need no special order, and step 3 makes every round a
step of iterative refinement, so rounding does not build up along the path.

RᵀR is G_AA with its diagonal raised by a few roundings, so it exists even for dependent columns.
Their Newton step is a long one that leaves the fit unchanged, and it ends where the new column has
replaced an old one, like a simplex pivot. The raise shapes only the steps: c comes from G itself.

The kernels work on four rows at a time. Past the active count, R is therefore kept equal to the
identity and θ equal to zero. Unsigned indices let their loops vectorise.
"""

from copy import copy

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Indices, frozen
from leastwise.linalg.jit import vector_kernel

# The relative raise of the diagonal that is factored.
_RAISE = 4 * EPS
# A pivot under this fraction of its column's squared norm is examined for dependence.
_DOUBTFUL_PIVOT = 1e-6
# The rounding that a Gram matrix summed over many rows can carry.
_GRAM_ROUNDING = 1024 * EPS
# A dependent column's breach below this fraction of its scale may be rounding in G or b alone.
_NEGLIGIBLE_BREACH = 1e-11
# A term under this fraction of the fit may be a zero in disguise, and must earn its place again.
_FAINT_TERM = 1e-9
# μ is multiplied by no less than the first at once, or the second while no column comes or goes.
_STRIDE = 0.75
_LONGEST_STRIDE = 1e-2
# Correlations are not extrapolated from a relative fall in μ shorter than this.
_SHORTEST_TREND = 1e-6
# After this many candidates prove false, fresh correlations are cheaper than more trials.
_MISSES = 6
# The most rounds spent only on refining an unchanged active set.
_REFINEMENTS = 3


class ActiveSet:
    """A point on the path, from which `follow` goes on. It holds at most `capacity` columns."""

    def __init__(self, capacity: int, level: float) -> None:
        self.capacity = capacity
        self.level = level
        self.count = 0
        padded = (capacity + 7) // 8 * 8 | 8  # A power-of-two stride would thrash the cache.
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
    return frozen(np.ascontiguousarray(array, dtype=np.float64))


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
) -> None:
    """Take out the active column at `place`; Givens rotations restore R and carry y along."""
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
        columns[i], signs[i], theta[i] = columns[below], signs[below], theta[below]
    R[last, last], theta[last], y[last] = 1.0, 0.0, 0.0


@vector_kernel
def _descend(
    R: Floats, columns: Indices, signs: Floats, theta: Floats, y: Floats, count: int, x: Floats
) -> int:
    """Step by R⁻¹y, dropping each coefficient that reaches zero on the way. Returns the count."""
    while True:
        _solve_upper(R, count, y, x)
        place, reach = count, 1.0
        for i in range(count):
            room, fall = signs[i] * theta[i], -signs[i] * x[i]
            if fall >= 0 and room <= reach * fall:
                place, reach = i, room / fall if room > 0 else 0.0
        for i in range(count):
            theta[i] += reach * x[i]
            y[i] *= 1 - reach
        if place == count:
            return count
        _drop(R, columns, signs, theta, y, count, place)
        count -= 1


@vector_kernel
def _admit(
    G: Floats,
    R: Floats,
    columns: Indices,
    signs: Floats,
    y: Floats,
    count: int,
    capacity: int,
    queue: Indices,
    by_column: Floats,
    mu: float,
    scale: float,
    rounding: float,
    exhaustive: bool,
    r: Floats,
    x: Floats,
) -> int:
    """Append the columns forecast to breach μ that would do so after the step. Returns the count.

    With r = R⁻ᵀG_Aj and y = R⁻ᵀ(c_A − μs), the step changes cⱼ to cⱼ − rᵀy.
    """
    norms, noise, c, forecast = by_column[0], by_column[1], by_column[2], by_column[3]
    start, waiting, misses = count, 0, 0
    for j in range(len(c)):
        noise[j] = rounding * norms[j]
        if abs(forecast[j]) - mu > noise[j]:
            queue[waiting] = j
            waiting += 1
    while waiting and count < capacity and (misses < _MISSES or (exhaustive and count == start)):
        place, j = 0, queue[0]
        for i in range(waiting):  # Of columns equal within rounding, the first is taken.
            if abs(forecast[queue[i]]) > abs(forecast[j]) + noise[j]:
                place, j = i, queue[i]
        waiting -= 1
        for i in range(place, waiting):
            queue[i] = queue[i + 1]
        sign = 1.0 if forecast[j] > 0 else -1.0
        for i in range(count):
            r[i] = G[j, columns[i]]
        _solve_lower(R, count, r)
        pivot, gap = G[j, j] * (1 + _RAISE), c[j] - mu * sign
        for i in range(count):
            pivot -= r[i] * r[i]
            gap -= r[i] * y[i]
        breach = sign * gap
        doubtful = pivot < _DOUBTFUL_PIVOT * G[j, j]
        if doubtful and breach > noise[j]:
            # The column is close to Z_A·x, so it inherits rounding in proportion to x.
            _solve_upper(R, count, r, x)
            spread, saving = G[j, j], -1.0
            for i in range(count):
                spread += (x[i] * norms[columns[i]]) * (x[i] * norms[columns[i]])
                saving += sign * x[i] * signs[i]
            if pivot < _GRAM_ROUNDING * spread and breach < _NEGLIGIBLE_BREACH * scale * norms[j]:
                # So small a breach counts only as far as a saving in ‖θ‖₁ explains it.
                breach = min(breach, mu * saving) * norms[j] / np.sqrt(spread)
            pivot = max(pivot, _RAISE * spread)
        if not breach > noise[j]:
            misses += 1
            continue
        for i in range(count):
            R[i, count] = r[i]
        R[count, count] = np.sqrt(pivot)
        columns[count], signs[count], y[count] = j, sign, gap / R[count, count]
        count += 1
        if doubtful:  # Its step is too long to predict the other columns from.
            break
    return count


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
    """Fill in a row of `coefs` and `correlations` per level. Returns the last count and μ.

    The outer loop lowers μ, adding levels of its own across gaps; the inner one runs the rounds.
    A breach in cⱼ counts as rounding up to a few ε·‖zⱼ‖·(‖t‖ + Σ|θᵢ|‖zᵢ‖), whatever the units.
    """
    norms, c, forecast, previous_c = by_column[0], by_column[2], by_column[3], by_column[4]
    y, r, x = by_place[0], by_place[1], by_place[2]
    scale, least_norm = 0.0, np.inf  # The scale is a lower bound on ‖t‖.
    for j in range(len(b)):
        norms[j] = np.sqrt(G[j, j])
        if norms[j] > 0:
            scale, least_norm = max(scale, abs(b[j]) / norms[j]), min(least_norm, norms[j])
    _correlate(G, b, columns, theta, count, c)
    row, stride, fall = 0, _STRIDE, 0.0
    while row < len(levels):
        level = mu * stride
        arrived = not (levels[row] < level < mu and level > EPS * scale * least_norm)
        if arrived:
            level = min(levels[row], mu)
        ahead = (mu - level) / fall if fall > _SHORTEST_TREND * mu else 0.0
        fall, mu = mu - level, level
        pruned, changed, unit, refinements = not arrived, False, EPS, 0
        for j in range(len(b)):
            forecast[j] = c[j] + ahead * (c[j] - previous_c[j])
            previous_c[j] = c[j]
        for turn in range(4 * capacity + 200):
            if turn > 2 * capacity + 50:  # Only rounding can keep the rounds going this long.
                unit *= 1.5
            size, rough = 0.0, False
            for i in range(count):
                size += abs(theta[i]) * norms[columns[i]]
            if EPS * size > scale:  # Rounding has made G indefinite, and θ is running away.
                break
            rounding = unit * (32 * scale + 2 * size)
            for i in range(count):
                j = columns[i]
                forecast[j], y[i] = 0.0, c[j] - mu * signs[i]
                rough |= abs(y[i]) > rounding * norms[j]
            _solve_lower(R, count, y)
            before = count
            count = _admit(
                G, R, columns, signs, y, count, capacity, queue, by_column, mu, scale, rounding,
                turn > 0, r, x,
            )  # fmt: skip
            refinements = refinements + 1 if turn > 0 and count == before else 0
            if refinements > (_REFINEMENTS if rough else 0):
                settled = True
                for i in range(0 if pruned else count):
                    if abs(theta[i]) * norms[columns[i]] < _FAINT_TERM * scale:
                        signs[i], settled = 0.0, False  # Without a sign it is dropped next.
                if settled:
                    break
                pruned = True
            widest, count = count, _descend(R, columns, signs, theta, y, count, x)
            changed |= widest != min(before, count)
            _correlate(G, b, columns, theta, count, c)
            for j in range(len(b)):
                forecast[j] = c[j]
        stride = _STRIDE if changed else max(stride * stride, _LONGEST_STRIDE)
        if arrived:
            for i in range(count):
                coefs[row, columns[i]] = theta[i]
            for j in range(len(b)):
                correlations[row, j] = c[j]
            row += 1
    return count, mu

"""An active-set method that follows a penalised path on a Gram matrix.

It minimises ½θᵀGθ − bᵀθ + μ·penalty(θ) at falling levels μ = λ/2. A column is either held, at zero
or at a bound, or active on a stretch where |θ| has a fixed slope s. Each round

1. admits held columns that their correlation c = b − Gθ pulls away,
2. takes the Newton step on the active ones, holding each that reaches the end of its stretch,
3. computes c afresh from G.

Every round lowers the objective, so ties need no special order, and step 3 makes every round a
step of iterative refinement, so rounding does not build up along the path.

The Newton step of dependent columns is a long one that leaves the fit unchanged, and it ends where
the new column has replaced an old one, like a simplex pivot. The factor shapes only the steps: c
comes from G itself.
"""

from copy import copy

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.linalg.jit import vector_kernel
from leastwise.solvers.lasso.factor import (
    RAISE,
    identity_for,
    refactor,
    remove_column,
    solve_lower,
    solve_upper,
)
from leastwise.solvers.penalty import L1, L2, Penalty, as_argument, pull, stretch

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
# The rows of what is kept for each active column. Past the active count, θ is zero.
_THETA, _SLOPE, _FLOOR, _CEILING = range(4)


class ActiveSet:
    """A point on the path, from which `follow` goes on. It holds at most `capacity` columns."""

    def __init__(self, capacity: int, level: float) -> None:
        self.capacity = capacity
        self.level = level
        self.count = 0
        self.factor = identity_for(capacity)
        self.columns = np.zeros(len(self.factor), dtype=np.intp)
        self.state = np.zeros((4, len(self.factor)))

    def copy(self) -> "ActiveSet":
        twin = copy(self)
        twin.factor = np.eye(len(self.factor))
        twin.factor[: self.count, : self.count] = self.factor[: self.count, : self.count]
        twin.columns, twin.state = self.columns.copy(), self.state.copy()
        return twin

    def follow(
        self,
        gram: Floats,
        cross: Floats,
        levels: Floats,
        penalty: Penalty,
        start: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """Move down through `levels`, and return θ and c at each.

        G is the leading block of `gram` that matches `cross`. Without a `start`, it goes on from
        its active columns, with all the others at zero.
        """
        width = len(cross)
        coefs, correlations = np.zeros((len(levels), width)), np.empty((len(levels), width))
        by_column = np.zeros((6, width))
        by_column[5] = 0.0 if start is None else start
        G, b, table, levels = map(as_argument, (gram, cross, penalty.table, levels))
        self.count, self.level = _follow(
            G, b, table, levels, self.level, self.capacity, self.count, start is not None,
            self.factor, self.columns, self.state, by_column, coefs, correlations,
        )  # fmt: skip
        return coefs, correlations


def solve_each(
    grams: Floats, which: Indices, pulls: Floats, levels: Floats, penalty: Penalty, starts: Floats
) -> Floats:
    """θ from each of the `starts`, where c is `pulls`, at its level, with G = `grams[which]`."""
    width, crosses = pulls.shape[1], pulls + (grams[which] @ starts[:, :, None])[:, :, 0]
    own, coefs = ActiveSet(width, 0.0), np.zeros(crosses.shape)
    G, b, table, levels, starts = map(as_argument, (grams, crosses, penalty.table, levels, starts))
    by_column = np.zeros((6, width))
    _solve_each(
        G, b, table, levels, starts, which, own.factor, own.columns, own.state, by_column, coefs
    )
    return coefs


@vector_kernel
def _correlate(
    G: Floats, b: Floats, columns: Indices, theta: Floats, count: int, held: Floats, c: Floats
) -> None:
    """c ← b − Gθ."""
    for j in range(len(b)):
        c[j] = b[j]
    for i in range(0, count, 4):
        i0, i1, i2, i3 = columns[i], columns[i + 1], columns[i + 2], columns[i + 3]
        t0, t1, t2, t3 = theta[i], theta[i + 1], theta[i + 2], theta[i + 3]
        for j in range(len(b)):
            c[j] -= t0 * G[i0, j] + t1 * G[i1, j] + t2 * G[i2, j] + t3 * G[i3, j]
    for i in range(len(b)):
        bound = held[i]
        if bound != 0:
            for j in range(len(b)):
                c[j] -= bound * G[i, j]


@vector_kernel
def _descend(
    R: Floats, columns: Indices, state: Floats, held: Floats, y: Floats, count: int, x: Floats
) -> int:
    """Step by R⁻¹y, holding each coefficient that reaches an end on the way. Returns the count."""
    while True:
        solve_upper(R, count, y, x)
        place, reach = count, 1.0
        for i in range(count):
            theta = state[_THETA, i]
            room = theta - state[_FLOOR, i] if x[i] <= 0 else state[_CEILING, i] - theta
            if room <= reach * abs(x[i]):
                place, reach = i, room / abs(x[i]) if room > 0 else 0.0
        for i in range(count):
            state[_THETA, i] += reach * x[i]
            y[i] *= 1 - reach
        if place == count:
            return count
        held[columns[place]] = state[_FLOOR if x[place] <= 0 else _CEILING, place]
        remove_column(R, count, place, y)
        count -= 1
        for i in range(place, count):
            columns[i] = columns[i + 1]
            for kind in range(4):
                state[kind, i] = state[kind, i + 1]
        state[_THETA, count] = 0.0


@vector_kernel
def _admit(
    G: Floats,
    table: Floats,
    R: Floats,
    columns: Indices,
    state: Floats,
    count: int,
    capacity: int,
    queue: Indices,
    by_column: Floats,
    by_place: Floats,
    mu: float,
    scale: float,
    rounding: float,
    exhaustive: bool,
) -> int:
    """Append the columns forecast to be pulled that would be so after the step. Returns the count.

    With r = R⁻ᵀG_Aj and y = R⁻ᵀ(c_A − μs), the step changes cⱼ to cⱼ − rᵀy.
    """
    norms, noise, c, forecast = by_column[0], by_column[1], by_column[2], by_column[3]
    held, y, r, x = by_column[5], by_place[0], by_place[1], by_place[2]
    start, waiting, misses = count, 0, 0
    for j in range(len(c)):
        noise[j], forecast[j] = rounding * norms[j], pull(table, j, forecast[j], held[j], mu)
    for j in range(len(c)):
        if abs(forecast[j]) > noise[j] > 0:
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
        sign, ridge = 1.0 if forecast[j] > 0 else -1.0, 2 * mu * table[L2, j]
        slope, floor, ceiling = stretch(table, j, held[j], sign)
        for i in range(count):
            r[i] = G[j, columns[i]]
        solve_lower(R, count, r)
        pivot, gap = (G[j, j] + ridge) * (1 + RAISE), c[j] - mu * slope - ridge * held[j]
        for i in range(count):
            pivot -= r[i] * r[i]
            gap -= r[i] * y[i]
        breach = sign * gap
        doubtful = pivot < _DOUBTFUL_PIVOT * G[j, j]
        if doubtful and breach > noise[j]:
            # The column is close to Z_A·x, so it inherits rounding in proportion to x.
            solve_upper(R, count, r, x)
            spread, saving = G[j, j], -sign * slope
            for i in range(count):
                spread += (x[i] * norms[columns[i]]) * (x[i] * norms[columns[i]])
                saving += sign * x[i] * state[_SLOPE, i]
            if pivot < _GRAM_ROUNDING * spread and breach < _NEGLIGIBLE_BREACH * scale * norms[j]:
                # So small a breach counts only as far as a saving in ‖θ‖₁ explains it.
                breach = min(breach, mu * saving) * norms[j] / np.sqrt(spread)
            pivot = max(pivot, RAISE * spread)
        if not breach > noise[j]:
            misses += 1
            continue
        for i in range(count):
            R[i, count] = r[i]
        R[count, count] = np.sqrt(pivot)
        columns[count], y[count] = j, gap / R[count, count]
        state[_THETA, count], state[_SLOPE, count], held[j] = held[j], slope, 0.0
        state[_FLOOR, count], state[_CEILING, count] = floor, ceiling
        count += 1
        if doubtful:  # Its step is too long to predict the other columns from.
            break
    return count


@vector_kernel
def _start(
    G: Floats, table: Floats, R: Floats, columns: Indices, state: Floats, count: int, held: Floats
) -> int:
    """Make active those of the `held` values that are inside a stretch. Returns their count."""
    for i in range(count):
        for j in range(count):
            R[i, j] = i == j
        state[_THETA, i] = 0.0
    count = 0
    for j in range(len(held)):
        slope, floor, ceiling = stretch(table, j, held[j], 1.0)
        if floor < held[j] < ceiling and held[j] != 0 and G[j, j] > 0:
            columns[count], state[_THETA, count], held[j] = j, held[j], 0.0
            state[_SLOPE, count], state[_FLOOR, count], state[_CEILING, count] = (
                slope,
                floor,
                ceiling,
            )
            count += 1
    return count


@vector_kernel
def _follow(
    G: Floats,
    b: Floats,
    table: Floats,
    levels: Floats,
    mu: float,
    capacity: int,
    count: int,
    anew: bool,
    R: Floats,
    columns: Indices,
    state: Floats,
    by_column: Floats,
    coefs: Floats,
    correlations: Floats,
) -> tuple[int, float]:
    """Fill in a row of `coefs` and `correlations` per level. Returns the last count and μ.

    The outer loop lowers μ, adding levels of its own across gaps; the inner one runs the rounds.
    A breach in cⱼ counts as rounding up to a few ε·‖zⱼ‖·(‖t‖ + Σ|θᵢ|‖zᵢ‖), whatever the units.
    """
    norms, c, forecast, previous_c = by_column[0], by_column[2], by_column[3], by_column[4]
    held, theta, queue = by_column[5], state[_THETA], np.zeros(len(b), np.intp)
    by_place = np.zeros((3, len(theta)))
    y, x = by_place[0], by_place[2]
    scale, least_norm, ridged = 0.0, np.inf, False  # The scale is a lower bound on ‖t‖.
    for j in range(len(b)):
        norms[j] = np.sqrt(G[j, j])
        if norms[j] > 0:
            scale = max(scale, abs(b[j]) / norms[j], abs(held[j]) * norms[j] * EPS**0.5)
            least_norm, ridged = (
                min(least_norm, norms[j] / table[L1, j]),
                ridged or table[L2, j] > 0,
            )
    if anew:
        count = _start(G, table, R, columns, state, count, held)
    _correlate(G, b, columns, theta, count, held, c)
    row, stride, fall = 0, _STRIDE, 0.0
    while row < len(levels):
        level = mu * stride
        arrived = not (levels[row] < level < mu and level > EPS * scale * least_norm)
        if arrived:
            level = min(levels[row], mu)
        ahead = (mu - level) / fall if fall > _SHORTEST_TREND * mu else 0.0
        fall, mu = mu - level, level
        if anew or ridged:
            refactor(G, table, mu, columns, count, R)
        anew, pruned, changed, unit, refinements = False, not arrived, False, EPS, 0
        for j in range(len(b)):
            forecast[j] = c[j] + ahead * (c[j] - previous_c[j])
            previous_c[j] = c[j]
        for turn in range(4 * capacity + 200):
            if turn > 2 * capacity + 50:  # Only rounding can keep the rounds going this long.
                unit *= 1.5
            size, rough = 0.0, False
            for i in range(count):
                size += abs(theta[i]) * norms[columns[i]]
            for j in range(len(b)):
                scale = max(scale, abs(held[j]) * norms[j])
            if EPS * size > scale:  # Rounding has made G indefinite, and θ is running away.
                break
            rounding = unit * (32 * scale + 2 * size)
            for i in range(count):
                j = columns[i]
                forecast[j] = 0.0
                y[i] = c[j] - mu * (state[_SLOPE, i] + 2 * table[L2, j] * theta[i])
                rough |= abs(y[i]) > rounding * norms[j]
            solve_lower(R, count, y)
            before = count
            count = _admit(
                G, table, R, columns, state, count, capacity, queue, by_column, by_place, mu,
                scale, rounding, turn > 0,
            )  # fmt: skip
            refinements = refinements + 1 if turn > 0 and count == before else 0
            if refinements > (_REFINEMENTS if rough else 0):
                settled = True
                for i in range(0 if pruned else count):
                    for end in state[_FLOOR, i], state[_CEILING, i]:
                        if abs(theta[i] - end) * norms[columns[i]] < _FAINT_TERM * scale:
                            theta[i] = state[_FLOOR, i] = state[_CEILING, i] = end
                            settled = False  # With no room, it is held next.
                if settled:
                    break
                pruned = True
            widest, count = count, _descend(R, columns, state, held, y, count, x)
            changed |= widest != min(before, count)
            _correlate(G, b, columns, theta, count, held, c)
            for j in range(len(b)):
                forecast[j] = c[j]
        stride = _STRIDE if changed else max(stride * stride, _LONGEST_STRIDE)
        if arrived:
            for j in range(len(b)):
                coefs[row, j], correlations[row, j] = held[j], c[j]
            for i in range(count):
                coefs[row, columns[i]] = min(max(theta[i], state[_FLOOR, i]), state[_CEILING, i])
            row += 1
    return count, mu


@vector_kernel
def _solve_each(
    grams: Floats,
    crosses: Floats,
    table: Floats,
    levels: Floats,
    starts: Floats,
    which: Indices,
    R: Floats,
    columns: Indices,
    state: Floats,
    by_column: Floats,
    coefs: Floats,
) -> None:
    width = crosses.shape[1]
    count, anew = 0 * width, width >= 0  # Constants would compile `_follow` once more.
    correlations = np.zeros((1, width))
    for k in range(len(levels)):
        for j in range(width):
            by_column[5, j] = starts[k, j]
        count = _follow(
            grams[which[k]], crosses[k], table, levels[k : k + 1], levels[k], width, count, anew,
            R, columns, state, by_column, coefs[k : k + 1], correlations,
        )[0]  # fmt: skip

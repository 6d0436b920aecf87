"""Penalised least squares on a block of columns, without their Gram matrix.

Sweeps of coordinate descent find which coefficients are free, and conjugate gradients then solve
for those. The residual is kept uncentred, so that a step touches only a column's own values.
"""

from typing import Any

import numpy as np

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.jit import step_kernel, vector_kernel
from leastwise.solvers.columns.storage import Block
from leastwise.solvers.lasso import gram_path
from leastwise.solvers.penalty import L1, L2, LOWER, UPPER, Penalty, as_argument, pull, stretch

# The active-set method is the quicker on so few columns, and is exact however they are conditioned.
_FEW_COLUMNS, _MOST_DIRECT = 120, 3000
_MOST_PRODUCTS = 20_000
# Conjugate gradients cut the breach to these shares of a sweep's: the second if no column changed.
_CUT, _DEEP_CUT = 0.1, 1e-3
_ENTRY = 0.25  # A column moves from zero only if it breaches by this share of the tolerance.


def solve_block(
    block: Block,
    target: Floats,
    penalty: Penalty,
    levels: Floats,
    tolerances: Floats,
    known: list[tuple[float, Floats]],
) -> Floats:
    """θ at each level μ, to a breach within its tolerance. `known` has θ at the last levels."""
    columns, width = block.columns, len(block.means)
    thetas, known = np.empty((len(levels), width)), known[-2:]
    # As many products as would cost what the direct solve does.
    direct = width**2 * (columns.lengths.sum() / max(width, 1) + width / 4) / 16
    most = 60 + direct / max(len(columns.values), 1) if width <= _MOST_DIRECT else _MOST_PRODUCTS
    fixed = columns.values, columns.rows, columns.starts, block.means, block.diagonal, block.roots
    for k, level in enumerate(levels):
        theta = extrapolated(known, level, penalty)
        if width <= _FEW_COLUMNS or not (
            _settle(
                *fixed, as_argument(penalty.table), level, tolerances[k], int(most), target, theta
            )
            or width > _MOST_DIRECT
        ):
            start = 2 * known[-1][0], known[-1][1]
            thetas[k:] = gram_path(*block.moments(target), 2 * levels[k:], penalty, start).coefs
            break
        thetas[k], known = theta, [known[-1], (level, theta)]
    return thetas


def extrapolated(known: list[tuple[float, Floats]], level: float, penalty: Penalty) -> Floats:
    """While no column comes or goes, a LASSO path is straight."""
    (far, before), (near, last) = known[0], known[-1]
    if not 0 < near - level < 10 * (far - near):
        return last.copy()
    theta = last + (last - before) * ((near - level) / (far - near))
    theta *= (theta * last > 0) | (penalty.table[L1] == 0)
    return theta.clip(*penalty.table[LOWER:]) if penalty.is_bounded else theta


@step_kernel
def _dot(values: Floats, rows: Any, start: int, stop: int, vector: Floats) -> float:
    total, first = 0.0, np.uintp(start)
    if stop - start == len(vector):
        for i in range(np.uintp(stop - start)):
            total += values[first + i] * vector[i]
    else:
        for k in range(first, np.uintp(stop)):
            total += values[k] * vector[rows[k]]
    return total


@step_kernel
def _add(values: Floats, rows: Any, start: int, stop: int, factor: float, vector: Floats) -> None:
    first = np.uintp(start)
    if stop - start == len(vector):
        for i in range(np.uintp(stop - start)):
            vector[i] += factor * values[first + i]
    else:
        for k in range(first, np.uintp(stop)):
            vector[rows[k]] += factor * values[k]


@vector_kernel
def _combine(
    values: Floats,
    rows: Any,
    starts: Indices,
    means: Floats,
    roots: Floats,
    free: Indices,
    step: Floats,
    moved: Floats,
) -> tuple[float, float]:
    """moved ← Z_free·step. Returns its squared length, and its product with the roots."""
    shift = 0.0
    for i in range(len(free)):
        shift += means[free[i]] * step[i]
    for i in range(len(roots)):
        moved[i] = -shift * roots[i]
    for i in range(len(free)):
        if step[i] != 0:
            _add(values, rows, starts[free[i]], starts[free[i] + 1], step[i], moved)
    squares, along = 0.0, 0.0
    for i in range(len(roots)):
        squares += moved[i] * moved[i]
        along += moved[i] * roots[i]
    return squares, along


@vector_kernel
def _settle(
    values: Floats,
    rows: Any,
    starts: Indices,
    means: Floats,
    diagonal: Floats,
    roots: Floats,
    table: Floats,
    mu: float,
    tolerance: float,
    most: int,
    target: Floats,
    theta: Floats,
) -> bool:
    """Improve θ in place. False if `most` products with the block were not enough."""
    width, height = len(theta), len(roots)
    residual, moved, work = np.zeros(height), np.zeros(height), np.zeros((9, width))
    free, weight, sums = np.zeros(width, np.intp), 0.0, work[8]
    for j in range(width):
        free[j] = j
    _combine(values, rows, starts, means, roots, free, theta, moved)
    for i in range(height):
        residual[i] = target[i] - moved[i]
        weight += roots[i] * roots[i]
    for j in range(width):
        sums[j] = _dot(values, rows, starts[j], starts[j + 1], roots)
    while most > 0:
        # The true residual is `residual` + `shift` × roots, and `along` is its product with those.
        worst, changed, count, shift, along = 0.0, False, 0, 0.0, 0.0
        for i in range(height):
            along += residual[i] * roots[i]
        for j in range(width):
            old, curvature = theta[j], diagonal[j] + 2 * mu * table[L2, j]
            c = _dot(values, rows, starts[j], starts[j + 1], residual)
            c += shift * sums[j] - means[j] * along
            breach = abs(pull(table, j, c, old, mu))
            if diagonal[j] > 0 and breach > (0.0 if old else _ENTRY * tolerance):
                pulled = c + diagonal[j] * old
                new = np.copysign(max(abs(pulled) - mu * table[L1, j], 0.0), pulled) / curvature
                theta[j] = new = min(max(new, table[LOWER, j]), table[UPPER, j])
                _add(values, rows, starts[j], starts[j + 1], old - new, residual)
                shift += (new - old) * means[j]
                along -= (new - old) * (sums[j] - means[j] * weight)
                worst, changed = max(worst, breach), changed or old * new <= 0
            _, floor, ceiling = stretch(table, j, theta[j], 1.0)
            if floor < theta[j] < ceiling and diagonal[j] > 0:
                free[count] = j
                count += 1
        if worst <= tolerance:
            return True
        for i in range(height):
            residual[i] += shift * roots[i]
        goal = max(worst * (_CUT if changed else _DEEP_CUT), tolerance / 3)
        most -= 1 + _conjugate_gradients(
            values, rows, starts, means, diagonal, roots, table, mu, goal, most, free[:count],
            theta, residual, moved, work,
        )  # fmt: skip
    return False


@vector_kernel
def _conjugate_gradients(
    values: Floats,
    rows: Any,
    starts: Indices,
    means: Floats,
    diagonal: Floats,
    roots: Floats,
    table: Floats,
    mu: float,
    goal: float,
    most: int,
    free: Indices,
    theta: Floats,
    residual: Floats,
    moved: Floats,
    work: Floats,
) -> int:
    """Step toward the optimum of the `free` coefficients, within their stretches.

    Returns how many products that took.
    """
    first, left, way, step = work[0], work[1], work[2], work[3]
    down, up, ridge, inverse = work[4], work[5], work[6], work[7]
    count, along, size, worst = len(free), 0.0, 0.0, 0.0
    for i in range(len(roots)):
        along += residual[i] * roots[i]
    for i in range(count):
        j = free[i]
        slope, floor, ceiling = stretch(table, j, theta[j], 1.0)
        down[i], up[i], ridge[i] = floor - theta[j], ceiling - theta[j], 2 * mu * table[L2, j]
        c = _dot(values, rows, starts[j], starts[j + 1], residual) - means[j] * along
        first[i] = left[i] = c - mu * slope - ridge[i] * theta[j]
        inverse[i] = 1 / (diagonal[j] + ridge[i])
        way[i], step[i] = left[i] * inverse[i], 0.0
        size, worst = size + left[i] * way[i], max(worst, abs(left[i]))
    taken, gain = 0, 0.0
    while worst > goal and taken < most:
        curvature, along = _combine(values, rows, starts, means, roots, free, way, moved)
        for i in range(count):
            curvature += ridge[i] * way[i] * way[i]
        if not curvature > 0:
            break
        length, before, beyond = size / curvature, size, 0.0
        taken, gain, size, worst = taken + 1, gain + length * before, 0.0, 0.0
        for i in range(count):
            j = free[i]
            bent = _dot(values, rows, starts[j], starts[j + 1], moved) - means[j] * along
            left[i] -= length * (bent + ridge[i] * way[i])
            worst = max(worst, abs(left[i]))
        for i in range(count):
            step[i] += length * way[i]
            size += left[i] * left[i] * inverse[i]
            excess = max(down[i] - step[i], step[i] - up[i], 0.0)
            beyond += excess * excess / inverse[i]
        if beyond > gain / 2:  # Cutting the step back to its stretches would undo the gain.
            break
        for i in range(count):
            way[i] = left[i] * inverse[i] + size / before * way[i]
    share = 1.0
    while taken and share > 1e-9:
        for i in range(count):
            way[i] = min(max(share * step[i], down[i]), up[i])
        change = _combine(values, rows, starts, means, roots, free, way, moved)[0] / 2
        for i in range(count):
            change += way[i] * (ridge[i] * way[i] / 2 - first[i])
        if change < 0:
            for i in range(count):
                j = free[i]
                _, floor, ceiling = stretch(table, j, theta[j], 1.0)
                theta[j] = (
                    floor
                    if way[i] == down[i]
                    else ceiling
                    if way[i] == up[i]
                    else theta[j] + way[i]
                )
            for i in range(len(roots)):
                residual[i] -= moved[i]
            break
        share /= 2
    return taken + 1

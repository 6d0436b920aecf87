"""The loops over pairs of rows: their covariance, and its gradient.

Every array of points has a line for each input and a column for each row. Numbers come first in
`places`, and only they have `values` and `warped` lines. `sizes` has three lines: each input's
additive variance, its rate in the kernel of steps, and its linear variance or, for a category, the
squared distance between two levels.
"""

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.exponential import exponentiate
from leastwise.linalg.jit import vector_kernel

_RUN = 256  # Columns whose lines stay in the cache while the rows go by.
_FARTHEST = 40.0  # e⁻⁴⁰ is below rounding, and products of smaller numbers would be denormal.


@vector_kernel
def _compare(
    first: tuple, i: int, second: tuple, start: int, count: int, sizes: Floats, work: Floats
) -> None:
    """Fill `work` for row i and a run of others: linear less additive, r, e⁻ʳ, and the steps."""
    (values, warped, places), (other_values, other_warped, other_places) = first, second
    plain, radius, decay, steps = work[0], work[1], work[2], work[3]
    for j in range(count):
        plain[j], radius[j], decay[j] = 0.0, 0.0, 0.0
    for k in range(len(places)):
        place, theirs = places[k, i], other_places[k, start:]
        additive, rate, size = sizes[0, k], sizes[1, k], sizes[2, k]
        if k < len(values):
            slope, point = size * values[k, i], warped[k, i]
            their_values, their_points = other_values[k, start:], other_warped[k, start:]
            for j in range(count):
                apart, step = abs(theirs[j] - place), their_points[j] - point
                plain[j] += slope * their_values[j] - additive * apart
                radius[j] += step * step
                decay[j] += rate * apart
        else:
            for j in range(count):
                apart = 1.0 if theirs[j] != place else 0.0
                plain[j] -= additive * apart
                radius[j] += size * apart
                decay[j] += rate * apart
    for j in range(count):
        radius[j] = min(np.sqrt(radius[j]), _FARTHEST)
        steps[j] = -min(decay[j], _FARTHEST)
        decay[j] = -radius[j]
    exponentiate(steps, count)
    exponentiate(decay, count)


@vector_kernel
def fill_covariance(
    first: tuple,
    second: tuple,
    sizes: Floats,
    mixture: Floats,
    begin: int,
    lower: bool,
    out: np.ndarray,
) -> None:
    """`out` gets the rows from `begin` of the first points. If `lower`, only up to the diagonal.

    `mixture` is the constant, the variance of the steps, and the polynomial that multiplies e⁻ʳ.
    """
    work = np.empty((4, _RUN))
    plain, radius, decay, steps = work[0], work[1], work[2], work[3]
    level, stepped, c0, c1 = mixture[0], mixture[1], mixture[2], mixture[3]
    c2, c3, c4 = mixture[4], mixture[5], mixture[6]
    for start in range(0, out.shape[1], _RUN):
        for i in range(len(out)):
            count = min((begin + i + 1 if lower else out.shape[1]) - start, _RUN)
            if count > 0:
                _compare(first, begin + i, second, start, count, sizes, work)
                line = out[i, start:]
                for j in range(count):
                    r = radius[j]
                    smooth = (c0 + r * (c1 + r * (c2 + r * (c3 + r * c4)))) * decay[j]
                    line[j] = level + plain[j] + smooth + stepped * steps[j]


@vector_kernel
def add_gradient(
    points: tuple,
    sizes: Floats,
    mixture: Floats,
    begin: int,
    inverse: np.ndarray,
    alpha: Floats,
    by_sizes: Floats,
    by_mixture: Floats,
    by_warped: Floats,
) -> None:
    """Add the gradient of ½ Σ WᵢⱼKᵢⱼ, with W = K⁻¹ − ααᵀ, over the rows that `inverse` holds."""
    values, warped, places = points
    work = np.empty((6, _RUN))
    radius, decay, steps, shares, pulls = work[1], work[2], work[3], work[4], work[5]
    stepped, c0, c1, c2 = mixture[1], mixture[2], mixture[3], mixture[4]
    c3, c4 = mixture[5], mixture[6]
    for start in range(0, inverse.shape[1], _RUN):
        for i in range(begin, begin + len(inverse)):
            count = min(i + 1 - start, _RUN)
            if count <= 0:
                continue
            _compare(points, i, points, start, count, sizes, work)
            line, their_alpha, own = inverse[i - begin, start:], alpha[start:], alpha[i]
            for j in range(count):
                shares[j] = line[j] - own * their_alpha[j]
            if start + count > i:  # Every other pair stands for its mirror image too.
                shares[count - 1] *= 0.5
            total, s, p0, p1, p2, p3, p4 = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
            for j in range(count):
                r, near, step = radius[j], shares[j] * decay[j], shares[j] * steps[j]
                total += shares[j]
                s += step
                p0 += near
                p1 += near * r
                p2 += near * r * r
                p3 += near * r * r * r
                p4 += near * r * r * r * r
                steps[j] = stepped * step
                bend = 2 * c2 - c1 + r * (3 * c3 - c2 + r * (4 * c4 - c3 - r * c4))
                pulls[j] = near * (bend + (c1 - c0) / max(r, 1e-12))  # W k′(r) / r
            by_mixture[0] += total
            by_mixture[1] += s
            by_mixture[2] += p0
            by_mixture[3] += p1
            by_mixture[4] += p2
            by_mixture[5] += p3
            by_mixture[6] += p4
            for k in range(len(places)):
                place, theirs = places[k, i], places[k, start:]
                additive, rate, size = 0.0, 0.0, 0.0
                if k < len(values):
                    their_values, their_points = values[k, start:], warped[k, start:]
                    point, pulled, moved = warped[k, i], by_warped[k, start:], 0.0
                    for j in range(count):
                        apart, pull = abs(theirs[j] - place), pulls[j] * (their_points[j] - point)
                        additive += shares[j] * apart
                        rate += steps[j] * apart
                        size += shares[j] * their_values[j]
                        pulled[j] += pull
                        moved += pull
                    by_warped[k, i] -= moved
                    size *= values[k, i]
                else:
                    for j in range(count):
                        apart = 1.0 if theirs[j] != place else 0.0
                        additive += shares[j] * apart
                        rate += steps[j] * apart
                        size += 0.5 * pulls[j] * apart
                by_sizes[0, k] -= additive
                by_sizes[1, k] -= rate
                by_sizes[2, k] += size

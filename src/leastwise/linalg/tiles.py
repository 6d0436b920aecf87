"""Products with a tile of rows that lies in the cache, summed in vector registers.

BLAS first copies its operands into panels, which on a few dozen columns costs more than the sums.
Every matrix here is in C order, with its columns `padded` by zeros.
"""

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.jit import step_kernel
from leastwise.linalg.lanes import LANES, fetch, load, spread, store, total


@step_kernel
def put_row(X: Floats, row: int, later: int, frame: Floats, tile: Floats, i: int) -> None:
    """tile[i] ← (X[row] − frame[0]) × frame[1]. The `later` row is fetched meanwhile."""
    width = X.shape[1]
    whole = width - width % LANES
    fetch(X, later, width - 1)
    for j in range(0, whole, LANES):
        fetch(X, later, j)
        store(tile, i, j, (load(X, row, j) - load(frame, 0, j)) * load(frame, 1, j))
    for j in range(np.uintp(whole), np.uintp(width)):
        tile[np.uintp(i), j] = (X[np.uintp(row), j] - frame[0, j]) * frame[1, j]


@step_kernel
def dot_rows(tile: Floats, count: int, vectors: Floats, k: int, found: Floats) -> None:
    """found[k, i] ← tile[i]·vectors[k], for the first rows, taken four at a time."""
    for i in range(0, count, 4):
        a = b = c = d = spread(0.0)
        for j in range(0, tile.shape[1], LANES):
            v = load(vectors, k, j)
            a, b = a + v * load(tile, i, j), b + v * load(tile, i + 1, j)
            c, d = c + v * load(tile, i + 2, j), d + v * load(tile, i + 3, j)
        found[k, i], found[k, i + 1] = total(a), total(b)
        found[k, i + 2], found[k, i + 3] = total(c), total(d)


@step_kernel
def add_rows(tile: Floats, count: int, factors: Floats, k: int, sums: Floats) -> None:
    """sums[k] += Σ factors[k, i]·tile[i], over the first rows, taken four at a time."""
    for j in range(0, tile.shape[1], LANES):
        a = b = c = d = spread(0.0)
        for i in range(0, count, 4):
            own = np.uintp(i)
            a = a + spread(factors[k, own]) * load(tile, i, j)
            b = b + spread(factors[k, own + np.uintp(1)]) * load(tile, i + 1, j)
            c = c + spread(factors[k, own + np.uintp(2)]) * load(tile, i + 2, j)
            d = d + spread(factors[k, own + np.uintp(3)]) * load(tile, i + 3, j)
        store(sums, k, j, load(sums, k, j) + ((a + b) + (c + d)))


@step_kernel
def add_products(tile: Floats, count: int, weights: Floats, width: int, sums: Floats) -> None:
    """Add Σ wᵢ zᵢzᵢᵀ over the first rows to the upper triangle, in blocks of four by sixteen."""
    for r in range(0, width, 4):
        r0, r1, r2, r3 = np.uintp(r), np.uintp(r + 1), np.uintp(r + 2), np.uintp(r + 3)
        for j in range(r - r % LANES, width, 2 * LANES):
            both = j + LANES < width
            a = b = c = d = e = f = g = h = spread(0.0)
            for i in range(np.uintp(count)):
                weight = spread(weights[i])
                z0, z1 = spread(tile[i, r0]), spread(tile[i, r1])
                z2, z3 = spread(tile[i, r2]), spread(tile[i, r3])
                left = weight * load(tile, i, j)
                a, b, c, d = a + z0 * left, b + z1 * left, c + z2 * left, d + z3 * left
                if both:
                    right = weight * load(tile, i, j + LANES)
                    e, f, g, h = e + z0 * right, f + z1 * right, g + z2 * right, h + z3 * right
            for k, lanes in enumerate((a, b, c, d)):
                store(sums, r + k, j, load(sums, r + k, j) + lanes)
            if both:
                for k, lanes in enumerate((e, f, g, h)):
                    store(sums, r + k, j + LANES, load(sums, r + k, j + LANES) + lanes)


@step_kernel
def mirror(upper: Floats, whole: Floats) -> None:
    """Fill a symmetric matrix from its padded upper triangle."""
    for i in range(len(whole)):
        for j in range(i, len(whole)):
            whole[i, j] = whole[j, i] = upper[i, j]


@step_kernel
def dot_long_rows(left: Floats, right: Floats, found: Floats) -> None:
    """found ← left·rightᵀ, reading the unpadded `right` once. `left` has 4k rows."""
    length, last = right.shape[1], len(right) - 1
    whole = length - length % LANES
    for j in range(0, len(right), 2):
        other = min(j + 1, last)
        for k in range(0, len(left), 4):
            a = b = c = d = e = f = g = h = spread(0.0)
            for i in range(0, whole, LANES):
                fetch(right, min(j + 2 + (k & 4) // 4, last), i)
                u, v = load(right, j, i), load(right, other, i)
                s0, s1, s2, s3 = (
                    load(left, k, i),
                    load(left, k + 1, i),
                    load(left, k + 2, i),
                    load(left, k + 3, i),
                )
                a, b, c, d = a + s0 * u, b + s1 * u, c + s2 * u, d + s3 * u
                e, f, g, h = e + s0 * v, f + s1 * v, g + s2 * v, h + s3 * v
            for m, (first, second) in enumerate(((a, e), (b, f), (c, g), (d, h))):
                own, next_own = total(first), total(second)
                for i in range(whole, length):
                    own += left[k + m, i] * right[j, i]
                    next_own += left[k + m, i] * right[other, i]
                found[k + m, j], found[k + m, other] = own, next_own

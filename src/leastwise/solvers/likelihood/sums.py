"""One pass over the rows for many fits at once: each one's loss and gradient, and a few Hessians.

A fit is a row θ of coefficients and then the level, for the columns of a `Frame`.
"""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from leastwise.linalg.arrays import Floats, Indices, frozen
from leastwise.linalg.jit import kernel, step_kernel
from leastwise.linalg.lanes import aligned_zeros, padded
from leastwise.linalg.routines import multiply, scratch
from leastwise.linalg.rows import Rows
from leastwise.linalg.sparse import SparseRows
from leastwise.linalg.threads import parallel_map, spans
from leastwise.linalg.tiles import add_products, add_rows, dot_rows, mirror, put_row
from leastwise.solvers.likelihood.losses import HUBER, Loss, row_terms
from leastwise.solvers.penalty import as_argument

_NONE = frozen(np.empty(0))
_FEW_FITS = 3  # For so few, plain loops beat the packing that a matrix product begins with.
_REGION_WORK = 1 << 21
_MOST_REGIONS = 8
_AHEAD = 24  # Rows.


@dataclass(frozen=True)
class Frame:
    """The columns (X − centre)·`inverse_scale`, times any `transform`."""

    centre: Floats
    inverse_scale: Floats
    transform: Floats | None = None

    @property
    def width(self) -> int:
        return len(self.centre) if self.transform is None else self.transform.shape[1]

    def coefs(self, thetas: Floats) -> Floats:
        """Those of the columns X − centre."""
        slopes = thetas[..., :-1]
        return (
            slopes if self.transform is None else slopes @ self.transform.T
        ) * self.inverse_scale

    def predictors(self, rows: Rows, theta: Floats) -> Floats:
        """η for each of some rows at hand."""
        coefs, parts = (
            self.coefs(theta[None]),
            [rows] if isinstance(rows, SparseRows) else rows.blocks(),
        )
        etas = np.concatenate([part.along(self.centre, coefs)[0] for part in parts])
        return etas + (theta[-1] + rows.row_offsets())


@dataclass(frozen=True)
class Sums:
    """The gradients are those of minus the loss. `misses` has |y − η| for Huber's loss."""

    losses: Floats
    gradients: Floats
    hessians: Floats
    misses: tuple[Floats, ...] = ()

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            *(add(*pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def sums_of(frame: Frame, loss: Loss, thetas: Floats, curved: Indices, rows: Rows) -> Sums:
    """Over rows at hand, with a Hessian for each of the fits that are `curved`."""
    if frame.transform is not None and not frame.width:
        return sums_of(
            Frame(_NONE, _NONE), loss, thetas, curved, rows.with_columns(np.empty((len(rows), 0)))
        )
    if frame.transform is not None:
        return reduce(
            add, parallel_map(partial(_transformed, frame, loss, thetas, curved), rows.blocks())
        )
    if isinstance(rows, SparseRows):
        return _sparse(frame, loss, thetas, curved, rows)
    work = len(rows) * (rows.width + 9) * (1 + len(thetas) / 4 + len(curved) * rows.width / 16)
    of_rows = partial(_dense, frame, loss, thetas, curved)

    def of_region(region: slice) -> Sums:
        own = rows.take(region)
        return (
            reduce(add, (of_rows(b.dense()) for b in own.blocks())) if rows.expand else of_rows(own)
        )

    if work < _REGION_WORK and not rows.expand:
        return of_rows(rows)
    count = min(int(work // _REGION_WORK) + 1, _MOST_REGIONS)
    return reduce(add, parallel_map(of_region, spans(len(rows), -(-len(rows) // count))))


def _dense(frame: Frame, loss: Loss, thetas: Floats, curved: Indices, rows: Rows) -> Sums:
    (fits, width), X, y, weights, index = thetas.shape, *rows.kernel_arguments()
    losses, gradients = np.zeros(fits), np.empty(thetas.shape)
    hessians, misses = (
        np.empty((len(curved), width, width)),
        np.empty(len(index) * (loss.kind == HUBER)),
    )
    offsets = _NONE if rows.offsets is None else frozen(rows.offsets)
    _add_sums(
        X, y, weights, offsets, index, frozen(frame.centre), frozen(frame.inverse_scale), loss.kind,
        loss.parameter, as_argument(thetas), curved, padded(width), losses, gradients, hessians,
        misses,
    )  # fmt: skip
    return Sums(losses, gradients, hessians, (misses,))


def _transformed(frame: Frame, loss: Loss, thetas: Floats, curved: Indices, block: Rows) -> Sums:
    assert frame.transform is not None
    columns = ((block.dense().X - frame.centre) * frame.inverse_scale) @ frame.transform
    plain = Frame(np.zeros(frame.width), np.ones(frame.width))
    return sums_of(plain, loss, thetas, curved, block.with_columns(columns))


def _sparse(frame: Frame, loss: Loss, thetas: Floats, curved: Indices, rows: SparseRows) -> Sums:
    """The sums are about the matrix's own origin, and are then moved to the centre."""
    gaps, scale = frame.centre - rows.X.origin, np.r_[frame.inverse_scale, 1.0]
    y, weights, offsets = rows.targets(), rows.row_weights(), rows.row_offsets()

    def centred(values: Floats) -> Floats:
        return np.r_[rows.weighted_sums(values) - values.sum() * gaps, values.sum()]

    def of_fit(k: int) -> Sums:
        eta = rows.along(frame.centre, frame.coefs(thetas[k : k + 1])) + (thetas[k, -1] + offsets)
        total, (scores,), (curvatures,) = loss.at(eta, y, weights)
        hessians = np.empty((int(k in curved), len(scale), len(scale)))
        for hessian in hessians:
            hessian[-1] = hessian[:, -1] = edge = centred(curvatures)
            moved = np.outer(edge[:-1] + edge[-1] * gaps / 2, gaps)
            hessian[:-1, :-1] = rows.products(curvatures) - moved - moved.T
            hessian *= np.outer(scale, scale)
        return Sums(total, (centred(scores) * scale)[None], hessians)

    parts = parallel_map(of_fit, range(len(thetas)))
    each = ((part.losses, part.gradients, part.hessians) for part in parts)
    losses, gradients, hessians = map(np.concatenate, zip(*each, strict=True))
    return Sums(losses, gradients, hessians)


@kernel
def _add_sums(
    X: Floats,
    y: Floats,
    weights: Floats,
    offsets: Floats,
    index: Indices,
    centre: Floats,
    inverse_scale: Floats,
    kind: int,
    parameter: float,
    thetas: Floats,
    curved: Indices,
    room: int,
    losses: Floats,
    gradients: Floats,
    hessians: Floats,
    misses: Floats,
) -> None:
    """A tile of rows at a time, which stays in the cache while every fit reads it."""
    fits, width = thetas.shape
    height = 64 if room < 100 and fits <= _FEW_FITS else 128
    tile, by_row = aligned_zeros(height, room), aligned_zeros(3 + 2 * fits, height)
    both = aligned_zeros(2 + 2 * fits, room)
    frame, wide = both[:2], both[2:]
    upper, arguments = aligned_zeros(len(curved) * room, room), scratch()
    for j in range(width):
        if j < width - 1:
            frame[0, j], frame[1, j] = centre[j], inverse_scale[j]
        for k in range(fits):
            wide[k, j] = thetas[k, j]
    for i in range(height):
        tile[i, width - 1], by_row[1, i] = 1.0, 1.0
    for start in range(0, len(index), height):
        count = _fill(X, y, weights, offsets, index, start, frame, tile, by_row)
        _add_tile(
            tile, by_row, count, len(offsets) > 0, kind, parameter, wide, curved, width, arguments,
            losses, upper, misses[start:],
        )  # fmt: skip
    for k in range(fits):
        for j in range(width):
            gradients[k, j] = wide[fits + k, j]
    for a in range(len(curved)):
        mirror(upper[a * room :], hessians[a])


@step_kernel
def _fill(
    X: Floats,
    y: Floats,
    weights: Floats,
    offsets: Floats,
    index: Indices,
    start: int,
    frame: Floats,
    tile: Floats,
    by_row: Floats,
) -> int:
    """The next rows, with their targets, weights and offsets. Returns their count."""
    count = min(len(tile), len(index) - start)
    for i in range(count):
        row = index[start + i]
        put_row(X, row, index[min(start + i + _AHEAD, len(index) - 1)], frame, tile, i)
        by_row[0, i] = y[row]
        if len(weights):
            by_row[1, i] = weights[row]
        if len(offsets):
            by_row[2, i] = offsets[row]
    return count


@step_kernel
def _add_tile(
    tile: Floats,
    by_row: Floats,
    count: int,
    has_offsets: bool,
    kind: int,
    parameter: float,
    wide: Floats,
    curved: Indices,
    width: int,
    arguments: np.ndarray,
    losses: Floats,
    upper: Floats,
    misses: Floats,
) -> None:
    """`wide` has each θ and then each gradient, and `upper` the Hessians, one under another."""
    (height, room), fits = tile.shape, len(losses)
    thetas, gradients, etas, curvatures = (
        wide[:fits],
        wide[fits:],
        by_row[3 : 3 + fits],
        by_row[3 + fits :],
    )
    if fits > _FEW_FITS:
        multiply(thetas, tile, etas, room, count, True, arguments)
    else:
        for k in range(1 if kind == HUBER else fits):
            dot_rows(tile, count, thetas, k, etas)
    for k in range(fits if has_offsets or count < height else 0):
        for i in range(height):  # Rows past the count are stale, and get no score.
            etas[k, i] = etas[k, i] + by_row[2, i] if i < count else 0.0
    for i in range(count if kind == HUBER else 0):
        misses[i] = abs(by_row[0, i] - etas[0, i])
    row_terms(kind, parameter, by_row[0], by_row[1], count, etas, curvatures, losses)
    if fits > _FEW_FITS:
        multiply(etas, tile, gradients, count, room, False, arguments)
    else:
        for k in range(fits):
            add_rows(tile, count, etas, k, gradients)
    for a in range(len(curved)):
        add_products(tile, count, curvatures[curved[a]], width, upper[a * room :])

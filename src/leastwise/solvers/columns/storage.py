"""A problem's scaled columns, one after another in memory, and weighted blocks of a few of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from leastwise.linalg.arrays import Floats, Indices, Mask, frozen
from leastwise.linalg.jit import vector_kernel
from leastwise.linalg.lanes import aligned_zeros, padded
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.linalg.sparse import SparseRows
from leastwise.linalg.tiles import dot_long_rows

_NO_ROWS = np.empty(0, np.uint32)
_SINGLE = 1e-5
_SAME = 1e-13  # Columns whose products with a random vector agree as closely are taken as equal.


@dataclass(frozen=True)
class Columns:
    """Column j has the `values` from `starts[j]` on, in those `rows`. Dense ones list no rows.

    Less its entry of `middle`, it is the problem's centred, scaled column, without the weights.
    """

    values: Floats
    rows: np.ndarray
    starts: Indices
    height: int
    middle: Floats

    @classmethod
    def of(cls, problem: Problem, tolerance: float = 0.0) -> "Columns":
        """Dense ones are rounded to single precision if a `tolerance` allows: they read faster."""
        rows, scale = problem.rows, problem.inverse_scale
        if isinstance(rows, SparseRows):
            values, places, starts = rows.by_column()
            values *= np.repeat(scale, np.diff(starts))
            middle = (problem.centre - rows.X.origin + problem.centre_low) * scale
            return cls(values, places, starts, len(rows), middle)
        X, _, _, index = rows.kernel_arguments()
        squares = problem.diagonal[problem.varying] / problem.weight
        single = tolerance > _SINGLE and bool(np.all(np.abs(np.log10(squares)) < 40))
        matrix = np.empty((rows.width, len(rows)), np.float32 if single else np.float64)
        _turn(X, index, problem.centre, scale, matrix)
        starts = np.arange(rows.width + 1) * len(rows)
        return cls(matrix.ravel(), _NO_ROWS, starts, len(rows), problem.centre_low * scale)

    @property
    def width(self) -> int:
        return len(self.middle)

    @property
    def is_dense(self) -> bool:
        return self.rows is _NO_ROWS

    @cached_property
    def matrix(self) -> Any:
        """The transposed matrix, dense or sparse, without a copy."""
        shape = self.width, self.height
        if self.is_dense:
            return self.values.reshape(shape)
        starts = self.starts.astype(np.int32) if self.starts[-1] < 2**31 else self.starts
        return csr_array((self.values, self.rows.view(np.int32), starts), shape)

    @cached_property
    def lengths(self) -> Indices:
        return np.diff(self.starts)

    def correlate(self, scores: Floats) -> Floats:
        """The products of each row of `scores` with the centred columns."""
        if self.is_dense and (len(scores) > 1 or self.values.itemsize < 8):
            room = aligned_zeros(-(-len(scores) // 4) * 4, padded(self.height))
            room[: len(scores), : self.height], products = scores, np.empty((len(room), self.width))
            dot_long_rows(room, self.matrix, products)
            products = products[: len(scores)]
        else:
            products = np.ascontiguousarray((self.matrix @ scores.T).T)
        for row, total in zip(products, scores.sum(axis=1), strict=True):
            row -= total * self.middle
        return products

    def combine(self, theta: Floats) -> Floats:
        """The centred columns, each times its coefficient, summed. Rows of θ give rows."""
        return theta @ self.matrix - (theta @ self.middle)[..., None]

    def take(self, chosen: Indices, roots: Floats | None = None) -> "Columns":
        """A copy of some columns, with each row times its entry of `roots`."""
        starts = np.concatenate([[0], np.cumsum(self.lengths[chosen])])
        values = np.empty(starts[-1])
        rows = _NO_ROWS if self.is_dense else np.empty(starts[-1], np.uint32)
        roots = np.ones(self.height) if roots is None else roots
        _gather(self.values, self.rows, self.starts, frozen(chosen), roots, values, rows)
        return Columns(values, rows, starts, self.height, self.middle[chosen])

    def repeats(self, weights: Floats) -> Mask:
        """The columns that equal an earlier one up to sign, among those of the same weight."""
        probe = np.random.default_rng(0).normal(size=(1, self.height))
        marks = np.abs(self.correlate(probe)[0])
        order = np.argsort(marks)
        same = np.diff(marks[order]) <= _SAME * (marks[order[1:]] + marks.mean())
        same &= np.diff(weights[order]) == 0
        starts = np.flatnonzero(np.r_[True, ~same])
        found = np.ones(self.width, bool)
        found[np.minimum.reduceat(order, starts)] = False
        return found

    def as_rows(self, like: Rows) -> Rows:
        """The centred columns filled out, beside the targets of the rows that they came from."""
        matrix = self.matrix if self.is_dense else self.matrix.todense()
        return like.with_columns(np.ascontiguousarray(matrix.T) - self.middle)


@dataclass(frozen=True)
class Block:
    """Columns vⱼ with their rows weighted. That of the fit is vⱼ − meansⱼ·`roots`."""

    columns: Columns
    roots: Floats
    means: Floats
    diagonal: Floats

    @classmethod
    def of(cls, columns: Columns, chosen: Indices, weights: Floats, intercept: bool) -> "Block":
        """With an `intercept` the means are those under these weights, which takes it out."""
        roots = np.sqrt(weights)
        own, total = columns.take(chosen, roots), weights.sum()
        sums, squares = np.empty((2, len(chosen)))
        _measure(own.values, own.rows, own.starts, roots, sums, squares)
        means = sums / total if intercept else own.middle
        return cls(own, roots, means, np.maximum(squares - means * (2 * sums - means * total), 0.0))

    def combine(self, thetas: Floats) -> Floats:
        """Zθ for each row θ, as rows."""
        return thetas @ self.columns.matrix - np.outer(thetas @ self.means, self.roots)

    def moments(self, target: Floats) -> tuple[Floats, Floats]:
        """ZᵀZ and Zᵀt."""
        matrix, means, roots = self.columns.matrix, self.means, self.roots
        if self.columns.is_dense:
            centred = matrix - np.outer(means, roots)
            return centred @ centred.T, centred @ target
        gaps = np.outer(matrix @ roots - means * (roots @ roots / 2), means)
        gram = (matrix @ matrix.T).todense() - gaps - gaps.T
        return gram, matrix @ target - means * (roots @ target)


@vector_kernel
def _turn(X: Floats, index: Indices, centre: Floats, scale: Floats, matrix: Floats) -> None:
    for first in range(0, len(index), 8):  # Each cache line of the matrix is then written once.
        stop = np.uintp(min(first + 8, len(index)))
        for j in range(np.uintp(len(centre))):
            for i in range(np.uintp(first), stop):
                matrix[j, i] = (X[np.uintp(index[i]), j] - centre[j]) * scale[j]


@vector_kernel
def _gather(
    values: Floats,
    rows: Any,
    starts: Indices,
    chosen: Indices,
    roots: Floats,
    own_values: Floats,
    own_rows: Any,
) -> None:
    place = np.uintp(0)
    for j in chosen:
        start, length = np.uintp(starts[j]), np.uintp(starts[j + 1] - starts[j])
        if len(own_rows):
            for k in range(length):
                own_rows[place + k] = rows[start + k]
                own_values[place + k] = values[start + k] * roots[rows[start + k]]
        else:
            for k in range(length):
                own_values[place + k] = values[start + k] * roots[k]
        place += length


@vector_kernel
def _measure(
    values: Floats, rows: Any, starts: Indices, roots: Floats, sums: Floats, squares: Floats
) -> None:
    for j in range(len(sums)):
        total, square, start = 0.0, 0.0, np.uintp(starts[j])
        for k in range(np.uintp(starts[j + 1] - starts[j])):
            square += values[start + k] * values[start + k]
        if len(rows):
            for k in range(start, np.uintp(starts[j + 1])):
                total += values[k] * roots[rows[k]]
        else:
            for k in range(np.uintp(starts[j + 1] - starts[j])):
                total += values[start + k] * roots[k]
        sums[j], squares[j] = total, square

"""Sparse rows, which are centred and scaled only implicitly.

Taking a mean off a sum of products cancels digits where the mean is large beside the spread. That
needs a column that is mostly filled, so those few are stored less their median.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from leastwise.linalg.arrays import EPS, Floats, Indices, frozen
from leastwise.linalg.jit import kernel
from leastwise.linalg.rows import Mean, Rows
from leastwise.linalg.threads import spans

_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class SparseMatrix:
    """The `given` matrix, which is also `shifted` + `origin`."""

    given: csr_array
    shifted: csr_array
    origin: Floats

    @classmethod
    def of(cls, given: csr_array, weights: Floats | None = None) -> "SparseMatrix":
        """From float64 values in sorted rows."""
        (height, width), origin = given.shape, np.zeros(given.shape[1])
        weights = np.ones(height) if weights is None else weights
        filled = np.zeros(width)
        _count(*_arguments(given), frozen(weights), filled)
        if not len(full := np.flatnonzero(filled > weights.sum() / 2)):
            return cls(given, given, origin)
        columns = given[:, full].tocsc()
        for k, j in enumerate(full):
            own = slice(*columns.indptr[k : k + 2])
            values = columns.data[own][weights[columns.indices[own]] > 0]
            origin[j] = np.partition(values, len(values) // 2)[len(values) // 2]
        shifts = csr_array(np.ones((height, 1))) @ csr_array(origin[None])
        return cls(given, (given - shifts).sorted_indices(), origin)

    @property
    def shape(self) -> tuple[int, int]:
        return self.given.shape

    def __len__(self) -> int:
        return self.given.shape[0]

    def __getitem__(self, rows: Indices | slice) -> Floats:
        """A few rows, filled out."""
        index = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        block = np.zeros((len(index), self.shape[1]))
        _fill(*_arguments(self.given), frozen(index), block)
        return block

    def take(self, rows: Indices) -> "SparseMatrix":
        shifted = self.shifted[rows]
        return SparseMatrix(
            shifted if self.given is self.shifted else self.given[rows], shifted, self.origin
        )

    def columns(self, chosen: Indices) -> "SparseMatrix":
        return SparseMatrix(self.given[:, chosen], self.shifted[:, chosen], self.origin[chosen])

    def fullest(self, most: int) -> Indices:
        """The columns with the most values, in their order."""
        counts = np.bincount(self.given.indices, minlength=self.shape[1])
        return np.sort(np.argsort(-counts, kind="stable")[:most])

    def along(self, centre: Floats, coefs: Any) -> Floats:
        """(X − centre)θ for each row θ of `coefs`, which may be sparse, as rows."""
        products = coefs @ self.shifted.T if issparse(coefs) else (self.shifted @ coefs.T).T
        products = products.todense() if issparse(products) else products
        return products + (coefs @ (self.origin - centre))[:, None]

    def squared_distances(self, centre: Floats, scale: Floats) -> Floats:
        """‖(x − centre) / scale‖² for each row."""
        gaps, own = (self.origin - centre) / scale, self.shifted
        values = own.data / scale[own.indices]
        values *= values + 2 * gaps[own.indices]
        changes = csr_array((values, own.indices, own.indptr), own.shape).sum(axis=1)
        return np.maximum(gaps @ gaps + changes, 0.0)


@dataclass(frozen=True)
class SparseRows(Rows):
    """Rows of a `SparseMatrix`. Only `blocks` of them are ever filled out."""

    X: Any

    @cached_property
    def matrix(self) -> SparseMatrix:
        return self.X if self.index is None else self.X.take(self.index)

    def dense(self) -> Rows:
        return self.with_columns(self.X[self.positions()])

    def compact(self) -> "SparseRows":
        plain = self.with_columns(np.empty((len(self), 0)))
        return SparseRows(self.matrix, plain.y, plain.weights, offsets=plain.offsets)

    def kernel_arguments(self) -> tuple[Floats, Floats, Floats, Indices]:
        return self.dense().kernel_arguments()

    def blocks(self) -> list[Rows]:
        return [self.take(part) for part in spans(len(self), _BLOCK_CELLS // self.width + 1)]

    def along(self, centre: Floats, coefs: Any) -> Floats:
        return self.matrix.along(centre, coefs)

    def squares_along(self, mean: Mean, combinations: Floats) -> Floats:
        point, weights, found = mean.point, self.row_weights(), []
        for part in spans(combinations.shape[1], 16):
            left = self.along(point[:-1], combinations[:-1, part].T)
            left += np.outer(combinations[-1, part], self.targets() - point[-1])
            found.append(left**2 @ weights)
        return np.concatenate([np.empty(0), *found])

    def weighted_sums(self, values: Floats) -> Floats:
        """Σ vᵢ (xᵢ − origin), given a value for each row."""
        sums = np.zeros(self.width)
        _add_rows(*self._arguments(values), sums)
        return sums

    def products(self, weights: Floats) -> Floats:
        """Σ wᵢ (xᵢ − origin)(xᵢ − origin)ᵀ, for weights of any kind."""
        upper = np.zeros((self.width, self.width))
        _add_products(*self._arguments(weights), upper)
        return upper + np.triu(upper, 1).T

    def column_squares(self) -> tuple[Mean, Floats]:
        """The mean of [X y], and each column's weighted sum of squares about it."""
        weights, y = self.row_weights(), self.targets()
        total, level = float(weights.sum()), y[weights.argmax()]
        means = np.r_[self.weighted_sums(weights), weights @ (y - level)] / total
        squares = np.zeros(self.width + 1)
        _add_squares(*self._arguments(weights), squares)
        squares[-1] = weights @ (y - level) ** 2
        about = squares - total * means**2
        about[about <= 16 * EPS * squares] = 0.0
        return Mean(total, np.r_[self.X.origin, level], means), about

    def scatter(self) -> tuple[Mean, Floats]:
        """The mean of [X y], and its weighted cross products about it."""
        (mean, squares), weights = self.column_squares(), self.row_weights()
        scatter, means = np.empty((len(squares), len(squares))), mean.offset[:-1]
        scatter[:-1, :-1] = self.products(weights)
        scatter[:-1, :-1] -= np.outer(mean.weight * means, means)
        pulls = weights * ((self.targets() - mean.origin[-1]) - mean.offset[-1])
        scatter[-1, :-1] = scatter[:-1, -1] = self.weighted_sums(pulls) - pulls.sum() * means
        scatter[squares == 0] = scatter[:, squares == 0] = 0.0
        np.fill_diagonal(scatter, squares)
        return mean, scatter

    def by_column(self) -> tuple[Floats, np.ndarray, Indices]:
        """The shifted values, their rows among these, and where each column's begin."""
        arguments = *_arguments(self.X.shifted), frozen(self.positions())
        starts = np.zeros(self.width + 2, np.intp)
        _count_by_column(*arguments[1:], starts)
        values, rows = np.empty(starts[-1]), np.empty(starts[-1], np.uint32)
        _transpose(*arguments, starts, values, rows)
        return values, rows, starts[:-1]

    def _arguments(self, values: Floats) -> tuple[Floats, Any, Any, Indices, Floats]:
        own = frozen(self.positions()), frozen(np.ascontiguousarray(values))
        return *_arguments(self.X.shifted), *own


def _arguments(matrix: csr_array) -> tuple[Floats, np.ndarray, np.ndarray]:
    """Unsigned, as a signed index is checked for wrapping around."""
    columns, starts = (a.view(f"u{a.itemsize}") for a in (matrix.indices, matrix.indptr))
    return frozen(matrix.data), frozen(columns), frozen(starts)


@kernel
def _count(data: Floats, columns: Any, starts: Any, weights: Floats, filled: Floats) -> None:
    for i in range(len(weights)):
        for k in range(starts[i], starts[i + 1]):
            filled[columns[k]] += weights[i] * (data[k] != 0)


@kernel
def _fill(data: Floats, columns: Any, starts: Any, index: Indices, block: Floats) -> None:
    for i in range(len(index)):
        for k in range(starts[index[i]], starts[index[i] + 1]):
            block[i, columns[k]] = data[k]


@kernel
def _add_rows(
    data: Floats, columns: Any, starts: Any, index: Indices, values: Floats, sums: Floats
) -> None:
    for i in range(len(index)):
        for k in range(starts[index[i]], starts[index[i] + 1]):
            sums[columns[k]] += values[i] * data[k]


@kernel
def _add_squares(
    data: Floats, columns: Any, starts: Any, index: Indices, weights: Floats, sums: Floats
) -> None:
    for i in range(len(index)):
        for k in range(starts[index[i]], starts[index[i] + 1]):
            sums[columns[k]] += weights[i] * data[k] * data[k]


@kernel
def _add_products(
    data: Floats, columns: Any, starts: Any, index: Indices, weights: Floats, upper: Floats
) -> None:
    for i in range(len(index)):
        stop = starts[index[i] + 1]
        for k in range(starts[index[i]], stop):
            row, value = columns[k], weights[i] * data[k]
            for other in range(k, stop):
                upper[row, columns[other]] += value * data[other]


@kernel
def _count_by_column(columns: Any, starts: Any, index: Indices, found: Indices) -> None:
    """Column j's start goes to found[j + 1], where `_transpose` moves it to the column's end."""
    for i in range(len(index)):
        for k in range(starts[index[i]], starts[index[i] + 1]):
            found[np.intp(columns[k]) + 2] += 1
    for j in range(2, len(found)):
        found[j] += found[j - 1]


@kernel
def _transpose(
    data: Floats,
    columns: Any,
    starts: Any,
    index: Indices,
    places: Indices,
    values: Floats,
    rows: Any,
) -> None:
    for i in range(len(index)):
        for k in range(starts[index[i]], starts[index[i] + 1]):
            j = np.intp(columns[k]) + 1
            values[places[j]], rows[places[j]] = data[k], i
            places[j] += 1

"""Weighted rows of [X y], and centred blocks of them that fit in the cache."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from leastwise.linalg.arrays import Floats, Indices, frozen
from leastwise.linalg.jit import kernel
from leastwise.linalg.threads import parallel_map, spans

_NO_WEIGHTS = frozen(np.empty(0))
Result = TypeVar("Result")
LowParts = Callable[[slice], Floats]
"""What a range of the design's rows lacks of its true values, where rounding made the design."""


@dataclass(frozen=True)
class Rows:
    """The rows `index` (all, if None) of X and y, with positive weights (all 1, if None).

    X may be float32 and in any memory order. Selecting rows copies nothing. With `expand`, the
    rows are the `terms` columns of expand(X), which are worked out a block at a time. `offsets` are
    a known part of each row's linear predictor, for the methods that have a link.
    """

    X: Floats
    y: Floats
    weights: Floats | None = None
    index: Indices | None = None
    expand: Callable[[Floats], Floats] | None = None
    terms: int = 0
    offsets: Floats | None = None

    def __len__(self) -> int:
        return len(self.y if self.index is None else self.index)

    @property
    def width(self) -> int:
        return self.terms if self.expand else self.X.shape[1]

    def positions(self, part: slice = slice(None)) -> Indices:
        """Where these rows lie in X."""
        return np.arange(*part.indices(len(self))) if self.index is None else self.index[part]

    def take(self, which: Indices | slice) -> "Rows":
        if isinstance(which, slice):
            index = self.positions(which)
        else:
            index = which if self.index is None else self.index[which]
        return type(self)(
            self.X, self.y, self.weights, index, self.expand, self.terms, self.offsets
        )

    def dense(self) -> "Rows":
        """The same rows as plain float64 arrays with no index."""
        X = (self.X if self.index is None else self.X[self.index]).astype(np.float64, copy=False)
        return self.with_columns(self.expand(X) if self.expand else X)

    def with_columns(self, X: Floats) -> "Rows":
        """These rows with other columns, of which X has a row for each."""
        which = slice(None) if self.index is None else self.index
        weights, offsets = (None if a is None else a[which] for a in (self.weights, self.offsets))
        return Rows(X, self.y[which], weights, offsets=offsets)

    def compact(self) -> "Rows":
        """The same rows with no index, in the form that suits them."""
        return self.dense()

    def targets(self) -> Floats:
        return self.y if self.index is None else self.y[self.index]

    def row_weights(self) -> Floats:
        if self.weights is None:
            return np.ones(len(self))
        return self.weights if self.index is None else self.weights[self.index]

    def row_offsets(self) -> Floats:
        if self.offsets is None:
            return np.zeros(len(self))
        return self.offsets if self.index is None else self.offsets[self.index]

    def along(self, centre: Floats, coefs: Any) -> Floats:
        """(X − centre)θ for each row θ of `coefs`, as rows."""
        return coefs @ (self.dense().X - centre).T

    def blocks(self) -> list["Rows"]:
        """Parts that stay in the cache, yet are tall enough for matrix products at full speed."""
        size = max(630, 2 * self.width, 49_152 // (self.width + 1))
        return [self] if len(self) <= size else [self.take(s) for s in spans(len(self), size)]

    def total(
        self, function: Callable[["Rows"], Result], add: Callable[[Result, Result], Result]
    ) -> Result:
        """The function of all the rows. Rows that come in batches `add` it up over them."""
        return function(self)

    def squares_along(self, mean: "Mean", combinations: Floats) -> Floats:
        """‖√w ([X y] − mean) c‖² for each column c."""

        def squares(block: Rows) -> Floats:
            left = centre_on(block, mean) @ combinations
            return np.einsum("ij,ij->j", left, left)

        return np.sum(parallel_map(squares, self.blocks()), axis=0)

    def root(self, mean: "Mean") -> Floats:
        """A matrix with few rows and the same scatter as √w ([X y] − mean), by merged QRs."""

        def reduce(region: slice) -> Floats:
            root = np.empty((0, self.width + 1))
            for block in self.take(region).blocks():
                root = merge_roots([root, centre_on(block, mean)])
            return root

        roots = parallel_map(reduce, spans(len(self), max(16_384, 16 * self.width)))
        return roots[0] if len(roots) == 1 else merge_roots(roots)

    def kernel_arguments(self) -> tuple[Floats, Floats, Floats, Indices]:
        """X, y, the weights (empty if there are none) and the positions."""
        if self.expand:
            return self.dense().kernel_arguments()
        weights = _NO_WEIGHTS if self.weights is None else frozen(self.weights)
        return frozen(self.X), frozen(self.y), weights, frozen(self.positions())


@dataclass(frozen=True)
class Mean:
    """A weighted mean of [X y] held as `origin + offset`, so that a huge origin costs no digits."""

    weight: float
    origin: Floats
    offset: Floats

    @property
    def point(self) -> Floats:
        return self.origin + self.offset

    def minus(self, other: "Mean") -> Floats:
        return (self.origin - other.origin) + (self.offset - other.offset)

    def zeroed(self) -> "Mean":
        """The point that stands for the mean in a model without an intercept."""
        return Mean(self.weight, np.zeros_like(self.origin), np.zeros_like(self.origin))


def merge_roots(parts: list[Floats]) -> Floats:
    """The triangle R with RᵀR = Σ PᵀP."""
    return np.asarray(np.linalg.qr(np.vstack(parts), mode="r"))


def centre_on_mean(rows: Rows) -> tuple[Floats, Mean]:
    """√w ([X y] − their mean), and that mean. A constant column comes out as exact zeros."""
    block = np.empty((len(rows), rows.width + 1))
    origin, offset = np.empty(rows.width + 1), np.zeros(rows.width + 1)
    weight = _centre(*rows.kernel_arguments(), True, origin, offset, block)
    return block, Mean(weight, origin, offset)


def centre_on(rows: Rows, mean: Mean) -> Floats:
    """√w ([X y] − mean)."""
    block = np.empty((len(rows), rows.width + 1))
    _centre(*rows.kernel_arguments(), False, mean.origin, mean.offset, block)
    return block


@kernel
def _centre(
    X: Floats,
    y: Floats,
    weights: Floats,
    index: Indices,
    find_mean: bool,
    origin: Floats,
    offset: Floats,
    block: Floats,
) -> float:
    count, p = len(index), X.shape[1]
    weighted = len(weights) > 0
    if find_mean:
        # The heaviest row cannot lie many standard deviations from the mean.
        heaviest = index[0]
        if weighted:
            for i in range(count):
                if weights[index[i]] > weights[heaviest]:
                    heaviest = index[i]
        for j in range(p):
            origin[j] = X[heaviest, j]
        origin[p] = y[heaviest]
    # Short runs are summed plainly and the runs with compensation. A plain sum of repeated values
    # drifts by enough to hide that a set of dummies adds up to the intercept.
    run, sums, lost = np.zeros(p + 2), np.zeros(p + 2), np.zeros(p + 2)
    for i in range(count):
        row = index[i]
        for j in range(p):
            block[i, j] = X[row, j] - origin[j]
        block[i, p] = y[row] - origin[p]
        if find_mean:
            weight = weights[row] if weighted else 1.0
            for j in range(p + 1):
                run[j] += weight * block[i, j]
            run[p + 1] += weight
            if i % 16 == 15 or i == count - 1:
                for j in range(p + 2):
                    added = run[j] + lost[j]
                    after = sums[j] + added
                    sums[j], lost[j], run[j] = after, added - (after - sums[j]), 0.0
    total = sums[p + 1]
    if find_mean:
        for j in range(p + 1):
            offset[j] = sums[j] / total
    for i in range(count):
        root = np.sqrt(weights[index[i]]) if weighted else 1.0
        for j in range(p + 1):
            block[i, j] = root * (block[i, j] - offset[j])
    return total

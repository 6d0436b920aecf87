"""The effects of categories with many levels, taken out of columns without their indicators.

The category with the most levels is swept out by its means. The others' effects then solve a Schur
complement, by conjugate gradients that apply it implicitly. Where levels are weakly linked that is
slow, but the complement is then sparse, and its own factor serves as the preconditioner.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from leastwise.linalg.arrays import Floats, Indices, frozen
from leastwise.linalg.jit import kernel, step_kernel
from leastwise.linalg.lanes import LANES, aligned_zeros, load, spread, store
from leastwise.linalg.threads import parallel_map, spans

TOLERANCE = 1e-11  # Of what the levels' means still hold, as a share of the column's length.
_PATIENCE, _SLOW = 6, 1e-2  # After so many steps, so much left calls for the factor.
_MOST_STEPS, _MOST_FACTOR_WORK = 10_000, 3e10
_PART_ROWS = 100_000


@dataclass(frozen=True)
class Swept:
    """The columns that are `left`, and each level's `effects` on them, category after category."""

    left: Floats
    effects: Floats
    converged: bool


class Absorber:
    """Some categories over the same rows. Each row of `codes` counts its levels from 0."""

    def __init__(self, codes: Sequence[np.ndarray], sizes: Sequence[int]) -> None:
        self.sizes, self.starts = list(sizes), np.cumsum([0, *sizes])
        self.codes = [own.astype(np.uint32, copy=False) for own in codes]
        self.largest = int(np.argmax(sizes))
        rest = [k for k in range(len(sizes)) if k != self.largest]
        self._first = frozen(self.codes[self.largest])
        self._others = np.empty((len(rest), len(self._first)), np.uint32)
        for row, k in zip(self._others, rest, strict=True):
            np.add(self.codes[k], np.uint32(sum(sizes[j] for j in rest if j < k)), out=row)
        self._count = sum(sizes[k] for k in rest)

    @cached_property
    def _sorted(self) -> tuple[Indices, np.ndarray, np.ndarray]:
        """Where each level of the largest starts, the rows in that order, and their other codes."""
        starts, order = (
            np.zeros(self.sizes[self.largest] + 2, np.intp),
            np.empty(len(self._first), np.uint32),
        )
        _sort(self._first, starts, order)
        return starts[:-1], order, self._others.take(order, axis=1)

    def sweep(
        self,
        columns: Floats,
        weights: Floats | None,
        start: Floats | None = None,
        tolerance: float = TOLERANCE,
    ) -> Swept:
        """`start` has the effects of a like problem."""
        left, effects, converged = (
            np.empty(columns.shape),
            np.empty((self.starts[-1], columns.shape[1])),
            True,
        )
        own, w = (
            slice(*self.starts[self.largest : self.largest + 2]),
            np.empty(0) if weights is None else weights,
        )
        rest = np.r_[: own.start, own.stop : self.starts[-1]]
        complement = _Complement(self, frozen(w))
        for part in spans(columns.shape[1], LANES):
            width, X = (
                part.stop - part.start,
                frozen(columns[:, part] if columns.shape[1] > LANES else columns),
            )
            means, found = (
                aligned_zeros(own.stop - own.start, LANES),
                aligned_zeros(self._count, LANES),
            )
            _add_by_level(X, frozen(w), self._first, means)
            means /= complement.totals[:, None]
            if self._count:
                found[:, :width] = 0.0 if start is None else start[rest, part]
                converged &= complement.solve(X, means, found, tolerance)
            job = partial(_subtract, X, self._first, self._others, means, found, left, part.start)
            parallel_map(partial(_on_span, job), spans(len(X), _PART_ROWS))
            effects[own, part], effects[rest, part] = means[:, :width], found[:, :width]
        return Swept(left, effects, converged)

    def components(self) -> Indices:
        """For each level, a number that it shares with all those that rows link it to."""
        parents = np.arange(self.starts[-1])
        for k in range(1, len(self.codes)):
            _join(frozen(self.codes[0]), frozen(self.codes[k]), self.starts[k], parents)
        return np.unique(parents, return_inverse=True)[1]


class _Complement:
    """S = DᵀW(D − its means over the largest category), for the indicators D of the others."""

    def __init__(self, absorber: Absorber, weights: Floats) -> None:
        self.absorber, self.weights = absorber, weights
        given = weights if len(weights) else None
        self.totals = np.bincount(absorber._first, given).astype(np.float64)
        each = (np.bincount(own, given, absorber._count) for own in absorber._others)
        self.diagonal = sum(each, np.zeros(absorber._count))
        self.precondition: Callable[[Floats], Floats] = lambda r: r / self.diagonal[:, None]
        self.factored = False

    @cached_property
    def _sorted_weights(self) -> Floats:
        return self.weights[self.absorber._sorted[1]] if len(self.weights) else np.empty(0)

    def times(self, vectors: Floats, means: Floats | None = None) -> Floats:
        """S·vectors. Their own means over the largest category are taken off any `means`."""
        starts, _, codes = self.absorber._sorted

        def of_levels(part: slice) -> Floats:
            sums, own = (
                aligned_zeros(len(vectors), LANES),
                np.empty((0, LANES)) if means is None else means[part],
            )
            _apply(
                starts[part.start : part.stop + 1],
                codes,
                self._sorted_weights,
                self.totals[part],
                vectors,
                sums,
                own,
            )
            return sums

        halves = spans(len(self.totals), -(-len(self.totals) // (1 + (codes.size > _PART_ROWS))))
        first, *second = parallel_map(of_levels, halves)
        return first + second[0] if second else first

    def solve(self, X: Floats, means: Floats, found: Floats, tolerance: float) -> bool:
        """Improve the others' effects `found`, and make the `means` the largest one's effects."""
        absorber = self.absorber

        def pulled(rows: slice) -> Floats:
            sums = aligned_zeros(len(found) + 1, LANES)
            _add_pulls(
                X,
                self.weights,
                absorber._first,
                absorber._others,
                means,
                rows.start,
                rows.stop,
                sums,
            )
            return sums

        sums = np.sum(parallel_map(pulled, spans(len(X), max(_PART_ROWS, -(-len(X) // 2)))), axis=0)
        target, squares = sums[:-1], sums[-1] + 1e-26 * self.totals @ means**2

        def breach(residual: Floats) -> Floats:
            return np.sqrt((1 / self.diagonal) @ residual**2 / np.maximum(squares, 1e-300))

        residual = target - self.times(found) if found.any() else target.copy()
        first, way, before, vector = (
            breach(residual).max(),
            0.0,
            np.ones(LANES),
            aligned_zeros(*found.shape),
        )
        for step in range(_MOST_STEPS):
            if not (open_ := (left := breach(residual)) > tolerance).any():
                break
            if step == _PATIENCE and left.max() > _SLOW * first and self._factor():
                way = 0.0
            shaped = self.precondition(residual)
            size = np.einsum("ij,ij->j", residual, shaped)
            vector[:] = way = (shaped + way * (size / before)) * open_
            bent = self.times(vector)
            lengths = size * open_ / np.maximum(np.einsum("ij,ij->j", way, bent), 1e-300)
            found += way * lengths
            residual, before = residual - bent * lengths, np.maximum(size, 1e-300)
        return bool(breach(target - self.times(found, means)).max() <= 20 * tolerance)

    def _factor(self) -> bool:
        """Precondition by S itself from here on, if its factor is affordable."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee
        from scipy.sparse.linalg import splu

        starts, _, codes = self.absorber._sorted
        count, (categories, rows) = self.absorber._count, codes.shape
        weights = np.repeat(
            self._sorted_weights if len(self.weights) else np.ones(rows), categories
        )
        indices = codes.T.ravel().astype(np.int32)
        links = csr_array(
            (weights.copy(), indices.copy(), starts * categories), (len(self.totals), count)
        )
        links.sum_duplicates()
        if self.factored or np.sum(np.diff(links.indptr) ** 2.0) > _MOST_FACTOR_WORK / 300:
            return False
        own = diags_array(self.diagonal * 1.0)
        if categories > 1:
            each = csr_array(
                (np.sqrt(weights), indices, np.arange(rows + 1) * categories), (rows, count)
            )
            own = each.T @ each
        complement = csr_array(
            own - links.T @ (links / self.totals[:, None]) + diags_array(1e-9 * self.diagonal)
        )
        order = reverse_cuthill_mckee(complement, symmetric_mode=True)
        banded = complement[order][:, order]
        widths = np.arange(count) - np.minimum.reduceat(banded.indices, banded.indptr[:-1])
        if np.sum(widths**2.0) > _MOST_FACTOR_WORK:
            return False
        options = {"diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
        self.precondition, self.factored = (
            splu(complement.tocsc(), "MMD_AT_PLUS_A", **options).solve,
            True,
        )
        return True


def _on_span(job: Callable[[int, int], None], rows: slice) -> None:
    job(rows.start, rows.stop)


@kernel
def _sort(codes: Any, starts: Indices, order: Any) -> None:
    for code in codes:
        starts[np.intp(code) + 2] += 1
    for level in range(2, len(starts)):
        starts[level] += starts[level - 1]
    for i in range(len(codes)):
        slot = np.intp(codes[i]) + 1
        order[starts[slot]] = i
        starts[slot] += 1


@step_kernel
def _add_by_level(X: Floats, weights: Floats, codes: Any, sums: Floats) -> None:
    for i in range(len(X)):
        weight = weights[i] if len(weights) else 1.0
        for j in range(X.shape[1]):
            sums[codes[i], j] += weight * X[i, j]


@step_kernel
def _add_pulls(
    X: Floats,
    weights: Floats,
    first: Any,
    others: Any,
    means: Floats,
    start: int,
    stop: int,
    sums: Floats,
) -> None:
    """DᵀW(X − means), and in the last row the weighted squares of X − means."""
    last = np.uintp(len(sums) - 1)
    for i in range(np.uintp(start), np.uintp(stop)):
        weight = weights[i] if len(weights) else 1.0
        for j in range(X.shape[1]):
            gap = X[i, j] - means[first[i], j]
            sums[last, j] += weight * gap * gap
            for k in range(len(others)):
                sums[others[k, i], j] += weight * gap


@step_kernel
def _apply(
    starts: Indices,
    codes: Any,
    weights: Floats,
    totals: Floats,
    vectors: Floats,
    sums: Floats,
    means: Floats,
) -> None:
    for level in range(len(totals)):
        mean = spread(0.0)
        for k in range(len(codes)):
            for i in range(np.uintp(starts[level]), np.uintp(starts[level + 1])):
                mean = mean + spread(weights[i] if len(weights) else 1.0) * load(
                    vectors, codes[k, i], 0
                )
        mean = mean * spread(1 / totals[level])
        if len(means):
            store(means, level, 0, load(means, level, 0) - mean)
        for i in range(np.uintp(starts[level]), np.uintp(starts[level + 1])):
            gap = load(vectors, codes[0, i], 0) - mean
            for k in range(1, len(codes)):
                gap = gap + load(vectors, codes[k, i], 0)
            gap = gap * spread(weights[i] if len(weights) else 1.0)
            for k in range(len(codes)):
                store(sums, codes[k, i], 0, load(sums, codes[k, i], 0) + gap)


@step_kernel
def _subtract(
    X: Floats,
    first: Any,
    others: Any,
    means: Floats,
    found: Floats,
    left: Floats,
    offset: int,
    start: int,
    stop: int,
) -> None:
    for i in range(np.uintp(start), np.uintp(stop)):
        for j in range(X.shape[1]):
            gap = X[i, j] - means[first[i], j]
            for k in range(len(others)):
                gap -= found[others[k, i], j]
            left[i, np.uintp(offset + j)] = gap


@kernel
def _join(first: Any, second: Any, offset: int, parents: Indices) -> None:
    """Union and find. Afterwards each level's parent is the least level of its component."""
    for i in range(len(first)):
        a, b = np.intp(first[i]), offset + np.intp(second[i])
        while parents[a] != parents[b]:
            if parents[a] < parents[b]:
                a, b = b, a
            above, parents[a] = parents[a], parents[b]
            a = above
    for level in range(len(parents)):
        parents[level] = parents[parents[level]]

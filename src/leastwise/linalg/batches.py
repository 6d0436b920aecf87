"""Rows that come in batches, as the solvers on moments see them.

One pass gives the moments of each part, such as a fold. Only if a solver then finds that moments
have too few digits does one more pass give each part's QR factor, which answers for all of them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add
from typing import Any, TypeVar, cast

import numpy as np
from scipy.sparse import csr_array

from leastwise.linalg.arrays import Floats, Indices, Mask, frozen
from leastwise.linalg.jit import kernel
from leastwise.linalg.moments import Moments, merge, moments_of_groups
from leastwise.linalg.problem import Problem, Scaling
from leastwise.linalg.rows import LowParts, Mean, Rows, merge_roots

Result = TypeVar("Result")


@dataclass(frozen=True)
class Batch:
    """Some rows of a table, or all of them."""

    rows: Rows
    numbers: Indices  # Each row's place in the whole table, rising.
    labels: Indices  # The part that each row belongs to.
    low: LowParts | None = None

    def within(self, part: slice) -> "Batch":
        """A range of its rows, with their terms worked out."""
        rows, low = self.rows, self.low

        def own(inner: slice) -> Floats:
            assert low
            return low(slice(part.start + inner.start, part.start + inner.stop))

        some = rows.take(part)
        if rows.index is None:  # A view spares gathering them.
            weights, offsets = (
                None if a is None else a[part] for a in (rows.weights, rows.offsets)
            )
            some = replace(rows, X=rows.X[part], y=rows.y[part], weights=weights, offsets=offsets)
        return Batch(some.dense(), self.numbers[part], self.labels[part], low and own)

    def parts(self) -> dict[int, Indices]:
        present = np.bincount(self.labels).nonzero()[0].tolist()
        return {label: np.flatnonzero(self.labels == label) for label in present}


Pass = Callable[[Callable[[Batch], Any], Callable[[Any, Any], Any]], Any]
"""Applies a function to every batch, and merges the results two at a time, in order.

A result of None is left out. Both functions may be sent to other processes.
"""


@dataclass(frozen=True)
class KeyedSums:
    """Rows of `sums`, each under its key. Adding two adds up the rows that share a key."""

    keys: np.ndarray
    sums: Floats

    def reduced(self) -> "KeyedSums":
        """With each key once, in rising order."""
        if np.all(self.keys[1:] > self.keys[:-1]):
            return self
        if (
            self.keys.dtype.kind in "iu"
            and self.keys.min() >= 0
            and (size := int(self.keys.max()) + 1) <= len(self.keys)
        ):
            rows = self.sums.reshape(len(self.keys), -1)
            totals, seen = np.zeros((size, rows.shape[1])), np.zeros(size, bool)
            _add_by_key(
                self.keys.astype(np.intp),
                frozen(np.ascontiguousarray(rows, np.float64)),
                totals,
                seen,
            )
            return KeyedSums(np.flatnonzero(seen), totals[seen].reshape(-1, *self.sums.shape[1:]))
        keys, places = np.unique(self.keys, return_inverse=True)
        members = csr_array((np.ones(len(places)), (places, np.arange(len(places)))))
        return KeyedSums(keys, members @ self.sums)

    def __add__(self, other: "KeyedSums") -> "KeyedSums":
        return KeyedSums(np.r_[self.keys, other.keys], np.r_[self.sums, other.sums]).reduced()


@kernel
def _add_by_key(keys: Indices, rows: Floats, totals: Floats, seen: Mask) -> None:
    for i in range(len(keys)):
        seen[keys[i]] = True
        for j in range(rows.shape[1]):
            totals[keys[i], j] += rows[i, j]


class Parts:
    """The moments of each part that has rows, by its label."""

    def __init__(self, run: Pass) -> None:
        self.run = run
        found = run(_moments, partial(merge_keyed, add_by_name))
        self.sizes: dict[int, int] = {label: found[label]["rows"] for label in sorted(found)}
        self.moments: dict[int, Moments] = {label: found[label]["moments"] for label in self.sizes}

    @cached_property
    def roots(self) -> dict[int, Floats]:
        """R with RᵀR = the part's scatter."""
        means = {label: moments.mean for label, moments in self.moments.items()}
        return self.run(partial(_roots, means), merge_keyed_roots)

    def rows(self, labels: Iterable[int]) -> Rows:
        return cast(Rows, _Chosen(self, tuple(labels)))

    def problem(
        self, scaling: Scaling, labels: Iterable[int] | None = None, intercept: bool = True
    ) -> Problem:
        """The problem of some parts, or of all."""
        chosen = list(self.sizes if labels is None else labels)
        moments = merge([self.moments[k] for k in chosen])
        return Problem(self.rows(chosen), intercept, scaling, moments)


@dataclass(frozen=True)
class _Chosen:
    """Some parts' rows. It has those methods of `Rows` that do not need them to be at hand."""

    parts: Parts
    labels: tuple[int, ...]

    def __len__(self) -> int:
        return sum(self.parts.sizes[label] for label in self.labels)

    @property
    def width(self) -> int:
        return len(self.parts.moments[self.labels[0]].scatter) - 1

    def total(
        self, function: Callable[[Rows], Result], add: Callable[[Result, Result], Result]
    ) -> Result:
        return self.parts.run(partial(_of_chosen, function, self.labels), add)

    def squares_along(self, mean: Mean, combinations: Floats) -> Floats:
        left = self.root(mean) @ combinations
        return np.einsum("ij,ij->j", left, left)

    def root(self, mean: Mean) -> Floats:
        means = [self.parts.moments[label].mean for label in self.labels]
        gaps = np.array([own.weight**0.5 * own.minus(mean) for own in means])
        return merge_roots([*(self.parts.roots[label] for label in self.labels), gaps])


def derived_problem(
    rows: Rows, derive: Callable[[Rows], Rows], intercept: bool, scaling: Scaling
) -> Problem | None:
    """The problem of what `derive` makes of each batch of the rows; None if it leaves no row."""
    if isinstance(rows, Rows):
        return Problem(own, intercept, scaling) if len(own := derive(rows)) else None
    if not rows.total(partial(_of_derived, derive, lambda batch: len(batch.rows)), add):
        return None
    parts = Parts(partial(_over_derived, rows, derive))
    return parts.problem(scaling, intercept=intercept)


def _over_derived(rows: Rows, derive: Callable, function: Callable, merge: Callable) -> Any:
    return rows.total(partial(_of_derived, derive, function), merge)


def _of_derived(derive: Callable[[Rows], Rows], function: Callable, rows: Rows) -> Any:
    own = derive(rows)
    return function(Batch(own, own.positions(), np.zeros(len(own), np.intp))) if len(own) else None


def merge_all(results: Iterable[Any], merge: Callable[[Any, Any], Any]) -> Any:
    """The results other than None, merged in order. None if there is no other."""
    total = None
    for result in results:
        if result is not None:
            total = result if total is None else merge(total, result)
    return total


def add_by_name(first: dict, second: dict) -> dict:
    """The merge of a pass whose results are named sums."""
    return merge_keyed(add, first, second)


def merge_keyed(add: Callable[[Any, Any], Any], first: dict, second: dict) -> dict:
    """Every key of either, with the values of those in both added."""
    return first | {
        key: add(first[key], value) if key in first else value for key, value in second.items()
    }


def merge_keyed_roots(first: dict, second: dict) -> dict:
    """The merge of a pass whose results are triangular factors, by key."""
    return merge_keyed(lambda *both: merge_roots(list(both)), first, second)


def _moments(batch: Batch) -> dict[int, dict[str, Any]]:
    parts = batch.parts()
    moments = moments_of_groups(batch.rows, list(parts.values()))
    return {k: {"rows": len(parts[k]), "moments": m} for k, m in zip(parts, moments, strict=True)}


def _roots(means: dict[int, Mean], batch: Batch) -> dict[int, Floats]:
    return {k: batch.rows.take(members).root(means[k]) for k, members in batch.parts().items()}


def _of_chosen(function: Callable[[Rows], Any], labels: tuple[int, ...], batch: Batch) -> Any:
    members = np.flatnonzero(np.isin(batch.labels, labels))
    return function(batch.rows.take(members)) if len(members) else None

"""The rows that a method is fitted on, and the few ways in which it may ask about them.

A method that asks only in these ways works in an estimator, in each fold of a comparison, and on a
table of any size. This class holds its rows in memory, which is the case of a single batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal

import numpy as np

from leastwise.errors import InputError
from leastwise.features.design import Design
from leastwise.features.prepared import Prepared
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.batches import Batch, derived_problem, merge_all
from leastwise.linalg.moments import column_moments, merge, moments_of_groups
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import LowParts, Rows
from leastwise.linalg.sparse import SparseRows
from leastwise.linalg.threads import spans
from leastwise.tuning.folds import DEFAULT_FOLDS, Folds, shuffled_folds
from leastwise.tuning.held_out import MOST_CELLS_OF_MOMENTS, Fold, Validation, validate_columns

_FILLED_CELLS = 1 << 19  # Of sparse rows, at a time.
Units = Literal["cluster", "serial"] | None
"""What a pass labels rows by: their group, or their place in the order of the rows."""


@dataclass(frozen=True)
class Training:
    """The rows of one fit. `prepared` has those at hand: all of them here, else a sample.

    `groups` and `numbers` have an entry for each row at hand. Where rows are `ordered`, neighbours
    share their errors. A `rough` fit is only for predicting, and needs no more than five digits.
    Each of the `categories` is a set of indicator columns.
    """

    design: Design
    prepared: Prepared
    groups: Indices | None = None
    split: Callable[[], Folds] | None = None
    names: Sequence[str] | None = None
    numbers: Indices | None = None
    ordered: bool = False
    rough: bool = False
    categories: Sequence[tuple[int, ...]] = ()

    in_memory: ClassVar[bool] = True

    def __len__(self) -> int:
        return len(self.prepared.rows)

    @property
    def input_names(self) -> list[str]:
        width = self.prepared.inputs.width
        return [f"x{j}" for j in range(width)] if self.names is None else list(self.names)

    @property
    def usual_errors(self) -> str:
        return "cluster" if self.groups is not None else "serial" if self.ordered else "robust"

    @property
    def low_parts(self) -> LowParts | None:
        return None if self.rough else self.prepared.low_parts

    @property
    def rows(self) -> Rows:
        """All of them, which may be only a pass away."""
        return self.prepared.rows

    @cached_property
    def problem(self) -> Problem:
        """That of all the rows."""
        return self.prepared.problem()

    @cached_property
    def folds(self) -> Folds:
        """Among the rows at hand."""
        size = len(self.prepared.rows)
        return self.split() if self.split else shuffled_folds(size, DEFAULT_FOLDS, 0, self.groups)

    def part(self, rows: Indices) -> "Training":
        """Some of the rows at hand, through a feature map that is learned from them alone."""
        prepared = self.design.prepare(self.prepared.inputs.take(rows))
        groups = None if self.groups is None else self.groups[rows]
        return Training(self.design, prepared, groups, rough=True, categories=self.categories)

    def at_hand(self) -> Batch:
        rows = self.prepared.rows
        numbers = np.arange(len(rows)) if self.numbers is None else self.numbers
        return Batch(rows, numbers, np.zeros(len(rows), np.intp), self.low_parts)

    def run(
        self, function: Callable[[Batch], Any], merge: Callable[[Any, Any], Any], by: Units = None
    ) -> Any:
        """A `Pass` over all the rows."""
        batch = self.at_hand()
        rows, numbers = batch.rows, batch.numbers
        labels = (
            batch.labels
            if by is None
            else self.clusters()
            if by == "cluster"
            else np.arange(len(self))
        )
        if not isinstance(rows, SparseRows):
            return function(Batch(rows, numbers, labels, batch.low))
        parts = spans(len(rows), max(_FILLED_CELLS // rows.width, rows.width // 2))
        batches = (Batch(rows.take(part).dense(), numbers[part], labels[part]) for part in parts)
        return merge_all(map(function, batches), merge)

    def clusters(self) -> Indices:
        if self.groups is None:
            raise InputError('errors="cluster" needs groups=, with a label for each training row.')
        return self.groups

    def validation(self, relearn: bool = True, lazy: bool = False) -> Validation:
        """Folds of all the rows. With `relearn`, each learns the feature map anew."""
        prepared, folds = self.prepared, self.folds
        if self.design.learn is None or not relearn:
            return validate_columns(
                prepared.rows, folds, prepared.intercept, prepared.scaling, lazy
            )

        def fold(number: int) -> Fold:
            others = self.part(folds.train(number)).prepared
            return Fold(others.problem(), others.expand(prepared.inputs.take(folds.tests[number])))

        return Validation(self.problem, len(folds), fold)

    def chunks(self, most: int) -> tuple[int, Callable[[Indices], Problem]]:
        """The count of some random chunks of whole groups, and the problem of any set of them."""
        prepared, rows = self.prepared, self.prepared.rows
        chunks = shuffled_folds(len(rows), most, 0, self.groups).tests
        tall = (
            not isinstance(rows, SparseRows)
            and 2 * rows.width < len(rows)
            and len(chunks) * rows.width**2 <= MOST_CELLS_OF_MOMENTS
        )
        parts = moments_of_groups(rows, chunks) if tall else None

        def problem_of(chosen: Indices) -> Problem:
            members = rows.take(np.concatenate([chunks[k] for k in chosen]))
            moments = merge([parts[k] for k in chosen]) if parts else None
            return Problem(members, prepared.intercept, prepared.scaling, moments)

        return len(chunks), problem_of

    @cached_property
    def raw_moments(self) -> tuple[Floats, Floats]:
        """The means and standard deviations of the raw terms, and then of the target."""
        return column_moments(self.prepared.raw_rows())


@dataclass(frozen=True, kw_only=True)
class Reweighted(Training):
    """The rows of a `source`, with the targets and weights that `derive` gives them."""

    source: Training
    derive: Callable[[Rows], Rows]

    @classmethod
    def of(cls, source: Training, derive: Callable[[Rows], Rows]) -> "Reweighted":
        own = {field.name: getattr(source, field.name) for field in fields(Training)}
        return cls(**own, source=source, derive=derive)

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def problem(self) -> Problem:
        found = derived_problem(self.source.rows, self.derive, self.prepared.intercept, True)
        assert found
        return found

    def run(
        self, function: Callable[[Batch], Any], merge: Callable[[Any, Any], Any], by: Units = None
    ) -> Any:
        return self.source.run(partial(_on_derived, self.derive, function), merge, by)


def _on_derived(
    derive: Callable[[Rows], Rows], function: Callable[[Batch], Any], batch: Batch
) -> Any:
    return function(replace(batch, rows=derive(batch.rows)))

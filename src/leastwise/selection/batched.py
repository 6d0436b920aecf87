"""The rows of a large table as a method sees them: a sample at hand, and the rest in passes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Protocol

import numpy as np

from leastwise.columns.census import usable_batch
from leastwise.columns.encoding import Encoder
from leastwise.columns.labelled import Labelled
from leastwise.features.basis import Basis
from leastwise.io.batches.partitions import batch_rows
from leastwise.io.passes import Partitioned
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import Table
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.batches import Batch, Parts, merge_all
from leastwise.linalg.moments import merge as merge_moments
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import spans
from leastwise.maps.transform import InputTransform
from leastwise.model.random_effects import RandomEffects
from leastwise.model.target import TargetScale
from leastwise.selection.fitting import fitted_rows
from leastwise.selection.schemes import FoldRule
from leastwise.training import Training, Units
from leastwise.tuning.held_out import Fold, Validation

MOST_CELLS_IN_FLIGHT = 1 << 24  # Each batch in flight holds the sums of every part or cluster.
_SERIAL_BLOCKS = 2000
Labeller = Callable[[Labelled], Indices]


class Sampled(Protocol):
    """A table with so many usable `rows`, and a `sample` of them."""

    @property
    def source(self) -> Partitioned: ...
    @property
    def rows(self) -> int: ...
    @property
    def sample(self) -> Labelled: ...


class Steps(Protocol):
    """The way from a batch's cells to the rows that a solver sees."""

    @property
    def plan(self) -> ColumnPlan: ...
    def apply(
        self, labels: Labeller, function: Callable, merge: Callable, cells: Table, first: int
    ) -> Any: ...


@dataclass(frozen=True)
class Preparation:
    """The steps from a batch's cells to the rows that a solver sees."""

    plan: ColumnPlan
    encoder: Encoder
    inputs: InputTransform
    basis: Basis
    target: TargetScale
    effects: RandomEffects
    mean_weight: float
    aside: Indices | None

    def apply(
        self, labels: Labeller, function: Callable, merge: Callable, cells: Table, first: int
    ) -> Any:
        data = usable_batch(cells, first, self.plan, self.aside)[0]
        # Indicators and feature maps can make a batch many times wider than its cells.
        size = 3 * batch_rows(self.basis.size(len(self.inputs.names(self.encoder.terms)))) // 2
        parts = (data.take(part) for part in spans(len(data), size))
        batches = (Batch(self._rows(part), part.places, labels(part)) for part in parts)
        return merge_all(map(function, batches), merge)

    def _rows(self, data: Labelled) -> Rows:
        X = self.basis.expand(self.inputs.apply(self.encoder.transform(data.frame)))
        weights = None if data.weights is None else data.weights / self.mean_weight
        return fitted_rows(X, replace(data, weights=weights), self.target, self.effects)


@dataclass(frozen=True, kw_only=True)
class BatchedTraining(Training):
    """`Training` on all the rows of a table. One pass gives the moments of every part of `rule`.

    Each part is cut into `cuts` chunks. `found` keeps those moments, for copies too.
    """

    table: Sampled
    steps: Steps
    rule: FoldRule
    cuts: int
    found: list[Parts] = field(default_factory=list)

    in_memory: ClassVar[bool] = False

    def __len__(self) -> int:
        return self.table.rows

    @property
    def low_parts(self) -> None:
        return None

    @property
    def parts(self) -> Parts:
        if not self.found:
            labels = partial(self.rule.labels, chunks=self.cuts)
            self.found.append(Parts(partial(_run, self.table.source, self.steps, labels)))
        return self.found[0]

    @property
    def rows(self) -> Rows:
        return self.problem.rows

    @cached_property
    def problem(self) -> Problem:
        return self.parts.problem(self.prepared.scaling, None, self.prepared.intercept)

    def run(self, function: Callable[[Batch], Any], merge: Callable, by: Units = None) -> Any:
        labels: Labeller = FoldRule().labels
        if by == "serial":
            order = self.table.sample.order()
            edges = order[np.arange(1, _SERIAL_BLOCKS) * len(order) // _SERIAL_BLOCKS]
            labels = FoldRule(edges=edges).labels
        elif by == "cluster":
            # Where groups may be too many to hold, they are merged at random.
            few = 2 * (self.clusters().max() + 1) < len(self.table.sample)
            most = MOST_CELLS_IN_FLIGHT // (self.prepared.rows.width + 1)
            labels = partial(_hashed_groups, 1 << 62 if few or self.table.rows <= most else most)
        return _run(self.table.source, self.steps, labels, function, merge)

    def validation(self, relearn: bool = True, lazy: bool = False) -> Validation:
        """The feature map is always the sample's."""
        parts, chunks = self.parts, self._gathered(lambda label: label // self.cuts)
        splits = self.rule.splits(chunks)

        def fold(number: int) -> Fold:
            others, own = splits[number]
            train, held = [label for part in others for label in chunks[part]], chunks[own]
            moments = merge_moments([parts.moments[label] for label in held])
            return Fold(
                parts.problem(self.prepared.scaling, train, self.prepared.intercept),
                parts.rows(held),
                moments,
            )

        return Validation(self.problem, len(splits), fold)

    def chunks(self, most: int) -> tuple[int, Callable[[Indices], Problem]]:
        # A group's rows lie in every stretch of time, and must stay together.
        period = self.rule.count * self.cuts if self.rule.grouped else max(self.parts.sizes) + 1
        chunks = list(self._gathered(lambda label: label % period).values())

        def problem_of(chosen: Indices) -> Problem:
            return self.parts.problem(
                self.prepared.scaling,
                (k for c in chosen for k in chunks[c]),
                self.prepared.intercept,
            )

        return len(chunks), problem_of

    @cached_property
    def raw_moments(self) -> tuple[Floats, Floats]:
        """The raw terms are linear in the fitted ones, so theirs follow from the scatter."""
        problem, basis = self.problem, self.prepared.basis
        mean, scatter = problem.mean.point, problem.scatter
        if basis.raw() is basis:
            return mean, np.sqrt(scatter.diagonal() / problem.weight)
        to_raw = self.prepared.raw_coefficients(problem.centre, np.eye(len(mean)))
        from_raw = np.linalg.inv(to_raw)
        variances = np.einsum("ij,ij->j", from_raw[1:, 1:], scatter[:-1, :-1] @ from_raw[1:, 1:])
        spreads = np.sqrt(np.r_[np.maximum(variances, 0.0), problem.total] / problem.weight)
        return np.r_[from_raw[0, 1:], mean[-1]], spreads

    def _gathered(self, key: Callable[[int], int]) -> dict[int, list[int]]:
        gathered: dict[int, list[int]] = {}
        for label in self.parts.sizes:
            gathered.setdefault(key(label), []).append(label)
        return gathered


def _run(
    source: Partitioned, steps: Steps, labels: Labeller, function: Callable, merge: Callable
) -> Any:
    job = partial(steps.apply, labels, function, merge)
    return source.total("Fitting the winner on all rows", job, merge, steps.plan)


def _hashed_groups(most: int, data: Labelled) -> Indices:
    return data.fingerprints() % most

"""A table to learn from: some rows at hand, and all of them a pass away."""

from dataclasses import dataclass, field, replace

import numpy as np

from leastwise.columns.census import Census, recount, take_census
from leastwise.columns.encoding import Encoder
from leastwise.columns.extremes import Extremes, extremes_in_batches, extremes_in_memory
from leastwise.columns.labelled import (
    Labelled,
    check_enough,
    check_target,
    dropped_notes,
    in_time_order,
    labelled,
)
from leastwise.columns.roles import (
    ColumnOverrides,
    no_targets,
    no_weights,
    plan_columns,
    planned_frame,
)
from leastwise.columns.sampling import search_size
from leastwise.columns.tally import Tally
from leastwise.io.passes import Partitioned
from leastwise.io.plan import ColumnPlan
from leastwise.io.reading import without_codes
from leastwise.io.table import Table
from leastwise.linalg.arrays import Indices
from leastwise.notes import Note

_FEWEST_RUN_ROWS = 200


@dataclass(frozen=True)
class TrainingTable:
    """The usable `rows` of a table, with the `tally` and the target's range of all of them.

    `at_hand` is all of them, unless they are very many. `sample` is what the search can afford,
    and `runs` has stretches of neighbouring rows. The rows at the places `aside` are wild.
    """

    source: Partitioned
    rows: int
    ends: tuple[float, float]
    mean_weight: float  # Of the weights as given.
    tally: Tally
    encoder: Encoder
    at_hand: Labelled
    sample: Labelled
    runs: Labelled
    notes: list[Note]
    aside: Indices = field(default_factory=lambda: np.empty(0, np.intp))

    def __post_init__(self) -> None:
        object.__setattr__(self, "sample", replace(self.sample, encoder=self.encoder))

    @property
    def in_memory(self) -> bool:
        return len(self.at_hand) == self.rows

    def replanned(self, plan: ColumnPlan) -> "TrainingTable":
        """With a time or groups that were found, or with fewer inputs."""
        if plan == self.sample.plan:
            return self
        at_hand, sample, runs = (
            in_time_order(replace(data, plan=plan))
            for data in (self.at_hand, self.sample, self.runs)
        )
        encoder = self.encoder
        if plan.inputs != self.sample.plan.inputs:
            encoder = Encoder.from_tally(self.tally, plan, at_hand.frame, at_hand.weights)
        return replace(self, encoder=encoder, at_hand=at_hand, sample=sample, runs=runs)


def read_training(
    source: Partitioned, overrides: ColumnOverrides, seed: int, keep_extremes: bool = False
) -> TrainingTable:
    check_target(source.target, source.head)
    if (whole := source.whole) is None:
        census = take_census(source, overrides, seed)
        table = _from_batches(source, census, seed)
        if keep_extremes:
            return table
        found = extremes_in_batches(source, table.at_hand, table.tally, table.ends)
        if found.notes or found.plan != census.plan:
            table = _from_batches(source, recount(source, census, found.plan, found.aside), seed)
        return replace(table, notes=table.notes + found.notes, aside=found.aside)
    data, notes = read_labelled(whole, source.target, overrides)
    found = Extremes(data.plan) if keep_extremes else extremes_in_memory(data, whole)
    if found.notes or found.plan != data.plan:
        whole = without_codes(replace(whole, frame=planned_frame(whole, data.plan)), found.plan)
        data, notes = _ordered(whole, found.plan, found.aside)
    return replace(_held(source, data, notes + found.notes, seed), aside=found.aside)


def read_labelled(
    table: Table, target: str | None, overrides: ColumnOverrides
) -> tuple[Labelled, list[Note]]:
    """The usable rows of a table in memory, in time order if there is a time, and notes on them."""
    check_target(target, table)
    return _ordered(table, plan_columns(table, target, overrides))


def _ordered(
    table: Table, plan: ColumnPlan, aside: Indices | None = None
) -> tuple[Labelled, list[Note]]:
    data, notes = labelled(table, plan, aside)
    check_enough(len(data), table.source)
    return in_time_order(data), [*table.notes, *notes]


def _held(source: Partitioned, data: Labelled, notes: list[Note], seed: int) -> TrainingTable:
    tally = Tally.of(data.frame, data.plan, data.weights)
    encoder = Encoder.from_tally(tally, data.plan, data.frame, data.weights)
    sample = data.thinned(search_size(len(encoder.terms)), seed)
    ends = float(data.y.min()), float(data.y.max())
    return TrainingTable(source, len(data), ends, 1.0, tally, encoder, data, sample, data, notes)


def _from_batches(source: Partitioned, census: Census, seed: int) -> TrainingTable:
    totals, draw, plan, rows = census.totals, census.draw, census.plan, census.totals["rows"]
    if not rows:
        raise (no_weights if totals["idle"] else no_targets)(source.name, plan)
    check_enough(rows, source.name)
    notes = [*census.notes, *dropped_notes(totals["unlabelled"], totals["idle"])]
    drawn, mean_weight = Labelled.joined(totals["drawn"]), float(totals["weight"] / rows)
    weights = None if drawn.weights is None else drawn.weights / mean_weight
    drawn = replace(drawn, plan=plan, weights=weights)
    if len(drawn) == rows <= draw.size:  # Few of its rows are usable.
        return _held(source, in_time_order(drawn), notes, seed)

    chosen = np.flatnonzero(draw.for_search(drawn.places))
    chosen = chosen[np.argsort(draw.keys(drawn.places[chosen]), kind="stable")[: draw.size]]
    sample = drawn.take(np.sort(chosen))
    encoder = Encoder.from_tally(totals["tally"], plan, sample.frame, sample.weights)
    sample = in_time_order(drawn.take(np.sort(chosen[: search_size(len(encoder.terms))])))
    runs = drawn.take(np.flatnonzero(draw.in_runs(drawn.places)))
    runs = runs if len(runs) >= _FEWEST_RUN_ROWS else sample
    figures = rows, (float(min(totals["ends"])), float(max(totals["ends"]))), mean_weight
    return TrainingTable(source, *figures, totals["tally"], encoder, sample, sample, runs, notes)

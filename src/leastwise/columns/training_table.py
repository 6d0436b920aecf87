"""A table to learn from: some rows at hand, and all of them a pass away."""

from dataclasses import dataclass

import numpy as np

from leastwise.columns.census import take_census
from leastwise.columns.encoding import Encoder
from leastwise.columns.labelled import (
    Labelled,
    check_enough,
    check_target,
    dropped_notes,
    in_time_order,
    labelled,
)
from leastwise.columns.roles import ColumnOverrides, no_targets, no_weights, plan_columns
from leastwise.columns.sampling import search_size
from leastwise.io.batches.excerpts import stacked
from leastwise.io.passes import Partitioned
from leastwise.io.table import Table
from leastwise.notes import Note

_FEWEST_RUN_ROWS = 200


@dataclass(frozen=True)
class TrainingTable:
    """The usable `rows` of a table, with the encoding and the target's range of all of them.

    `at_hand` is all of them, unless they are very many. `sample` is what the search can afford,
    and `runs` has stretches of neighbouring rows.
    """

    source: Partitioned
    rows: int
    ends: tuple[float, float]
    mean_weight: float  # Of the weights as given.
    encoder: Encoder
    at_hand: Labelled
    sample: Labelled
    runs: Labelled
    notes: list[Note]

    @property
    def in_memory(self) -> bool:
        return len(self.at_hand) == self.rows


def read_training(source: Partitioned, overrides: ColumnOverrides, seed: int) -> TrainingTable:
    check_target(source.target, source.head)
    if source.whole is None:
        return _from_batches(source, overrides, seed)
    return _held(source, *read_labelled(source.whole, source.target, overrides), seed)


def read_labelled(
    table: Table, target: str | None, overrides: ColumnOverrides
) -> tuple[Labelled, list[Note]]:
    """The usable rows of a table in memory, in time order if there is a time, and notes on them."""
    check_target(target, table)
    data, notes = labelled(table, plan_columns(table, target, overrides))
    check_enough(len(data), table.source)
    return in_time_order(data), [*table.notes, *notes]


def _held(source: Partitioned, data: Labelled, notes: list[Note], seed: int) -> TrainingTable:
    encoder = Encoder.fit(data.frame, data.plan, data.weights)
    sample = data.thinned(search_size(len(encoder.terms)), seed)
    ends = float(data.y.min()), float(data.y.max())
    return TrainingTable(source, len(data), ends, 1.0, encoder, data, sample, data, notes)


def _from_batches(source: Partitioned, overrides: ColumnOverrides, seed: int) -> TrainingTable:
    census = take_census(source, overrides, seed)
    totals, draw, plan, rows = census.totals, census.draw, census.plan, census.totals["rows"]
    if not rows:
        raise (no_weights if totals["idle"] else no_targets)(source.name, plan)
    check_enough(rows, source.name)
    notes = [*census.notes, *dropped_notes(totals["unlabelled"], totals["idle"])]
    parts, mean_weight = totals["drawn"], float(totals["weight"] / rows)
    y, places = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("y", "places")
    )
    weights = np.concatenate([p.weights for p in parts]) / mean_weight if plan.weights else None
    drawn = Labelled(plan, stacked([part.frame for part in parts]), y, weights, places)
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
    return TrainingTable(source, *figures, encoder, sample, sample, runs, notes)

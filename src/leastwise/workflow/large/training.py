"""A large table to learn from: its samples at hand, and all its rows a pass away."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leastwise.features.basis import Basis
from leastwise.linalg.batches import Batch, Pass
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import spans
from leastwise.tables.batches.partitions import batch_rows
from leastwise.tables.encoding import Encoder
from leastwise.tables.plan import ColumnPlan
from leastwise.tables.roles import no_targets, no_weights
from leastwise.tables.table import Table
from leastwise.workflow.data import Labelled, check_enough, dropped_notes, in_time_order
from leastwise.workflow.encoded import Encoded
from leastwise.workflow.guard import Guard
from leastwise.workflow.large.census import take_census, usable_batch
from leastwise.workflow.large.folds import Parting
from leastwise.workflow.large.passes import Batched, merge_all
from leastwise.workflow.options import Options
from leastwise.workflow.predictor import check_terms, encode
from leastwise.workflow.view import View
from leastwise.workflow.winner import Whole, search_size

_FEWEST_RUN_ROWS = 200


@dataclass(frozen=True)
class Recipe:
    """From a batch's cells to the rows that a solver sees."""

    plan: ColumnPlan
    encoder: Encoder
    guard: Guard
    view: View
    basis: Basis
    mean_weight: float | None  # None gives every row the weight 1.
    parting: Parting

    def batch(self, data: Labelled) -> Batch:
        X = self.basis.expand(self.view.apply(self.encoder.transform(data.frame)))
        weighted = data.weights is not None and self.mean_weight is not None
        weights = data.row_weights() / (self.mean_weight or 1.0) if weighted else None
        rows = Rows(X, self.guard.working(data.y), weights)
        return Batch(rows, data.places, self.parting.labels(data))


@dataclass(frozen=True)
class Large:
    """`sample` is for the search, `runs` for telling whether neighbours share their errors."""

    table: Batched
    rows: int
    least: float
    most: float
    mean: float
    mean_weight: float
    encoder: Encoder
    sample: Labelled
    runs: Labelled

    def __len__(self) -> int:
        return self.rows

    @property
    def searched(self) -> Encoded:
        return Encoded.of(self.sample)

    def encoded(self, log: bool) -> Encoded:
        """The sample, in the encoding and within the ranges of all rows."""
        X = encode(self.encoder, self.sample.frame)
        return Encoded(self.sample, self.encoder, X, log, (self.least, self.most))

    def passes(self, recipe: Recipe, stage: str) -> Pass:
        def run(function: Callable[[Batch], Any], merge: Callable[[Any, Any], Any]) -> Any:
            apply = partial(_apply, recipe, function, merge)
            return self.table.total(stage, apply, merge, recipe.plan)

        return run


def read_large(table: Batched, options: Options) -> tuple[Large | Whole, list[str]]:
    """The table, and notes on the reading. If few of its rows are usable, they are simply held."""
    census = take_census(table, options)
    count, draw, plan = census.count, census.draw, census.plan
    if count.tally is None:
        raise (no_weights if count.idle else no_targets)(table.name, plan)
    check_enough(count.rows, table.name)
    notes = [*census.notes, *dropped_notes(count.unlabelled, count.idle)]
    drawn = replace(count.gathered(), plan=plan)
    if len(drawn) == count.rows <= draw.size:
        return Whole.of(in_time_order(drawn), options.seed), notes

    chosen = np.flatnonzero(draw.for_search(drawn.places))
    chosen = chosen[np.argsort(draw.keys(drawn.places[chosen]), kind="stable")[: draw.size]]
    sample = drawn.take(np.sort(chosen))
    encoder = Encoder.from_tally(count.tally, plan, sample.frame, sample.weights)
    check_terms(encoder)
    sample = in_time_order(drawn.take(np.sort(chosen[: search_size(len(encoder.terms))])))
    runs = drawn.take(np.flatnonzero(draw.in_runs(drawn.places)))
    mean = float(np.clip(count.weighted_target / count.weight, count.least, count.most))
    figures = count.rows, count.least, count.most, mean, count.weight / count.rows
    runs = runs if len(runs) >= _FEWEST_RUN_ROWS else sample
    return Large(table, *figures, encoder, sample, runs), notes


def _apply(recipe: Recipe, function: Callable, merge: Callable, cells: Table, first: int) -> Any:
    data = usable_batch(cells, first, recipe.plan)[0]
    # Indicators and feature maps can make a batch many times wider than its cells.
    size = 3 * batch_rows(recipe.basis.size(len(recipe.encoder.terms))) // 2
    results = (function(recipe.batch(data.take(part))) for part in spans(len(data), size))
    return merge_all(results, merge)

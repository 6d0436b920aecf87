"""The random effects of a table in batches, from one pass that sums a pilot's residuals.

The sums are kept for each combination of levels in each part of the folds. So every fold's effects
come from all the table's rows that it may train on, however few of a level's are in the sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np
import polars as pl

from leastwise.columns.census import usable_batch
from leastwise.columns.encoding import Encoder
from leastwise.columns.labelled import Labelled
from leastwise.columns.training_table import TrainingTable
from leastwise.io.limits import SAMPLE_ROWS
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import Table
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import spans
from leastwise.maps.screening import Screening
from leastwise.model.random_effects import RandomEffects
from leastwise.selection.pilot import Component, Pilot, effects_of, fit_pilot, possible_components
from leastwise.selection.schemes import FoldRule

# Where a sample has fewer rows to a level, it cannot tell a level's effect from an input's.
_ROWS_PER_LEVEL = 3
_BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class PooledEffects:
    """For each scale of the target: its components over the cells, and their mean residuals."""

    scales: dict[bool, tuple[list[Component], Floats]]
    weights: Floats
    parts: Indices
    trains: list[list[int]]

    def of_fold(self, fold: int | None, log: bool) -> RandomEffects:
        """Those of a fold's training rows, or of all."""
        if log not in self.scales:
            return RandomEffects()
        counted = True if fold is None else np.isin(self.parts, self.trains[fold])
        return effects_of(*self.scales[log], self.weights * counted)


@dataclass(frozen=True)
class _Cells:
    """Frames of keys and sums. They are summed by key whenever they have doubled."""

    frames: list[pl.DataFrame]

    def summed(self) -> pl.DataFrame:
        frame = pl.concat(self.frames)
        keys = [name for name in frame.columns if name.startswith("key")]
        return frame.group_by(keys, maintain_order=True).sum()

    def __add__(self, other: "_Cells") -> "_Cells":
        both = _Cells(self.frames + other.frames)
        doubled = sum(map(len, both.frames)) > 2 * len(both.frames[0])
        return _Cells([both.summed()]) if doubled else both


def pool_effects(table: TrainingTable, rule: FoldRule, scales: Sequence[bool]) -> PooledEffects:
    data, encoder = _pilot_rows(table).net(), table.encoder
    X = encoder.transform(data.frame)
    pilots = {}
    for log in scales:
        screening = Screening(
            encoder.terms, Rows(X, np.log(data.y) if log else data.y, data.weights)
        )
        if found := fit_pilot(data, encoder, screening):
            pilots[log] = found
    if not pilots:
        return PooledEffects({}, np.empty(0), np.empty(0, np.intp), [])
    keyed = {own.column: own for _, components in pilots.values() for own in components}
    light = [
        replace(c, factor=replace(c.factor, codes=np.empty(0, int)), names=None)
        for c in keyed.values()
    ]
    curves = {log: pilot for log, (pilot, _) in pilots.items()}
    job = partial(_cells, data.plan, table.aside, encoder, curves, light, rule)
    cells = table.source.total("Summing by level", job, add, data.plan).summed()
    over = {own.column: own.over(cells[f"key {k}"]) for k, own in enumerate(light)}
    weights, by_scale = cells["weight"].to_numpy(), {}
    for log, (_, components) in pilots.items():
        placed = [_with_prior(over[own.column], own) for own in components]
        by_scale[log] = placed, cells[f"sum {log}"].to_numpy() / weights
    parts = cells["key"].to_numpy()
    splits = rule.splits(np.unique(rule.labels(table.sample)).tolist())
    return PooledEffects(
        by_scale, weights / table.mean_weight, parts, [train for train, _ in splits]
    )


def _with_prior(component: Component, tuned: Component) -> Component:
    codes, size = component.factor.codes, component.factor.size
    return replace(component, factor=replace(tuned.factor, codes=codes, size=size))


def _pilot_rows(table: TrainingTable) -> Labelled:
    """The sample or, where it holds few rows of each level, all the rows of some levels."""
    sample = table.sample
    many = [c for c in possible_components(sample, table.encoder) if c.names is not None]
    finest = max(many, key=lambda component: component.factor.size, default=None)
    if not finest or _ROWS_PER_LEVEL * finest.factor.size <= len(sample) or sample.plan.time:
        return sample
    job = partial(_whole_levels, sample.plan, table.aside, finest, SAMPLE_ROWS / table.rows)
    found = table.source.total("Sampling levels", job, add, sample.plan)
    if not found:
        return sample
    data = Labelled.joined(found).thinned(2 * SAMPLE_ROWS, 0)
    return data if data.weights is None else replace(data, weights=data.weights / table.mean_weight)


def _whole_levels(
    plan: ColumnPlan, aside: Indices | None, own: Component, share: float, cells: Table, first: int
) -> list[Labelled] | None:
    data = usable_batch(cells, first, plan, aside)[0]
    chosen = np.flatnonzero(own.keys(data.frame).hash().to_numpy() / 2**64 < share)
    return [data.take(chosen).detached()] if len(chosen) else None


def _cells(
    plan: ColumnPlan,
    aside: Indices | None,
    encoder: Encoder,
    pilots: dict[bool, Pilot],
    components: list[Component],
    rule: FoldRule,
    cells: Table,
    first: int,
) -> _Cells | None:
    if not len(data := usable_batch(cells, first, plan, aside)[0]):
        return None
    weights = (data := data.net()).row_weights()
    sums = {log: np.log(data.y) if log else data.y.copy() for log in pilots}
    for part in spans(len(data), _BLOCK_ROWS):
        X = encoder.transform(data.frame[part])
        for log, pilot in pilots.items():
            sums[log][part] -= pilot.predict(X)
    columns = {f"key {k}": own.keys(data.frame) for k, own in enumerate(components)}
    columns |= {"key": pl.Series(rule.labels(data), dtype=pl.Int16), "weight": pl.Series(weights)}
    columns |= {f"sum {log}": pl.Series(weights * left) for log, left in sums.items()}
    return _Cells([_Cells([pl.DataFrame(columns)]).summed()])

"""The labelled rows that a comparison learns from, or that a model is scored on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.inputs import read_values, read_weights
from leastwise.linalg.arrays import Floats, Indices
from leastwise.tables.dataset import Dataset, load_dataset
from leastwise.tables.names import quote_all
from leastwise.tables.plan import ColumnPlan
from leastwise.tables.reading import Source, Table
from leastwise.tables.roles import labelled_rows, plan_columns
from leastwise.tables.table import column_of
from leastwise.text import counted
from leastwise.workflow.options import Options

FEWEST_ROWS = 5


@dataclass(frozen=True)
class Labelled:
    """Rows with a target and a positive weight. The weights have a mean of 1 over the table."""

    plan: ColumnPlan
    frame: pl.DataFrame
    y: Floats
    weights: Floats | None
    places: Indices  # Each row's position in the table as it was read.

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices | slice) -> "Labelled":
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(self.plan, self.frame[rows], self.y[rows], weights, self.places[rows])

    @property
    def least(self) -> float:
        return float(self.y.min())

    @property
    def mean(self) -> float:
        """The weighted mean of the target; exact for a constant one."""
        return float(self.y[0] + np.average(self.y - self.y[0], weights=self.weights))

    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def codes(self, name: str | None) -> Indices | None:
        """A column's values as ranks from 0, equal where they are equal."""
        if name is None:
            return None
        return column_of(self.frame, name).rank("dense").to_numpy().astype(np.intp) - 1


def usable_rows(table: Table, plan: ColumnPlan, whole: bool = True) -> tuple[Labelled, int, int]:
    """The usable rows with their weights as given, and how many lack a target or a weight."""
    frame, y, weights, unlabelled = labelled_rows(table, plan, whole)
    assert plan.target is not None
    places = column_of(table.frame, plan.target).is_not_null().arg_true().to_numpy()
    y = read_values(y, "The target") if len(y) else y
    data, idle = Labelled(plan, frame, y, weights, places.astype(np.intp)), 0
    if weights is not None and (idle := int(np.sum(weights == 0))):
        data = data.take(weights.nonzero()[0])
    return data, unlabelled, idle


def dropped_notes(unlabelled: int, idle: int) -> list[str]:
    kinds = (unlabelled, "with no target"), (idle, "of weight zero")
    return [f"Dropped {counted(count, 'row')} {kind}." for count, kind in kinds if count]


def labelled(table: Table, plan: ColumnPlan) -> tuple[Labelled, list[str]]:
    """The usable rows, and a note on each kind that was left out."""
    data, unlabelled, idle = usable_rows(table, plan)
    if data.weights is not None:
        scaled = data.weights / data.weights.max()
        data = replace(data, weights=read_weights(scaled / scaled.mean(), len(data)))
    return data, dropped_notes(unlabelled, idle)


def read_dataset(source: Source, options: Options) -> Dataset:
    return load_dataset(
        source,
        target=options.target,
        inputs=options.inputs,
        target_file=options.target_file,
        options=options.reading,
    )


def read_training(source: Source, options: Options) -> tuple[Table, Labelled, list[str]]:
    """The table, its usable rows (in time order, if there is a time), and notes on the reading."""
    dataset = read_dataset(source, options)
    return dataset.table, *training_rows(dataset, options)


def training_rows(dataset: Dataset, options: Options) -> tuple[Labelled, list[str]]:
    check_target(dataset.target, dataset.table)
    plan = plan_columns(dataset.table, dataset.target, options.columns)
    data, notes = labelled(dataset.table, plan)
    check_enough(len(data), dataset.table.source)
    return in_time_order(data), [*dataset.table.notes, *notes]


def check_target(target: str | None, table: Table) -> None:
    if target is None:
        raise InputError(
            f"Name the column to predict with --target. {table.source} has "
            f"{quote_all(table.frame.columns, 30)}."
        )


def check_enough(rows: int, source: str) -> None:
    if rows < FEWEST_ROWS:
        raise InputError(
            f"{source} has {counted(rows, 'usable row')}. "
            f"Comparing methods on held-out rows needs at least {FEWEST_ROWS}."
        )


def in_time_order(data: Labelled) -> Labelled:
    if (times := data.codes(data.plan.time)) is not None and np.any(np.diff(times) < 0):
        return data.take(np.argsort(times, kind="stable"))
    return data

"""The labelled rows that a comparison learns from, or that a model is scored on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.inputs import read_values, read_weights
from leastwise.linalg.arrays import Floats, Indices
from leastwise.tables.dataset import Dataset, load_dataset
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

    def take(self, rows: Indices) -> "Labelled":
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(self.plan, self.frame[rows], self.y[rows], weights, self.places[rows])

    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def codes(self, name: str | None) -> Indices | None:
        """A column's values as ranks from 0, equal where they are equal."""
        if name is None:
            return None
        return column_of(self.frame, name).rank("dense").to_numpy().astype(np.intp) - 1


def labelled(table: Table, plan: ColumnPlan) -> tuple[Labelled, list[str]]:
    """The usable rows, and a note on each kind that was left out."""
    frame, y, weights, dropped = labelled_rows(table, plan)
    assert plan.target is not None
    places = column_of(table.frame, plan.target).is_not_null().arg_true().to_numpy()
    data = Labelled(plan, frame, read_values(y, "The target"), weights, places.astype(np.intp))
    notes = [f"Dropped {counted(dropped, 'row')} with no target."] if dropped else []
    if weights is not None:
        if idle := int(np.sum(weights == 0)):
            notes.append(f"Dropped {counted(idle, 'row')} of weight zero.")
            data = data.take(weights.nonzero()[0])
        scaled = data.row_weights() / weights.max()
        data = replace(data, weights=read_weights(scaled / scaled.mean(), len(data)))
    return data, notes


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
    if dataset.target is None:
        raise InputError(
            f"Name the column to predict with --target. {dataset.table.source} has: "
            f"{', '.join(map(repr, dataset.table.frame.columns[:30]))}."
        )
    plan = plan_columns(dataset.table, dataset.target, options.columns)
    data, notes = labelled(dataset.table, plan)
    if len(data) < FEWEST_ROWS:
        raise InputError(
            f"{dataset.table.source} has {counted(len(data), 'usable row')}. "
            f"Comparing methods on held-out rows needs at least {FEWEST_ROWS}."
        )
    if (times := data.codes(plan.time)) is not None and np.any(np.diff(times) < 0):
        data = data.take(np.argsort(times, kind="stable"))
    return dataset.table, data, [*dataset.table.notes, *notes]

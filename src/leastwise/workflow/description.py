"""What a table holds, before anything is fitted."""

from dataclasses import dataclass

import polars as pl

from leastwise.tables.describe import describe_columns
from leastwise.tables.leaks import find_leaks
from leastwise.tables.plan import ColumnPlan
from leastwise.tables.reading import Source, Table
from leastwise.tables.roles import plan_columns, planned_frame
from leastwise.workflow.data import labelled
from leastwise.workflow.large.census import take_census
from leastwise.workflow.large.describing import describe_batches
from leastwise.workflow.large.passes import Batched, open_training
from leastwise.workflow.large.runners import connect
from leastwise.workflow.options import Options, Progress


@dataclass(frozen=True)
class Description:
    source: str
    rows: int
    columns: pl.DataFrame
    notes: list[str]
    warnings: list[str]

    @property
    def statistics(self) -> pl.DataFrame:
        """The columns that have any, without their roles and counts."""
        figures = self.columns.drop("role", "reason", "missing", "distinct")
        return figures.filter(pl.any_horizontal(pl.exclude("column").is_not_null()))


def describe_table(
    source: Source, options: Options, progress: Progress = lambda *_: None
) -> Description:
    with connect(options.scheduler, source) as runner:
        found = open_training(source, options, runner, progress)
        if isinstance(found, Batched):
            return _describe_large(found, options)
    table, plan = found.table, plan_columns(found.table, found.target, options.columns)
    columns = describe_columns(planned_frame(table, plan), plan)
    return Description(table.source, len(table.frame), columns, [*table.notes], _leaks(table, plan))


def _describe_large(table: Batched, options: Options) -> Description:
    census = take_census(table, options, counting=False)
    columns, notes = describe_batches(table, census)
    return Description(table.name, table.rows, columns, notes, _leaks(census.sample, census.plan))


def _leaks(table: Table, plan: ColumnPlan) -> list[str]:
    if plan.target is None:
        return []
    data = labelled(table, plan)[0]
    return find_leaks(data.frame, plan, data.y)

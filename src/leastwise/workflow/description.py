"""What a table holds, before anything is fitted."""

from dataclasses import dataclass

import polars as pl

from leastwise.tables.describe import describe_columns
from leastwise.tables.leaks import find_leaks
from leastwise.tables.reading import Source
from leastwise.tables.roles import plan_columns, planned_frame
from leastwise.workflow.data import labelled, read_dataset
from leastwise.workflow.options import Options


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


def describe_table(source: Source, options: Options) -> Description:
    dataset = read_dataset(source, options)
    table = dataset.table
    plan, leaks = plan_columns(table, dataset.target, options.columns), []
    if plan.target is not None:
        data = labelled(table, plan)[0]
        leaks = find_leaks(data.frame, plan, data.y)
    columns = describe_columns(planned_frame(table, plan), plan)
    return Description(table.source, table.frame.height, columns, list(table.notes), leaks)

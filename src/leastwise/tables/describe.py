"""A summary of each column."""

from typing import Any

import polars as pl

from leastwise.tables.cells import as_text
from leastwise.tables.leaks import rank_correlation
from leastwise.tables.plan import Column, ColumnPlan
from leastwise.tables.table import column_of, is_opaque

_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("column", "role", "reason"), pl.String),
    **dict.fromkeys(("missing", "distinct"), pl.Int64),
    **dict.fromkeys(("min", "median", "mean", "max", "sd"), pl.Float64),
    **dict.fromkeys(("earliest", "latest", "commonest"), pl.String),
    "rank_correlation": pl.Float64,
}


def describe_columns(frame: pl.DataFrame, plan: ColumnPlan) -> pl.DataFrame:
    """One row per column of a `planned_frame`, with null where a statistic does not apply."""
    target = None if plan.target is None else column_of(frame, plan.target)
    rows = [_describe(column_of(frame, column.name), column, target) for column in plan.columns]
    return pl.DataFrame(rows, schema=_SCHEMA)


def _describe(values: pl.Series, column: Column, target: pl.Series | None) -> dict[str, Any]:
    row: dict[str, Any] = {"column": column.name, "role": column.role, "reason": column.reason}
    row["missing"] = values.null_count()
    if is_opaque(values):
        return row
    filled = values.drop_nulls()
    row["distinct"] = filled.n_unique()
    if filled.is_empty() or column.role == "identifier":
        return row
    if values.dtype.is_numeric() and column.role not in ("category", "group"):
        x = filled.cast(pl.Float64)
        row |= {name: getattr(x, name)() for name in ("min", "median", "mean", "max")}
        row["sd"] = (x - row["median"]).std()  # Polars loses digits to a large offset.
    elif values.dtype == pl.Datetime:
        row["earliest"], row["latest"] = as_text(pl.Series([filled.min(), filled.max()]))
    else:
        row["commonest"] = as_text(filled).mode().min()
    if target is not None and column.role in ("number", "date"):
        row["rank_correlation"] = rank_correlation(values, target)
    return row

"""A summary of each column: counts and moments, which merge, and ranks from the rows at hand."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from leastwise.columns.leaks import rank_correlation
from leastwise.io.batches.excerpts import detached, stacked
from leastwise.io.column_types import as_text
from leastwise.io.limits import MAX_COUNTED
from leastwise.io.plan import Column, ColumnPlan
from leastwise.io.table import column_of, is_opaque
from leastwise.linalg.moments import Moments, target_moments
from leastwise.notes import Note

_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("column", "role", "reason"), pl.String),
    **dict.fromkeys(("missing", "distinct"), pl.Int64),
    **dict.fromkeys(("min", "median", "mean", "max", "sd"), pl.Float64),
    **dict.fromkeys(("earliest", "latest", "commonest"), pl.String),
    "rank_correlation": pl.Float64,
}


@dataclass(frozen=True)
class Profile:
    """What some rows of a column hold. `counts` has each value's rows, unless they are too many."""

    missing: int
    counts: pl.DataFrame | None = None
    ends: tuple[Any, ...] = ()
    moments: Moments | None = None
    problem: Note | None = None

    @classmethod
    def of(cls, values: pl.Series, column: Column, countable: bool = True) -> "Profile":
        if is_opaque(values):
            return cls(values.null_count())
        filled, counts = values.drop_nulls(), None
        if countable:
            counts = filled.alias("value").value_counts(name="rows").cast({"rows": pl.Int64})
        if not filled.is_empty() and column.role not in ("identifier", "category", "group"):
            if values.dtype.is_numeric():
                x = filled.cast(pl.Float64).to_numpy()
                return cls(values.null_count(), counts, (x.min(), x.max()), target_moments(x, None))
            if values.dtype == pl.Datetime:
                return cls(values.null_count(), counts, (filled.min(), filled.max()))
        return cls(values.null_count(), counts)

    def __add__(self, other: "Profile") -> "Profile":
        counts, ends = None, self.ends + other.ends
        if self.counts is not None and other.counts is not None:
            counts = detached(stacked([self.counts, other.counts]).group_by("value").sum())
        both = self.moments and other.moments and self.moments + other.moments
        return Profile(
            self.missing + other.missing,
            counts if counts is not None and counts.height <= MAX_COUNTED else None,
            (min(ends), max(ends)) if ends else (),
            both or self.moments or other.moments,
            self.problem or other.problem,
        )


def describe_columns(
    frame: pl.DataFrame, plan: ColumnPlan, profiles: dict[str, Profile] | None = None
) -> pl.DataFrame:
    """One row per column of a `planned_frame`, with null where a statistic does not apply.

    Where the frame is a sample, the `profiles` are those of all the rows.
    """
    target, rows = None if plan.target is None else column_of(frame, plan.target), []
    for column in plan.columns:
        values = column_of(frame, column.name)
        found = profiles[column.name] if profiles else Profile.of(values, column)
        row: dict[str, Any] = {"column": column.name, "role": column.role}
        row |= {"reason": str(column.reason), "missing": found.missing}
        if (counts := found.counts) is not None:
            row["distinct"] = counts.height
        if found.moments:
            mean, squares = found.moments.mean, float(found.moments.scatter[0, 0])
            row["sd"] = (squares / (mean.weight - 1)) ** 0.5 if mean.weight > 1 else None
            row["min"], row["max"], row["mean"] = *found.ends, mean.point[0]
            row["median"] = values.cast(pl.Float64, strict=False).median()
        elif found.ends:
            row["earliest"], row["latest"] = as_text(pl.Series(found.ends))
        elif counts is not None and (counts["rows"] > 1).any() and column.role != "identifier":
            commonest = counts.filter(pl.col("rows") == pl.col("rows").max())["value"]
            row["commonest"] = as_text(commonest).min()
        if target is not None and column.role in ("number", "date") and values.count():
            row["rank_correlation"] = rank_correlation(values, target)
        rows.append(row)
    return pl.DataFrame(rows, schema=_SCHEMA)

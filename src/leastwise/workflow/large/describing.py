"""Each column of a large table: counts and moments from all rows, and ranks from a sample."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace as amend

from leastwise.errors import InputError
from leastwise.linalg.batches import merge_keyed
from leastwise.linalg.moments import Moments, merge, moments_of
from leastwise.linalg.rows import Rows
from leastwise.tables.batches.excerpts import detached
from leastwise.tables.cells import as_text
from leastwise.tables.describe import describe_columns
from leastwise.tables.limits import MAX_LEVELS
from leastwise.tables.names import quote
from leastwise.tables.plan import Column, ColumnPlan
from leastwise.tables.reading import type_columns
from leastwise.tables.roles import planned_frame, unreadable
from leastwise.tables.table import Table, column_of
from leastwise.workflow.large.census import Census, with_levels
from leastwise.workflow.large.passes import Batched, Notes


@dataclass(frozen=True)
class _Profile:
    """`counts` has each value's rows, as text, or is None where there are too many to count."""

    missing: int
    counts: pl.DataFrame | None = None
    ends: tuple[Any, ...] = ()
    moments: tuple[Moments, ...] = ()
    problem: str | None = None

    def merge(self, other: "_Profile") -> "_Profile":
        counts, ends, moments = None, self.ends + other.ends, self.moments + other.moments
        if self.counts is not None and other.counts is not None:
            counts = pl.concat([self.counts, other.counts]).group_by("value").sum()
        return _Profile(
            self.missing + other.missing,
            counts if counts is not None and counts.height <= MAX_LEVELS else None,
            (min(ends), max(ends)) if ends else (),
            (merge(moments),) if moments else (),
            self.problem or other.problem,
        )


def describe_batches(table: Batched, census: Census) -> tuple[pl.DataFrame, list[str]]:
    """As `describe_columns`, and notes."""
    plan, sample = census.plan, census.sample
    rough = describe_columns(planned_frame(sample, plan), plan)
    # Values that seldom repeat in a sample are too many to count.
    many = rough.filter(pl.col("distinct") > 0.85 * sample.frame.height)["column"]
    profile = partial(_profile_batch, plan, frozenset(many))
    profiles, notes = table.total("Describing", profile, _merge, plan)
    levels = {
        name: (MAX_LEVELS + 1 if found.counts is None else found.counts.height, found.missing > 0)
        for name, found in profiles.items()
    }
    columns = with_levels(plan, levels).columns
    rows = [
        _exact(row, column, profiles[column.name])
        for row, column in zip(rough.to_dicts(), columns, strict=True)
    ]
    sampled = (
        f"Roles, medians and rank correlations come from a random sample of "
        f"{sample.frame.height:,} of {table.rows:,} rows. Distinct values are counted up to "
        f"{MAX_LEVELS:,}."
    )
    return pl.DataFrame(rows, rough.schema), [*notes.sentences(), sampled]


def _exact(row: dict[str, Any], column: Column, found: _Profile) -> dict[str, Any]:
    named = {"column": column.name, "role": column.role, "reason": column.reason}
    if found.problem:
        reason = found.problem.partition(f"{quote(column.name)}: ")[2]
        return named | {"role": "ignored", "reason": reason}
    counts = found.counts
    row |= named | {"missing": found.missing, "distinct": None if counts is None else counts.height}
    if found.moments:
        mean, squares = found.moments[0].mean, float(found.moments[0].scatter[0, 0])
        sd = (squares / (mean.weight - 1)) ** 0.5 if mean.weight > 1 else None
        row |= {"min": found.ends[0], "max": found.ends[1], "mean": mean.point[0], "sd": sd}
    elif found.ends:
        row["earliest"], row["latest"] = as_text(pl.Series(found.ends))
    elif counts is not None and column.role != "identifier":
        row["commonest"] = counts.filter(pl.col("rows") == pl.col("rows").max())["value"].min()
    return row


def _merge(first: Any, second: Any) -> tuple[dict[str, _Profile], Notes]:
    return merge_keyed(_Profile.merge, first[0], second[0]), first[1].merge(second[1])


def _profile_batch(
    plan: ColumnPlan, many: frozenset[str], cells: Table, first: int
) -> tuple[dict[str, _Profile], Notes]:
    # A column that plays no part is summarised as what it holds.
    holds: dict[str, Any] = {"number": "number", "date": "date", "text": "group"}
    idle = ("identifier", "ignored", "group")
    columns = [amend(c, role=holds[c.spelling.kind]) if c.role in idle else c for c in plan.columns]
    typed, profiles = type_columns(cells, amend(plan, columns=tuple(columns))), {}
    for column in plan.columns:
        name, values = column.name, column_of(typed.frame, column.name)
        if name not in typed.problems:
            profiles[name] = _profile(values, column, name not in many)
        elif column.role in idle:
            profiles[name] = _Profile(values.null_count())
        elif plan.target is None:
            profiles[name] = _Profile(0, problem=typed.problems[name])
        elif column.role == "target":
            raise InputError(typed.problems[name])
        else:
            raise unreadable(typed, name)
    return profiles, Notes.of(typed.notes)


def _profile(values: pl.Series, column: Column, countable: bool) -> _Profile:
    filled, profile = values.drop_nulls(), _Profile(values.null_count())
    if countable:
        found = filled.alias("value").value_counts(name="rows")
        counts = {"value": as_text(found["value"]), "rows": found["rows"].cast(pl.Int64)}
        profile = replace(profile, counts=detached(pl.DataFrame(counts)))
    if filled.is_empty() or column.role in ("identifier", "category", "group"):
        return profile
    if values.dtype.is_numeric():
        x = filled.cast(pl.Float64).to_numpy()
        moments = moments_of(Rows(np.empty((len(x), 0)), x))
        return replace(profile, ends=(float(x.min()), float(x.max())), moments=(moments,))
    if values.dtype == pl.Datetime:
        return replace(profile, ends=(filled.min(), filled.max()))
    return profile

"""What a table holds, before anything is fitted."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl
from msgspec.structs import replace as amend

from leastwise.columns.census import take_census, with_levels
from leastwise.columns.describe import Profile, describe_columns
from leastwise.columns.labelled import labelled
from leastwise.columns.leaks import find_leaks
from leastwise.columns.roles import ignored_for, plan_columns, planned_frame, unreadable
from leastwise.errors import InputError
from leastwise.io.limits import MAX_COUNTED
from leastwise.io.passes import Partitioned, Progress, open_training, silent
from leastwise.io.plan import ColumnPlan
from leastwise.io.reading import type_columns
from leastwise.io.runners import connect
from leastwise.io.sources import Source
from leastwise.io.table import Table, column_of, is_opaque
from leastwise.linalg.batches import add_by_name
from leastwise.notes import Note
from leastwise.selection.options import Options

_SAMPLED = (
    "Roles, medians and rank correlations come from a random sample of {sample:,} of {total:,} "
    "rows. Distinct values are counted up to {most:,}."
)


@dataclass(frozen=True)
class Description:
    """A table's size, a row for each of its columns, and what to know of them."""

    source: str
    rows: int
    columns: pl.DataFrame
    notes: list[Note]
    warnings: list[Note]

    @property
    def statistics(self) -> pl.DataFrame:
        """The columns that have any, without their roles and counts."""
        figures = self.columns.drop("role", "reason", "missing", "distinct")
        return figures.filter(pl.any_horizontal(pl.exclude("column").is_not_null()))


def describe_table(source: Source, options: Options, progress: Progress = silent) -> Description:
    with connect(options.scheduler, source) as runner:
        table, profiles = open_training(source, runner, progress, **options.location), None
        if (sample := table.whole) is not None:
            plan, notes = plan_columns(sample, table.target, options.columns), [*sample.notes]
        else:
            census = take_census(table, options.columns, options.seed, counting=False)
            sample = census.sample
            plan, profiles, notes = _profile_all(table, sample, census.plan)
    columns, leaks = describe_columns(planned_frame(sample, plan), plan, profiles), []
    if plan.target is not None:
        data = labelled(sample, plan)[0]
        leaks = find_leaks(data.frame, plan, data.y)
    return Description(table.name, table.rows, columns, notes, leaks)


def _profile_all(
    table: Partitioned, sample: Table, plan: ColumnPlan
) -> tuple[ColumnPlan, dict[str, Profile], list[Note]]:
    # Values that seldom repeat in a sample are too many to count.
    few = [c.name for c in sample.frame if not is_opaque(c) and c.n_unique() <= 0.85 * len(c)]
    job = partial(_profile_batch, plan, frozenset(few))
    profiles, notes = table.noted_total("Describing", job, add_by_name, plan)
    levels = {
        name: None if found.counts is None else (found.counts.height, found.missing > 0)
        for name, found in profiles.items()
    }
    columns = list(with_levels(plan, levels).columns)
    for k, column in enumerate(columns):
        if problem := profiles[column.name].problem:
            columns[k] = amend(column, role="ignored", reason=ignored_for(problem))
    sampled = Note(_SAMPLED, sample=sample.frame.height, total=table.rows, most=MAX_COUNTED)
    return amend(plan, columns=tuple(columns)), profiles, [*notes, sampled]


def _profile_batch(
    plan: ColumnPlan, countable: frozenset[str], cells: Table, first: int
) -> tuple[dict[str, Profile], tuple[Note, ...]]:
    # A column that plays no part is summarised as what it holds.
    holds: dict[str, Any] = {"number": "number", "date": "date", "text": "group"}
    idle = ("identifier", "ignored", "group")
    columns = [amend(c, role=holds[c.spelling.kind]) if c.role in idle else c for c in plan.columns]
    typed, profiles = type_columns(cells, amend(plan, columns=tuple(columns))), {}
    for column in plan.columns:
        name, values = column.name, column_of(typed.frame, column.name)
        if name not in typed.problems:
            profiles[name] = Profile.of(values, column, name in countable)
        elif column.role in idle:
            profiles[name] = Profile(values.null_count())
        elif plan.target is None:
            profiles[name] = Profile(values.null_count(), problem=typed.problems[name])
        else:
            raise (
                InputError(str(typed.problems[name]))
                if column.role == "target"
                else unreadable([typed.problems[name]], [name])
            )
    return profiles, typed.notes

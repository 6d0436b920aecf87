"""The table itself: a summary, each input against the target, and what became of each column."""

from typing import Any, get_args

import numpy as np
import polars as pl

from leastwise.columns.describe import describe_columns
from leastwise.columns.labelled import Labelled
from leastwise.diagnostics.shared import quantity, running_mean, target_by_level
from leastwise.io.plan import ColumnPlan, Role
from leastwise.linalg.arrays import Floats
from leastwise.report import scales
from leastwise.report.blocks import (
    Aside,
    Block,
    Cell,
    Folded,
    Gallery,
    Heading,
    Section,
    TableBlock,
    folded_after,
)
from leastwise.report.charts import Chart, histogram
from leastwise.report.sections.wording import (
    figure,
    level_name,
    measured,
    quoted,
    sample_note,
    short,
)
from leastwise.selection.outcome import Outcome
from leastwise.text import capital, counted, listing

_MOST_INPUTS, _SHOWN, _MOST_LEVELS = 119, 15, 8
_POINTS_IN_ALL, _MOST_POINTS = 60_000, 1000
_MOST_DECISIONS, _MOST_NAMES = 200, 100


def section(outcome: Outcome, inputs: list[str]) -> Section:
    """`inputs` has the most important first."""
    sample, plan, drawn = outcome.sample, outcome.sample.plan, inputs[:_MOST_INPUTS]
    target, by_name = str(plan.target), {column.name: column for column in plan.columns}
    columns = tuple(by_name[name] for name in (target, *drawn))
    summary = describe_columns(sample.frame, ColumnPlan(target, columns))
    own = summary.row(0, named=True)
    low, median, high = (measured(own[key], own["sd"]) for key in ("min", "median", "max"))
    spread = f"runs from {low} to {high}, with a median of {median}"
    spread = spread if np.ptp(sample.y) else f"is always {low}"
    text = f"{quoted([target])} {spread}."
    gaps = [name for name in inputs if sample.frame.get_column(name).has_nulls()]
    text += f" Cells are missing in {quoted(gaps, 4)}." if gaps else " No input has a missing cell."
    if len(drawn) < len(inputs):
        text += f" Of the {len(inputs):,} inputs, {len(drawn)} are shown here."

    y, points = scales.linear(sample.y), min(_POINTS_IN_ALL // len(drawn), _MOST_POINTS)
    charts = [histogram(short(target), sample.y, y, "", f"{short(target)} {spread}.")]
    charts += [_against_target(sample, name, y, points) for name in drawn]
    shown = len(charts) if len(charts) <= _SHOWN + 5 else _SHOWN + 1
    blocks: list[Block] = [
        text,
        *folded_after(_summary_table(summary), _SHOWN, "columns"),
        Heading("Each input against the target"),
        Gallery(charts[:shown], "small" if len(charts) > 3 else "medium"),
    ]
    if rest := charts[shown:]:
        blocks.append(Folded(f"{len(rest)} more inputs", [Gallery(rest, "small")]))
    notes = ["No model is involved here, so these can differ from the effects."]
    if plan.names("number", "date"):
        thinned = f", and clouds show {points:,} rows" if len(sample) > points else ""
        notes.append(f"Lines are running means{thinned}.")
    if plan.names("category"):
        notes.append("For a category, dots are medians and bars hold the middle half of the rows.")
    if plan.weights:
        notes.append("Only the running means use the weights.")
    return Section("Data", "The data", [*blocks, Aside(" ".join(notes)), *sample_note(outcome)])


def decisions(outcome: Outcome) -> Section:
    """Columns with the same role and reason share a row."""
    columns, roles = outcome.sample.plan.columns, get_args(Role)
    groups: dict[tuple[str, str], list[str]] = {}
    for column in sorted(columns, key=lambda column: roles.index(column.role)):
        groups.setdefault((column.role, str(column.reason)), []).append(short(column.name))
    rows: list[list[Cell | str]] = [
        [Cell(capital(role), short(reason, 300)), listing(names, _MOST_NAMES)]
        for (role, reason), names in list(groups.items())[:_MOST_DECISIONS]
    ]
    inputs = len(outcome.sample.plan.inputs)
    text = (
        f"Of {counted(len(columns), 'column')}, {inputs:,} "
        f"{'is an input' if inputs == 1 else 'are inputs'}. The column flags of leastwise fit "
        "overrule any of these decisions."
    )
    if len(rows) < len(groups):
        text += f" Only {len(rows)} of {len(groups):,} decisions are listed; --json has them all."
    table = TableBlock(["Role, and why", "Columns"], "tt", rows)
    return Section(
        "Columns", "How each column was read", [text, *folded_after(table, 20, "decisions")]
    )


def scale_of(sample: Labelled, name: str, values: Any) -> scales.Scale:
    return scales.dated(values) if name in sample.plan.names("date") else scales.linear(values)


def known_points(sample: Labelled, name: str, most: int) -> tuple[Floats, Floats]:
    """The input and the target on at most `most` random rows that have both."""
    x = quantity(sample, name)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(x)))[:most]
    return x[rows], sample.y[rows]


def _against_target(sample: Labelled, name: str, y: scales.Scale, points: int) -> Chart:
    title, target = short(name), short(sample.plan.target)
    if name in sample.plan.names("category"):
        every = target_by_level(sample, name)
        table = every.head(_MOST_LEVELS).sort("median", descending=True, maintain_order=True)
        levels, rows = [level_name(level) for level in table["level"]], np.arange(len(table))
        alt = (
            f"The median {target} by {title}, from {figure(table['median'][-1])} for {levels[-1]} "
            f"to {figure(table['median'][0])} for {levels[0]}."
        )
        note = f"commonest {len(table)} of {len(every):,} levels" * (len(table) < len(every))
        chart = Chart(title, alt, y, scales.named(levels), target, "", note)
        return chart.ranges(table["lower"], table["upper"], rows).dots(table["median"], rows)
    x = quantity(sample, name)
    if not (known := ~np.isnan(x)).any():
        return Chart(title, f"{title} has no values.", scales.linear(0), y, note="no values")
    trend = running_mean(x[known], sample.y[known], sample.row_weights()[known])
    alt = (
        f"{target} against {title}. Its running mean goes from {figure(trend['y'][0])} to "
        f"{figure(trend['y'][-1])}."
    )
    chart = Chart(title, alt, scale_of(sample, name, x), y, "", target)
    return chart.cloud(*known_points(sample, name, points)).line(trend["x"], trend["y"])


def _summary_table(summary: pl.DataFrame) -> TableBlock:
    rows: list[list[str | Cell]] = []
    for row in summary.iter_rows(named=True):
        detail, numbers = "target" * (row["role"] == "target"), [""] * 4
        if row["median"] is not None:
            numbers = [measured(row[key], row["sd"]) for key in ("min", "median", "max")]
            numbers.append(figure(row["sd"], 3))
        elif row["earliest"] is not None:
            detail = f"{row['earliest']} to {row['latest']}"
        elif row["commonest"] is not None:
            detail = f"commonest: {short(row['commonest'], 40)}"
        counts = [f"{row[key] or 0:,}" for key in ("missing", "distinct")]
        follows = row["rank_correlation"]
        correlation = "" if follows is None else f"{follows:z.2f}".replace("-", "−")
        rows.append([Cell(short(row["column"]), detail), *counts, *numbers, correlation])
    header = ["Column", "Missing", "Distinct", "Least", "Median", "Most", "SD", "Rank correlation"]
    return TableBlock(header, "t" + "n" * 7, rows)

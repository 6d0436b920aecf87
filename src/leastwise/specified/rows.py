"""The complete rows of a table: all of them at hand, or a sample and a way to the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace as amend

from leastwise.columns.labelled import Labelled
from leastwise.columns.roles import planned_frame
from leastwise.errors import InputError
from leastwise.formulas.algebra import MOST_COLUMNS, too_many_columns
from leastwise.formulas.coding import learned
from leastwise.formulas.expressions import Node
from leastwise.formulas.layout import Layout
from leastwise.formulas.levels import coded
from leastwise.io.batches.excerpts import stacked
from leastwise.io.batches.partitions import batch_rows
from leastwise.io.limits import SAMPLE_ROWS
from leastwise.io.passes import Partitioned
from leastwise.io.plan import ColumnPlan
from leastwise.io.reading import type_columns
from leastwise.io.table import Table
from leastwise.linalg.arrays import Floats
from leastwise.linalg.batches import Batch, add_by_name, merge_all
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import spans
from leastwise.notes import Note, merged
from leastwise.specified.statement import Statement
from leastwise.text import quote

_INCOMPLETE = "Dropped {count:count incomplete row} ({rows}), for gaps in {columns:quoted}."
_IDLE = "Dropped {count:count row} of weight zero ({rows})."


@dataclass(frozen=True)
class Complete:
    """So many `rows`, of which the `sample` is at hand, with each number's `extremes`.

    `distinct` has the values of each category in all the rows, and `dropped` counts the others.
    """

    source: Partitioned
    rows: int
    sample: Labelled
    extremes: Labelled
    distinct: dict[Node, pl.Series]
    dropped: int
    notes: list[Note]

    @property
    def in_memory(self) -> bool:
        return len(self.sample) == self.rows

    def ends(self, node: Node) -> tuple[float, float]:
        values = np.r_[node.numbers(self.sample.frame), node.numbers(self.extremes.frame)]
        return float(values.min()), float(values.max())


def read_complete(source: Partitioned, statement: Statement, whole: bool) -> Complete:
    """`whole` asks for all the rows at hand, however many they are."""
    notes: Any
    if source.whole is not None:
        found, notes = _census(statement, 1.0, source.whole, 0)
    else:
        job = partial(_census, statement, 1.0 if whole else min(SAMPLE_ROWS / source.rows, 1.0))
        found, notes = source.noted_total("Reading", job, _merged, statement.plan)
    notes = [
        n.with_values(count=n.values["rows"].count) if n.kind in (_INCOMPLETE, _IDLE) else n
        for n in merged(notes)
    ]
    if not found["rows"]:
        raise InputError(f"{source.name} has no complete row. {' '.join(map(str, notes))}")
    sample, extremes = (_joined(found[kind]) for kind in ("sample", "extremes"))
    distinct = {node: found[node][0].to_series() for node in statement.categories}
    notes = [note for note in notes if note.column is None or note.column in statement.used]
    return Complete(source, found["rows"], sample, extremes, distinct, found["dropped"], notes)


def complete_rows(statement: Statement, cells: Table, first: int) -> tuple[Labelled, Table]:
    """A batch's rows with every value and a weight, and the batch with notes on the rest."""
    plan, used = statement.plan, statement.used
    typed = cells if cells.spellings else type_columns(cells, plan)
    numeric = amend(plan, columns=tuple(c for c in plan.columns if c.role != "category"))
    frame = planned_frame(
        replace(typed, frame=pl.DataFrame([typed.frame[c] for c in used])), numeric
    )
    places = np.arange(frame.height)
    if gaps := tuple(column.name for column in frame if column.has_nulls()):
        lacking = pl.Series(np.any([frame[column].is_null().to_numpy() for column in gaps], axis=0))
        typed = typed.noting(Note(_INCOMPLETE, rows=typed.cite(None, lacking), columns=gaps))
        frame, places = frame.filter(~lacking), places[~lacking.to_numpy()]

    def checked(node: Node, allowed: Callable[[Floats], Any] = np.isfinite) -> Floats:
        values = learned(node, frame).numbers(frame)
        if not (fine := allowed(values)).all():
            row = int(fine.argmin())
            place, cells = (
                typed.place(int(places[row])),
                ", ".join(f"{c} is {frame[c][row]}" for c in node.columns),
            )
            if np.isfinite(values[row]) and plan.family and node is statement.response:
                raise plan.family.refusal(f"{place}: {quote(node)} is {values[row]:g}", values[row])
            what = "is a negative weight" if np.isfinite(values[row]) else "has no finite value"
            raise InputError(
                f"{place}: {quote(node)} {what}, as {cells}. It is so in {np.sum(~fine):,} of "
                "these "
                "rows. Correct or remove them, or change the formula."
            )
        return values

    weights = (
        checked(statement.weights, lambda w: (w >= 0) & (w < np.inf)) if statement.weights else None
    )
    if weights is not None and not weights.all():
        idle = pl.Series(np.isin(np.arange(typed.frame.height), places[weights == 0]))
        typed = typed.noting(Note(_IDLE, rows=typed.cite(None, idle)))
        frame, places, weights = (
            frame.filter(weights > 0),
            places[weights > 0],
            weights[weights > 0],
        )
    for node in (*statement.numbers, *filter(None, [statement.offset])):
        if node.kind != "name":
            checked(node)
    y = checked(
        statement.response, lambda y: np.isfinite(y) & (not plan.family or plan.family.allows(y))
    )
    return Labelled(plan, frame, y, weights, places + first if first else places), typed


def solver_rows(statement: Statement, data: Labelled, X: Floats) -> Rows:
    """Without a link, an offset is taken off the target."""
    offsets = statement.offset.numbers(data.frame) if statement.offset else None
    if offsets is None or statement.plan.family:
        return Rows(X, data.y, data.weights, offsets=offsets)
    return Rows(X, data.y - offsets, data.weights)


@dataclass(frozen=True)
class Steps:
    """The way from a batch's cells to the rows that a solver sees."""

    statement: Statement
    layout: Layout

    @property
    def plan(self) -> ColumnPlan:
        return self.statement.plan

    def apply(
        self, labels: Callable, function: Callable, merge: Callable, cells: Table, first: int
    ) -> Any:
        data, layout = complete_rows(self.statement, cells, first)[0], self.layout

        def batch(part: Labelled) -> Batch:
            X = layout.expand(layout.inputs(part.frame))
            return Batch(solver_rows(self.statement, part, X), part.places, labels(part))

        parts = spans(len(data), 3 * batch_rows(len(layout.columns) + 1) // 2) if len(data) else []
        return merge_all((function(batch(data.take(part))) for part in parts), merge)


def _census(
    statement: Statement, share: float, cells: Table, first: int
) -> tuple[dict, tuple[Note, ...]]:
    data, typed = complete_rows(statement, cells, first)
    found: dict[Any, Any] = {"rows": len(data), "dropped": typed.frame.height - len(data)}
    if not len(data):
        return found, typed.notes
    sample = data
    if share < 1:  # By each row's own number, so that the batches do not matter.
        keys = (data.places.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) / 2.0**64
        sample = data.take(np.flatnonzero(keys < share)).detached()
    sized = [
        column for column in data.frame if column.dtype.is_numeric() or column.dtype.is_temporal()
    ]
    ends = np.unique(
        [int(row or 0) for column in sized for row in (column.arg_min(), column.arg_max())] or [0]
    )
    found |= {"sample": [sample], "extremes": [data.take(ends).detached()]}
    for node in statement.categories:
        found[node] = [_few(coded(node.keys(data.frame))[1].alias("level").to_frame())]
    return found, typed.notes


def _merged(first: dict, second: dict) -> dict:
    both = add_by_name(first, second)
    return both | {
        key: [_few(stacked(own).unique())] for key, own in both.items() if isinstance(key, Node)
    }


def _few(levels: pl.DataFrame) -> pl.DataFrame:
    if len(levels) > MOST_COLUMNS:
        raise too_many_columns()
    return levels


def _joined(parts: list[Labelled]) -> Labelled:
    if len(parts) == 1:
        return parts[0]
    weights = (
        None if parts[0].weights is None else np.concatenate([part.row_weights() for part in parts])
    )
    return replace(Labelled.joined(parts), weights=weights)

"""The labelled rows that a comparison learns from, or that a model is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leastwise.columns.encoding import Encoder
from leastwise.columns.fingerprints import fingerprints
from leastwise.columns.roles import no_targets, no_weights, planned_frame
from leastwise.columns.tally import values_of
from leastwise.errors import InputError
from leastwise.inputs import read_values, read_weights
from leastwise.io.batches.excerpts import detached, stacked
from leastwise.io.plan import ColumnPlan
from leastwise.io.reading import Table
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Floats, Indices
from leastwise.notes import Note
from leastwise.text import counted, quote, quote_all

FEWEST_ROWS = 5


@dataclass(frozen=True)
class Labelled:
    """Rows with a target and a positive weight. The weights have a mean of 1 over the table."""

    plan: ColumnPlan
    frame: pl.DataFrame
    y: Floats
    weights: Floats | None
    places: Indices  # Each row's position in the table as it was read.
    encoder: Encoder | None = None  # That of the whole table, where these rows are to be folded.

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices | slice) -> "Labelled":
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(
            self.plan, self.frame[rows], self.y[rows], weights, self.places[rows], self.encoder
        )

    def without(self, places: Indices | None) -> "Labelled":
        if places is None or not (dropped := np.isin(self.places, places)).any():
            return self
        return self.take(np.flatnonzero(~dropped))

    @classmethod
    def joined(cls, parts: Sequence["Labelled"]) -> "Labelled":
        y, places = (np.concatenate([getattr(p, name) for p in parts]) for name in ("y", "places"))
        weights = (
            np.concatenate([p.row_weights() for p in parts]) if parts[0].plan.weights else None
        )
        return cls(parts[0].plan, stacked([part.frame for part in parts]), y, weights, places)

    def detached(self) -> "Labelled":
        """With text of its own, and not a share in that of a whole batch."""
        return replace(self, frame=detached(self.frame))

    @property
    def mean(self) -> float:
        """The weighted mean of the target; exact for a constant one."""
        return float(self.y[0] + np.average(self.y - self.y[0], weights=self.weights))

    def thinned(self, most: int, seed: int) -> "Labelled":
        """A random `most` of the rows, in their order; all of them, if there are no more."""
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), most, False)))

    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def offsets(self) -> Floats | None:
        return self.plan.offset.at(self.frame) if self.plan.offset else None

    def net(self) -> "Labelled":
        """With each target as it would be at an offset of 0, and the weight that it then has."""
        if not (offset := self.plan.offset):
            return self
        offsets = offset.at(self.frame)
        weights = self.row_weights() * offset.precisions(offsets)
        return replace(self, y=offset.removed(self.y, offsets), weights=weights)

    def fingerprints(self) -> Indices:
        """A number for each row's group that is the same in every batch."""
        return self.keyed_by(self.plan.grouping)

    def keyed_by(self, columns: Sequence[str]) -> Indices:
        """The rows' fingerprints. One that lacks its only key is alone, with a negative number."""
        found = fingerprints(self.frame, columns, self.plan)
        if len(columns) == 1 and (keys := column_of(self.frame, columns[0])).has_nulls():
            return np.where(keys.is_null().to_numpy(), -1 - self.places, found)
        return found

    def groups(self) -> Indices | None:
        """Each row's group as a rank from 0, or None where the rows are independent."""
        if self.plan.group is not None:
            return (
                column_of(self.frame, self.plan.group).rank("dense").to_numpy().astype(np.intp) - 1
            )
        return (
            np.unique(self.fingerprints(), return_inverse=True)[1] if self.plan.repeated else None
        )

    def order(self) -> np.ndarray:
        """Each row's time, or else its place in the table. A missing time comes first."""
        if self.plan.time is None:
            return self.places
        times = column_of(self.frame, self.plan.time).to_physical()
        return (times.fill_null(-(2**62)) if times.has_nulls() else times).to_numpy()


def usable_rows(table: Table, plan: ColumnPlan, whole: bool = True) -> tuple[Labelled, int, int]:
    """The usable rows with their weights as given, and how many lack a target or a weight.

    The weights are None if the plan has none, or if this table lacks their column. A batch,
    unlike a `whole` table, may have no such row.
    """
    if plan.target is None or plan.target not in table.frame.columns:
        wanted = "" if plan.target is None else f" {quote(plan.target)}"
        raise InputError(f"{table.source} lacks the target column{wanted}. Name it with --target.")
    frame = planned_frame(table, plan)
    known = column_of(frame, plan.target).is_not_null()
    if whole and not known.any():
        raise no_targets(table.source, plan)

    def refuse(name: str, wrong: pl.Series, what: str) -> None:
        if (wrong := wrong.fill_null(True) & known).any():
            more = f" and in {wrong.sum() - 1:,} more" if wrong.sum() > 1 else ""
            raise InputError(
                f"{table.place(wrong.arg_true()[0])}: {quote(name)} is {what} here{more}. "
                "Correct or remove such rows."
            )

    # A time that was found, and not given, is an input like any other.
    given = None if plan.drifts else plan.time
    for name, flag in ((given, "--time"), (plan.group, "--group"), (plan.weights, "--weights")):
        if name is not None and name in frame.columns:
            refuse(name, column_of(frame, name).is_null(), f"needed by {flag}, but is missing")
    if offset := plan.offset:
        usable = pl.Series(np.isfinite(offset.given(frame)))
        refuse(
            offset.column,
            ~usable,
            f"needed by --offset, but is missing{' or not positive' * offset.logged}",
        )
    weighted = plan.weights if plan.weights in frame.columns else None
    if weighted is not None:
        refuse(weighted, column_of(frame, weighted) < 0, "a negative weight")

    places = known.arg_true().to_numpy().astype(np.intp)
    frame = frame if known.all() else frame.filter(known)
    y = values_of(frame, plan.target, False)
    weights = None if weighted is None else values_of(frame, weighted, False)
    data = Labelled(plan, frame, read_values(y, "The target") if len(y) else y, weights, places)
    if weights is not None and not weights.all():
        if whole and not weights.any():
            raise no_weights(table.source, plan)
        data = data.take(weights.nonzero()[0])
    return data, len(known) - len(places), len(places) - len(data)


def dropped_notes(unlabelled: int, idle: int) -> list[Note]:
    kinds = {"with no target": unlabelled, "of weight zero": idle}
    return [Note(f"Dropped {{count:count row}} {why}.", count=n) for why, n in kinds.items() if n]


def labelled(
    table: Table, plan: ColumnPlan, aside: Indices | None = None
) -> tuple[Labelled, list[Note]]:
    """The usable rows, and a note on each kind that was left out."""
    data, unlabelled, idle = usable_rows(table, plan)
    data = data.without(aside)
    if data.weights is not None:
        scaled = data.weights / data.weights.max()
        data = replace(data, weights=read_weights(scaled / scaled.mean(), len(data)))
    return data, dropped_notes(unlabelled, idle)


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
    if data.plan.time is not None and np.any(np.diff(times := data.order()) < 0):
        return data.take(np.argsort(times, kind="stable"))
    return data

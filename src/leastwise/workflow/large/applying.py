"""A model's predictions and scores on a large table."""

import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.moments import Moments, merge, moments_of
from leastwise.linalg.rows import Rows
from leastwise.tables.batches.excerpts import stacked
from leastwise.tables.dataset import one_table
from leastwise.tables.plan import ColumnPlan
from leastwise.tables.roles import no_targets, no_weights
from leastwise.tables.table import Table
from leastwise.tables.writing import (
    atomic_file,
    atomic_folder,
    csv_text,
    part_name,
    refuse_to_overwrite,
    write_errors,
)
from leastwise.workflow.data import dropped_notes, usable_rows
from leastwise.workflow.large.passes import Batched, Batches, Notes

if TYPE_CHECKING:
    from leastwise.workflow.model import Model

# Errors are counted in bins that share their first 11 bits after the point.
_DROPPED_BITS = 41


@dataclass(frozen=True)
class Written:
    rows: int
    flagged: int
    notes: Notes

    def merge(self, other: "Written") -> "Written":
        notes = self.notes.merge(other.notes)
        return Written(self.rows + other.rows, self.flagged + other.flagged, notes)


def predict_batches(model: "Model", table: Batched, level: float) -> pl.DataFrame:
    return stacked(table.total("Predicting", partial(_predict, model, level), add, model.plan))


def write_batches(
    model: "Model", table: Batched, level: float, path: Path | None, in_parts: bool
) -> Written:
    """Each partition writes a file of its own, and nothing shows until all of them are done.

    The files then become the folder `path`, or are joined into that file or standard output.
    """
    if path is not None:
        refuse_to_overwrite(path, {file for part in table.partitions for file in part.files})
    with ExitStack() as stack:
        if in_parts:
            assert path is not None
            folder = stack.enter_context(atomic_folder(path))
        else:
            out = None if path is None else stack.enter_context(atomic_file(path))
            folder = stack.enter_context(_spool(path))
        shown = str(path or folder)
        write = _Writer(model, level, folder, shown, len(table.partitions), in_parts)
        total, names = Written(0, 0, Notes()), []
        for position, written in enumerate(table.each("Predicting", write, model.plan)):
            total = total.merge(written)
            names += [part_name(position, len(table.partitions))] * bool(written.rows)
        for leftover in folder.glob(".*"):  # Of a worker that died while writing.
            leftover.unlink()
        if not all((folder / name).is_file() for name in names):
            raise InputError(
                f"The workers wrote to another {shown} than this machine sees. Write to a folder "
                "that all of them share."
            )
        table.progress("", 0, 0)
        if not in_parts:
            header = csv_text(_predict(model, level, table.head, 0)[0].clear()).encode()
            for chunk in chain([header], *(_consumed(folder / name) for name in names)):
                if out is None:
                    sys.stdout.write(chunk.decode())
                else:
                    out.write(chunk)
    return total


def _consumed(path: Path) -> Iterator[bytes]:
    """A file's text in whole lines. It is then deleted, to make room for its copy."""
    with path.open("rb") as file:
        while chunk := file.read(1 << 22):
            yield chunk + file.readline()
    path.unlink()


@contextmanager
def _spool(path: Path | None) -> Iterator[Path]:
    """A folder for the parts: beside the file that they will make, where there must be room."""
    beside = path.resolve().parent if path and (path.is_file() or not path.exists()) else None
    with write_errors(beside or tempfile.gettempdir()):
        spool = tempfile.TemporaryDirectory(".parts", ".", beside, ignore_cleanup_errors=True)
    with spool as folder:
        yield Path(folder)


def _predict(model: "Model", level: float, cells: Table, first: int) -> list[pl.DataFrame]:
    return [model.predict_table(one_table(cells, None, model.plan).table, level)]


@dataclass(frozen=True)
class _Writer:
    """`shown` names the output in messages. Only files `in_parts` each have a header."""

    model: "Model"
    level: float
    folder: Path
    shown: str
    count: int
    in_parts: bool

    def __call__(self, batches: Batches, position: int) -> Written:
        final, total = self.folder / part_name(position, self.count), Written(0, 0, Notes())
        draft = final.with_name(f".{secrets.token_hex(8)}")
        with write_errors(self.shown):
            with draft.open("xb") as file:
                for cells, _ in batches:
                    typed = one_table(cells, None, self.model.plan).table
                    frame = self.model.predict_table(typed, self.level)
                    header = self.in_parts and not total.rows
                    file.write(csv_text(frame, header=header).encode())
                    flagged = int((frame["flags"] != "").sum())
                    total = total.merge(Written(frame.height, flagged, Notes.of(typed.notes)))
                if self.in_parts:
                    file.flush()
                    os.fsync(file.fileno())
            if total.rows:
                draft.replace(final)
        return total


@dataclass(frozen=True)
class _Scores:
    """`sums` has Σ w r², Σ w |r| and Σ w [covered]. `bins` and `masses` are a histogram of |r|."""

    counts: Indices  # The usable rows, those without a target and those of weight zero.
    sums: Floats
    target: list[Moments]  # Empty if there is no usable row.
    bins: Indices
    masses: Floats
    notes: Notes

    def merge(self, other: "_Scores") -> "_Scores":
        targets = self.target + other.target
        return _Scores(
            self.counts + other.counts,
            self.sums + other.sums,
            [merge(targets)] if targets else [],
            *_histogram(np.r_[self.bins, other.bins], np.r_[self.masses, other.masses]),
            self.notes.merge(other.notes),
        )

    def median(self) -> float:
        reached = np.cumsum(self.masses)
        half = reached[-1] / 2
        ends = [int(np.searchsorted(reached, half, side)) for side in ("left", "right")]
        ends[1] = min(ends[1], len(reached) - 1)
        low, high = ((self.bins[ends] + k << _DROPPED_BITS).view(np.float64) for k in (0, 1))
        shares = 1 - (reached[ends] - half) / self.masses[ends]
        return float(np.mean(np.where(low > 0, low + shares * (high - low), 0.0)))


def score_batches(
    model: "Model", table: Batched, level: float
) -> tuple[dict[str, float], list[str]]:
    """As `Model.evaluate_table`, with notes on the reading too."""
    score = partial(_score, model, level, table.target)
    found = table.total("Scoring", score, _Scores.merge, model.plan)
    rows, unlabelled, idle = found.counts.tolist()
    if not rows:
        raise (no_weights if idle else no_targets)(table.name, model.plan)
    weight, variation = found.target[0].mean.weight, float(found.target[0].scatter[0, 0])
    mse, mae, coverage = (found.sums / weight).tolist()
    scores = {"n": rows, "mse": mse, "rmse": mse**0.5, "mae": mae}
    scores["median_absolute_error"] = found.median()
    scores["r2"] = 1 - mse * weight / variation if variation else np.nan
    binned = "The median absolute error is read from a histogram, and is within 0.05% of the true."
    notes = [*found.notes.sentences(), *dropped_notes(unlabelled, idle), binned]
    return scores | {"coverage": coverage, "level": level}, notes


def check_scorable(plan: ColumnPlan, table: Batched) -> None:
    """Raise for what the first rows show to be wrong."""
    usable_rows(one_table(table.head, table.target, plan).table, plan, whole=False)


def _score(model: "Model", level: float, target: str | None, cells: Table, first: int) -> _Scores:
    typed = one_table(cells, target, model.plan).table
    data, unlabelled, idle = usable_rows(typed, model.plan, whole=False)
    predictions, lower, upper = model.values(data.frame, level).T
    weights, sizes = data.row_weights(), np.abs(data.y - predictions)
    sums = np.array([sizes**2, sizes, (lower <= data.y) & (data.y <= upper)]) @ weights
    rows = Rows(np.empty((len(data), 0)), data.y, data.weights)
    return _Scores(
        np.array([len(data), unlabelled, idle]),
        sums,
        [moments_of(rows)] if len(data) else [],
        *_histogram(sizes.view(np.int64) >> _DROPPED_BITS, weights),
        Notes.of(typed.notes),
    )


def _histogram(bins: Any, masses: Floats) -> tuple[Indices, Floats]:
    distinct, places = np.unique(bins, return_inverse=True)
    return distinct, np.bincount(places, masses).astype(np.float64)

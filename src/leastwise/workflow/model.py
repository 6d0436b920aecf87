"""The winner of a comparison: predicts from raw tables, with intervals and flags."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import polars as pl

from leastwise import metrics
from leastwise.errors import InputError
from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import serial_blas, spans
from leastwise.tables.dataset import Dataset, load_dataset
from leastwise.tables.names import distinct_names
from leastwise.tables.paths import local_path
from leastwise.tables.plan import ColumnPlan
from leastwise.tables.reading import Source, Table
from leastwise.tables.sources import wants_batches
from leastwise.tables.writing import (
    atomic_folder,
    csv_text,
    part_name,
    refuse_to_overwrite,
    write_csv,
)
from leastwise.uncertainty.conformal import Calibration, check_level
from leastwise.workflow.data import labelled
from leastwise.workflow.options import Progress, reading_keywords
from leastwise.workflow.predictor import Predictor, encode
from leastwise.workflow.storage import read_model, write_model

if TYPE_CHECKING:
    from leastwise.workflow.large.passes import Batched

Scored = tuple[dict[str, float], list[str]]

_BATCH_CELLS = 1 << 21
_OUTPUTS = ("prediction", "lower", "upper", "flags")


class Model(msgspec.Struct, frozen=True):
    """Everything that `predict` needs, and nothing that can run code when it is loaded.

    Attributes
    ----------
    method, features, log_target, settings
        What was chosen.
    promised_rmse
        The error to expect on new rows like the training ones.
    training_rows
        How many rows it was fitted on.
    """

    method: str
    features: str
    log_target: bool
    settings: dict[str, float]
    promised_rmse: float
    training_rows: int
    plan: ColumnPlan
    predictor: Predictor
    calibration: Calibration

    def __repr__(self) -> str:
        return (
            f"<leastwise model of {self.plan.target!r}: {self.method} on {self.features} features>"
        )

    def predict(self, table: Source, level: float = 0.9, **reading: Any) -> pl.DataFrame:
        """A row for each row of `table`: its identifiers, prediction, lower, upper and flags.

        `table` is a path or a frame. The keywords are `inputs`, `scheduler` and the options for
        reading. The result is held in memory; `write_predictions` has no such limit.
        """
        check_level(level)
        with self._opened(table, **reading) as opened:
            if isinstance(opened, Dataset):
                return self.predict_table(opened.table, level)
            from leastwise.workflow.large.applying import predict_batches

            return predict_batches(self, opened, level)

    def write_predictions(
        self,
        table: Source,
        path: str | os.PathLike[str] | None,
        level: float = 0.9,
        **reading: Any,
    ) -> list[str]:
        """Write what `predict` gives as CSV, whole or not at all, and return notes on it.

        A `path` that is a folder or ends in a slash gets a file for each partition, as does any
        path with a `scheduler`. None is standard output.
        """
        check_level(level)
        on_cluster = reading.get("scheduler") is not None
        if on_cluster and path is None:
            raise InputError("With --scheduler, the workers write the rows. Add --out FOLDER.")
        out = None if path is None else local_path(path)
        slashed = path is not None and os.fspath(path).endswith(("/", os.sep))
        in_parts = out is not None and (on_cluster or slashed or out.is_dir())
        if out is not None and isinstance(table, str | os.PathLike):
            refuse_to_overwrite(out, [table])
        with self._opened(table, **reading) as opened:
            if isinstance(opened, Dataset):
                frame, notes = self.predict_table(opened.table, level), list(opened.table.notes)
                _write_frame(frame, out, in_parts)
                rows, flagged = len(frame), int((frame["flags"] != "").sum())
            else:
                from leastwise.workflow.large.applying import write_batches

                done = write_batches(self, opened, level, out, in_parts)
                rows, flagged, notes = done.rows, done.flagged, done.notes.sentences()
        doubt = f"{flagged:,} of {rows:,} rows have flags, and deserve less trust."
        return notes + [doubt] * bool(flagged)

    def evaluate(self, table: Source, level: float = 0.9, **reading: Any) -> dict[str, float]:
        """The errors, and the coverage of the intervals, on rows whose target is known.

        The keywords are `target`, `inputs`, `target_file`, `scheduler` and the options for reading.
        """
        return self.score(table, level, **reading)[0]

    def score(self, table: Source, level: float, **reading: Any) -> Scored:
        """As `evaluate`, with notes on the reading and on the rows that were left out."""
        check_level(level)
        with self._opened(table, **reading) as opened:
            return self.score_opened(opened, level)

    def score_opened(self, opened: "Dataset | Batched", level: float) -> Scored:
        if isinstance(opened, Dataset):
            scores, left_out = self.evaluate_table(opened.table, level)
            return scores, [*opened.table.notes, *left_out]
        from leastwise.workflow.large.applying import score_batches

        return score_batches(self, opened, level)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, whole or not at all. In a folder, its name is model.json."""
        write_model(self, path)

    def read(self, source: Source, **reading: Any) -> Table:
        """A whole table, with its columns matched to the model's."""
        return load_dataset(source, **reading_keywords(reading), like=self.plan).table

    @contextmanager
    def _opened(
        self,
        source: Source,
        scheduler: Any = None,
        progress: Progress = lambda *_: None,
        **reading: Any,
    ) -> Iterator["Dataset | Batched"]:
        keywords = reading_keywords(reading)
        if scheduler is None and not wants_batches(source, keywords["options"]):
            yield load_dataset(source, **keywords, like=self.plan)
            return
        # Imported late, so that a small file is predicted without them.
        from leastwise.workflow.large.passes import open_table
        from leastwise.workflow.large.runners import connect

        with connect(scheduler, source) as runner:
            opened = open_table(source, runner, progress, **keywords, like=self.plan)
            if isinstance(opened, Dataset):
                progress("", 0, 0)
            yield opened

    def predict_table(self, table: Table, level: float) -> pl.DataFrame:
        frame = table.frame
        values = self.values(frame, level)
        carried = [
            name for name in (*self.plan.identifiers, self.plan.group) if name in frame.columns
        ]
        names = distinct_names([*_OUTPUTS, *carried])[len(_OUTPUTS) :]
        floored = pl.Series(values[:, 0] <= self.predictor.guard.floor)
        flags = self.predictor.encoder.flags(frame)
        if floored.any():
            flags = (flags + "; held at the floor").str.strip_prefix("; ").zip_with(floored, flags)
        return pl.DataFrame(
            {
                **{name: frame.get_column(own) for name, own in zip(names, carried, strict=True)},
                **dict(zip(_OUTPUTS, [*values.T, flags], strict=True)),
            }
        )

    def evaluate_table(self, table: Table, level: float) -> tuple[dict[str, float], list[str]]:
        """The scores, and notes on the rows that were left out."""
        data, notes = labelled(table, self.plan)
        predictions, lower, upper = self.values(data.frame, level).T
        covered = np.average((lower <= data.y) & (data.y <= upper), weights=data.weights)
        scores = metrics.scores(data.y, predictions, data.weights)
        return {"n": len(data), **scores, "coverage": float(covered), "level": level}, notes

    def bounds(self, X: Floats, predictions: Floats, leverage: Floats, level: float) -> Floats:
        ends = self.calibration.interval(X, predictions, leverage, level)
        ends[:, 0] = np.clip(ends[:, 0], self.predictor.guard.floor, predictions)
        ends[:, 1] = np.maximum(ends[:, 1], predictions)
        return ends

    def values(self, frame: pl.DataFrame, level: float) -> Floats:
        """Each row's prediction, and the lower and upper end of its interval."""
        check_level(level)
        predictor, values = self.predictor, np.empty((len(frame), 3))
        for part in spans(len(frame), _BATCH_CELLS // len(predictor.encoder.terms)):
            with serial_blas:
                X = encode(predictor.encoder, frame[part])
                predictions = predictor.predict(X)
                ends = self.bounds(X, predictions, predictor.leverage(X), level)
            values[part, 0], values[part, 1:] = predictions, ends
        return values


def _write_frame(frame: pl.DataFrame, path: Path | None, in_parts: bool) -> None:
    if path is None:
        sys.stdout.write(csv_text(frame))
    elif in_parts:
        with atomic_folder(path) as folder:
            write_csv(frame, folder / part_name(0, 1))
    else:
        write_csv(frame, path)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save` or `leastwise fit` wrote, from its file or its folder."""
    model = read_model(path, Model)
    try:  # A trial row shows whether the parts fit together.
        X = model.predictor.guard.low[None]
        model.bounds(X, model.predictor.predict(X), model.predictor.leverage(X), 0.9)
    except (ValueError, IndexError, KeyError) as error:
        raise InputError(f"{os.fspath(path)} is damaged: its parts do not fit together.") from error
    return model

"""The winner of a comparison: predicts from raw tables, with intervals and flags."""

import os
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import polars as pl

from leastwise import metrics
from leastwise.errors import InputError
from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import serial_blas, spans
from leastwise.tables.dataset import load_dataset
from leastwise.tables.names import distinct_names
from leastwise.tables.plan import ColumnPlan
from leastwise.tables.reading import ReadOptions, Source, Table
from leastwise.uncertainty.conformal import Calibration, check_level
from leastwise.workflow.data import labelled
from leastwise.workflow.predictor import Predictor, encode
from leastwise.workflow.storage import read_model, write_model

_BATCH_CELLS = 1 << 21
_OUTPUTS = ("prediction", "lower", "upper", "flags")


class Model(msgspec.Struct, frozen=True):
    """Everything that `predict` needs, and nothing that can run code when it is loaded.

    Attributes
    ----------
    method, features, log_target, settings : what was chosen.
    promised_rmse : the error to expect on new rows like the training ones.
    training_rows : how many rows it was fitted on.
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

        `table` is a path or a frame. The keywords are `inputs` and the options for reading.
        """
        return self.predict_table(self.read(table, **reading), level)

    def evaluate(self, table: Source, level: float = 0.9, **reading: Any) -> dict[str, float]:
        """The errors, and the coverage of the intervals, on rows whose target is known.

        The keywords are `target`, `inputs`, `target_file` and the options for reading.
        """
        return self.evaluate_table(self.read(table, **reading), level)[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON. The file appears whole or not at all."""
        write_model(self, path)

    def read(
        self,
        source: Source,
        *,
        target: str | None = None,
        inputs: str | None = None,
        target_file: Source | None = None,
        **reading: Any,
    ) -> Table:
        """A table with its columns matched to the model's."""
        options = ReadOptions(
            **{name: value for name, value in reading.items() if value is not None}
        )
        where = {"target": target, "inputs": inputs}
        return load_dataset(
            source, **where, target_file=target_file, options=options, like=self.plan
        ).table

    def predict_table(self, table: Table, level: float) -> pl.DataFrame:
        frame = table.frame
        values = np.vstack(list(self._values(frame, level)))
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
        predictions, lower, upper = np.vstack(list(self._values(data.frame, level))).T
        covered = np.average((lower <= data.y) & (data.y <= upper), weights=data.weights)
        scores = metrics.scores(data.y, predictions, data.weights)
        return {"n": len(data), **scores, "coverage": float(covered), "level": level}, notes

    def bounds(self, X: Floats, predictions: Floats, leverage: Floats, level: float) -> Floats:
        ends = self.calibration.interval(X, predictions, leverage, level)
        ends[:, 0] = np.clip(ends[:, 0], self.predictor.guard.floor, predictions)
        ends[:, 1] = np.maximum(ends[:, 1], predictions)
        return ends

    def _values(self, frame: pl.DataFrame, level: float) -> Iterator[Floats]:
        check_level(level)
        predictor = self.predictor
        for part in spans(len(frame), _BATCH_CELLS // len(predictor.encoder.terms)):
            with serial_blas:
                X = encode(predictor.encoder, frame[part])
                predictions = predictor.predict(X)
                ends = self.bounds(X, predictions, predictor.leverage(X), level)
            yield np.column_stack([predictions, ends])


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save` or `leastwise fit` wrote, from its file or its folder."""
    model = read_model(path, Model)
    try:  # A trial row shows whether the parts fit together.
        X = model.predictor.guard.low[None]
        model.bounds(X, model.predictor.predict(X), model.predictor.leverage(X), 0.9)
    except (ValueError, IndexError, KeyError) as error:
        raise InputError(f"{os.fspath(path)} is damaged: its parts do not fit together.") from error
    return model

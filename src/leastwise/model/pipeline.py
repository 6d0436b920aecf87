"""A model as plain data, and what it says of typed rows in memory."""

from typing import Any

import msgspec
import numpy as np
import polars as pl

from leastwise.columns.fingerprints import fingerprints
from leastwise.columns.labelled import Labelled, usable_rows
from leastwise.families import GAUSSIAN
from leastwise.io.names import distinct_names
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import Table
from leastwise.linalg.arrays import Floats, Mask
from leastwise.linalg.threads import serial_blas, spans
from leastwise.model.flags import Doubt, flag_text
from leastwise.model.predictor import Predictor
from leastwise.uncertainty.conformal import Calibration

_BATCH_CELLS = 1 << 21
_OUTPUTS = ("prediction", "lower", "upper", "flags")
_NOTICEABLE = 0.02  # The share of an interval's width by which a safeguard must act to be flagged.


class Ingredient(msgspec.Struct, frozen=True):
    """What one of a blend's members is."""

    method: str
    features: str
    log_target: bool
    settings: dict[str, float]
    share: float


class Calibrated(msgspec.Struct, frozen=True):
    """What was chosen, its predictor and its intervals.

    Where it `hedges`, an interval also covers the answer that a safeguard held back. Only a
    blend has `members`.
    """

    method: str
    features: str
    log_target: bool
    settings: dict[str, float]
    promised_rmse: float
    predictor: Predictor
    calibration: Calibration
    hedges: bool
    members: tuple[Ingredient, ...]

    def bounds(
        self,
        X: Floats,
        predictions: Floats,
        leverage: Floats,
        level: float,
        free: Floats | None = None,
    ) -> Floats:
        target, ends = (
            self.predictor.target,
            self.calibration.interval(X, predictions, leverage, level),
        )
        low, most = self.predictor.limits
        least = np.full(len(ends), low)
        if free is not None:
            moved = free - predictions
            ends += np.column_stack([np.minimum(moved, 0.0), np.maximum(moved, 0.0)])
            least[
                (free < low)
                & (not target.firm and not target.log_limits and not self.predictor.offset)
            ] = -np.inf
        ends[:, 0] = np.clip(ends[:, 0], least, predictions)
        ends[:, 1] = np.clip(ends[:, 1], predictions, most)
        return ends

    def answers(self, frame: pl.DataFrame, level: float) -> Floats:
        """Each row's prediction, the ends of its interval, and how far a safeguard moved it."""
        predictor, answers = self.predictor, np.empty((len(frame), 4))
        for part in spans(len(frame), _BATCH_CELLS // len(predictor.encoder.terms)):
            with serial_blas:
                X = predictor.encode(frame[part])
                predictions, free = predictor.answers(X, self.hedges)
                leverage = predictor.leverage_of(frame[part], X)
                ends = self.bounds(X, predictions, leverage, level, free if self.hedges else None)
            moved = free.clip(*predictor.limits) - predictions if self.hedges else np.zeros(len(X))
            answers[part] = np.column_stack([predictions, ends, moved])
        return answers

    def flagged(self, frame: pl.DataFrame, level: float) -> pl.DataFrame:
        predictions, lower, upper, moved = self.answers(frame, level).T
        # A link keeps to its range by itself.
        least, most = (-np.inf, np.inf) if self.predictor.target.link else self.predictor.limits
        noticed = np.abs(moved) > _NOTICEABLE * (upper - lower) + 1e-9 * np.abs(predictions)
        doubts: list[Doubt] = [
            *self.predictor.doubts(frame),
            ("held at the floor", None, predictions <= least),
            ("held at the cap", None, predictions >= most),
            ("held back from extrapolating", None, noticed),
        ]
        columns = predictions, lower, upper, flag_text(doubts, len(frame))
        return pl.DataFrame(dict(zip(_OUTPUTS, columns, strict=True)))


class KnownSubjects(Calibrated, frozen=True):
    """The model for more rows of the subjects with these `fingerprints`."""

    fingerprints: Floats


class Pipeline(Calibrated, frozen=True):
    """Everything from reading a row to its interval. Subjects seen in training may be `known`."""

    training_rows: int
    plan: ColumnPlan
    known: KnownSubjects | None = None

    @property
    def family(self) -> str:
        """That of the target, whichever method won."""
        return self.plan.family.name if self.plan.family else GAUSSIAN

    def predict_frame(self, frame: pl.DataFrame, level: float) -> pl.DataFrame:
        labels = (*self.plan.identifiers, self.plan.group)
        carried = [frame.get_column(name) for name in labels if name and name in frame.columns]
        names = distinct_names([*_OUTPUTS, *(column.name for column in carried)])[len(_OUTPUTS) :]
        parts, order = self._routed(frame)
        found = pl.concat([model.flagged(rows, level) for model, rows in parts])[order]
        return pl.DataFrame(dict(zip([*names, *_OUTPUTS], [*carried, *found], strict=True)))

    def values(self, frame: pl.DataFrame, level: float) -> Floats:
        """Each row's prediction, and the lower and upper end of its interval."""
        parts, order = self._routed(frame)
        return np.vstack([model.answers(rows, level)[:, :3] for model, rows in parts])[order]

    def labelled(self, table: Table) -> tuple[Labelled, int, int, Table]:
        return *usable_rows(table, self.plan, whole=False), table

    def _routed(self, frame: pl.DataFrame) -> tuple[list[tuple[Calibrated, pl.DataFrame]], Any]:
        """Each model with the rows that it answers for, and what puts those back in order."""
        if not self.known or not (known := self._is_known(frame)).any():
            return [(self, frame)], slice(None)
        parts = [(self, frame.filter(~known)), (self.known, frame.filter(known))]
        return parts, np.argsort(np.argsort(known, kind="stable"))

    def _is_known(self, frame: pl.DataFrame) -> Mask:
        if not self.known or not set(self.plan.repeated) <= set(frame.columns):
            return np.zeros(len(frame), bool)
        return np.isin(fingerprints(frame, self.plan.repeated, self.plan), self.known.fingerprints)

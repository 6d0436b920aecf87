"""A model as plain data, and what it says of typed rows in memory."""

import msgspec
import numpy as np
import polars as pl

from leastwise.columns.fingerprints import fingerprints
from leastwise.io.names import distinct_names
from leastwise.io.plan import ColumnPlan
from leastwise.linalg.arrays import Floats, Mask
from leastwise.linalg.threads import serial_blas, spans
from leastwise.model.flags import Doubt, flag_text
from leastwise.model.predictor import Predictor
from leastwise.uncertainty.conformal import Calibration

_BATCH_CELLS = 1 << 21
_OUTPUTS = ("prediction", "lower", "upper", "flags")
_NOTICEABLE = 0.02  # The share of an interval's width by which a safeguard must act to be flagged.


class Calibrated(msgspec.Struct, frozen=True):
    """What was chosen, its predictor and its intervals.

    Where it `hedges`, an interval also covers the answer that a safeguard held back.
    """

    method: str
    features: str
    log_target: bool
    settings: dict[str, float]
    promised_rmse: float
    predictor: Predictor
    calibration: Calibration
    hedges: bool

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
        least = np.full(len(ends), target.least)
        if free is not None:
            moved = (
                np.clip(free, target.least if target.firm else -np.inf, target.most) - predictions
            )
            ends += np.column_stack([np.minimum(moved, 0.0), np.maximum(moved, 0.0)])
            least[(free < target.least) & (not target.firm and not target.log_limits)] = -np.inf
        ends[:, 0] = np.clip(ends[:, 0], least, predictions)
        ends[:, 1] = np.clip(ends[:, 1], predictions, target.most)
        return ends

    def answers(self, frame: pl.DataFrame, level: float) -> Floats:
        """Each row's prediction, the ends of its interval, and how far a safeguard moved it."""
        predictor, answers = self.predictor, np.empty((len(frame), 4))
        for part in spans(len(frame), _BATCH_CELLS // len(predictor.encoder.terms)):
            with serial_blas:
                X = predictor.encode(frame[part])
                values, free = predictor.answers(X, self.hedges)
                predictions, leverage = (
                    predictor.target.held(values),
                    predictor.leverage_of(frame[part], X),
                )
                ends = self.bounds(X, predictions, leverage, level, free if self.hedges else None)
            answers[part] = np.column_stack(
                [predictions, ends, predictor.target.held(free) - predictions]
            )
        return answers

    def flagged(self, frame: pl.DataFrame, level: float) -> pl.DataFrame:
        predictions, lower, upper, moved = self.answers(frame, level).T
        target = self.predictor.target
        noticed = np.abs(moved) > _NOTICEABLE * (upper - lower) + 1e-9 * np.abs(predictions)
        doubts: list[Doubt] = [
            *self.predictor.doubts(frame),
            ("held at the floor", None, predictions <= target.least),
            ("held at the cap", None, predictions >= target.most),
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

    def predict_frame(self, frame: pl.DataFrame, level: float) -> pl.DataFrame:
        labels = (*self.plan.identifiers, self.plan.group)
        carried = [frame.get_column(name) for name in labels if name and name in frame.columns]
        names = distinct_names([*_OUTPUTS, *(column.name for column in carried)])[len(_OUTPUTS) :]
        found = self.flagged(frame, level)
        if self.known and (known := self._is_known(frame)).any():
            rows, theirs = np.flatnonzero(known), self.known.flagged(frame.filter(known), level)
            places = np.arange(len(frame))
            places[rows] = len(frame) + np.arange(len(rows))
            found = pl.concat([found, theirs])[places]
        return pl.DataFrame(dict(zip([*names, *_OUTPUTS], [*carried, *found], strict=True)))

    def values(self, frame: pl.DataFrame, level: float) -> Floats:
        """Each row's prediction, and the lower and upper end of its interval."""
        answers = self.answers(frame, level)
        if self.known and (known := self._is_known(frame)).any():
            answers[known] = self.known.answers(frame.filter(known), level)
        return answers[:, :3]

    def _is_known(self, frame: pl.DataFrame) -> Mask:
        if not self.known or not set(self.plan.repeated) <= set(frame.columns):
            return np.zeros(len(frame), bool)
        return np.isin(fingerprints(frame, self.plan.repeated, self.plan), self.known.fingerprints)

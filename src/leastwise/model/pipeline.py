"""A model as plain data, and what it says of typed rows in memory."""

import msgspec
import numpy as np
import polars as pl

from leastwise.columns.encoding import Encoder
from leastwise.io.names import distinct_names
from leastwise.io.plan import ColumnPlan
from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import serial_blas, spans
from leastwise.maps.transform import InputTransform
from leastwise.methods.curve import Curve
from leastwise.model.extrapolation import Box
from leastwise.model.target import TargetScale
from leastwise.uncertainty.conformal import Calibration
from leastwise.uncertainty.leverage import Leverage

_BATCH_CELLS = 1 << 21
_OUTPUTS = ("prediction", "lower", "upper", "flags")


class Predictor(msgspec.Struct, frozen=True):
    """The steps from a row to its prediction, in order, and the leverage for its interval."""

    encoder: Encoder
    box: Box
    inputs: InputTransform
    curve: Curve
    target: TargetScale
    leverage: Leverage

    def predict(self, X: Floats) -> Floats:
        """From encoded rows, in the target's units."""
        probes = self.box.probes(X)
        fitted = self.curve.predict(self.inputs.apply(probes.points))
        return self.target.predictions(probes, fitted[:, None], self.target.factor)[:, 0]


class Pipeline(msgspec.Struct, frozen=True):
    """What was chosen, and everything from reading a row to its interval."""

    method: str
    features: str
    log_target: bool
    settings: dict[str, float]
    promised_rmse: float
    training_rows: int
    plan: ColumnPlan
    predictor: Predictor
    calibration: Calibration

    def predict_frame(self, frame: pl.DataFrame, level: float) -> pl.DataFrame:
        values = self.values(frame, level)
        labels = (*self.plan.identifiers, self.plan.group)
        carried = [frame.get_column(name) for name in labels if name and name in frame.columns]
        names = distinct_names([*_OUTPUTS, *(column.name for column in carried)])[len(_OUTPUTS) :]
        floored = pl.Series(values[:, 0] <= self.predictor.target.least)
        flags = self.predictor.encoder.flags(frame)
        if floored.any():
            flags = (flags + "; held at the floor").str.strip_prefix("; ").zip_with(floored, flags)
        return pl.DataFrame(
            dict(zip([*names, *_OUTPUTS], [*carried, *values.T, flags], strict=True))
        )

    def bounds(self, X: Floats, predictions: Floats, leverage: Floats, level: float) -> Floats:
        ends = self.calibration.interval(X, predictions, leverage, level)
        ends[:, 0] = np.clip(ends[:, 0], self.predictor.target.least, predictions)
        ends[:, 1] = np.maximum(ends[:, 1], predictions)
        return ends

    def values(self, frame: pl.DataFrame, level: float) -> Floats:
        """Each row's prediction, and the lower and upper end of its interval."""
        predictor, values = self.predictor, np.empty((len(frame), 3))
        for part in spans(len(frame), _BATCH_CELLS // len(predictor.encoder.terms)):
            with serial_blas:
                X = predictor.encoder.transform(frame[part])
                predictions = predictor.predict(X)
                ends = self.bounds(X, predictions, predictor.leverage.at(X), level)
            values[part, 0], values[part, 1:] = predictions, ends
        return values

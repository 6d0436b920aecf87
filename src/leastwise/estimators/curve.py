"""A fitted model as plain data: what predicts, with no estimator around it."""

from functools import cached_property

import msgspec
import numpy as np
from numpy.typing import NDArray

from leastwise.errors import InputError
from leastwise.features.basis import Basis
from leastwise.features.kinds import AnyBasis
from leastwise.features.prepared import Prepared
from leastwise.linalg.arrays import Floats
from leastwise.linalg.line import Line
from leastwise.linalg.moments import column_moments
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import spans
from leastwise.solvers.local import (
    LocalData,
    LocalDiagnostics,
    LocalPrediction,
    local_diagnostics,
    local_predict,
)
from leastwise.uncertainty.conformal import Calibration, HeldOut
from leastwise.uncertainty.reach import Reach


class Linear(msgspec.Struct, frozen=True, tag="linear"):
    basis: AnyBasis
    line: Line

    def predict(self, X: Floats) -> Floats:
        if type(self.basis) is Basis:
            return self.line.predict(X)
        parts = _blocks(X, len(self.line.coef))
        values = np.concatenate(
            [np.empty(0), *(self.line.predict(self.basis.expand(x)) for x in parts)]
        )
        if not np.isfinite(values).all():
            raise InputError(
                f"The terms of row {np.isfinite(values).argmin()} overflow, as it lies so far from "
                "the training data. Check its values and units."
            )
        return values

    def leverage(self, reach: Reach, X: Floats) -> Floats:
        return _reach_of(reach, self.basis, X)


class Local(msgspec.Struct, frozen=True, dict=True, tag="local"):
    """The training rows themselves, since each prediction is a fit of its own."""

    basis: AnyBasis
    X: Floats
    y: Floats
    weights: Floats | None
    intercept: bool
    standardize: bool
    bandwidth: float
    penalty: float

    @classmethod
    def of(cls, prepared: Prepared, bandwidth: float, penalty: float) -> "Local":
        rows = prepared.inputs.dense()
        options = prepared.intercept, prepared.standardize, bandwidth, penalty
        return cls(prepared.basis, rows.X, rows.y, rows.weights, *options)

    @cached_property
    def data(self) -> LocalData:
        design = self.basis.expand(self.X)
        distances = self._scale(self.X)
        fixed = self.basis.scale() if self.standardize else None
        terms = distances if design is self.X else self._scale(design) if fixed is None else fixed
        return LocalData(self.X, design, self.y, self.weights, self.intercept, distances, terms)

    def over_grid(self, X: Floats, bandwidths: Floats, penalties: Floats) -> LocalPrediction:
        X = X.astype(np.float64, copy=False)
        return local_predict(self.data, X, self.basis.expand(X), bandwidths, penalties)

    def flagged(self, X: Floats) -> tuple[Floats, NDArray[np.int8]]:
        found = self.over_grid(X, np.array([self.bandwidth]), np.array([self.penalty]))
        return found.values[:, 0, 0], found.flags[:, 0, 0]

    def predict(self, X: Floats) -> Floats:
        return self.flagged(X)[0]

    def diagnostics(self, X: Floats) -> LocalDiagnostics:
        X = X.astype(np.float64, copy=False)
        return local_diagnostics(self.data, X, self.basis.expand(X), self.bandwidth, self.penalty)

    def leverage(self, reach: Reach, X: Floats) -> Floats:
        row_weight = 1.0 if self.weights is None else self.weights.mean()
        return _reach_of(reach, self.basis, X) + row_weight * self.diagnostics(X).variance_factor

    def _scale(self, columns: Floats) -> Floats:
        if not self.standardize:
            return np.ones(columns.shape[1])
        mean, spread = (
            moment[:-1] for moment in column_moments(Rows(columns, self.y, self.weights))
        )
        if not self.intercept:
            return np.where((mean != 0) | (spread > 0), np.hypot(mean, spread), 1.0)
        return np.where(spread > np.abs(np.spacing(mean)), spread, np.maximum(np.abs(mean), 1.0))


Curve = Linear | Local


class Intervals(msgspec.Struct, frozen=True):
    """What a curve needs for conformal intervals."""

    reach: Reach
    calibration: Calibration

    def around(self, curve: Curve, X: Floats, predictions: Floats, level: float) -> Floats:
        return self.calibration.interval(X, predictions, curve.leverage(self.reach, X), level)


def hold_out(curve: Curve, reach: Reach, test: Rows) -> HeldOut:
    """How a curve does on rows that it was not fitted on."""
    test = test.dense()
    predictions = curve.predict(test.X)
    leverage = curve.leverage(reach, test.X)
    return HeldOut(test.X, predictions, test.y - predictions, leverage, test.row_weights())


def _reach_of(reach: Reach, basis: Basis, X: Floats) -> Floats:
    parts = _blocks(X, len(reach.spread.centre))
    return np.concatenate([np.empty(0), *(reach.leverage(basis, x) for x in parts)])


def _blocks(X: Floats, terms: int) -> list[Floats]:
    """Parts of X whose expansion is small enough to hold."""
    return [X[part].astype(np.float64, copy=False) for part in spans(len(X), (1 << 21) // terms)]

"""Conformal intervals for an estimator, from refits in the folds of its training rows."""

from typing import Any

import msgspec
import numpy as np

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.sparse import SparseMatrix, SparseRows
from leastwise.linalg.threads import parallel_map, spans
from leastwise.methods.base import Fit, Method
from leastwise.methods.curve import Curve
from leastwise.training import Training
from leastwise.tuning.folds import shuffled_folds, thinned
from leastwise.uncertainty.conformal import Calibration, HeldOut, calibrate
from leastwise.uncertainty.leverage import Leverage, fit_leverage

_MOST_SPARSE_INPUTS = 200  # The fullest, which the size of the noise may follow.
_BLOCK_CELLS = 1 << 22


class Intervals(msgspec.Struct, frozen=True):
    """What a curve needs for conformal intervals. Of sparse inputs, it sees only some `columns`."""

    leverage: Leverage
    calibration: Calibration
    columns: Indices | None = None

    @classmethod
    def of(cls, method: Method, training: Training, fit: Fit) -> "Intervals":
        rows, folds = training.prepared.inputs, training.folds
        folds = shuffled_folds(len(rows), 10) if folds.leaves_one_out else folds
        tests, share = thinned(folds.tests, fit.most_held_out), len(rows) / len(training)
        columns = rows.X.fullest(_MOST_SPARSE_INPUTS) if isinstance(rows, SparseRows) else None

        def held_out(number: int) -> HeldOut:
            others, test = training.part(folds.train(number)), rows.take(tests[number]).compact()
            curve = method.fit(others, **method.rescaled(fit.settings, share), **fit.options).curve
            values = curve.predict(test.X)
            values = fit.family.mean(values + test.row_offsets()) if fit.family else values
            leverage = curve.leverage(fit_leverage(others.prepared, fit.shrinkage), test.X)
            seen = _seen(test.X, columns)[:]
            return HeldOut(seen, values, test.y - values, leverage, test.row_weights())

        calibration = calibrate(parallel_map(held_out, range(len(folds))), family=fit.family)
        leverage = fit_leverage(training.prepared, fit.shrinkage).among_more(share)
        return cls(leverage, calibration, columns)

    def around(self, curve: Curve, X: Any, predictions: Floats, level: float) -> Floats:
        leverage, found = curve.leverage(self.leverage, X), [np.empty((0, 2))]
        X = _seen(X, self.columns)
        for part in spans(len(X), _BLOCK_CELLS // X.shape[1]):
            found.append(
                self.calibration.interval(X[part], predictions[part], leverage[part], level)
            )
        return np.vstack(found)


def _seen(X: Any, columns: Indices | None) -> Any:
    if columns is None:
        return X
    return X.columns(columns) if isinstance(X, SparseMatrix) else X[:, columns]

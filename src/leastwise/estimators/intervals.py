"""Conformal intervals for an estimator, from refits in the folds of its training rows."""

import msgspec

from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import parallel_map
from leastwise.methods.base import Fit, Method
from leastwise.methods.curve import Curve
from leastwise.training import Training
from leastwise.tuning.folds import shuffled_folds, thinned
from leastwise.uncertainty.conformal import Calibration, HeldOut, calibrate
from leastwise.uncertainty.leverage import Leverage, fit_leverage


class Intervals(msgspec.Struct, frozen=True):
    """What a curve needs for conformal intervals."""

    leverage: Leverage
    calibration: Calibration

    @classmethod
    def of(cls, method: Method, training: Training, fit: Fit) -> "Intervals":
        rows, folds = training.prepared.inputs, training.folds
        folds = shuffled_folds(len(rows), 10) if folds.leaves_one_out else folds
        tests, share = thinned(folds.tests, fit.most_held_out), len(rows) / len(training)

        def held_out(number: int) -> HeldOut:
            others, test = training.part(folds.train(number)), rows.take(tests[number]).dense()
            curve = method.fit(others, **method.rescaled(fit.settings, share), **fit.options).curve
            values = curve.predict(test.X)
            leverage = curve.leverage(fit_leverage(others.prepared, fit.shrinkage), test.X)
            return HeldOut(test.X, values, test.y - values, leverage, test.row_weights())

        calibration = calibrate(parallel_map(held_out, range(len(folds))))
        return cls(fit_leverage(training.prepared, fit.shrinkage).among_more(share), calibration)

    def around(self, curve: Curve, X: Floats, level: float) -> Floats:
        leverage = curve.leverage(self.leverage, X)
        return self.calibration.interval(X, curve.predict(X), leverage, level)

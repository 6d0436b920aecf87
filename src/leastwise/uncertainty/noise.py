"""How a model's held-out errors vary from row to row: in size, and in any bias.

The size follows the prediction as far as the evidence supports. It follows the inputs too, and a
bias is allowed for, only where that is clearly better on held-out rows.
"""

from dataclasses import dataclass

import msgspec
import numpy as np

from leastwise.features.curves import SplineBasis, learn_splines
from leastwise.linalg.arrays import Floats
from leastwise.linalg.line import Line
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.solvers.bayesian import solve_bayesian
from leastwise.solvers.ridge import ridge_path
from leastwise.tuning.folds import Folds
from leastwise.tuning.held_out import validate_columns

_FEWEST_ROWS = 30
# On fewer, a fold's own mean shows as a bias, and some input follows the errors by chance.
_FEWEST_FOR_DETAIL = 100
_MOST_INPUTS = 12
_STEPS = 6
# An error counts as at most this many times the expected size, so outliers do not set the size.
_CAP = 4.0


class Smooth(msgspec.Struct, frozen=True):
    """Additive splines in [prediction, X[:, inputs]], held level beyond the data."""

    inputs: tuple[int, ...]
    low: Floats
    high: Floats
    basis: SplineBasis
    line: Line
    limits: tuple[float, float]

    def at(self, X: Floats, predictions: Floats) -> Floats:
        drivers = np.clip(_drivers(X, predictions, self.inputs), self.low, self.high)
        return np.clip(self.line.predict(self.basis.expand(drivers)), *self.limits)


class Noise(msgspec.Struct, frozen=True):
    """A residual is `bias` + exp(`log_size`) × √(1 + leverage) × a score. None stands for 0."""

    bias: Smooth | None = None
    log_size: Smooth | None = None


@dataclass(frozen=True)
class _Fitted:
    smooth: Smooth
    held_out: Floats  # Each row's value from a fit without its fold.


def fit_noise(
    X: Floats,
    predictions: Floats,
    residuals: Floats,
    widening: Floats,
    weights: Floats,
    folds: Folds,
    independent: float,
) -> tuple[Noise, Floats]:
    """The model, and each row's score under a model fitted without its fold.

    `widening` is √(1 + leverage). It scales the noise, but not the bias. The rows are worth so many
    `independent` ones.
    """
    if independent < _FEWEST_ROWS or len(folds) < 2 or not np.median(np.abs(residuals)) > 0:
        return Noise(), residuals / widening
    weights = weights * (weights.sum() / (weights @ weights))
    plain = _Smoother(X, predictions, (), weights, folds)
    simple = plain.log_size(np.abs(residuals) / widening)
    size = np.exp(simple.held_out) * widening
    if independent < _FEWEST_FOR_DETAIL:
        return Noise(None, simple.smooth), residuals / size
    inputs = _telling_inputs(X, np.minimum(np.abs(residuals) / size, _CAP))
    rich = _Smoother(X, predictions, inputs, weights, folds)

    tamed, precision = np.clip(residuals, -_CAP * size, _CAP * size), (size.min() / size) ** 2
    precision *= weights / precision.mean()
    bias, shift = None, np.full(len(tamed), np.average(tamed, weights=precision))
    for smoother in plain, rich:
        found = smoother.mean(tamed, precision)
        if _clear_gain(
            precision * ((tamed - shift) ** 2 - (tamed - found.held_out) ** 2), folds, 2.0
        ):
            bias, shift = found.smooth, found.held_out
    residuals = (residuals - shift if bias else residuals) / widening

    if not np.median(errors := np.abs(residuals)) > 0:
        return Noise(bias), residuals
    simple, detailed = plain.log_size(errors), rich.log_size(errors)
    gains = weights * (_deviance(errors, simple.held_out) - _deviance(errors, detailed.held_out))
    best = detailed if _clear_gain(gains, folds, 1.0) else simple
    return Noise(bias, best.smooth), residuals / np.exp(best.held_out)


class _Smoother:
    def __init__(
        self, X: Floats, predictions: Floats, inputs: tuple[int, ...], weights: Floats, folds: Folds
    ) -> None:
        self.inputs, self.weights, self.folds = inputs, weights, folds
        drivers = _drivers(X, predictions, inputs)
        self.low, self.high = np.quantile(drivers, [0.005, 0.995], axis=0)
        drivers = np.clip(drivers, self.low, self.high)
        knots = 8 if len(inputs) < 3 else 5
        self.basis = learn_splines(Rows(drivers, predictions, weights), knots, stiffness=1.0)
        self.columns = self.basis.expand(drivers)

    def log_size(self, errors: Floats) -> _Fitted:
        """Fisher scoring for a gamma model with a log link, whose working weights are constant."""
        log_size = np.full(len(errors), np.log(np.median(errors[errors > 0])))
        for _ in range(_STEPS):
            working = log_size + np.minimum(errors / np.exp(log_size), _CAP) - 1
            log_size = self._solve(Rows(self.columns, working, self.weights))[0].predict(
                self.columns
            )
        return self.mean(working, self.weights)

    def mean(self, values: Floats, weights: Floats) -> _Fitted:
        rows = Rows(self.columns, values, weights)
        line, penalty = self._solve(rows)
        fitted = line.predict(self.columns)
        limits = float(fitted.min()), float(fitted.max())
        validation = validate_columns(rows, self.folds, True, self.basis.scale())
        for number, test in enumerate(self.folds.tests):
            others = validation.fold(number).problem
            coef = ridge_path(others, np.array([penalty]))[0]
            fitted[test] = others.line(coef).predict(self.columns[test])
        smooth = Smooth(self.inputs, self.low, self.high, self.basis, line, limits)
        return _Fitted(smooth, np.clip(fitted, *limits))

    def _solve(self, rows: Rows) -> tuple[Line, float]:
        problem = Problem(rows, True, self.basis.scale())
        fit = solve_bayesian(problem)
        return problem.line(fit.coef), fit.best.penalty


def _drivers(X: Floats, predictions: Floats, inputs: tuple[int, ...]) -> Floats:
    return np.column_stack([predictions, X[:, list(inputs)]])


def _clear_gain(gains: Floats, folds: Folds, standard_errors: float) -> bool:
    """Judged over rows and over whole folds, since the rows of a fold may move together."""
    by_fold = np.array([gains[test].sum() for test in folds.tests])
    error = max(sums.std(ddof=1) * len(sums) ** 0.5 for sums in (gains, by_fold))
    return bool(gains.sum() > standard_errors * error)


def _deviance(errors: Floats, log_size: Floats) -> Floats:
    """The gamma deviance, continued logarithmically past the cap."""
    ratio = errors / np.exp(log_size)
    return log_size + np.minimum(ratio, _CAP) + _CAP * np.log(np.maximum(ratio / _CAP, 1.0))


def _telling_inputs(X: Floats, relative: Floats) -> tuple[int, ...]:
    """The inputs for which a cut at some quartile best separates large errors from small."""
    if X.shape[1] <= _MOST_INPUTS:
        return tuple(range(X.shape[1]))
    sample = slice(None, None, len(X) // 5000 + 1)
    X, centred = X[sample], relative[sample] - relative[sample].mean()
    strength = np.zeros(X.shape[1])
    for cut in np.quantile(X, [0.25, 0.5, 0.75], axis=0):
        above = cut < X
        share = above.mean(axis=0)
        strength = np.maximum(strength, (centred @ above) ** 2 / (share * (1 - share) + 0.02))
    return tuple(sorted(np.argsort(-strength)[:_MOST_INPUTS].tolist()))

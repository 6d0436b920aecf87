"""How the size of the errors varies: a smooth model of log E|r|.

The size always follows the prediction, as far as the evidence supports. It follows the inputs too
where that is clearly better on held-out rows.
"""

from dataclasses import dataclass

import msgspec
import numpy as np

from leastwise.features.splines import SplineBasis, Splines
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.line import Line
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.solvers.bayesian import solve_bayesian
from leastwise.solvers.ridge import ridge_path
from leastwise.tuning.folds import Folds
from leastwise.tuning.held_out import validate_columns

_FEWEST_ROWS = 30
_MOST_INPUTS = 12
_STEPS = 6
# An error counts as at most this many times the expected size, so outliers do not set the size.
_CAP = 4.0


class Noise(msgspec.Struct, frozen=True):
    """exp(line(splines of [prediction, X[:, inputs]])), level beyond `low` and `high`."""

    inputs: tuple[int, ...]
    low: Floats
    high: Floats
    basis: SplineBasis
    line: Line
    limits: tuple[float, float]

    def size(self, X: Floats, predictions: Floats) -> Floats:
        drivers = np.clip(_drivers(X, predictions, self.inputs), self.low, self.high)
        return np.exp(np.clip(self.line.predict(self.basis.expand(drivers)), *self.limits))


@dataclass(frozen=True)
class _Candidate:
    noise: Noise
    held_out: Floats  # Each row's size, from a model fitted without its fold.
    losses: Floats


def fit_noise(
    X: Floats, predictions: Floats, errors: Floats, weights: Floats, folds: Folds
) -> tuple[Noise | None, Floats]:
    """A model of the absolute `errors`, and each row's held-out size. None means an even size."""
    if len(errors) < _FEWEST_ROWS or len(folds) < 2 or not np.median(errors) > 0:
        return None, np.ones(len(errors))
    weights = weights * (weights.sum() / (weights @ weights))
    plain = _fit(X, predictions, (), errors, weights, folds)
    inputs = _telling_inputs(X, np.minimum(errors / plain.held_out, _CAP))
    rich = _fit(X, predictions, inputs, errors, weights, folds)
    gain = weights * (plain.losses - rich.losses)
    best = rich if gain.sum() > gain.std() * len(gain) ** 0.5 else plain
    return best.noise, best.held_out


def _drivers(X: Floats, predictions: Floats, inputs: tuple[int, ...]) -> Floats:
    return np.column_stack([predictions, X[:, list(inputs)]])


def _telling_inputs(X: Floats, relative: Floats) -> tuple[int, ...]:
    """The inputs whose quartiles differ most in the size of their errors."""
    if X.shape[1] <= _MOST_INPUTS:
        return tuple(range(X.shape[1]))
    X, centred = X[:5000], relative[:5000] - relative[:5000].mean()
    strength = np.zeros(X.shape[1])
    for cut in np.quantile(X, [0.25, 0.5, 0.75], axis=0):
        above = cut < X
        share = above.mean(axis=0)
        strength = np.maximum(strength, (centred @ above) ** 2 / (share * (1 - share) + 0.02))
    chosen: Indices = np.sort(np.argsort(-strength)[:_MOST_INPUTS])
    return tuple(chosen.tolist())


def _fit(
    X: Floats,
    predictions: Floats,
    inputs: tuple[int, ...],
    errors: Floats,
    weights: Floats,
    folds: Folds,
) -> _Candidate:
    """Fisher scoring for a gamma model with a log link, whose working weights are constant."""
    drivers = _drivers(X, predictions, inputs)
    low, high = np.quantile(drivers, [0.005, 0.995], axis=0)
    drivers = np.clip(drivers, low, high)
    splines = Splines(knots=8 if len(inputs) < 3 else 5, stiffness=1.0)
    basis = splines.learn(Rows(drivers, errors, weights), raw=False)
    columns = basis.expand(drivers)
    typical = np.log(np.median(errors))
    log_size = np.full(len(errors), typical)
    for _ in range(_STEPS):
        working = log_size + np.minimum(errors / np.exp(log_size), _CAP) - 1
        rows = Rows(columns, working, weights)
        problem = Problem(rows, True, basis.scale())
        fit = solve_bayesian(problem)
        line = problem.line(fit.coef)
        log_size = line.predict(columns)
    limits = float(log_size.min()), float(log_size.max())
    validation = validate_columns(rows, folds, True, basis.scale())
    for number, test in enumerate(folds.tests):
        others = validation.fold(number).problem
        coef = ridge_path(others, np.array([fit.best.penalty]))[0]
        log_size[test] = others.line(coef).predict(columns[test])
    size = np.exp(np.clip(log_size, *limits))
    # The gamma deviance, continued logarithmically past the cap.
    ratio = errors / size
    losses = np.log(size) + np.minimum(ratio, _CAP) + _CAP * np.log(np.maximum(ratio / _CAP, 1.0))
    return _Candidate(Noise(inputs, low, high, basis, line, limits), size, losses)

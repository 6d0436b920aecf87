"""What a fitted curve is made of: how much is linear, additive or interaction, and which inputs.

The kernel's own parts overlap, so the fit is taken apart afresh. Its variance is that over rows
whose inputs are drawn independently from the training rows, where the parts are orthogonal.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.solvers.gaussian_process.posterior import KernelSum
from leastwise.solvers.ridge import ridge_path

_DRAWS, _SWAPPED_DRAWS, _MOST_RAMPS = 4000, 1000, 800


@dataclass(frozen=True)
class Anatomy:
    """The fit's standard deviation, shares of its variance, and the nearest straight line to it.

    An input's `importance` is the share that involves it, alone or with others: its total Sobol
    index. It has an entry for each column, as `slopes` does.
    """

    spread: float
    linear: float
    additive: float
    interaction: float
    importance: Floats
    intercept: float
    slopes: Floats


def take_apart(curve: KernelSum, rows: Rows) -> Anatomy:
    coordinates, random = curve.covariance.coordinates, np.random.default_rng(0)
    shares, width = rows.row_weights() / rows.row_weights().sum(), rows.width
    X = np.tile(rows.X[0], (_DRAWS, 1))
    for columns in coordinates.columns:
        X[:, columns] = rows.X[:, columns][random.choice(len(rows), _DRAWS, p=shares)]
    values, importance = curve.at(X), np.zeros(width)
    if not (spread := values.std()) > 1e-12 * np.abs(values).max():
        return Anatomy(0.0, 1.0, 0.0, 0.0, importance, float(values[0]), np.zeros(width))
    for columns in coordinates.columns:
        swapped = X[:_SWAPPED_DRAWS].copy()
        swapped[:, columns] = X[-_SWAPPED_DRAWS:, columns]
        changes = (curve.at(swapped) - values[:_SWAPPED_DRAWS]) / spread
        importance[list(columns)] = min(np.mean(changes**2) / 2, 1.0)
    stride = 1 + sum(len(scale.knots) - 2 for scale in coordinates.numbers) // _MOST_RAMPS
    ramps = [
        np.maximum(X[:, s.column], k) for s in coordinates.numbers for k in s.knots[1:-1:stride]
    ]
    intercept, slopes, curved = _projection(X, values)
    mixed = min(_projection(np.column_stack([X, *ramps]), values)[2], curved)
    return Anatomy(spread, 1 - curved, curved - mixed, mixed, importance, intercept, slopes)


def _projection(terms: Floats, values: Floats) -> tuple[float, Floats, float]:
    """The intercept, the slopes, and the share of the variance that they leave."""
    problem = Problem(Rows(terms, values), True, True)
    line = problem.line(ridge_path(problem, np.array([1e-8 * len(values)]))[0])
    freedom = max(1 - terms.shape[1] / len(values), 0.1)
    left = np.mean(((values - line.predict(terms)) / values.std()) ** 2) / freedom
    return float(line.level - line.centre @ line.coef), line.coef, min(float(left), 1.0)

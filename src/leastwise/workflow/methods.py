"""Each method's part in a comparison: its candidates, their fits in a fold, and its estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from leastwise.estimators.base import Regressor
from leastwise.estimators.bayesian import BayesianRegression
from leastwise.estimators.curve import Local
from leastwise.estimators.lasso import Lasso, lasso_path
from leastwise.estimators.least_squares import LeastSquares
from leastwise.estimators.local import LocalRegression
from leastwise.estimators.quantile import QuantileRegression, fit_quantile
from leastwise.estimators.ridge import Ridge
from leastwise.features.prepared import Prepared
from leastwise.linalg.arrays import Floats
from leastwise.linalg.line import Line
from leastwise.linalg.problem import Problem
from leastwise.linalg.spectrum import quick_spectrum
from leastwise.solvers.bayesian import solve_bayesian
from leastwise.solvers.least_squares import solve_least_squares
from leastwise.solvers.ridge import ridge_path
from leastwise.workflow.options import Options

Settings = dict[str, float]

ESTIMATORS: dict[str, Callable[..., Regressor]] = {
    "least-squares": LeastSquares,
    "ridge": Ridge,
    "lasso": Lasso,
    "robust": QuantileRegression,
    "bayesian": BayesianRegression,
    "local": LocalRegression,
}


@dataclass(frozen=True)
class Family:
    """A method on one feature map and one scale of the target. Its `grid` runs smoothest first."""

    method: str
    features: str
    log: bool
    grid: tuple[Settings, ...] = ({},)

    def values(self, name: str) -> Floats:
        """The distinct values of one hyperparameter, in the grid's order."""
        return np.array(list(dict.fromkeys(settings[name] for settings in self.grid)))


def make_grid(
    method: str, options: Options, rows: int, inputs: int, spread: float
) -> tuple[Settings, ...]:
    """The same candidates serve every map and fold. `spread` is the target's standard deviation."""
    axes: dict[str, Any] = {}
    if method == "ridge":
        axes = {"penalty": rows * np.logspace(2, -7, 37)}
    elif method == "lasso":  # From the largest penalty that could leave a standardised column in.
        axes = {"penalty": 2 * rows * (spread or 1.0) * np.logspace(0, -4.5, 37)}
    elif method == "local":
        typical = inputs**0.5 * rows ** (-1 / (inputs + 4))
        octaves = np.array(
            [2, 1, 0.5, 0, -0.5, -1, *([-1.5, -2, -2.5, -3, -4] if inputs < 4 else [-1.5])]
        )
        axes = {"bandwidth": typical * 2**octaves, "penalty": [0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-5]}
    elif method == "bayesian":
        axes = {n: None for n in ("prior_variance", "noise_variance") if getattr(options, n)}
    for name in axes:
        axes[name] = axes[name] if getattr(options, name) is None else [getattr(options, name)]
    return tuple(
        dict(zip(axes, map(float, values), strict=True)) for values in product(*axes.values())
    )


class FoldFits:
    """Fits on one fold's training rows, which share their moments and spectrum."""

    def __init__(self, prepared: Prepared, exact_penalty: bool) -> None:
        self.prepared, self.exact_penalty = prepared, exact_penalty

    @cached_property
    def problem(self) -> Problem:
        return self.prepared.problem()

    def fit(self, family: Family) -> Callable[[Floats], Floats]:
        """A function from rows to values, with a column for each candidate.

        It takes inputs for local regression, and the map's terms for the others.
        """
        if family.method == "local":
            curve = Local.of(self.prepared, np.nan, np.nan)
            axes = family.values("bandwidth"), family.values("penalty")
            return lambda X: curve.over_grid(X, *axes).values.reshape(len(X), -1)
        line = self._line(family)
        if line is not None:
            return lambda terms: line.predict(terms)[:, None]
        levels, coefs = self.problem.unscale(self._path(family))
        return lambda terms: (terms - self.problem.centre) @ coefs.T + levels

    def _line(self, family: Family) -> Line | None:
        if family.method == "least-squares":
            return solve_least_squares(self.problem).line
        return fit_quantile(self.prepared, 0.5)[1] if family.method == "robust" else None

    def _path(self, family: Family) -> Floats:
        if family.method == "bayesian":
            given = ([family.grid[0].get(name)] for name in ("prior_variance", "noise_variance"))
            return solve_bayesian(self.problem, *given).coef[None]
        penalties = family.values("penalty")
        if family.method == "lasso":
            return lasso_path(self.problem, penalties)
        # Our own grid stays where the shared spectrum is accurate; a user's penalty may not.
        return (
            ridge_path(self.problem, penalties)
            if self.exact_penalty
            else quick_spectrum(self.problem).coefs(penalties)
        )

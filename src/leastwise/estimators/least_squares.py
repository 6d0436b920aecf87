"""Ordinary and weighted least squares."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtrit

from leastwise.errors import AccuracyWarning, InputError
from leastwise.estimators.base import Regressor
from leastwise.estimators.curve import Linear
from leastwise.estimators.terms import effect_table, term_table
from leastwise.estimators.training import Recipe, Training
from leastwise.features.prepared import Prepared
from leastwise.inputs import caller_level, input_names
from leastwise.linalg.arrays import Floats
from leastwise.linalg.spread import Spread
from leastwise.solvers.least_squares import solve_least_squares
from leastwise.uncertainty.conformal import check_level
from leastwise.uncertainty.least_squares import Inference
from leastwise.uncertainty.summary import Summary, inference_columns, tidy


class LeastSquares(Regressor):
    """Minimises Σ wᵢ rᵢ², with rᵢ = yᵢ − b − φ(xᵢ)ᵀθ.

    Where columns are dependent it warns, names them, and returns the θ of least norm.

    Parameters
    ----------
    features : feature map, transformer, function or None
        φ. None uses the inputs as they are.
    fit_intercept : bool
        Whether to fit b.
    standardize : bool
        Whether that norm is measured on columns scaled by their standard deviation.
    cv : int, splitter, list of splits or None
        The folds that calibrate `predict_interval`.

    Attributes
    ----------
    coef_, intercept_
        θ and b.
    rank_
        The rank of the design, the intercept included.
    dependent_columns_
        The names of the terms whose coefficients are not unique.
    """

    _penalised = False
    _interval_methods = {  # noqa: RUF012
        "observation": ("conformal", "classical"),
        "mean": ("robust", "classical"),
    }

    def __init__(
        self,
        *,
        features: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        cv: Any = None,
    ) -> None:
        self.features = features
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv

    def summary(
        self,
        errors: str | None = None,
        *,
        level: float = 0.95,
        weights: str = "precision",
        groups: Any = None,
        lags: int | None = None,
    ) -> Summary:
        """Estimates with standard errors, tests and diagnostics.

        Parameters
        ----------
        errors : "robust", "classical", "cluster" or "serial"
            The default is "robust" (HC3), or "cluster" where there are groups.
        level : float
            The confidence of `lower` and `upper`.
        weights : "precision" or "frequency"
            Whether a weight is a row's inverse variance, or a count of observations.
        groups : array or None
            A cluster label for each training row, in place of those given to `fit`.
        lags : int or None
            How far serial correlation reaches. None estimates it.
        """
        check_level(level)
        if weights not in ("precision", "frequency"):
            raise InputError(f'weights={weights!r} is not known. Give "precision" or "frequency".')
        errors = self._choose_errors(errors, groups, lags)
        key = ("summary", errors, level, weights, lags) if groups is None else None

        def summarise(training: Training) -> Summary:
            prepared, inputs = training.prepare(), input_names(self)
            inference = Inference.of(prepared, self._solution, weights == "frequency")
            meat = inference.meat(errors, training.kept_groups(groups), lags)
            estimates = np.r_[self.intercept_, self.coef_]
            std_errors = inference.basis.standard_errors(meat.root)
            columns = inference_columns(estimates, std_errors, meat.freedom, level)
            table = term_table(prepared, inputs, estimates, **columns, vif=inference.inflation())
            notes = self._rank_notes()
            if np.isnan(inference.freedom):
                notes.append("No rows are left to estimate the noise, so there are no errors.")
            return Summary(
                f"Least squares. Standard errors are {meat.description}; "
                f"intervals are {100 * level:g}%.",
                table,
                effect_table(prepared, inputs, self.curve_, table),
                inference.statistics(meat),
                tuple(notes),
                rows=tidy(row=training.sample.rows.positions(), **inference.influence()),
            )

        return self._once(key, summarise)

    def _fit(self, training: Training, prepared: Prepared) -> tuple[Linear, Recipe]:
        fit = self._solution = solve_least_squares(
            prepared.problem(), prepared.low_parts, refine=prepared.far_from_zero
        )
        if not fit.converged:
            warnings.warn(
                "Least squares could not reach full accuracy: the columns are almost dependent. "
                "Drop the redundant ones, or use Ridge.",
                AccuracyWarning,
                stacklevel=caller_level(),
            )
        self._report_rank(prepared, fit.rank, fit.dependent)
        return self._expose(prepared, fit.line, fit.solution[1]), _RECIPE

    def _margin(self, X: Floats, level: float, method: str, of: str) -> Floats:
        spread, noise, freedom = self._spread(method)
        if np.isnan(freedom):
            raise InputError(
                f'method="{method}" needs more rows than parameters. Use method="conformal".'
            )
        variance = spread.variance(self.curve_.basis.expand(X)) + noise * (of == "observation")
        return stdtrit(freedom, (1 + level) / 2) * np.sqrt(variance)

    def _spread(self, method: str) -> tuple[Spread, float, float]:
        """The spread of the fit, the noise of a row of weight 1, and the degrees of freedom."""

        def derive(training: Training) -> tuple[Spread, float, float]:
            inference = Inference.of(training.prepare(), self._solution, frequencies=False)
            errors = self._choose_errors(None, None, None) if method == "robust" else method
            meat = inference.meat(errors, training.kept_groups())
            return inference.basis.spread(meat.root), inference.variance, meat.freedom

        return self._once(("spread", method), derive)

    def _worth_keeping(self) -> list[Callable[[], object]]:
        kinds = "robust", "classical"
        others = [
            partial(derive, kind) for derive in (self.summary, self._spread) for kind in kinds
        ]
        return [*super()._worth_keeping(), *others]


def _refit(prepared: Prepared) -> Linear:
    return Linear(prepared.basis, solve_least_squares(prepared.problem(), prepared.low_parts).line)


_RECIPE = Recipe(_refit, shrinkage=0.0)

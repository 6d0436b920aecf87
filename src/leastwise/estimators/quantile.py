"""Quantile regression; at the median, least absolute deviations."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit
from sklearn.metrics import r2_score

from leastwise.errors import AccuracyWarning, InputError
from leastwise.estimators.base import Regressor
from leastwise.estimators.curve import Linear
from leastwise.estimators.terms import effect_table, term_table
from leastwise.estimators.training import Recipe, Training
from leastwise.features.prepared import Prepared
from leastwise.inputs import caller_level, input_names
from leastwise.linalg.arrays import Floats, Mask
from leastwise.linalg.line import Line
from leastwise.linalg.rank import factorise, minimum_norm
from leastwise.linalg.rows import centre_on_mean
from leastwise.linalg.spread import Spread
from leastwise.solvers.quantile import QuantileFit, is_unique, sandwich_parts, solve_quantile
from leastwise.uncertainty.conformal import check_level
from leastwise.uncertainty.covariance import orthonormalise
from leastwise.uncertainty.quantile import quantile_meat
from leastwise.uncertainty.summary import Summary, inference_columns


class QuantileRegression(Regressor):
    """Minimises Σ wᵢ ρ_q(rᵢ) exactly, where ρ_q(r) = r (q − [r < 0]) and rᵢ = yᵢ − b − φ(xᵢ)ᵀθ.

    Parameters
    ----------
    quantile : float or sequence
        q. With a sequence, `predict` gives a column for each, sorted so that they never cross,
        and intervals are built on the one nearest the median.
    features, fit_intercept, standardize, cv
        As for `LeastSquares`.

    Attributes
    ----------
    coef_, intercept_, objective_
        θ, b and the least sum, with a row for each of several q.
    certified_
        Whether the dual certificate of optimality held on every row.
    rank_, dependent_columns_
        As for `LeastSquares`.
    """

    _penalised = False
    _interval_methods = {"observation": ("conformal",), "mean": ("robust",)}  # noqa: RUF012

    def __init__(
        self,
        quantile: Any = 0.5,
        *,
        features: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        cv: Any = None,
    ) -> None:
        self.quantile = quantile
        self.features = features
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv

    def predict(self, X: Any) -> Floats:
        X = self._queries(X)
        if not self._quantiles.ndim:
            return self.curve_.predict(X)
        rising = np.sort(np.column_stack([curve.predict(X) for curve in self._curves]), axis=1)
        return rising[:, np.argsort(np.argsort(self._quantiles))]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²; of several quantiles, that of the one nearest the median."""
        X = self._queries(X)
        return float(r2_score(y, self.curve_.predict(X), sample_weight=sample_weight))

    def summary(
        self,
        errors: str | None = None,
        *,
        level: float = 0.95,
        groups: Any = None,
        lags: int | None = None,
    ) -> Summary:
        """Estimates with sandwich standard errors. The options are those of `LeastSquares`."""
        check_level(level)
        errors = self._choose_errors(errors, groups, lags)

        def summarise(training: Training) -> Summary:
            prepared, inputs = training.prepare(), input_names(self)
            basis, notes, tables = orthonormalise(prepared), self._rank_notes(), []
            estimates = np.column_stack([np.ravel(self.intercept_), np.atleast_2d(self.coef_)])
            for q, fit, row in zip(self._quantiles.ravel(), self._fits, estimates, strict=True):
                meat = quantile_meat(
                    basis,
                    _call(sandwich_parts, prepared, q, fit),
                    errors,
                    training.kept_groups(groups),
                    lags,
                )
                columns = inference_columns(
                    row, basis.standard_errors(meat.root), meat.freedom, level
                )
                tables.append(term_table(prepared, inputs, row, **columns))
                if not _call(is_unique, prepared, q, fit):
                    notes.append(
                        f"The optimum at quantile {q:g} is not unique: other coefficients fit "
                        "exactly as well. These are one corner of that set."
                    )
            central = _central(self._quantiles)
            effects = effect_table(prepared, inputs, self.curve_, tables[central])
            if self._quantiles.ndim:
                pairs = zip(tables, self._quantiles, strict=True)
                tables = [table.insert_column(1, pl.lit(q).alias("quantile")) for table, q in pairs]
            statistics: dict[str, float] = {"n": len(prepared.rows), "rank": self.rank_}
            for q, fit in zip(self._quantiles.ravel(), self._fits, strict=True):
                statistics[f"objective at {q:g}" if self._quantiles.ndim else "objective"] = (
                    fit.objective
                )
            return Summary(
                f"Quantile regression at {', '.join(f'{q:g}' for q in self._quantiles.ravel())}. "
                f"Standard errors are {meat.description}; intervals are {100 * level:g}%.",
                pl.concat(tables),
                effects,
                statistics,
                tuple(notes),
            )

        return self._once(("summary", errors, level, lags) if groups is None else None, summarise)

    def _fit(self, training: Training, prepared: Prepared) -> tuple[Linear, Recipe]:
        quantiles = self._quantiles = _read_quantiles(self.quantile)
        self._fits, lines, dependent = zip(
            *(fit_quantile(prepared, q) for q in quantiles.ravel()), strict=True
        )
        self.certified_ = all(fit.certified for fit in self._fits)
        if not self.certified_:
            warnings.warn(
                "Quantile regression could not certify that its answer is optimal. "
                "Drop nearly dependent columns, or narrow the range of the weights.",
                AccuracyWarning,
                stacklevel=caller_level(),
            )
        self._report_rank(prepared, len(self._fits[0].kept), dependent[0])
        self._curves = [Linear(prepared.basis, line) for line in lines]
        solutions = np.array([np.r_[line.level, line.coef] for line in lines])
        raw = prepared.raw_coefficients(lines[0].centre, solutions.T)
        self.coef_ = raw[1:].T.reshape(*quantiles.shape, -1)
        self.intercept_ = raw[0].reshape(quantiles.shape)[()]
        self.objective_ = np.reshape([fit.objective for fit in self._fits], quantiles.shape)[()]
        central = _central(quantiles)

        def refit(others: Prepared) -> Linear:
            return Linear(others.basis, fit_quantile(others, quantiles.ravel()[central])[1])

        return self._curves[central], Recipe(refit, shrinkage=0.0)

    def _margin(self, X: Floats, level: float, method: str, of: str) -> Floats:
        spread, freedom = self._spread()
        if np.isnan(freedom):
            raise InputError('of="mean" needs more rows than parameters.')
        deviation = np.sqrt(spread.variance(self.curve_.basis.expand(X)))
        return stdtrit(freedom, (1 + level) / 2) * deviation

    def _spread(self) -> tuple[Spread, float]:
        def derive(training: Training) -> tuple[Spread, float]:
            prepared, central = training.prepare(), _central(self._quantiles)
            basis = orthonormalise(prepared)
            parts = _call(
                sandwich_parts, prepared, self._quantiles.ravel()[central], self._fits[central]
            )
            errors = self._choose_errors(None, None, None)
            meat = quantile_meat(basis, parts, errors, training.kept_groups(), None)
            return basis.spread(meat.root), meat.freedom

        return self._once("spread", derive)

    def _worth_keeping(self) -> list[Callable[[], object]]:
        return [*super()._worth_keeping(), partial(self.summary, "classical"), self._spread]


def fit_quantile(prepared: Prepared, quantile: float) -> tuple[QuantileFit, Line, Mask]:
    """The solver's result, the equivalent line of least norm, and the dependent columns."""
    fit, centre = _call(solve_quantile, prepared, quantile), _rough_centre(prepared)
    if len(fit.kept) == prepared.rows.width:
        return fit, Line(centre, fit.level, fit.coef), np.zeros(len(centre), dtype=bool)
    problem = prepared.problem()
    factor = factorise(problem)
    coef = minimum_norm(problem, factor, fit.coef)
    level = (
        fit.level + (problem.centre - centre) @ fit.coef + problem.centre_low @ (fit.coef - coef)
    )
    return fit, Line(problem.centre, float(level), coef), factor.dependent(len(centre))


def _call(function: Callable[..., Any], prepared: Prepared, *arguments: Any) -> Any:
    """Call one of the solver's functions, which all begin with the same data."""
    rows = prepared.rows.dense()
    centre = _rough_centre(prepared) if prepared.intercept else None
    return function(rows.X, rows.y, rows.weights, *arguments, centre=centre)


def _rough_centre(prepared: Prepared) -> Floats:
    rows = prepared.rows
    if not prepared.intercept:
        return np.zeros(rows.width)
    return centre_on_mean(rows.take(slice(None, None, len(rows) // 500 + 1)))[1].point[:-1]


def _central(quantiles: Floats) -> int:
    return int(np.abs(quantiles - 0.5).argmin())


def _read_quantiles(value: Any) -> Floats:
    quantiles = np.array(value)
    numbers = quantiles.dtype.kind == "f" and quantiles.ndim <= 1 and quantiles.size
    if not numbers or not np.all((quantiles > 0) & (quantiles < 1)):
        raise InputError(
            f"quantile={value!r} is not allowed. Give one or more shares between 0 and 1."
        )
    return quantiles.astype(np.float64)

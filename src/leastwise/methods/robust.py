"""Quantile regression. At the median it is robust regression, by least absolute deviations."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from leastwise.linalg.arrays import Floats, Mask
from leastwise.linalg.batches import Batch, Parts
from leastwise.linalg.line import Line
from leastwise.linalg.rank import factorise, minimum_norm
from leastwise.linalg.rows import centre_on_mean
from leastwise.methods.base import Size
from leastwise.methods.curve import Linear
from leastwise.methods.terms import term_table
from leastwise.methods.unpenalised import UnpenalisedFit, UnpenalisedMethod, diagnosis
from leastwise.solvers.quantile import QuantileFit, is_unique, solve_quantile
from leastwise.solvers.quantile.batched import solve_quantile_in_batches
from leastwise.solvers.quantile.whitening import whitening_of
from leastwise.training import Training
from leastwise.uncertainty.covariance import Covariance, ErrorOptions, orthonormalise
from leastwise.uncertainty.quantile import QuantileLine, quantile_covariance
from leastwise.uncertainty.summary import Summary

# Past these, one fit takes as long as all the other methods together.
_MOST_TERMS, _MOST_CELLS = 400, 40_000_000
_DOUBT = (
    "Quantile regression could not certify that its answer is optimal. "
    "Drop nearly dependent columns, or narrow the range of the weights."
)


@dataclass(frozen=True, kw_only=True)
class QuantileFits(UnpenalisedFit):
    """A line for each of the `quantiles`. The curve is the one nearest the median."""

    quantiles: Floats
    solved: list[QuantileFit]
    lines: list[Line]
    central: int

    def estimates(self, training: Training) -> Floats:
        """A column for each quantile."""
        solutions = np.array([np.concatenate(([line.level], line.coef)) for line in self.lines])
        return training.prepared.raw_coefficients(self.lines[0].centre, solutions.T)

    def line(self, training: Training, k: int) -> QuantileLine:
        basis = self.solved[k].basis
        numbers = training.at_hand().numbers[basis] if training.in_memory else basis
        return QuantileLine(float(self.quantiles.flat[k]), self.lines[k], numbers)


class QuantileMethod(UnpenalisedMethod):
    """The least Σ wᵢ ρ_q(rᵢ), with a certificate."""

    name, label = "robust", "robust regression"
    estimator = "leastwise.estimators.quantile:QuantileRegression"

    def affords(self, size: Size, terms: int) -> bool:
        return terms <= _MOST_TERMS and terms * size.all_rows <= _MOST_CELLS

    def fit(self, training: Training, quantile: Any = 0.5, **settings: Any) -> QuantileFits:
        quantiles, centre = np.asarray(quantile), _centre(training)
        solved = [_solve(training, q, centre) for q in quantiles.flat]
        lines, dependent = zip(*(_least_norm(training, fit, centre) for fit in solved), strict=True)
        doubt = None if all(fit.certified for fit in solved) else _DOUBT
        central = int(np.abs(quantiles - 0.5).argmin())
        return QuantileFits(
            curve=Linear(training.prepared.basis, lines[central]),
            settings={"quantile": float(quantiles.flat[central])},
            quantiles=quantiles,
            solved=solved,
            lines=list(lines),
            central=central,
            **diagnosis(training, len(solved[0].kept), dependent[0], doubt),
        )

    def covariance(
        self, training: Training, fit: QuantileFits, options: ErrorOptions
    ) -> tuple[Covariance, float]:
        line = fit.line(training, fit.central)
        return quantile_covariance(training, orthonormalise(training), line, options), 0.0

    def summary(self, training: Training, fit: QuantileFits, options: ErrorOptions) -> Summary:
        basis, quantiles = orthonormalise(training), fit.quantiles.ravel()
        several = fit.quantiles.ndim
        tables, notes, statistics = [], [], {"rank": float(fit.rank or 0)}
        for k, (q, estimates) in enumerate(zip(quantiles, fit.estimates(training).T, strict=True)):
            found = quantile_covariance(training, basis, fit.line(training, k), options)
            tables.append(
                term_table(training, estimates, **found.columns(estimates, options.level))
            )
            statistics[f"objective at {q:g}" if several else "objective"] = fit.solved[k].objective
            if not _on_rows(is_unique, training, _centre(training), q, fit.solved[k]):
                notes.append(
                    f"The optimum at quantile {q:g} is not unique: other coefficients fit "
                    "exactly as well. These are one corner of that set."
                )
        notes += found.notes
        listed = ", ".join(f"{q:g}" for q in quantiles)
        title = f"Quantile regression at {listed}. {found.sentence(options.level)}"
        summary = self.summarised(
            training, fit, tables[fit.central], statistics, *notes, title=title
        )
        if several:
            pairs = zip(tables, quantiles, strict=True)
            tables = [table.insert_column(1, pl.lit(q).alias("quantile")) for table, q in pairs]
        return replace(summary, table=pl.concat(tables))


def _centre(training: Training) -> Floats:
    """A point near the mean of the terms, or zero without an intercept."""
    rows = training.prepared.rows
    if not training.prepared.intercept:
        return np.zeros(rows.width)
    return centre_on_mean(rows.take(slice(None, None, len(rows) // 500 + 1)))[1].point[:-1]


def _on_rows(function: Callable, training: Training, centre: Floats, *arguments: Any) -> Any:
    """Call one of the solver's functions, which all begin with the same data."""
    rows, intercept = training.prepared.rows.dense(), training.prepared.intercept
    return function(rows.X, rows.y, rows.weights, *arguments, centre=centre if intercept else None)


def _solve(training: Training, quantile: float, centre: Floats) -> QuantileFit:
    if training.in_memory:
        return _on_rows(solve_quantile, training, centre, quantile)
    columns, sample = training.problem, training.at_hand()
    if sample.rows.weights is not None:  # Weights play no part in the whitening.
        parts = Parts(lambda function, merge: training.run(partial(_unweighted, function), merge))
        columns = parts.problem(True, intercept=columns.intercept)
    origin = centre if columns.intercept else None
    whitening, order = whitening_of(columns, factorise(columns), origin), np.argsort(sample.numbers)
    sample = Batch(sample.rows.take(order), sample.numbers[order], sample.labels)
    return solve_quantile_in_batches(
        training.run, len(training), sample, whitening, quantile, origin
    )


def _unweighted(function: Callable[[Batch], Any], batch: Batch) -> Any:
    return function(replace(batch, rows=replace(batch.rows, weights=None)))


def _least_norm(training: Training, fit: QuantileFit, centre: Floats) -> tuple[Line, Mask]:
    """The line of least norm among those that fit as this does, and the dependent columns."""
    if len(fit.kept) == len(centre):
        return Line(centre, fit.level, fit.coef), np.zeros(len(centre), dtype=bool)
    problem = training.problem
    factor = factorise(problem)
    coef = minimum_norm(problem, factor, fit.coef)
    shift = (problem.centre - centre) @ fit.coef + problem.centre_low @ (fit.coef - coef)
    return Line(problem.centre, float(fit.level + shift), coef), factor.dependent(len(centre))


METHOD = QuantileMethod()

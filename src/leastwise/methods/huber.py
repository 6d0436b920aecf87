"""Huber's robust regression."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.methods.base import Size
from leastwise.methods.curve import Linear
from leastwise.methods.terms import term_table
from leastwise.methods.unpenalised import UnpenalisedFit, UnpenalisedMethod, diagnosis
from leastwise.solvers.likelihood.frames import Independent
from leastwise.solvers.likelihood.huber import TOLERANCE, HuberFit, solve_huber
from leastwise.solvers.likelihood.lines import independent_columns
from leastwise.training import Training
from leastwise.uncertainty.covariance import Covariance, ErrorOptions
from leastwise.uncertainty.huber import HuberLine, huber_covariance
from leastwise.uncertainty.summary import Summary

THRESHOLD = 1.345  # It keeps 95% of least squares' efficiency where the noise is normal.
_ROUGH, _SAMPLED = 1e-5, 3e-3
_MOST_TERMS = 600
_DOUBT = (
    "Huber's regression did not settle on its scale. Use a larger threshold, or "
    "QuantileRegression, which is its limit as the threshold falls."
)
_ON_THE_FIT = "Most of the rows lie exactly on the fit, so the scale is 0 and there are no errors."


@dataclass(frozen=True, kw_only=True)
class ScaledFit(UnpenalisedFit):
    """A fit with the `scale` of its residuals."""

    curve: Linear
    scale: float

    @property
    def line(self) -> HuberLine:
        return HuberLine(self.curve.line, self.options["threshold"] * self.scale)


class HuberMethod(UnpenalisedMethod):
    """The least Σ wᵢ ρ(rᵢ), where ρ is a square near zero and grows like |r| beyond."""

    name, label = "huber", "Huber's regression"
    estimator = "leastwise.estimators.huber:HuberRegression"

    def affords(self, size: Size, terms: int) -> bool:
        return terms <= _MOST_TERMS

    def fit(self, training: Training, threshold: float = THRESHOLD, **settings: Any) -> ScaledFit:
        rows, intercept = training.rows, training.prepared.intercept
        columns, sample = independent_columns(rows, intercept, lambda: training.problem)
        sample = sample if training.in_memory else training.prepared.rows

        free, start = (
            np.append(~columns.held, intercept),
            _from_sample(columns, sample, threshold, len(rows)) if sample else None,
        )
        found = solve_huber(
            rows, columns.frame, free, threshold, start, _ROUGH if training.rough else TOLERANCE
        )
        doubt = None if found.converged or training.rough else _DOUBT
        return ScaledFit(
            curve=Linear(training.prepared.basis, columns.line(found.theta)),
            options={"threshold": threshold},
            scale=found.scale,
            **diagnosis(training, len(columns.factor.kept), columns.dependent, doubt),
        )

    def covariance(
        self, training: Training, fit: ScaledFit, options: ErrorOptions
    ) -> tuple[Covariance, float]:
        return huber_covariance(training, fit.line, options), 0.0

    def summary(self, training: Training, fit: ScaledFit, options: ErrorOptions) -> Summary:
        found, estimates = self.covariance(training, fit, options)[0], fit.estimates(training)
        table = term_table(training, estimates, **found.columns(estimates, options.level))
        figures = {"rank": fit.rank or 0, "scale": fit.scale, **fit.options}
        title = f"Huber's regression. {found.sentence(options.level)}"
        notes = [_ON_THE_FIT] * (not fit.scale) + [*found.notes]
        return self.summarised(training, fit, table, figures, *notes, title=title)


def _from_sample(
    columns: Independent, sample: Rows, threshold: float, rows: int
) -> HuberFit | None:
    """A start for so many rows. A sample that misses a rare level lends no Hessians."""
    own, intercept = columns.problem.rows is sample, columns.problem.intercept
    seen = columns if own else Independent.of(Problem(sample, intercept, True))
    if columns.frame.transform is not None or seen.frame.transform is not None:
        return None
    free = np.append(~seen.held, intercept)
    start = solve_huber(sample, columns.frame, free, threshold, None, _SAMPLED)
    if not start.scale or start.theta[:-1][columns.held].any():
        return None
    return replace(
        start,
        hessians=start.hessians * rows / len(sample) * np.array_equal(seen.held, columns.held),
    )


METHOD = HuberMethod()

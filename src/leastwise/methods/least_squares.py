"""Ordinary and weighted least squares."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.errors import AccuracyWarning, RankWarning
from leastwise.linalg.arrays import Floats
from leastwise.methods.curve import Linear
from leastwise.methods.terms import term_table
from leastwise.methods.unpenalised import UNFACTORED, UnpenalisedFit, UnpenalisedMethod, diagnosis
from leastwise.notes import Note
from leastwise.solvers.least_squares import LeastSquaresFit, solve_least_squares
from leastwise.solvers.penalised import MOST_SPARSE_FACTORED, by_columns, solve_penalised
from leastwise.solvers.penalty import TOLERANCE, Penalty
from leastwise.training import Training
from leastwise.uncertainty.covariance import Covariance, ErrorOptions
from leastwise.uncertainty.least_squares import Inference
from leastwise.uncertainty.summary import Summary, tidy

_DOUBT = (
    "Least squares could not reach full accuracy: the columns are almost dependent. "
    "Drop the redundant ones, or use Ridge."
)
_WIDE = Note(
    "There are more columns than rows, so the coefficients are not unique, and those of least norm "
    "are given. Use Ridge or Lasso."
)


@dataclass(frozen=True, kw_only=True)
class RefinedFit(UnpenalisedFit):
    """A fit whose coefficients are held in double-double."""

    solved: LeastSquaresFit

    def estimates(self, training: Training) -> Floats:
        high, low = self.solved.solution[:, :, None]
        return training.prepared.raw_coefficients(self.solved.centre, high, low)[:, 0]


class LeastSquaresMethod(UnpenalisedMethod):
    """The least Σ wᵢ rᵢ²."""

    name, label = "least-squares", "least squares"
    estimator = "leastwise.estimators.least_squares:LeastSquares"
    plainest = True

    def fit(self, training: Training, **settings: Any) -> RefinedFit:
        if by_columns(training.prepared.rows, MOST_SPARSE_FACTORED):
            return _unfactored(training)
        refine = not training.rough and training.prepared.basis.far_from_zero
        solved = solve_least_squares(training.problem, training.low_parts, refine=refine)
        doubt = None if solved.converged else _DOUBT
        found = diagnosis(training, solved.rank, solved.dependent, doubt)
        curve = Linear(training.prepared.basis, solved.line)
        return RefinedFit(curve=curve, solved=solved, **found)

    def covariance(
        self, training: Training, fit: RefinedFit, options: ErrorOptions
    ) -> tuple[Covariance, float]:
        inference = Inference(training, fit.solved, options)
        return inference.covariance, inference.variance

    def summary(self, training: Training, fit: RefinedFit, options: ErrorOptions) -> Summary:
        if fit.rank is None:
            return self.summarised(training, fit, self.coefficients(training, fit), {}, UNFACTORED)
        inference, estimates = Inference(training, fit.solved, options), fit.estimates(training)
        found = inference.covariance
        columns = found.columns(estimates, options.level)
        saturated = "No rows are left to estimate the noise, so there are no errors."
        notes = [*[saturated] * bool(np.isnan(inference.freedom)), *found.notes]
        table = term_table(training, estimates, **columns, vif=inference.inflation())
        title, figures = f"Least squares. {found.sentence(options.level)}", inference.statistics()
        summary = self.summarised(training, fit, table, figures, *notes, title=title)
        return replace(summary, rows=tidy(**inference.influence()))


def _unfactored(training: Training) -> RefinedFit:
    """The limit of ridge regression, which is the solution of least norm."""
    problem, width = training.problem, training.prepared.rows.width
    lines = solve_penalised(problem, Penalty.of(width, 0.0, 1.0), np.zeros(1), "model")
    line, converged = lines.line(0), bool(lines.violation[0] <= TOLERANCE)
    solution = np.array([np.r_[line.level, line.coef], np.zeros(width + 1)])
    solved = LeastSquaresFit(line.centre, solution, 0, np.zeros(width, bool), converged)
    cautions: dict[type[Warning], Note] = {} if converged else {AccuracyWarning: Note(_DOUBT)}
    cautions |= {RankWarning: _WIDE} if problem.wide else {}
    curve = Linear(training.prepared.basis, line)
    return RefinedFit(curve=curve, solved=solved, rank=None, dependent=(), cautions=cautions)


METHOD = LeastSquaresMethod()

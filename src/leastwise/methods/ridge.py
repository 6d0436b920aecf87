"""Ridge regression."""

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.linalg.spectrum import spectrum_of
from leastwise.linalg.threads import parallel_map
from leastwise.methods.base import Axes, Size
from leastwise.methods.penalised import NO_TESTS, PathFit, PathMethod
from leastwise.methods.terms import term_table
from leastwise.solvers.ridge import leave_one_out, ridge_path
from leastwise.training import Training
from leastwise.tuning.held_out import Validation
from leastwise.tuning.search import FoldErrors, Grid
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.leverage import shrinkage_of
from leastwise.uncertainty.summary import Summary

_ROUGH_SLACK = 1e3  # Five digits of the usual eight.


class RidgeMethod(PathMethod):
    """The least Σ wᵢ rᵢ² + λ‖θ‖²."""

    name, label = "ridge", "ridge regression"
    estimator = "leastwise.estimators.penalised:Ridge"

    def path(self, problem: Problem, penalties: Floats, rough: bool = False) -> Floats:
        return ridge_path(problem, penalties, _ROUGH_SLACK if rough else 1.0)

    def grid(self, size: Size) -> Axes:
        return {"penalty": size.rows * np.logspace(2, -7, 37)}

    def penalties_for(self, problem: Problem) -> Grid:
        """Eight penalties a decade, around the columns' own sums of squares."""
        squares = problem.diagonal[problem.varying] if problem.varying.any() else np.ones(1)
        top, bottom = 10 * squares.sum(), max(1e-6 * squares.min(), 1e-30 * squares.max())
        count = min(round(8 * np.log10(top / bottom)) + 1, 200)
        return Grid(np.geomspace(top, bottom, count), (1e-12 * bottom, 1e6 * top), 10**0.25, 16)

    def shrinkage(self, problem: Problem, penalty: float) -> float:
        return shrinkage_of(problem, penalty)

    def held_out(self, training: Training, folds: Validation, penalties: Floats) -> FoldErrors:
        """Leaving out one row at a time has a shortcut."""
        whole, rescaled = folds.whole, training.prepared.standardize
        if not folds.leaves_one_out or (whole.wide and rescaled):
            return folds.errors(ridge_path, penalties)
        spectrum = spectrum_of(whole, penalties.min())
        positions = whole.rows.positions()

        def score(block: Rows) -> FoldErrors:
            residuals = leave_one_out(whole, spectrum, block, penalties, rescaled)
            easy = ~np.isnan(residuals[:, 0])
            parts = [FoldErrors.of(block.row_weights()[easy], residuals[easy] ** 2)]
            for number in np.searchsorted(positions, block.positions()[~easy]):
                fold = folds.fold(number)
                parts.append(fold.errors(ridge_path(fold.problem, penalties)))
            return FoldErrors.pooled(parts)

        return FoldErrors.pooled(parallel_map(score, whole.rows.blocks()))

    def summary(self, training: Training, fit: PathFit, options: ErrorOptions) -> Summary:
        spectrum = spectrum_of(training.problem, fit.penalties.min())
        freedom = spectrum.degrees_of_freedom(fit.penalties) + training.prepared.intercept
        path, statistics = fit.path_table(freedom)
        table = term_table(training, fit.estimates(training))
        return self.summarised(training, fit, table, statistics, NO_TESTS, path=path)


METHOD = RidgeMethod()

"""Ridge regression."""

from typing import Any

import numpy as np

from leastwise.linalg.spectrum import spectrum_of
from leastwise.methods.base import Axes, Size
from leastwise.methods.paths import Paths
from leastwise.methods.penalised import NO_TESTS, PathFit, PathMethod
from leastwise.solvers.penalised import by_columns
from leastwise.solvers.ridge import weighted_ridge
from leastwise.training import Training
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.summary import Summary


class RidgeMethod(PathMethod):
    """The least Σ wᵢ rᵢ² + λ Σ vⱼ θⱼ²."""

    name, label = "ridge", "ridge regression"
    estimator = "leastwise.estimators.penalised:Ridge"

    def objectives(
        self, training: Training, penalty_weights: Any = None, bounds: Any = None, **settings: Any
    ) -> list[Paths]:
        return [Paths(0.0, 1.0, penalty_weights, bounds)]

    def grid(self, size: Size) -> Axes:
        return {"penalty": size.rows * np.logspace(2, -7, 37)}

    def summary(self, training: Training, fit: PathFit, options: ErrorOptions) -> Summary:
        problem, weights, unshrunk = training.problem, fit.paths.weights, 0
        freedom = np.full(len(fit.penalties), np.nan)
        if fit.paths.penalty(problem.rows.width).is_smooth and not by_columns(problem.rows):
            if weights is not None:
                unshrunk = int(np.sum(problem.varying & (weights == 0)))
                problem = weighted_ridge(problem, weights)[0]
            spectrum = spectrum_of(problem, fit.penalties.min())
            freedom = spectrum.degrees_of_freedom(fit.penalties) + unshrunk
        path, statistics = fit.path_table(freedom + training.prepared.intercept)
        table = self.coefficients(training, fit)
        return self.summarised(training, fit, table, statistics, NO_TESTS, path=path)


METHOD = RidgeMethod()

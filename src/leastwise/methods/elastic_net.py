"""The elastic net."""

from typing import Any

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.moments import target_moments
from leastwise.methods.base import Axes, Size
from leastwise.methods.lasso import LassoMethod
from leastwise.methods.paths import Paths
from leastwise.methods.penalised import PathFit
from leastwise.solvers.penalised import by_columns
from leastwise.solvers.penalty import L2, LOWER, UPPER
from leastwise.training import Training

# The odds of |θ| to θ² that are tried, for a target whose standard deviation is 1.
_ODDS = np.array([18.0, 2.0, 0.2])
_MOST_FOR_FREEDOM = 600  # Active terms. Each penalty inverts a matrix of this side.


class ElasticNetMethod(LassoMethod):
    """The least Σ wᵢ rᵢ² + λ Σ vⱼ (a |θⱼ| + (1 − a) θⱼ²)."""

    name, label = "elastic-net", "an elastic net"
    estimator = "leastwise.estimators.penalised:ElasticNet"
    hyperparameters = "penalty", "l1_ratio"

    def objectives(
        self, training: Training, penalty_weights: Any = None, bounds: Any = None, **settings: Any
    ) -> list[Paths]:
        """The two parts have different units, so the mixes to try follow those of the target."""
        if (ratios := settings.get("l1_ratio", 0.5)) is not None:
            return [Paths(a, 1 - a, penalty_weights, bounds) for a in np.ravel(ratios).tolist()]
        rows = training.prepared.rows
        moments = target_moments(rows.targets(), rows.row_weights())
        odds = _ODDS * (float(moments.scatter[0, 0] / moments.mean.weight) ** 0.5 or 1.0)
        mixes = [(1.0, 0.0), *zip(odds / (1 + odds), 1 / (1 + odds), strict=True)]
        return [Paths(float(l1), float(l2), penalty_weights, bounds) for l1, l2 in mixes]

    def grid(self, size: Size) -> Axes:
        odds = _ODDS[1] * (size.spread or 1.0)
        ratio = min(odds / (1 + odds), 1 - 1e-15)
        return {"l1_ratio": np.array([ratio]), "penalty": super().grid(size)["penalty"] / ratio}

    def _freedom(self, training: Training, fit: PathFit) -> Floats:
        """The trace of the ridge's hat matrix on the terms that are free to move."""
        if not fit.paths.l2:
            return super()._freedom(training, fit)
        problem, found = training.problem, np.full(len(fit.penalties), np.nan)
        if by_columns(problem.rows):
            return found
        lines, penalty = fit.all_lines(training), fit.paths.penalty(problem.rows.width)
        lower, upper = penalty.table[[LOWER, UPPER]]
        for k in np.flatnonzero(lines.counts() <= _MOST_FOR_FREEDOM):
            coef = lines.coefs[k]
            free = np.flatnonzero((coef != 0) & (lower < coef) & (coef < upper))
            Z = problem.matrix[:, free] if problem.wide else None
            gram = problem.gram[np.ix_(free, free)] if Z is None else Z.T @ Z
            ridge = fit.penalties[k] * penalty.table[L2, free] + 1e-13 * gram.diagonal()
            found[k] = np.trace(np.linalg.solve(gram + np.diag(ridge), gram)) + problem.intercept
        return found


METHOD = ElasticNetMethod()

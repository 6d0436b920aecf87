"""Quantile regression; at the median, least absolute deviations."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from leastwise.estimators.unpenalised import UnpenalisedRegressor
from leastwise.inputs import read_quantiles
from leastwise.linalg.arrays import Floats
from leastwise.methods.curve import Linear
from leastwise.methods.robust import METHOD, QuantileFits
from leastwise.training import Training


@dataclass(eq=False, repr=False)
class QuantileRegression(UnpenalisedRegressor):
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

    _method = METHOD
    _interval_methods = {"observation": ("conformal",), "mean": ("robust",)}  # noqa: RUF012

    quantile: Any = 0.5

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

    def _settings(self, training: Training) -> dict[str, Any]:
        return {"quantile": read_quantiles(self.quantile)}

    def _expose(self, training: Training, fit: QuantileFits) -> None:
        raw, shape = fit.estimates(training), fit.quantiles.shape
        self.coef_, self.intercept_ = raw[1:].T.reshape(*shape, -1), raw[0].reshape(shape)[()]
        self.objective_ = np.reshape([solved.objective for solved in fit.solved], shape)[()]
        self.certified_ = all(solved.certified for solved in fit.solved)
        self.rank_, self.dependent_columns_ = fit.rank, list(fit.dependent)
        self._quantiles = fit.quantiles
        self._curves = [Linear(fit.curve.basis, line) for line in fit.lines]

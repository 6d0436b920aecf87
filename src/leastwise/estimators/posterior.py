"""What the estimators that have a posterior share."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from leastwise.estimators.base import Regressor
from leastwise.linalg.arrays import Floats


class PosteriorRegressor(Regressor):
    """A regressor whose predictions have a normal posterior."""

    _interval_methods = {  # noqa: RUF012
        "observation": ("conformal", "posterior"),
        "mean": ("posterior",),
    }

    def predict(self, X: Any, return_std: bool = False, *, noise: bool = True) -> Any:
        """The predictive mean and, on request, standard deviation, with or without the noise."""
        X = self._queries(X)
        mean = self.curve_.predict(X)
        return (mean, self._deviation(X, 1.0 if noise else np.inf)) if return_std else mean

    def _deviation(self, X: Floats, weights: Floats | float) -> Floats:
        """That of a new target of this weight or, for infinity, of the curve."""
        raise NotImplementedError

    def _margin(self, X: Floats, level: float, method: str, weights: Floats | float) -> Floats:
        return ndtri((1 + level) / 2) * self._deviation(X, weights)

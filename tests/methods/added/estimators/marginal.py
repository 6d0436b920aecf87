"""Marginal regression as an estimator."""

from dataclasses import dataclass

from leastwise.methods.marginal import METHOD

from leastwise.estimators.base import Regressor


@dataclass(eq=False, repr=False)
class Marginal(Regressor):
    step: float = 1.0
    _method = METHOD

"""Marginal regression: a share of each column's own slope."""

import numpy as np
from leastwise.solvers.marginal import marginal_slopes

from leastwise.methods.base import Fit, Method
from leastwise.methods.curve import Linear


class MarginalMethod(Method):
    name, label = "marginal", "marginal regression"
    estimator = "leastwise.estimators.marginal:Marginal"
    hyperparameters = ("step",)

    def grid(self, size):
        return {"step": np.array([0.25, 0.5, 1.0])}

    def fit(self, training, step):
        line = training.problem.line(step * marginal_slopes(training.problem))
        return Fit(curve=Linear(training.prepared.basis, line), settings={"step": float(step)})


METHOD = MarginalMethod()

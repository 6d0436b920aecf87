"""Bootstrap errors for any method without a penalty."""

from dataclasses import replace

import numpy as np

from leastwise.errors import InputError
from leastwise.features.design import Design
from leastwise.linalg.arrays import Indices
from leastwise.linalg.line import Line
from leastwise.methods.base import Fit, Method
from leastwise.methods.curve import Linear
from leastwise.training import Training
from leastwise.uncertainty.bootstrap import bootstrap
from leastwise.uncertainty.covariance import Covariance, Orthonormal


def bootstrapped(method: Method, training: Training, fit: Fit, basis: Orthonormal) -> Covariance:
    """Rows are resampled with their terms as they are, so the knots stay where they were."""
    if not training.in_memory:
        raise InputError('The bootstrap needs all the rows at hand. Use errors="robust".')
    rows, design = training.prepared.rows.dense(), Design(None, training.prepared.intercept)

    def refit(chosen: Indices) -> Line | None:
        own = replace(Training(design, design.prepare(rows.take(chosen).dense())), rough=True)
        found = method.fit(own, **fit.settings, **fit.options)
        assert isinstance(found.curve, Linear)
        lost = vars(found)["rank"] < vars(fit)["rank"] or (
            vars(found).get("separation") and not vars(fit)["separation"]
        )
        return None if lost else found.curve.line

    unit = basis.spread(np.eye(basis.coordinates.rank))
    spread, freedom, text = bootstrap(refit, unit.centre, len(rows), training.groups)
    sizes = np.maximum(np.linalg.norm(unit.loadings, axis=1, keepdims=True), 1e-300)
    root = np.linalg.lstsq(unit.loadings / sizes, spread.loadings / sizes, rcond=1e-15)[0]
    return Covariance(basis, root.astype(np.float64), min(freedom, len(rows) - len(root)), text)

"""The variance of a fitted linear function at new rows."""

import msgspec
import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.sparse import SparseMatrix
from leastwise.linalg.threads import parallel_map, spans


class Outside(msgspec.Struct, frozen=True):
    """The directions that the training rows do not span, where only a prior limits the fit.

    `span` has orthonormal columns, in the coordinates (x − centre) / scale.
    """

    scale: Floats
    span: Floats
    variance: float


class Spread(msgspec.Struct, frozen=True):
    """Var f(x) = ‖[1, x − centre]·loadings‖², plus the variance outside the span of the data."""

    centre: Floats
    loadings: Floats
    outside: Outside | None = None

    def variance(self, X: Floats) -> Floats:
        if isinstance(X, SparseMatrix) and self.outside and not self.outside.span.size:
            distances = X.squared_distances(self.centre, self.outside.scale)
            return self.loadings[0] @ self.loadings[0] + self.outside.variance * distances

        def block(part: slice) -> Floats:
            centred = X[part] - self.centre
            loaded = centred @ self.loadings[1:] + self.loadings[0]
            variance = np.einsum("ij,ij->i", loaded, loaded)
            if outside := self.outside:
                centred /= outside.scale
                centred -= (centred @ outside.span) @ outside.span.T
                variance += outside.variance * np.einsum("ij,ij->i", centred, centred)
            return variance

        size = max(256, 65_536 // (len(self.centre) + 1))
        return np.concatenate([np.empty(0), *parallel_map(block, spans(len(X), size))])

    def coefficient_variances(self) -> Floats:
        """Those of the value at x = 0 and of each coefficient."""
        slopes = np.einsum("ij,ij->i", self.loadings[1:], self.loadings[1:])
        if outside := self.outside:
            share = np.maximum(1 - np.einsum("ij,ij->i", outside.span, outside.span), 0.0)
            slopes += outside.variance * share / outside.scale**2
        return np.concatenate([self.variance(np.zeros((1, len(slopes)))), slopes])

    def root(self) -> Floats:
        """L such that LLᵀ is the covariance of [level, coef]."""
        if not (outside := self.outside):
            return self.loadings
        rest = np.eye(len(self.centre)) - outside.span @ outside.span.T
        rest *= (outside.variance**0.5 / outside.scale)[:, None]
        return np.hstack([self.loadings, np.vstack([np.zeros(len(rest)), rest])])

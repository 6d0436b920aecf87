"""A fitted model as plain data: what predicts, with no estimator around it."""

from typing import ClassVar

import msgspec
import numpy as np

from leastwise.errors import InputError
from leastwise.features.basis import Basis, Identity
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.line import Line
from leastwise.linalg.sparse import SparseMatrix
from leastwise.linalg.threads import spans
from leastwise.uncertainty.leverage import Leverage

HOLDS_ROWS = "training rows, which it needs to predict"


class Curve:
    """A function of the inputs. A tagged struct that derives from it can be saved."""

    __slots__ = ()
    basis: Basis
    reveals: ClassVar[str] = ""  # What a saved model then shows of the training rows.

    def predict(self, X: Floats) -> Floats:
        raise NotImplementedError

    def at_terms(self, terms: Floats) -> Floats:
        """The same from rows that its basis has expanded already."""
        return self.predict(terms)

    def leverage(self, leverage: Leverage, X: Floats) -> Floats:
        if isinstance(X, SparseMatrix):
            return leverage.at(X)
        parts = _blocks(X, len(leverage.spread.centre))
        return np.concatenate([np.empty(0), *(leverage.at(x, self.basis) for x in parts)])

    def columns_used(self, count: int) -> Indices:
        """Those of its inputs that may move the prediction."""
        return np.arange(count)

    def cost(self) -> float:
        """About how many cells it passes over to predict one row."""
        raise NotImplementedError


class Linear(Curve, msgspec.Struct, frozen=True, tag="linear"):
    """A straight line in the terms of a basis."""

    basis: Basis
    line: Line

    def predict(self, X: Floats) -> Floats:
        if isinstance(self.basis, Identity):
            return self.line.predict(X)
        parts = _blocks(X, len(self.line.coef))
        values = np.concatenate(
            [np.empty(0), *(self.line.predict(self.basis.expand(x)) for x in parts)]
        )
        if not np.isfinite(values).all():
            raise InputError(
                f"The terms of row {np.isfinite(values).argmin()} overflow, as it lies so far from "
                "the training data. Check its values and units."
            )
        return values

    def at_terms(self, terms: Floats) -> Floats:
        return self.line.predict(terms)

    def columns_used(self, count: int) -> Indices:
        return self.line.coef.nonzero()[0] if isinstance(self.basis, Identity) else np.arange(count)

    def cost(self) -> float:
        return 2 * len(self.line.coef)


def _blocks(X: Floats, terms: int) -> list[Floats]:
    """Parts of X whose expansion is small enough to hold."""
    return [
        X[part].astype(np.float64, copy=False) for part in spans(len(X), (1 << 21) // max(terms, 1))
    ]

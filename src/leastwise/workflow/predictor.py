"""Everything learned from one set of training rows, from the encoding to the fit."""

import msgspec
import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.estimators.curve import Curve
from leastwise.features.basis import Basis
from leastwise.inputs import LARGEST
from leastwise.linalg.arrays import Floats
from leastwise.tables.encoding import Encoder
from leastwise.uncertainty.reach import Reach
from leastwise.workflow.guard import Guard
from leastwise.workflow.view import View


class Predictor(msgspec.Struct, frozen=True):
    """`factor` turns the exponential of a log model, which is a median, into a mean."""

    encoder: Encoder
    guard: Guard
    view: View
    curve: Curve
    factor: float
    reach: Reach

    def predict(self, X: Floats) -> Floats:
        """From encoded rows, in the target's units."""
        probes = self.guard.probes(X)
        fitted = self.curve.predict(self.view.apply(probes.points))
        return self.guard.predictions(probes, fitted[:, None], self.factor)[:, 0]

    def leverage(self, X: Floats) -> Floats:
        return self.reach.leverage(Basis(), X)


def encode(encoder: Encoder, frame: pl.DataFrame) -> Floats:
    X = encoder.transform(frame)
    if X.size and max(X.max(), -X.min()) > LARGEST:
        raise _too_large(encoder.terms[int(np.abs(X).max(axis=0).argmax())].source)
    return X


def check_terms(encoder: Encoder) -> None:
    """What `encode` would find wrong with the rows that the encoder was learned from."""
    for term in encoder.terms:
        if max(term.high, -term.low) > LARGEST:
            raise _too_large(term.source)


def _too_large(column: str) -> InputError:
    return InputError(f"Column {column!r} has a value beyond {LARGEST:g}. Correct or rescale it.")

"""The columns, and a cosine of each."""

import msgspec
import numpy as np

from leastwise.features.basis import Basis
from leastwise.linalg.arrays import Floats
from leastwise.maps.base import Expansion, Map


class Waves(Basis, msgspec.Struct, frozen=True, tag="waves"):
    rates: Floats

    def expand(self, X):
        return np.hstack([X, np.cos(X * self.rates)])

    def names(self, inputs):
        return [*inputs, *(f"cos {name}" for name in inputs)]


def learn(rows, raw):
    return Waves(np.full(rows.width, 3.0))


MAP = Map("waves", "cosine waves", lambda screening: Expansion(learn, screening.rows.width))

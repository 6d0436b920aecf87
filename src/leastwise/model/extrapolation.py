"""What keeps predictions sane outside the training data.

A model is only ever evaluated inside the box of the training inputs. Beyond the box, its
prediction goes on along the slope that it had at the edge, so that neither a polynomial nor a log
target can run away. A straight line is unchanged by this.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from leastwise.columns.encoding import Term
from leastwise.linalg.arrays import Floats, Indices

_INWARD = 0.1  # A shorter step would follow the last wiggle of the curve.


@dataclass(frozen=True)
class Probes:
    """Every row moved into the box, then a second point, further in, for each `outside` row."""

    points: Floats
    outside: Indices
    steps: Floats  # How many times the step inward each of those rows lies outside.

    def continued(self, values: Floats, positive: bool) -> Floats:
        """A row of values for each row, from those at the points, shaped (points, models)."""
        values, inner = np.split(values, [len(values) - len(self.outside)])
        edge = values[self.outside]
        change = (edge - inner) * self.steps[:, None]
        if positive:  # Falling along a line would cross zero.
            change = np.where(change > 0, change, edge * np.expm1(np.minimum(change, 0.0) / edge))
        values[self.outside] = edge + change
        return values


class Box(msgspec.Struct, frozen=True):
    """The range of each term. The slope at its edge is measured over the share `inward` of it."""

    low: Floats
    high: Floats
    inward: float = _INWARD

    @classmethod
    def of(cls, terms: Sequence[Term]) -> "Box":
        return cls(*np.array([(term.low, term.high) for term in terms]).reshape(-1, 2).T.copy())

    def probes(self, X: Floats) -> Probes:
        inside = np.clip(X, self.low, self.high)
        excess = np.where(self.high > self.low, X - inside, 0.0)
        outside = np.flatnonzero(excess.any(axis=1))
        excess, sides = excess[outside], np.where(self.high > self.low, self.high - self.low, 1.0)
        steps = np.abs(excess / (self.inward * sides)).max(axis=1, initial=0.0)
        return Probes(
            np.vstack([inside, inside[outside] - excess / steps[:, None]]), outside, steps
        )

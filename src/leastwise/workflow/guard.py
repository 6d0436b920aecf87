"""What keeps predictions sane outside the training data.

A model is only ever evaluated inside the box of the training inputs. Beyond the box, its
prediction goes on along the slope that it had at the edge, so that neither a polynomial nor a log
target can run away. A straight line is unchanged by this.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from leastwise.linalg.arrays import Floats, Indices
from leastwise.tables.encoding import Term

# The slope at the edge is measured over this share of the box.
_INWARD = 0.1
# A log model's in-range prediction stays within this share of the log target's range beyond it.
_LOG_MARGIN = 0.05
_FLOOR_SHARE = 0.01


@dataclass(frozen=True)
class Probes:
    """Every row moved into the box, then a second point, further in, for each `outside` row."""

    points: Floats
    outside: Indices
    leverage: Floats  # How many times the step inward each of those rows lies outside.


class Guard(msgspec.Struct, frozen=True):
    low: Floats
    high: Floats
    least: float
    most: float
    log: bool

    @classmethod
    def fit(cls, terms: Sequence[Term], y: Floats, log: bool) -> "Guard":
        low, high = np.array([(term.low, term.high) for term in terms]).reshape(-1, 2).T.copy()
        return cls(low, high, float(y.min()), float(y.max()), log)

    @property
    def floor(self) -> float:
        """A target that was never negative stays so; one that was positive stays positive."""
        return _FLOOR_SHARE * self.least if self.least >= 0 else -np.inf

    def working(self, y: Floats) -> Floats:
        return np.log(y) if self.log else y

    def probes(self, X: Floats) -> Probes:
        inside = np.clip(X, self.low, self.high)
        excess = np.where(self.high > self.low, X - inside, 0.0)
        outside = np.flatnonzero(excess.any(axis=1))
        excess, steps = excess[outside], np.where(self.high > self.low, self.high - self.low, 1.0)
        leverage = np.abs(excess / (_INWARD * steps)).max(axis=1, initial=0.0)
        points = np.vstack([inside, inside[outside] - excess / leverage[:, None]])
        return Probes(points, outside, leverage)

    def original(self, fitted: Floats) -> Floats:
        """Values inside the box, in the target's units."""
        if not self.log:
            return fitted
        low, high = np.log([self.least, self.most])
        margin = _LOG_MARGIN * (high - low)
        return np.exp(np.clip(fitted, low - margin, high + margin))

    def predictions(self, probes: Probes, fitted: Floats, factor: Floats | float = 1.0) -> Floats:
        """From the model's values at the probes, shaped (points, models)."""
        values, inner = np.split(
            self.original(fitted) * factor, [len(fitted) - len(probes.outside)]
        )
        edge = values[probes.outside]
        change = (edge - inner) * probes.leverage[:, None]
        if self.log:  # Falling along a line would cross zero.
            change = np.where(change > 0, change, edge * np.expm1(np.minimum(change, 0.0) / edge))
        values[probes.outside] = edge + change
        return np.maximum(values, self.floor)

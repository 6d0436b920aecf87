"""What keeps predictions sane far outside the training data.

A model is evaluated as it is within the range of each input, and a little beyond. Past that box,
its prediction goes on along the slope that it had at the edge, so that neither a polynomial nor a
log target can run away. A straight line is unchanged by this.
"""

from dataclasses import dataclass

import msgspec
import numpy as np

from leastwise.columns.encoding import Encoder
from leastwise.linalg.arrays import Floats, Indices

_INWARD = 0.1  # A shorter step would follow the last wiggle of the curve.
_COMPOUNDING = 0.2


@dataclass(frozen=True)
class Probes:
    """Every row moved into the box, then a second point, further in, for each `outside` row."""

    points: Floats
    outside: Indices
    steps: Floats  # How many times the step inward each of those rows lies outside.
    compounded: Floats  # For how many of those steps a log model keeps its rate of growth.

    def each(self, values: Floats | float) -> Floats | float:
        """A column with a value for each point, from one for each row."""
        return values if isinstance(values, float) else np.r_[values, values[self.outside]][:, None]

    def continued(self, values: Floats, positive: bool) -> Floats:
        """A row of values for each row, from those at the points, shaped (points, models)."""
        values, inner = np.split(values, [len(values) - len(self.outside)])
        edge, steps = values[self.outside], self.steps[:, None]
        if positive:
            growth = (edge / inner) ** self.compounded[:, None]
            edge, inner, steps = edge * growth, inner * growth, steps - self.compounded[:, None]
        change = (edge - inner) * steps
        if positive:  # Falling along a line would cross zero.
            change = np.where(change > 0, change, edge * np.expm1(np.minimum(change, 0.0) / edge))
        values[self.outside] = edge + change
        return values


class Box(msgspec.Struct, frozen=True):
    """Where each term is taken as it is. Its slope there is measured over the share `inward` of it.

    A log model keeps its rate of growth for the share `compounding` more.
    """

    low: Floats
    high: Floats
    inward: Floats
    compounding: float = _COMPOUNDING

    @classmethod
    def of(cls, encoder: Encoder, time: str | None) -> "Box":
        """A time gets no margin, and goes on along its trend over the whole range."""
        low, high = (
            np.array([(term.low, term.high) for term in encoder.terms]).reshape(-1, 2).T.copy()
        )
        inward = np.full(len(low), _INWARD)
        for j, quantity in enumerate(encoder.quantities):
            if quantity.is_date or quantity.column == time:
                inward[j] = 1.0
            else:  # One that is never negative may be logged.
                margin = encoder.margin * (high[j] - low[j])
                high[j] += margin
                low[j] = max(low[j] - margin, low[j] / 2 if low[j] >= 0 else -np.inf)
        return cls(low, high, inward)

    def probes(self, X: Floats) -> Probes:
        inside = np.clip(X, self.low, self.high)
        excess = np.where(self.high > self.low, X - inside, 0.0)
        outside = np.flatnonzero(excess.any(axis=1))
        excess, sides = excess[outside], np.where(self.high > self.low, self.high - self.low, 1.0)
        steps = np.abs(excess / (self.inward * sides)).max(axis=1, initial=0.0)
        shares = np.abs(excess / sides).max(axis=1, initial=0.0)
        points = np.vstack([inside, inside[outside] - excess / steps[:, None]])
        return Probes(points, outside, steps, steps * np.minimum(self.compounding / shares, 1.0))

    def beyond(self, X: Floats) -> Indices:
        """The rows that lie outside in something other than a time."""
        far = (self.low > X) | (self.high < X)
        return np.flatnonzero((far & (self.inward < 1) & (self.high > self.low)).any(axis=1))

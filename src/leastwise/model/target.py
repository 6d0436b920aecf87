"""The scale that a target is fitted on, and the way back to its own units."""

import msgspec
import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.model.extrapolation import Probes

# A log model's in-range prediction stays within this share of the log target's range beyond it.
_LOG_MARGIN = 0.05
# A target that was never negative stays so; one that was positive stays positive.
_FLOOR_SHARE = 0.01


class TargetScale(msgspec.Struct, frozen=True):
    """The target as it is or, with `log_limits`, its log, which is then held within those.

    `factor` turns the exponential of a log model, which is a median, into a mean.
    """

    floor: float | None
    log_limits: tuple[float, float] | None
    factor: float = 1.0

    @classmethod
    def of(cls, least: float, most: float, log: bool) -> "TargetScale":
        floor = _FLOOR_SHARE * least if least >= 0 else None
        if not log:
            return cls(floor, None)
        low, high = np.log([least, most]).tolist()
        return cls(floor, (low - _LOG_MARGIN * (high - low), high + _LOG_MARGIN * (high - low)))

    @property
    def least(self) -> float:
        return -np.inf if self.floor is None else self.floor

    def working(self, y: Floats) -> Floats:
        return np.log(y) if self.log_limits else y

    def original(self, fitted: Floats) -> Floats:
        return np.exp(np.clip(fitted, *self.log_limits)) if self.log_limits else fitted

    def predictions(self, probes: Probes, fitted: Floats, factors: Floats | float) -> Floats:
        """From some models' values at the probes, shaped (points, models), and their factors."""
        values = probes.continued(self.original(fitted) * factors, bool(self.log_limits))
        return np.maximum(values, self.least)

"""The scale that a target is fitted on, its bounds, and the way back to its own units."""

from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from leastwise.families import Family
from leastwise.linalg.arrays import Floats
from leastwise.model.extrapolation import Probes

# Inputs that are each within their range can take a product far past the target's. A log model may
# go a share of the log's range beyond it: the least if it leaves a fifth of the log's variance
# unexplained, rising with the inverse square of that to the most. A search assumes the last figure.
_LEAST_MARGIN, _MOST_MARGIN, _LOOSE, _ASSUMED = 0.05, 1.0, 0.2, 0.1
# A target that was never negative stays so; one that was positive stays positive.
_FLOOR_SHARE = 0.01
_TIGHT = 0.01  # A fit that leaves under this share of the variance is trusted to go below zero.
# Rows pile up at an end if it has so many of them, such a share, and twice its neighbours' rows.
_PILE_ROWS, _PILE_SHARE, _NEIGHBOURS = 5, 0.01, 3
_STRETCH_SHARE, _STRETCH_STEPS, _MOST_STRETCH = 0.05, 8, 6.0
_LARGEST_LOG = 200.0
_NEAREST_END = 0.05  # An effect takes the mean no nearer an end of its range than this share.


class TargetScale(msgspec.Struct, frozen=True):
    """The target as it is or, with `log_limits`, its log, which is then held within those.

    A prediction is `shift` + `factor` × the fit, held within the `floor` and the `cap`. These turn
    a log model's median into a mean, or undo the flattening of a fit by rows at a bound. A cap is
    always `firm`, where the training rows pile up; a floor that is not is only a safeguard.

    With a `link`, the target is fitted as it is, and the curve is on that family's scale. Effects
    that were learned in the target's units then move the curve as they would move its `usual` mean.
    """

    floor: float | None
    firm: bool
    cap: float | None
    log_limits: tuple[float, float] | None
    shift: float = 0.0
    factor: float = 1.0
    link: Family | None = None
    usual: float = 0.0

    @classmethod
    def of(
        cls, y: Floats, least: float, most: float, log: bool, share: bool = False
    ) -> "TargetScale":
        """`y` may be a sample of the rows whose ends are given. A `share` stays within 0 and 1."""
        values, counts = np.unique(y, return_counts=True)
        firm = values[0] == least and _piles_up(counts)
        floor = least if firm else _FLOOR_SHARE * least if least >= 0 else None
        cap = most if values[-1] == most and _piles_up(counts[::-1]) else None
        if share:
            floor, firm, cap = floor if firm else 0.0, True, 1.0 if cap is None else cap
        return cls(floor, bool(firm), cap, _log_limits(least, most, _ASSUMED) if log else None)

    @classmethod
    def linked(cls, family: Family, usual: float, most: float) -> "TargetScale":
        """For a target with this mean and this largest value."""
        if family.is_binomial:
            return cls(0.0, True, 1.0, None, link=family, usual=usual)
        return cls(0.0, True, None, _link_limits(usual, most, _ASSUMED), link=family, usual=usual)

    @property
    def is_log(self) -> bool:
        """Whether it is the target's log that is fitted."""
        return bool(self.log_limits and not self.link)

    def trusting(self, y: Floats, held_out: Floats, ends: tuple[float, float]) -> "TargetScale":
        """With safeguards as loose as a model's held-out predictions of y have earned."""
        working, held_out = self.working(y), self.held(held_out)
        unexplained = float(
            np.mean((working - self.working(held_out)) ** 2) / (working.var() or 1.0)
        )
        if self.link and self.log_limits:
            return replace(self, log_limits=_link_limits(self.usual, ends[1], unexplained))
        if self.log_limits:
            return replace(self, log_limits=_log_limits(*ends, unexplained))
        return replace(self, floor=None) if unexplained < _TIGHT and not self.firm else self

    @property
    def least(self) -> float:
        return -np.inf if self.floor is None else self.floor

    @property
    def most(self) -> float:
        return np.inf if self.cap is None else self.cap

    def working(self, y: Floats) -> Floats:
        return np.log(y) if self.is_log else y

    def on_curve(self, effects: Any) -> Any:
        """What effects on the fitted target add to the curve."""
        if not self.link:
            return effects
        room = (
            _NEAREST_END * self.usual,
            self.link.most - _NEAREST_END * min(abs(1 - self.usual), 1),
        )
        return self.link.link(np.clip(self.usual + effects, *room)) - self.link.link(
            np.array(self.usual)
        )

    def original(self, fitted: Floats) -> Floats:
        return np.exp(np.clip(fitted, *self.log_limits)) if self.log_limits else fitted

    def predictions(
        self, probes: Probes, fitted: Floats, shifts: Floats | float, factors: Floats | float
    ) -> Floats:
        """From some models' values at the probes, shaped (points, models), before any bound."""
        if self.link and self.link.is_binomial:
            return self.link.mean(probes.continued(fitted.copy(), False))
        return probes.continued(shifts + self.original(fitted) * factors, bool(self.log_limits))

    def held(self, values: Floats) -> Floats:
        return np.clip(values, self.least, self.most)

    def unguarded(self, fitted: Floats) -> Floats:
        if self.link:
            return self.link.mean(fitted)
        values = np.exp(np.minimum(fitted, _LARGEST_LOG)) if self.log_limits else fitted
        return self.shift + self.factor * values

    def is_flattened(self, y: Floats) -> bool:
        """Whether enough rows lie at a bound to flatten a fit."""
        piled = (y >= self.most) | ((y <= self.least) & self.firm)
        return not self.log_limits and not self.link and bool(piled.mean() >= _STRETCH_SHARE)

    def stretches(self, fitted: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """For each column, the shift and the factor that bring it closest to y once it is held.

        Rows at a bound shrink all of a fit's slopes by about one factor, so this undoes most of it.
        """
        centre = weights @ fitted / weights.sum()
        fitted = fitted - centre
        levels, factors = centre, np.ones(len(centre))
        best, least = np.array([levels, factors]), np.full(len(centre), np.inf)
        for _ in range(_STRETCH_STEPS):
            values = levels + factors * fitted
            held = self.held(values)
            losses = weights @ (y[:, None] - held) ** 2
            best, least = np.where(losses < least, [levels, factors], best), np.fmin(losses, least)
            free = weights[:, None] * (values == held)
            mass, across, target = (
                free.sum(axis=0) + 1e-300,
                np.sum(free * fitted, axis=0),
                y @ free,
            )
            scatter = np.sum(free * fitted**2, axis=0) - across**2 / mass
            slopes = (y @ (free * fitted) - across * target / mass) / np.maximum(scatter, 1e-300)
            factors = np.clip(slopes, 1.0, _MOST_STRETCH)
            levels = (target - factors * across) / mass
        return best[0] - best[1] * centre, best[1]


def _log_limits(least: float, most: float, unexplained: float) -> tuple[float, float]:
    low, high = np.log([least, most]).tolist()
    share = _LEAST_MARGIN * max(_LOOSE / max(unexplained, 1e-9), 1.0) ** 2
    margin = min(share, _MOST_MARGIN) * (high - low)
    return low - margin, high + margin


def _link_limits(usual: float, most: float, unexplained: float) -> tuple[float, float]:
    """A mean may fall as near zero as it likes."""
    return -_LARGEST_LOG, _log_limits(_NEAREST_END * usual, max(most, usual), unexplained)[1]


def _piles_up(counts: np.ndarray) -> bool:
    """From the rows at each distinct value, beginning at that end."""
    if len(counts) <= 2:
        return len(counts) == 2 and counts[0] >= _PILE_ROWS
    usual = counts[1 : min(1 + _NEIGHBOURS, len(counts) - 1)].mean()
    return bool(
        counts[0] >= max(_PILE_ROWS, _PILE_SHARE * counts.sum(), 2 * usual + 2 * usual**0.5)
    )

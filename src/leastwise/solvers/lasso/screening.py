"""A forecast of which columns will enter the path next. A wrong one costs time, never accuracy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.linalg.arrays import Floats, Indices

# How much faster than its trend a correlation is expected to gain on μ, at least and at most.
_NARROWEST_MARGIN, _WIDEST_MARGIN = 1e-3, 0.15
# A forecast reaches at most and at least to these fractions of the present μ.
_FARTHEST, _NEAREST = 0.2, 0.9
# Levels this close count as equal, so that rounding never parts duplicate columns.
_TIE = 1e-6


@dataclass(frozen=True)
class Forecast:
    """The correlations c at the level μ, and their recent slope dc/dμ."""

    mu: float
    c: Floats
    slope: Floats
    margin: float = _WIDEST_MARGIN

    @cached_property
    def entry(self) -> Floats:
        """The level at which each |c| is expected to meet μ."""
        closing = np.maximum(1 - np.sign(self.c) * self.slope, 0.0) + self.margin
        return self.mu - (self.mu - np.abs(self.c)) / closing

    def moved(self, mu: float, c: Floats, noise: Floats) -> "Forecast":
        """The next forecast. Its margin narrows once the slopes stop changing."""
        c = c - np.clip(c, -noise, noise)  # Near μ = 0, rounding alone would seem to enter.
        if not self.mu - mu > _TIE * self.mu:  # Too short a move to measure a slope on.
            return Forecast(mu, c, self.slope, self.margin)
        slope = (self.c - c) / (self.mu - mu)
        surprise = float(np.abs(slope - self.slope).max())
        return Forecast(mu, c, slope, min(_NARROWEST_MARGIN + surprise, _WIDEST_MARGIN))

    def entrants(self, held: Indices, count: int, level: float) -> Indices:
        """The first `count` columns, other than those held, expected to enter above `level`."""
        entry = self.entry.copy()
        entry[held] = -np.inf
        return largest(entry, level * (1 - _TIE), count)

    def horizon(self, held: Indices, count: int) -> float:
        """The level down to which `count` more columns are expected to suffice."""
        entrants = self.entrants(held, count, _FARTHEST * self.mu)
        if len(entrants) < count:
            return _FARTHEST * self.mu
        return min(float(self.entry[entrants].min()), _NEAREST * self.mu)


def largest(scores: Floats, floor: float, count: int) -> Indices:
    """The places of the `count` highest scores above `floor` ≥ 0.

    Scores are compared in single precision, so that of duplicate columns the first is taken.
    """
    places = np.flatnonzero(scores > floor)
    if len(places) <= count:
        return places
    ranks = (scores[places] / scores[places].max()).astype(np.float32)
    cut = np.partition(ranks, -count)[-count]
    return np.concatenate([places[ranks > cut], places[ranks == cut]])[:count]

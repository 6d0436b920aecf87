"""Where a row lies along each input: between which knots of a number, or at which level."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from leastwise.linalg.arrays import Floats

_SEGMENTS = 16  # 32 predict no better.
_RANK_SHARE = 0.5  # Of a fully skewed number's distances; its own scale gives the rest.
_UNIFORM_RANGE = 12**0.5  # In standard deviations.
_BETWEEN_LEVELS = -2.0

Points = tuple[Floats, Floats, Floats]
"""The values, warped values and places of some rows, with a line for each input."""


class Scale(msgspec.Struct, frozen=True):
    """A number, as three broken lines through its `knots`.

    `values` is the number itself, standardised. `warped` is the scale on which distances are
    measured. `places` run from 0 to 1, and are part rank, so that a long tail crowds no one.
    """

    column: int
    knots: Floats
    values: Floats
    warped: Floats
    places: Floats

    def lines(self, x: Floats) -> Floats:
        """The three at each x. Past the knots a place stays put, and the others go on evenly."""
        found = np.array([np.interp(x, self.knots, y) for y in self.heights])
        beyond = (x - np.clip(x, self.knots[0], self.knots[-1])) / np.ptp(self.knots)
        found[:2] += np.outer([np.ptp(self.values), np.ptp(self.warped)], beyond)
        return found

    @property
    def heights(self) -> tuple[Floats, Floats, Floats]:
        return self.values, self.warped, self.places


class Coordinates(msgspec.Struct, frozen=True):
    """The inputs that vary: `numbers`, and then `categories`, each a set of indicator columns.

    A lone column that takes two values is a number with two knots.
    """

    numbers: tuple[Scale, ...]
    categories: tuple[tuple[int, ...], ...]

    def __len__(self) -> int:
        return len(self.numbers) + len(self.categories)

    @property
    def columns(self) -> list[tuple[int, ...]]:
        """Those of each input."""
        return [*((scale.column,) for scale in self.numbers), *self.categories]

    def points(self, X: Floats) -> Points:
        """A row with shares of several levels, as an unseen level has, is at none of them."""
        count = len(self.numbers)
        values, warped = np.empty((2, count, len(X)))
        places = np.empty((len(self), len(X)))
        for k, scale in enumerate(self.numbers):
            values[k], warped[k], places[k] = scale.lines(X[:, scale.column])
        for line, columns in zip(places[count:], self.categories, strict=True):
            block = X[:, columns]
            most = block.max(axis=1)
            line[:] = np.where(most > 0.999, block.argmax(axis=1), _BETWEEN_LEVELS)
            line[most < 0.001] = -1.0
        return values, warped, places


def learn_coordinates(
    X: Floats, categories: Sequence[tuple[int, ...]], centred: bool, standardize: bool
) -> Coordinates:
    """From distinct rows. Without `standardize`, all the numbers are measured in one unit."""
    varies = np.ptp(X, axis=0) > 0
    free = np.setdiff1d(np.flatnonzero(varies), [j for own in categories for j in own]).tolist()
    spreads = [_spread(X[:, j]) for j in free]
    unit = None if standardize or not free else math.hypot(*spreads) / len(free) ** 0.5
    numbers = tuple(_scale(j, X[:, j], centred, unit) for j in free)
    return Coordinates(numbers, tuple(own for own in categories if varies[list(own)].any()))


def _spread(x: Floats) -> float:
    return float(np.ptp(x) * ((x - x.min()) / np.ptp(x)).std())


def _scale(column: int, x: Floats, centred: bool, unit: float | None) -> Scale:
    x = np.sort(x)
    knots = distinct = np.unique(x)
    if len(distinct) > _SEGMENTS + 1:
        knots = np.unique(_quantiles(x, _SEGMENTS))
        if len(knots) < _SEGMENTS // 2:  # Most rows are tied.
            knots = np.union1d(knots, _quantiles(distinct, _SEGMENTS // 2))
    ranks = np.diff(np.searchsorted(x, knots) + np.searchsorted(x, knots, "right")) / (2 * len(x))
    middle, bends = x[len(x) // 2], len(knots) > 2 and unit is None
    spread = unit or (_spread(x) if bends else np.ptp(x))
    standard = (x - middle) / spread
    mean = standard.mean()
    values = (knots - middle) / spread - mean if centred else knots / math.hypot(middle, spread)
    share = _RANK_SHARE * min(abs(np.mean((standard - mean) ** 3)), 1.0) if bends else 0.0
    widths = (1 - share) * np.diff(knots) / spread + share * _UNIFORM_RANGE * ranks
    places = np.r_[0.0, np.cumsum(widths / widths.sum() + ranks / ranks.sum())]
    return Scale(column, knots, values, np.r_[0.0, widths.cumsum()], places / places[-1])


def _quantiles(rising: Floats, parts: int) -> Floats:
    return rising[np.arange(parts + 1) * (len(rising) - 1) // parts]

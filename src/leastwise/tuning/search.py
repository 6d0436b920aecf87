"""Pooled held-out errors, grids that widen, and the choice among candidates.

A larger candidate always means a smoother fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Floats

_TIE = 1e-10


@dataclass(frozen=True)
class FoldErrors:
    """Sums over folds of W·m and W·m², for fold weights W and mean squared errors m."""

    folds: int
    weight: float
    first: Floats
    second: Floats

    @classmethod
    def of(cls, weights: Floats, errors: Floats) -> "FoldErrors":
        """From `errors` shaped (folds, *candidates)."""
        first, second = (np.tensordot(weights, power, 1) for power in (errors, errors**2))
        return cls(len(weights), float(weights.sum()), first, second)

    @classmethod
    def pooled(cls, parts: Sequence["FoldErrors"]) -> "FoldErrors":
        first, second = np.sum([(part.first, part.second) for part in parts], axis=0)
        return cls(sum(p.folds for p in parts), sum(p.weight for p in parts), first, second)

    @property
    def mean(self) -> Floats:
        return self.first / self.weight

    @property
    def standard_error(self) -> Floats:
        variance = np.maximum(self.second / self.weight - self.mean**2, 0.0)
        return np.sqrt(variance / max(self.folds - 1, 1))


@dataclass(frozen=True)
class Grid:
    """Candidates. Beyond either end, `steps` more may be added at a time, as far as `limits`."""

    values: Floats
    limits: tuple[float, float] | None = None
    ratio: float = 10.0
    steps: int = 3

    def beyond(self, value: float, upward: bool) -> Floats:
        if self.limits is None:
            return np.empty(0)
        more = value * self.ratio ** (np.arange(1, self.steps + 1) * (1 if upward else -1))
        return more[(self.limits[0] <= more) & (more <= self.limits[1])]


@dataclass(frozen=True)
class Search:
    """The candidates tried. `errors` has them on its first axis, and `best` indexes it."""

    candidates: Floats
    errors: Floats
    standard_errors: Floats
    best: tuple[int, ...]

    @property
    def value(self) -> float:
        return float(self.candidates[self.best[0]])


def search(
    grid: Grid,
    evaluate: Callable[[Floats], FoldErrors],
    *,
    one_standard_error: bool = False,
    second_axis: Floats | None = None,
) -> Search:
    """Score the grid, and widen it while the error still falls at one of its ends."""
    found = evaluate(grid.values)
    candidates, errors, spreads = grid.values, found.mean, found.standard_error
    while len(more := _widening(grid, candidates, errors)):
        found = evaluate(more)
        order = np.argsort(-np.concatenate([candidates, more]))
        candidates, errors, spreads = (
            np.concatenate(pair)[order]
            for pair in ((candidates, more), (errors, found.mean), (spreads, found.standard_error))
        )
    allowed = errors.min() * (1 + _TIE)
    if one_standard_error:
        allowed += spreads.flat[errors.argmin()]

    def smoothness(index: tuple[int, ...]) -> tuple[float, float]:
        return candidates[index[0]], 0.0 if second_axis is None else second_axis[index[1]]

    best = max(map(tuple, np.argwhere(errors <= allowed).tolist()), key=smoothness)
    return Search(candidates, errors, spreads, best)


def _widening(grid: Grid, candidates: Floats, errors: Floats) -> Floats:
    """A grid that may widen is in falling order."""
    if grid.limits is not None and len(candidates) > 1:
        least = errors.reshape(len(candidates), -1).min(axis=1)
        if least[0] * (1 + _TIE) < least[1:].min():
            return grid.beyond(candidates[0], upward=True)
        if least[-1] * (1 + _TIE) < least[:-1].min():
            return grid.beyond(candidates[-1], upward=False)
    return np.empty(0)

"""Which candidate wins, which are tied with it, and what error the whole search can promise.

The best of many held-out scores is too good. So we resample the independent units, repeat the
whole choice on each resample, and score the winner on the units that the resample left out
(Tsamardinos, Greasidou and Borboudakis call this bootstrap bias-corrected cross-validation).
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.selection.cross_validation import CrossValidation
from leastwise.tuning.losses import Losses

_RESAMPLES = 300
_SURE_ERRORS, _SURE_RATIO = 3.0, 12.0


@dataclass(frozen=True)
class Choice:
    """Each specification's `best` column, whether it is `tied`, and the number of the `chosen`."""

    best: Indices
    tied: Mask
    chosen: int

    @property
    def column(self) -> int:
        return int(self.best[self.chosen])


@dataclass(frozen=True)
class Selector:
    """The rule: of those tied, the simplest map, then the least error plus standard error.

    Where the rows drift, new ones differ from the old more than held-out ones do. A `cautious`
    selector therefore takes the strongest penalty that is still tied.
    """

    scores: CrossValidation
    losses: Losses
    metric: str
    cautious: bool

    @property
    def sums(self) -> Floats:
        return self.losses.sums(self.metric)

    def choose(self, counts: Floats | None = None) -> Choice:
        """The choice, if each unit had been seen `counts` times."""
        counts = np.ones(len(self.sums)) if counts is None else counts
        totals, starts = counts @ self.sums, self.scores.starts
        edges = list(pairwise(starts.tolist()))
        best = np.array([start + totals[start:stop].argmin() for start, stop in edges])
        tied_with = partial(self.losses.tied, self.metric, counts=counts)
        leader = best[[totals[best].argmin()]]
        if self.cautious:
            every = np.arange(len(totals))
            near = tied_with(every, best.repeat(np.diff(starts))) & tied_with(every, leader)
            near[best] = True
            best = np.array([start + near[start:stop].argmax() for start, stop in edges])
        tied = tied_with(best, leader)
        tied[0] = not self._beats_the_mean(leader[0], counts)
        upper = totals[best] + self.losses.noise(self.sums[:, best], counts)

        def preference(k: int) -> tuple[int, bool, bool, float]:
            spec = self.scores.specifications[k]
            return spec.complexity, spec.log, self.cautious and not spec.method.shrinks, upper[k]

        return Choice(best, tied, min(np.flatnonzero(tied).tolist(), key=preference))

    def each_methods_best(self, choice: Choice) -> list[int]:
        """Each method's specification with the least error; the chosen one stands for its own."""
        best: dict[str, int] = {}
        for number in (
            choice.chosen,
            *np.argsort(self.sums.sum(axis=0)[choice.best], kind="stable"),
        ):
            best.setdefault(self.scores.specifications[number].method.name, int(number))
        return list(best.values())

    def promise(self, seed: int) -> tuple[float, float]:
        """The mean squared and mean absolute error to expect from the search's winner."""
        losses, units = self.losses, len(self.sums)
        random = np.random.default_rng(seed)
        seen, squared, absolute = np.zeros((3, units))
        for _ in range(_RESAMPLES):
            counts = np.bincount(random.integers(units, size=units), minlength=units)
            column, left_out = self.choose(counts.astype(np.float64)).column, counts == 0
            seen += left_out
            squared += left_out * losses.squared[:, column]
            absolute += left_out * losses.absolute[:, column]
        total = losses.weights @ (seen > 0)
        shares = (seen > 0) / np.maximum(seen, 1) / total
        return float(shares @ squared), float(shares @ absolute)

    def _beats_the_mean(self, column: int, counts: Floats) -> bool:
        """The best of so many candidates must clear a high bar.

        A paired test fails on few rows however good the fit is, so a likelihood ratio may pass it
        instead, if it holds for both normal and Laplace noise: one outlier must not carry it.
        """
        mean, leader = counts @ self.sums[:, [0, column]]
        (noise,) = self.losses.noise(self.sums[:, [0]] - self.sums[:, [column]], counts)
        squared, absolute = (
            counts @ sums[:, [0, column]] for sums in (self.losses.squared, self.losses.absolute)
        )
        ratio = counts.sum() * min(
            np.log(squared[0] / squared[1]), 2 * np.log(absolute[0] / absolute[1])
        )
        return bool(mean - leader > _SURE_ERRORS * noise + 1e-9 * mean or ratio > _SURE_RATIO)

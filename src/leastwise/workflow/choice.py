"""Which candidate wins, which are tied with it, and what error the whole search can promise.

The best of many held-out scores is too good. So we resample the independent units, repeat the
whole choice on each resample, and score the winner on the units that the resample left out
(Tsamardinos, Greasidou and Borboudakis call this bootstrap bias-corrected cross-validation).
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.threads import spans
from leastwise.workflow.methods import Family
from leastwise.workflow.options import MAPS

_RESAMPLES = 300
_MOST_UNITS = 1000
TIE_ERRORS = 2.0
TIE_MARGIN = 0.05
_SURE_ERRORS, _SURE_RATIO = 3.0, 12.0
# Errors below this share of the target's range are rounding, and count as equal.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Losses:
    """Weighted sums of squared and absolute errors, shaped (units, candidates)."""

    weights: Floats
    squared: Floats
    absolute: Floats

    @classmethod
    def of(cls, errors: np.ndarray, units: Indices, weights: Floats) -> "Losses":
        codes = np.unique(units, return_inverse=True)[1] % _MOST_UNITS
        totals = csr_array((weights, (codes, np.arange(len(codes))))).tocsc()
        squared, absolute = np.zeros((2, totals.shape[0], errors.shape[1]))
        for part in spans(len(codes), 2048):
            sizes = np.maximum(np.abs(errors[part], dtype=np.float64), _ROUNDING)
            absolute += totals[:, part] @ sizes
            squared += totals[:, part] @ sizes**2
        return cls(np.bincount(codes, weights).astype(np.float64), squared, absolute)

    def sums(self, metric: str) -> Floats:
        return self.squared if metric == "rmse" else self.absolute

    def noise(self, sums: Floats, counts: Floats) -> Floats:
        """The standard error of each column's total, if each unit had been seen `counts` times."""
        size = counts.sum()
        centred = sums - np.outer(self.weights, counts @ sums / (counts @ self.weights))
        return np.sqrt(counts @ centred**2 * size / max(size - 1, 1))

    def scores(self, metric: str) -> Floats:
        """Each candidate's RMSE or MAE."""
        means = self.sums(metric).sum(axis=0) / self.weights.sum()
        return np.sqrt(means) if metric == "rmse" else means

    def standard_errors(self, metric: str) -> Floats:
        """Those of the `scores`."""
        errors = self.noise(self.sums(metric), np.ones(len(self.weights))) / self.weights.sum()
        return errors / (2 * self.scores(metric)) if metric == "rmse" else errors


@dataclass(frozen=True)
class Pick:
    """`best` is each family's best column. The others index the families; 0 is the mean."""

    best: Indices
    tied: Mask
    chosen: int


@dataclass(frozen=True)
class Judge:
    """Among tied families it takes the simplest map, then the least error plus standard error.

    Where the rows drift, new ones differ from the old more than held-out ones do. A `cautious`
    judge therefore takes the strongest penalty that is still tied.
    """

    families: list[Family]
    starts: Indices
    losses: Losses
    metric: str
    cautious: bool

    @property
    def sums(self) -> Floats:
        return self.losses.sums(self.metric)

    def pick(self, counts: Floats | None = None) -> Pick:
        """The choice, if each unit had been seen `counts` times."""
        counts = np.ones(len(self.sums)) if counts is None else counts
        totals, power = counts @ self.sums, 2 if self.metric == "rmse" else 1
        edges = list(pairwise(self.starts.tolist()))
        best = np.array([start + totals[start:stop].argmin() for start, stop in edges])

        def tied_with(columns: Indices, rivals: Indices) -> tuple[Mask, Floats]:
            noise = self.losses.noise(self.sums[:, columns] - self.sums[:, rivals], counts)
            near = totals[columns] <= totals[rivals] * (1 + TIE_MARGIN) ** power
            return near & (totals[columns] - totals[rivals] <= TIE_ERRORS * noise), noise

        leader = best[[totals[best].argmin()]]
        if self.cautious:
            near = tied_with(np.arange(len(totals)), best.repeat(np.diff(self.starts)))[0]
            near &= tied_with(np.arange(len(totals)), leader)[0]
            near[best] = True
            best = np.array([start + near[start:stop].argmax() for start, stop in edges])
        tied, noise = tied_with(best, leader)
        tied[0] = not self._beats_the_mean(leader[0], noise[0], counts)
        upper = totals[best] + self.losses.noise(self.sums[:, best], counts)

        def preference(k: int) -> tuple[int, bool, bool, float]:
            family = self.families[k]
            unshrunk = self.cautious and family.method not in ("ridge", "lasso")
            return _complexity(family), family.log, unshrunk, upper[k]

        return Pick(best, tied, min(np.flatnonzero(tied).tolist(), key=preference))

    def promise(self, seed: int) -> tuple[float, float]:
        """The mean squared and mean absolute error to expect from the search's winner."""
        losses, units = self.losses, len(self.sums)
        random = np.random.default_rng(seed)
        seen, squared, absolute = np.zeros((3, units))
        for _ in range(_RESAMPLES):
            counts = np.bincount(random.integers(units, size=units), minlength=units)
            pick, left_out = self.pick(counts.astype(np.float64)), counts == 0
            seen += left_out
            squared += left_out * losses.squared[:, pick.best[pick.chosen]]
            absolute += left_out * losses.absolute[:, pick.best[pick.chosen]]
        total = losses.weights @ (seen > 0)
        shares = (seen > 0) / np.maximum(seen, 1) / total
        return float(shares @ squared), float(shares @ absolute)

    def _beats_the_mean(self, column: int, noise: float, counts: Floats) -> bool:
        """The best of so many candidates must clear a high bar.

        A paired test fails on few rows however good the fit is, so a likelihood ratio may pass it
        instead, if it holds for both normal and Laplace noise: one outlier must not carry it.
        """
        mean, leader = counts @ self.sums[:, [0, column]]
        squared, absolute = (
            counts @ sums[:, [0, column]] for sums in (self.losses.squared, self.losses.absolute)
        )
        ratio = counts.sum() * min(
            np.log(squared[0] / squared[1]), 2 * np.log(absolute[0] / absolute[1])
        )
        return bool(mean - leader > _SURE_ERRORS * noise + 1e-9 * mean or ratio > _SURE_RATIO)


def _complexity(family: Family) -> int:
    if family.method == "mean":
        return -1
    return len(MAPS) if family.method == "local" else MAPS.index(family.features)

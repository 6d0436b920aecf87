"""Held-out losses by independent unit, their standard errors, and when two candidates are tied."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.threads import spans

_MOST_UNITS = 1000
TIE_ERRORS = 2.0
TIE_MARGIN, WIDEST_MARGIN = 0.05, 0.2
_LUCK = 1.2  # The best of many candidates leads by luck by this over the units that carry it.
# Errors below this share of the target's range are rounding, and count as equal.
_ROUNDING = 1e-13


class Margins(NamedTuple):
    """The share by which a score may trail another: `luck` over the units that carry the gap.

    Where a model `runs_away` on a few rows, that is no luck, so only the units it wins on count.
    """

    least: Floats | float
    most: Floats | float
    luck: Floats | float = _LUCK
    runs_away: Floats | float = 0.0


_EVEN = Margins(TIE_MARGIN, TIE_MARGIN)


@dataclass(frozen=True)
class Losses:
    """Weighted sums of squared and absolute errors and any deviance, shaped (units, candidates)."""

    weights: Floats
    squared: Floats
    absolute: Floats
    deviance: Floats | None = None

    @classmethod
    def of(
        cls,
        errors: np.ndarray,
        units: Indices,
        weights: Floats,
        deviance: Callable[[slice], Floats] | None = None,
    ) -> "Losses":
        """`deviance` gives that of some of the rows."""
        codes = np.unique(units, return_inverse=True)[1] % _MOST_UNITS
        totals = csr_array((weights, (codes, np.arange(len(codes))))).tocsc()
        squared, absolute, deviances = np.zeros((3, totals.shape[0], errors.shape[1]))
        for part in spans(len(codes), 2048):
            sizes = np.maximum(np.abs(errors[part], dtype=np.float64), _ROUNDING)
            absolute += totals[:, part] @ sizes
            squared += totals[:, part] @ sizes**2
            if deviance:
                deviances += totals[:, part] @ np.maximum(deviance(part), _ROUNDING**2)
        return cls(
            np.bincount(codes, weights).astype(np.float64),
            squared,
            absolute,
            deviances if deviance else None,
        )

    def sums(self, metric: str) -> Floats:
        if metric == "deviance" and self.deviance is not None:
            return self.deviance
        return self.absolute if metric == "mae" else self.squared

    def noise(self, sums: Floats, counts: Floats) -> Floats:
        """The standard error of each column's total, if each unit had been seen `counts` times."""
        size = counts.sum()
        centred = sums - np.outer(self.weights, counts @ sums / (counts @ self.weights))
        return np.sqrt(counts @ centred**2 * size / max(size - 1, 1))

    def scores(self, metric: str) -> Floats:
        """Each candidate's RMSE, MAE or mean deviance."""
        means = self.sums(metric).sum(axis=0) / self.weights.sum()
        return np.sqrt(means) if metric == "rmse" else means

    def standard_errors(self, metric: str) -> Floats:
        """Those of the `scores`."""
        errors = self.noise(self.sums(metric), np.ones(len(self.weights))) / self.weights.sum()
        return errors / (2 * self.scores(metric)) if metric == "rmse" else errors

    def tied(
        self,
        metric: str,
        columns: Indices,
        rivals: Indices,
        counts: Floats,
        margins: Margins = _EVEN,
    ) -> Mask:
        """Whether each column is near its rival, both in size and by their paired difference."""
        sums, power = self.sums(metric), 1 if metric == "mae" else 2
        gaps = sums[:, columns] - sums[:, rivals]
        squares = counts @ gaps**2
        if np.any(margins.runs_away):
            own = np.minimum(squares, 2 * counts @ np.minimum(gaps, 0.0) ** 2)
            squares = np.where(margins.runs_away, own, squares)
        concentration = squares / np.maximum((counts @ np.abs(gaps)) ** 2, 1e-300)
        margin = np.clip(margins.luck * concentration, margins.least, margins.most)
        most = ((1 + margin) ** power - 1) * (counts @ sums[:, rivals])
        return counts @ gaps <= np.minimum(most, TIE_ERRORS * self.noise(gaps, counts))

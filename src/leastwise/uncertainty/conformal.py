"""Locally scaled cross-conformal intervals.

Each held-out residual, less any bias, is divided by the expected size of the noise at its row and
by √(1 + leverage). An interval is two quantiles of those scores, scaled back at the new row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import msgspec
import numpy as np
from scipy.special import stdtrit

from leastwise.errors import InputError
from leastwise.families import Family
from leastwise.inputs import SMALLEST
from leastwise.linalg.arrays import Floats, Indices
from leastwise.tuning.folds import labelled_folds
from leastwise.uncertainty.noise import Noise, fit_noise
from leastwise.uncertainty.support import Support

MOST_HELD_OUT = 20_000  # More rows would not move a quantile.
_MOST_SCORES = 600
_TAIL_FREEDOM = 4  # Tails that no row has shown are taken to be heavy.


@dataclass(frozen=True)
class HeldOut:
    """Rows of one fold, as seen by a model that was fitted without them."""

    X: Floats
    predictions: Floats
    residuals: Floats
    leverage: Floats
    weights: Floats
    groups: Indices | None = None


class Calibration(msgspec.Struct, frozen=True):
    """The quantiles `scores`, at `shares`, of the scaled held-out residuals.

    Beyond them, the tails are those of a t distribution with `tail_freedom` degrees of freedom.
    `centred` says that the model predicts the middle of the target, and not an outer quantile.
    A log model's errors are `relative` to its prediction, also beyond the predictions seen.
    Those of a target with a `support` are measured as it says.
    """

    noise: Noise
    shares: Floats
    scores: Floats
    tail_freedom: int
    centred: bool
    relative: bool
    support: Support | None = None

    def interval(self, X: Floats, predictions: Floats, leverage: Floats, level: float) -> Floats:
        support, tail = self.support, (1 - level) / 2
        if support and support.two_valued:
            return support.outcomes(predictions, level)
        ends = np.tile([self._quantile(tail), self._quantile(1 - tail)], (len(predictions), 1))
        if support:  # Nothing falls below zero, so where zeros are common the top takes both tails.
            ends[from_zero := support.share_of_zeros(predictions) >= tail, 1] = self._quantile(
                level
            )
        size = np.sqrt(1 + (support.leverage(leverage, predictions) if support else leverage))
        if self.noise.log_size:
            size *= np.exp(self.noise.log_size.at(X, predictions))
        offsets = size[:, None] * ends
        if self.noise.bias:
            # A bias moves the ends, but never past the prediction that they belong to.
            offsets += self.noise.bias.at(X, predictions)[:, None]
            offsets = np.clip(offsets, [-np.inf, 0.0], [0.0, np.inf]) if self.centred else offsets
        ends = predictions[:, None] + offsets * _unit(predictions[:, None], self.relative, support)
        return support.held(ends, predictions, from_zero) if support else ends

    def deviation(self, X: Floats, predictions: Floats) -> Floats:
        """The standard deviation of the noise at each row."""
        shares = np.gradient(self.shares)
        middle = np.average(self.scores, weights=shares)
        spread = np.sqrt(np.average((self.scores - middle) ** 2, weights=shares))
        sizes = self.noise.log_size.at(X, predictions) if self.noise.log_size else np.zeros(len(X))
        return spread * np.exp(sizes) * _unit(predictions, self.relative, self.support)

    def _quantile(self, share: float) -> float:
        seen = float(np.clip(share, self.shares[0], self.shares[-1]))
        score, middle = np.interp([seen, 0.5], self.shares, self.scores)
        if seen == share:
            return score
        freedom = self.tail_freedom
        return middle + (score - middle) * stdtrit(freedom, share) / stdtrit(freedom, seen)


def calibrate(
    folds: Sequence[HeldOut],
    relative: bool = False,
    drifts: bool = False,
    family: Family | None = None,
    scaled: bool = True,
) -> Calibration:
    """Where the leverage allows for a series that `drifts`, each fold has one error to show.

    A target with a `family` has its range and, if `scaled`, noise that follows its variance.
    """
    if sum(len(fold.weights) for fold in folds) < 2:
        raise InputError("Intervals need at least two held-out rows. Fit on more rows.")
    X, predictions, residuals, leverage, weights = (
        np.concatenate([getattr(fold, field.name) for fold in folds])
        for field in fields(HeldOut)[:-1]
    )
    support = (
        Support.of(family, scaled, predictions + residuals, predictions, weights)
        if family
        else None
    )
    residuals = residuals / _unit(predictions, relative, support)
    labels = np.repeat(np.arange(len(folds)) % 10, [len(fold.weights) for fold in folds])
    if len(folds) == 1:
        labels = np.arange(len(labels)) * 5 // len(labels)
    widening = np.sqrt(1 + (support.leverage(leverage, predictions) if support else leverage))
    groups = [fold.groups for fold in folds if fold.groups is not None]
    count = _independent_of_groups(residuals, np.concatenate(groups)) if groups else len(residuals)
    noise, scores = Noise(), residuals / widening
    if not drifts:
        noise, scores = fit_noise(
            X, predictions, residuals, widening, weights, labelled_folds(labels), count
        )
    centred = bool(0.2 < np.average(residuals > 0, weights=weights) < 0.8)
    middle = np.median(scores)
    scores = middle + (scores - middle) * _allowance(
        min(count, _independent_in_order(scores)), len(scores)
    )
    if drifts:  # Which way it went in so few folds says nothing of the next.
        scores, weights, centred = np.r_[scores, -scores], np.tile(weights, 2), True
    order = np.argsort(scores)
    scores, weights = scores[order], weights[order] / weights.max()
    # With equal weights, score i of n lies at i / (n + 1): the chance that a new one is below it.
    newcomer = weights @ weights / weights.sum()
    shares = (np.cumsum(weights) + (newcomer - weights) / 2) / (weights.sum() + newcomer)
    shares = np.clip(shares, 1e-9, 1 - 1e-9)
    shares[0], shares[-1] = min(shares[0], 0.4), max(shares[-1], 0.6)
    if len(scores) > _MOST_SCORES:
        # Chebyshev spacing keeps the detail in the tails, where intervals end.
        spacing = (1 - np.cos(np.linspace(0, np.pi, _MOST_SCORES))) / 2
        kept = shares[0] + (shares[-1] - shares[0]) * spacing
        shares, scores = kept, np.interp(kept, shares, scores)
    return Calibration(
        noise, shares, scores, min(len(weights) - 1, _TAIL_FREEDOM), centred, relative, support
    )


def _unit(predictions: Floats, relative: bool, support: Support | None) -> Floats | float:
    if relative:
        return np.maximum(predictions, SMALLEST)
    return support.unit(predictions) if support else 1.0


def _allowance(independent: float, count: int) -> float:
    """How much wider a 90% interval is where so many scores are worth so few independent ones."""
    rows = np.array([max(independent, 2.0), count])
    widths = stdtrit(rows + 1, 0.95) * np.sqrt(1 + 1 / rows)
    return float(widths[0] / widths[1])


def _independent_in_order(scores: Floats) -> float:
    """How many independent scores those of a drifting series are worth."""
    ranks, count = _ranks(scores), len(scores)
    rho = float(ranks[1:] @ ranks[:-1] / (ranks @ ranks or 1.0))
    return count if rho < max(0.3, 3 / count**0.5) else count * (1 - rho) / (1 + rho)


def _independent_of_groups(residuals: Floats, groups: Indices) -> float:
    """The same for groups: the count over the factor by which they raise the variance of a mean."""
    ranks = _ranks(residuals)
    totals = np.bincount(groups, ranks)
    return len(ranks) / max(float(totals @ totals / (ranks @ ranks or 1.0)), 1.0)


def _ranks(values: Floats) -> Floats:
    """About zero, and equal for equal values."""
    below, through = (np.searchsorted(np.sort(values), values, side) for side in ("left", "right"))
    return (below + through - len(values)) / 2


def check_level(level: float) -> None:
    if not isinstance(level, int | float | np.number) or not 0 < level < 1:
        raise InputError(
            f"level={level!r} is not allowed. Give a share between 0 and 1, such as 0.9."
        )

"""Random effects: y = Tθ + Σ u[level] + noise, with a normal prior on each factor's effects.

A factor's effects are independent, or they are those of successive times and wander as an
Ornstein–Uhlenbeck process does. Either way their precision P is tridiagonal, and given the rest
they are (W + P)⁻¹ S, with W and S each level's weight and weighted sum of residuals. All variances
are in units of the noise's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.line import Line
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.solvers.bayesian import solve_bayesian

_RATIOS = 1e-6, 1e6  # The range of the variance of an effect, or of a typical step of a series.
_MOST_SWEEPS, _SETTLED = 50, 1e-4
_SWEEPS_OF_COLUMNS = 6  # Moments are wrong only by the square of what is left unsettled.


@dataclass(frozen=True)
class RandomFactor:
    """Each row's level among `size`, or −1 for none, and the prior `variance` of an effect.

    A series has each level's time, and a `timescale` over which its effects forget each other.
    """

    codes: Indices
    size: int
    variance: float = 1.0
    times: Floats | None = None
    timescale: float = 0.0

    def fresh(self) -> Floats:
        """The share of each later effect's variance that the one before it leaves open."""
        assert self.times is not None
        return -np.expm1(-2 * np.maximum(np.diff(self.times) / self.timescale, 1e-9))

    def precision(self) -> Floats:
        """P, as its upper band and its diagonal."""
        bands = np.zeros((2, self.size))
        bands[1] = 1.0
        if self.times is not None:
            fresh = self.fresh()
            kept = np.sqrt(1 - fresh)
            bands[0, 1:] = -kept / fresh
            bands[1, 1:] += kept**2 / fresh
            bands[1, :-1] += kept**2 / fresh
        return bands / self.variance

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.codes + 1, values, self.size + 1)[1:].astype(np.float64)


class EffectSmoother:
    """A factor's effects as a linear function of the residuals of rows with these weights."""

    def __init__(self, factor: RandomFactor, weights: Floats, masses: Floats | None = None) -> None:
        self.factor, self.weights, self.prior = factor, weights, factor.precision()
        self.masses = factor.sums(weights) if masses is None else masses
        self.bands = np.array([self.prior[0], self.prior[1] + self.masses])
        self.root = None if factor.times is None else cholesky_banded(self.bands)

    @cached_property
    def _members(self) -> csr_array:
        rows = np.flatnonzero(self.factor.codes >= 0)
        shape = self.factor.size, len(self.weights)
        return csr_array((self.weights[rows], (self.factor.codes[rows], rows)), shape)

    def solve(self, sums: Floats) -> Floats:
        if self.root is None:
            return (sums.T / self.bands[1]).T
        return cho_solve_banded((self.root, False), sums, check_finite=False)

    def effects(self, residuals: Floats) -> Floats:
        if residuals.ndim == 1:
            return self.solve(self.factor.sums(self.weights * residuals))
        return self.solve(self._members @ residuals)

    def at_rows(self, effects: Floats) -> Floats:
        return np.concatenate([effects, np.zeros_like(effects[:1])])[self.factor.codes]

    def penalty(self, effects: Floats) -> Floats:
        """UᵀPU, for columns of effects."""
        links = effects[1:].T @ (effects[:-1] * self.prior[0, 1:, None])
        return effects.T @ (effects * self.prior[1, :, None]) + links + links.T

    def volume(self) -> float:
        """log det(W + P) − log det P."""
        if self.root is None:
            return float(np.log1p(self.masses * self.factor.variance).sum())
        prior = self.factor.size * np.log(self.factor.variance) + np.log(self.factor.fresh()).sum()
        return float(2 * np.log(self.root[1]).sum() + prior)

    def variances(self) -> Floats:
        """The posterior variance of each effect: the diagonal of (W + P)⁻¹."""
        if self.root is None:
            return 1 / self.bands[1]
        backward = cholesky_banded([np.r_[0.0, self.bands[0, :0:-1]], self.bands[1, ::-1]])
        return 1 / (self.root[1] ** 2 + backward[1, ::-1] ** 2 - self.bands[1])


def backfit(
    smoothers: Sequence[EffectSmoother], values: Floats, sweeps: int = _MOST_SWEEPS
) -> tuple[list[Floats], Floats]:
    """Each factor's effects on a vector or on each column, and what they leave of it."""
    effects = [np.zeros((s.factor.size, *values.shape[1:])) for s in smoothers]
    left = values.copy()
    for sweep in range(sweeps if len(smoothers) > 1 else 1):
        before = left.copy() if sweep else None
        for k, smoother in enumerate(smoothers):
            if sweep:
                left += smoother.at_rows(effects[k])
            effects[k] = smoother.effects(left)
            left -= smoother.at_rows(effects[k])
        if before is not None and np.linalg.norm(left - before) <= _SETTLED * np.linalg.norm(left):
            break
    return effects, left


def tuned(factor: RandomFactor, residuals: Floats, weights: Floats) -> tuple[RandomFactor, float]:
    """The factor at its most likely variance, and twice what that adds to the log likelihood."""
    count, weight = len(residuals), weights.sum()
    residuals = residuals - weights @ residuals / weight
    total = max(float(weights @ residuals**2), 1e-300)
    sums = np.column_stack([factor.sums(weights * residuals), factor.sums(weights)])
    steps = 1.0
    if factor.times is not None:
        steps = factor.timescale * factor.size / np.ptp(factor.times)

    def loss(log_ratio: float) -> float:
        """With the mean and the noise's variance at their best."""
        smoother = EffectSmoother(
            replace(factor, variance=steps * np.exp(log_ratio)), weights, sums[:, 1]
        )
        (explained, shared), (_, level) = sums.T @ smoother.solve(sums)
        free = max(weight - level, 1e-12 * weight)
        misfit = max(total - explained - shared**2 / free, 1e-12 * total)
        return (count - 1) * np.log(misfit / total) + smoother.volume() + np.log(free / weight)

    best = minimize_scalar(loss, bounds=np.log(_RATIOS), options={"xatol": 0.02})
    return replace(factor, variance=float(steps * np.exp(best.x))), -float(best.fun)


def agreement(factor: RandomFactor, residuals: Floats) -> float:
    """How far a row's residual foretells those of the others of its level, in standard errors.

    Under random signs the products of pairs have mean 0, so uneven noise does not raise it.
    """
    members = factor.codes >= 0
    residuals = residuals - (residuals[members].mean() if members.any() else 0.0)
    residuals = residuals / (np.abs(residuals).max() or 1.0)
    first, second, fourth = (factor.sums(residuals**power) for power in (1, 2, 4))
    variance = 2 * float(np.sum(second**2 - fourth))
    return (
        float(np.sum(first**2 - second)) / variance**0.5 if variance > 1e-12 * fourth.sum() else 0.0
    )


def solve_mixed(
    rows: Rows, scale: Floats | None, factors: Sequence[RandomFactor], trend: bool = False
) -> tuple[Line, float]:
    """Bayesian regression on dense rows with the effects integrated out, and its log evidence.

    With a `trend`, the last column is not shrunk, and the evidence is that at its best slope.
    """
    weights, count, shrunk = rows.row_weights(), len(rows), rows.width - trend
    columns = np.column_stack([rows.X, rows.y, np.ones(count)])
    centre = weights @ columns[:, :-1] / weights.sum()
    columns[:, :-1] -= centre
    spread = np.sqrt(weights @ columns**2 / weights.sum())
    varying = spread > 1e-12 * np.abs(np.r_[centre, 0.0])
    spread = np.where(varying, spread, 1.0)
    columns *= varying / spread
    smoothers = [EffectSmoother(factor, weights) for factor in factors]
    effects, left = backfit(smoothers, columns, _SWEEPS_OF_COLUMNS)
    left *= np.sqrt(weights)[:, None]
    scatter = sum((s.penalty(u) for s, u in zip(smoothers, effects, strict=True)), left.T @ left)
    # The constant and the trend have flat priors, so they are eliminated first.
    rest, flat = np.r_[:shrunk, -2], np.r_[shrunk : rows.width, -1]
    links = scatter[np.ix_(flat, rest)]
    levels = np.linalg.lstsq(scatter[np.ix_(flat, flat)], links, rcond=1e-14)[0]
    values, vectors = np.linalg.eigh(scatter[np.ix_(rest, rest)] - links.T @ levels)
    # A few rows with the same moments, and as much weight, stand in for them all.
    weight = (count - 1) / len(values)
    root = (vectors * np.sqrt(np.maximum(values, 1e-13 * count) / weight)).T
    stand_ins = Rows(root[:, :-1].copy(), root[:, -1].copy(), np.full(len(root), weight))
    problem = Problem(stand_ins, False, False if scale is None else (scale / spread[:-2])[:shrunk])
    fit = solve_bayesian(problem)
    coef = problem.line(fit.coef).coef * varying[:shrunk]
    coef = spread[-2] * np.r_[coef, levels[:, -1] - levels[:, :-1] @ coef]
    volume = sum(s.volume() for s in smoothers) + np.log(scatter[-1, -1])
    line = Line(centre[:-1], float(centre[-1] + coef[-1]), coef[:-1] / spread[:-2])
    return line, fit.best.log_evidence - volume / 2

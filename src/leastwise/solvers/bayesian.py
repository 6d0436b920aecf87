"""Bayesian linear regression: θ ~ N(0, αI), t ~ N(Zθ, σ²), with the intercept integrated out.

With k = σ²/α, eigenvalues e, ν = Σw − 1 contrasts and Q(k) = min ‖t − Zθ‖² + k‖θ‖²,

    log evidence = −½ [ν log 2πσ² + Σ log(1 + e/k) + Q/σ² + log Σw].

Whichever variances are free, the search is over k alone. The evidence can have several peaks, so
we scan its slope for all of them and polish each.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import brentq

from leastwise.linalg.arrays import EPS, Floats
from leastwise.linalg.problem import Problem
from leastwise.linalg.spectrum import Spectrum, careful_spectrum, quick_spectrum, spread_along
from leastwise.linalg.spread import Spread
from leastwise.solvers.least_squares import exact_misfit, solve_least_squares

# How far k may lie beyond the eigenvalues. Past it, the fit no longer changes.
_MARGIN = 1e10
_SCAN_STEP = 0.25


@dataclass(frozen=True)
class Variances:
    """`edge` is "prior" or "noise" when the evidence rises as that variance goes to zero."""

    prior: float
    noise: float
    log_evidence: float
    edge: str | None = None

    @property
    def penalty(self) -> float:
        return self.noise / self.prior


@dataclass(frozen=True)
class BayesianFit:
    """`candidates` has an entry for each prior and noise asked for; the noise varies fastest."""

    best: Variances
    candidates: list[Variances]
    spectrum: Spectrum

    @property
    def coef(self) -> Floats:
        return self.spectrum.coefs(np.array([self.best.penalty]))[0]

    @property
    def effective_parameters(self) -> float:
        return float(self.spectrum.degrees_of_freedom(np.array([self.best.penalty]))[0])

    def spread(self, problem: Problem) -> Spread:
        best = self.best
        variances = best.noise / (self.spectrum.values + best.penalty)
        level = best.noise / problem.weight
        return spread_along(problem, self.spectrum.vectors(), variances, level, best.prior)


def solve_bayesian(
    problem: Problem,
    priors: Sequence[float | None] = (None,),
    noises: Sequence[float | None] = (None,),
) -> BayesianFit:
    """The posterior at the pair of variances with the most evidence. None leaves one free."""
    spectrum = quick_spectrum(problem)
    lengths = problem.diagonal[problem.varying]
    if not spectrum.floor or not (problem.wide or lengths.max() > 1e10 * lengths.min()):
        evidence = _Evidence(problem, spectrum, _unexplained(problem, spectrum))
        fit = evidence.choose(priors, noises)
        ratios = np.array([candidate.penalty for candidate in fit.candidates])
        # Q comes from a subtraction, so a close fit leaves it few digits.
        close = not problem.wide and evidence.misfit(ratios).min() < 1e-6 * problem.total
        if ratios.min() >= spectrum.floor and not close:
            return fit
    spectrum = careful_spectrum(problem)
    unexplained = _unexplained(problem, spectrum)
    if unexplained < 1e-3 * problem.total:
        unexplained = exact_misfit(problem, solve_least_squares(problem, refine=True).solution)
    return _Evidence(problem, spectrum, unexplained).choose(priors, noises)


def _unexplained(problem: Problem, spectrum: Spectrum) -> float:
    if len(spectrum.values) == len(problem.rows) - problem.intercept:
        return 0.0
    return problem.total - float(np.sum(spectrum.cross**2 / spectrum.values))


class _Evidence:
    def __init__(self, problem: Problem, spectrum: Spectrum, unexplained: float) -> None:
        self.spectrum, self.values = spectrum, spectrum.values
        self.signal = spectrum.cross**2 / spectrum.values
        self.contrasts = problem.weight - problem.intercept
        self.constant = np.log(problem.weight) if problem.intercept else 0.0
        # Residuals below the rounding of y say nothing about the noise.
        rounding = max(EPS**2 * (problem.total + problem.weight * problem.level**2), 1e-200)
        self.exact = unexplained <= rounding
        self.saturated = (
            self.exact and self.contrasts <= len(self.values) and bool(self.signal.any())
        )
        self.unexplained = 0.0 if self.saturated else max(unexplained, rounding)
        self.total = self.unexplained + float(self.signal.sum())
        self.contrasts = self.contrasts if self.contrasts > 0 else 1.0

    def choose(self, priors: Sequence[float | None], noises: Sequence[float | None]) -> BayesianFit:
        candidates = [self._maximise(prior, noise) for prior, noise in product(priors, noises)]
        best = max(candidates, key=lambda candidate: (candidate.log_evidence, candidate.penalty))
        return BayesianFit(best, candidates, self.spectrum)

    def misfit(self, k: Floats) -> Floats:
        return self.unexplained + (k[:, None] / (self.values + k[:, None])) @ self.signal

    def _maximise(self, prior: float | None, noise: float | None) -> Variances:
        if prior is not None and noise is not None:
            return Variances(prior, noise, self._log_evidence(noise / prior, noise))

        def noise_at(k: Floats) -> Floats:
            if prior is not None:
                return k * prior
            return self.misfit(k) / self.contrasts if noise is None else np.full(len(k), noise)

        def slope(log_k: Floats) -> Floats:
            k = np.exp(log_k)
            by_prior, by_noise, determined = self._slopes(k, noise_at(k))
            if prior is None and noise is None:  # The two agree; take the one that cancels less.
                return np.where(determined < len(self.values) / 2 + 0.1, -by_prior, by_noise)
            return -by_prior if prior is None else by_noise

        found = []
        for log_k, edge in _peaks(slope, *np.log(self._range(prior, noise))):
            k = float(np.exp(log_k))
            variance = float(noise_at(np.array([k]))[0])
            if noise is None and self.exact and (not self.saturated) and edge != "prior":
                edge = "noise" if variance * self.contrasts < 100 * self.unexplained else edge
            found.append(
                Variances(prior or variance / k, variance, self._log_evidence(k, variance), edge)
            )
        return max(found, key=lambda peak: (peak.log_evidence, peak.penalty))

    def _range(self, prior: float | None, noise: float | None) -> tuple[float, float]:
        smallest, largest = (self.values.min(), self.values.max()) if len(self.values) else (1, 1)
        least_noise = np.inf if self.saturated else self.unexplained / self.contrasts
        if prior is not None:
            low = min(smallest, least_noise / prior, self.total / prior) / _MARGIN
            return low, 10 * self.total / min(self.contrasts, 1) / prior
        if noise is not None:
            return smallest * min(noise / self.total, 1) / 100, largest * _MARGIN
        return smallest * min(least_noise / self.total, 1) / _MARGIN, largest * _MARGIN

    def _slopes(self, k: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
        """Twice the slope in log α and in log σ², and the number of well-determined directions."""
        inverse = 1 / (self.values + k[:, None])
        kept, lost = self.values * inverse, k[:, None] * inverse
        determined = kept.sum(axis=1)
        by_prior = _difference((kept * lost) @ self.signal / noise, determined)
        spare = (self.contrasts - len(self.values)) + lost.sum(axis=1)
        by_noise = _difference((self.unexplained + lost**2 @ self.signal) / noise, spare)
        return by_prior, by_noise, determined

    def _log_evidence(self, k: float, noise: float) -> float:
        volume = self.contrasts * np.log(2 * np.pi * noise) + np.log1p(self.values / k).sum()
        return float(-0.5 * (volume + self.misfit(np.array([k]))[0] / noise + self.constant))


def _difference(a: Floats, b: Floats) -> Floats:
    """a − b, or 0 where that is rounding, so that level evidence leads to the smoothest fit."""
    return np.where(np.abs(a - b) > 1e-12 * np.abs(b), a - b, 0.0)


def _peaks(
    slope: Callable[[Floats], Floats], low: float, high: float
) -> list[tuple[float, str | None]]:
    """The local maxima on [low, high] of a function with this slope, and the edge each is on."""
    grid = np.linspace(low, high, int((high - low) / _SCAN_STEP) + 2)
    rising = slope(grid) >= 0
    peaks: list[tuple[float, str | None]] = [] if rising[0] else [(low, "noise")]

    def at(point: float) -> float:
        return float(slope(np.array([point]))[0])

    for i in np.flatnonzero(rising[:-1] & ~rising[1:]):
        bracketed = at(grid[i]) > 0 > at(grid[i + 1])
        peaks.append((brentq(at, grid[i], grid[i + 1], xtol=1e-13) if bracketed else grid[i], None))
    return [*peaks, (high, "prior")] if rising[-1] else peaks

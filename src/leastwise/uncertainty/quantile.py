"""Sandwich standard errors for quantile regression.

The covariance is H⁻¹ J H⁻¹, with J = Var Σ wᵢ ψᵢ xᵢ and H = Σ wᵢ fᵢ xᵢxᵢᵀ. The variance of ψᵢ is
known to be q (1 − q), whereas the observed ψᵢ² understate it in a thin tail. fᵢ is a kernel
estimate of the noise's density at row i, so noise may be uneven. Each row's bandwidth follows the
standard error of the line there (Brown and Wang's induced smoothing), so that a far row counts
even when the line misses it by more than it misses the others.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.linalg.batches import Batch, add_by_name
from leastwise.linalg.line import Line
from leastwise.solvers.quantile.scans import tie_breakers
from leastwise.training import Training
from leastwise.uncertainty import covariance
from leastwise.uncertainty.covariance import Coordinates, Covariance, ErrorOptions, Orthonormal
from leastwise.uncertainty.dependent import dependent_scores, score_sums

# These two were chosen in simulations, for intervals that cover evenly from 0.1 to 0.9.
_WIDTH, _DISCOUNT = 0.48, 0.45
_FARTHEST = 1.2  # In a row's own standard errors. More would smooth a rare level's noise away.
_ROUNDS, _MULTIPLY_ADDS = 8, 2e7


@dataclass(frozen=True)
class QuantileLine:
    """The line at a `quantile`. It passes through the rows numbered `basis`."""

    quantile: float
    line: Line
    basis: Indices

    def residuals(self, batch: Batch) -> Floats:
        """With exact zeros for the rows on the line."""
        rows, line = batch.rows.dense(), self.line
        r = rows.y - line.predict(rows.X)
        sizes = np.abs(rows.y) + abs(line.level) + np.abs(line.coef) @ np.abs(line.centre)
        rounding = 1e-13 * (np.abs(rows.X - line.centre) @ np.abs(line.coef)) + 4 * EPS * sizes
        return np.where((np.abs(r) <= rounding) | np.isin(batch.numbers, self.basis), 0.0, r)


@dataclass(frozen=True)
class _Kernel:
    """The density of each row's noise at the line, given a pilot estimate of H⁻¹ and of H⁻¹ J H⁻¹.

    `spread` is √(q (1 − q)). No bandwidth is under `least`, as ties would shrink it to nothing.
    That of a row which alone decides a term would grow for ever, and is held to the `noise`.
    """

    inverse: Floats
    covariance: Floats
    spread: float
    reach: float
    least: float
    noise: float

    def errors(self, q: Floats, weights: Floats) -> Floats:
        """The standard error of the line at each row."""
        return np.sqrt(np.einsum("ij,ij->i", q @ self.covariance, q) / weights)

    def density(self, q: Floats, r: Floats, weights: Floats) -> Floats:
        most = self.noise / np.maximum(np.einsum("ij,ij->i", q, q), 1e-9)
        widths = np.maximum(np.minimum(self.reach * self.errors(q, weights), most), self.least)
        density = np.exp(-0.5 * np.minimum(np.abs(r / widths), 30) ** 2) / widths
        density /= np.sqrt(2 * np.pi)
        # The line is drawn toward a row as far as that row's leverage, which flatters its density.
        leverage = density * np.einsum("ij,ij->i", q @ self.inverse, q)
        return density / (1 + _DISCOUNT * np.minimum(leverage, 1.0) / self.spread)


def quantile_covariance(
    training: Training, basis: Orthonormal, fit: QuantileLine, options: ErrorOptions
) -> Covariance:
    count, rank, batch = len(training), basis.coordinates.rank, training.at_hand()
    if count <= rank or not fit.residuals(batch).any():
        return Covariance(basis, np.full((rank, rank), np.nan), np.nan, "not determined")
    kernel = _pilot_kernel(basis.coordinates, fit, batch, count)
    job = partial(_sums, basis.coordinates, fit, kernel, options)
    sums = training.run(job, add_by_name, options.units)
    bread, text = sums["bread"], "robust to uneven noise (sandwich)"
    if options.errors == "classical":
        bread, text = np.eye(rank) * sums["density"] / basis.problem.weight, "those of even noise"
    if options.units:
        meat = dependent_scores(training, basis, sums["scores"], options, count, count - rank)
    else:
        meat = Covariance(basis, covariance.square_root(sums["meat"]), count - rank, text)
    return replace(meat, root=np.linalg.lstsq(bread, meat.root)[0].astype(np.float64))


def _pilot_kernel(coordinates: Coordinates, fit: QuantileLine, batch: Batch, count: int) -> _Kernel:
    """The kernel whose covariance reproduces itself, on some of the table's `count` rows."""
    r, rank = fit.residuals(batch), coordinates.rank
    sizes = np.abs(r[r != 0])
    step = int(len(r) // max(_MULTIPLY_ADDS / rank**2, 50 * rank)) + 1
    some = Batch(batch.rows.take(slice(None, None, step)), batch.numbers, batch.labels)
    q, r, weights = coordinates(some), r[::step], some.rows.row_weights()
    # A direction that these rows miss, such as a rare level, gets a typical density.
    slack, typical = 1e-6 / count * np.eye(rank), 0.5 / np.median(sizes)
    whitening = np.linalg.inv(covariance.square_root(q.T @ q + slack, symmetric=True))
    spread = (fit.quantile * (1 - fit.quantile)) ** 0.5
    meat = whitening @ (q.T @ (q * weights[:, None]) + weights.mean() * slack) @ whitening
    meat *= spread**2
    # Bandwidths then shrink as the cube root of the count, which is Hall and Sheather's rate.
    reach, inverse = _WIDTH * (4 * spread**2 * count) ** (1 / 6), np.eye(rank) / typical
    least, noise = sizes.min() / 3**0.5, 0.75 / typical
    kernel = _Kernel(inverse, inverse @ meat @ inverse, spread, min(reach, _FARTHEST), least, noise)
    for _ in range(_ROUNDS):
        usual = reach * float(np.median(kernel.errors(q, weights))) * (reach > _FARTHEST)
        kernel = replace(kernel, least=max(least, min(usual, noise)))
        bread = q.T @ (q * kernel.density(q, r, weights)[:, None]) + typical * slack
        inverse = np.linalg.inv(whitening @ bread @ whitening)
        kernel = replace(kernel, inverse=inverse, covariance=inverse @ meat @ inverse)
    return kernel


def _sums(
    coordinates: Coordinates,
    fit: QuantileLine,
    kernel: _Kernel,
    options: ErrorOptions,
    batch: Batch,
) -> dict[str, Any]:
    q, r, weights = coordinates(batch), fit.residuals(batch), batch.rows.row_weights()
    density = kernel.density(q, r, weights)
    sums = {"bread": q.T @ (q * density[:, None]), "density": weights @ density}
    if not options.units:
        q *= kernel.spread * np.sqrt(weights)[:, None]
        return sums | {"meat": q.T @ q}
    # A row on the line has no side, so its score has the mean and variance of any other's.
    psi = fit.quantile - (r < 0)
    psi[r == 0] = np.copysign(kernel.spread, tie_breakers(batch.numbers[r == 0]))
    return sums | {"scores": score_sums(batch, q, np.sqrt(weights) * psi)}

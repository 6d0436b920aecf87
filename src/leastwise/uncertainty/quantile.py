"""The sandwich covariance H⁻¹JH⁻¹ of a quantile fit, from one pass over the rows.

With dᵢ = (1, xᵢ), H = Σ wᵢ fᵢ dᵢdᵢᵀ and, for independent rows, J = Σ var(wᵢψᵢ) dᵢdᵢᵀ, where
ψᵢ = q − [rᵢ < 0]. The density fᵢ of row i's noise at its quantile is Powell's kernel estimate, so
noise may be uneven. The variance of ψᵢ is known to be q (1 − q), whereas the observed ψᵢ²
understate it in a thin tail.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.linalg.batches import Batch, KeyedSums, add_by_name
from leastwise.linalg.line import Line
from leastwise.solvers.quantile.scans import tie_breakers
from leastwise.training import Training
from leastwise.uncertainty import covariance
from leastwise.uncertainty.covariance import Coordinates, Covariance, ErrorOptions, Orthonormal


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


def quantile_covariance(
    training: Training, basis: Orthonormal, fit: QuantileLine, options: ErrorOptions
) -> Covariance:
    count, rank, batch = len(training), basis.coordinates.rank, training.at_hand()
    r = fit.residuals(batch)[~np.isin(batch.numbers, fit.basis)]
    if count <= rank or not r.any():
        return Covariance(basis, np.full((rank, rank), np.nan), np.nan, "not determined")
    width = _bandwidth(r, fit.quantile, count - len(fit.basis))
    job = partial(_sums, basis.coordinates, fit, width, options)
    sums = training.run(job, add_by_name, options.units)
    bread, text = sums["bread"], "robust to uneven noise (sandwich)"
    if options.errors == "classical":
        bread, text = np.eye(rank) * sums["density"] / basis.problem.weight, "those of even noise"
    if options.units:
        meat = covariance.dependent_scores(basis, sums, options, count, count - rank)
    else:
        meat = Covariance(basis, covariance.square_root(sums["meat"]), count - rank, text)
    return replace(meat, root=np.linalg.lstsq(bread, meat.root)[0].astype(np.float64))


def _sums(
    coordinates: Coordinates, fit: QuantileLine, width: float, options: ErrorOptions, batch: Batch
) -> dict[str, Any]:
    q, r, weights = coordinates(batch), fit.residuals(batch), batch.rows.row_weights()
    spread = (fit.quantile * (1 - fit.quantile)) ** 0.5
    density = np.exp(-0.5 * (np.clip(r, -30 * width, 30 * width) / width) ** 2)
    density /= width * np.sqrt(2 * np.pi)
    # The basis lies on the line by construction. It counts for little, by a factor chosen in
    # simulations, but not for nothing, so that H has an inverse however rare a level is.
    density[np.isin(batch.numbers, fit.basis)] *= spread
    sums = {"bread": q.T @ (q * density[:, None]), "density": weights @ density}
    if not options.units:
        q *= spread * np.sqrt(weights)[:, None]
        return sums | {"meat": q.T @ q}
    # A row on the line has no side, so its score has the mean and variance of any other's.
    psi = fit.quantile - (r < 0)
    psi[r == 0] = np.copysign(spread, tie_breakers(batch.numbers[r == 0]))
    q *= (np.sqrt(weights) * psi)[:, None]
    return sums | {"scores": KeyedSums(batch.labels, q).reduced()}


def _bandwidth(r: Floats, q: float, count: int) -> float:
    """The standard deviation of a box holding a share 2h of r, with Hall and Sheather's h.

    The residuals may be a sample of the `count` that the density is estimated from.
    """
    z = ndtri(q)
    curvature = 1.5 * np.exp(-z * z) / (2 * np.pi) / (2 * z * z + 1)
    h = min((ndtri(0.975) ** 2 * curvature / count) ** (1 / 3), q, 1 - q)
    distances = abs(r)
    return float(max(np.quantile(distances, 2 * h), distances[distances > 0].min()) / np.sqrt(3))

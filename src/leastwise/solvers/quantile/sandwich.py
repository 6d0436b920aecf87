"""The per-row pieces of the sandwich covariance H⁻¹ J H⁻¹ of a quantile fit.

With dᵢ = (1, xᵢ − centre), H = Σ wᵢ fᵢ dᵢdᵢᵀ and, for independent rows, J = Σ var(wᵢψᵢ) dᵢdᵢᵀ.
The density fᵢ of row i's noise at its quantile is Powell's kernel estimate, so noise may be uneven.
The variance of ψᵢ is known to be q (1 − q), whereas the observed ψᵢ² understate it in a thin tail.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import serial_blas
from leastwise.solvers.quantile.problem import Problem, scores
from leastwise.solvers.quantile.scans import TIED, tie_breakers
from leastwise.solvers.quantile.solve import QuantileFit
from leastwise.solvers.quantile.vertex import vertex_through


@dataclass(frozen=True)
class SandwichParts:
    density: Floats  # wᵢ fᵢ, infinite if the fit passes through every row.
    scores: Floats  # wᵢ ψᵢ, for sums over dependent rows.
    score_sizes: Floats  # wᵢ √(q (1 − q)), the standard deviation of each score.


def sandwich_parts(
    X: Floats,
    y: Floats,
    weights: Floats | None,
    quantile: float,
    fit: QuantileFit,
    *,
    centre: Floats | None,
) -> SandwichParts:
    """fᵢ = φ(rᵢ / c) / c and ψᵢ = q − [rᵢ < 0], each times wᵢ, for the data that made `fit`.

    A row on the plane has no side, so its score has the mean and variance of any other's.
    """
    r, q = _residuals(X, y, weights, quantile, fit, centre), quantile
    w = np.ones(len(y)) if weights is None else weights
    psi, tied = scores(r, q), np.flatnonzero(r == 0)
    spread = np.sqrt(q * (1 - q))
    psi[tied] = np.copysign(spread, tie_breakers(tied))
    if len(tied) == len(r):
        return SandwichParts(np.full(len(r), np.inf), w * psi, w * spread)
    others = np.delete(r, fit.basis)
    density = kernel_density(r, bandwidth(others, q, len(others)))
    # The basis lies on the plane by construction. It counts for little, by a factor chosen in
    # simulations, but not for nothing, so that H has an inverse however rare a level is.
    density[fit.basis] *= spread
    return SandwichParts(w * density, w * psi, w * spread)


def _residuals(
    X: Floats, y: Floats, weights: Floats | None, q: float, fit: QuantileFit, centre: Floats | None
) -> Floats:
    """The residuals, with exact zeros for the rows on the plane."""
    if not len(fit.basis):
        return y - fit.level
    with serial_blas, np.errstate(all="ignore"):
        problem = Problem(X, y, weights, q, centre)
        problem.sweep(vertex_through(problem, fit.basis, fit.slack).plane)
    return np.where(abs(problem.residuals) < TIED, 0.0, problem.residuals * problem.y_unit)


def kernel_density(r: Floats, c: float) -> Floats:
    return np.exp(-0.5 * (np.clip(r, -30 * c, 30 * c) / c) ** 2) / (c * np.sqrt(2 * np.pi))


def bandwidth(r: Floats, q: float, count: int) -> float:
    """The standard deviation of a box holding a share 2h of r, with Hall and Sheather's h.

    The residuals may be a sample of the `count` that the density is estimated from.
    """
    z = ndtri(q)
    curvature = 1.5 * np.exp(-z * z) / (2 * np.pi) / (2 * z * z + 1)
    h = min((ndtri(0.975) ** 2 * curvature / count) ** (1 / 3), q, 1 - q)
    distances = abs(r)
    return float(max(np.quantile(distances, 2 * h), distances[distances > 0].min()) / np.sqrt(3))

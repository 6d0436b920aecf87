"""The per-row pieces of the sandwich covariance H⁻¹ J H⁻¹ of a quantile fit.

With dᵢ = (1, xᵢ − centre), H = Σ wᵢ fᵢ dᵢdᵢᵀ and, for independent rows, J = Σ (wᵢψᵢ)² dᵢdᵢᵀ. The
density fᵢ of row i's noise at its quantile is Powell's kernel estimate, so noise may be uneven.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from leastwise.linalg.arrays import Floats
from leastwise.solvers.quantile.solve import QuantileFit
from leastwise.solvers.quantile.whitening import row_blocks


@dataclass(frozen=True)
class SandwichParts:
    density: Floats  # wᵢ fᵢ
    scores: Floats  # wᵢ ψᵢ


def sandwich_parts(
    X: Floats,
    y: Floats,
    weights: Floats | None,
    quantile: float,
    fit: QuantileFit,
    *,
    centre: Floats | None,
) -> SandwichParts:
    n, q = len(y), quantile
    origin = 0.0 if centre is None else centre
    r = y - fit.level
    for rows in row_blocks(*X.shape):
        r[rows] -= (X[rows] - origin) @ fit.coef
    w = np.ones(n) if weights is None else weights
    z = ndtri(q)
    h = n ** (-1 / 3) * (1.96**2 * 1.5 * np.exp(-z * z) / (2 * np.pi) / (2 * z * z + 1)) ** (1 / 3)
    width = np.quantile(abs(r), min(1, 2 * h + len(fit.basis) / n))
    return SandwichParts(
        w * np.exp(-0.5 * (r / width) ** 2) / (width * np.sqrt(2 * np.pi)), w * (q - (r < 0))
    )

"""The sandwich covariance H⁻¹JH⁻¹ of a quantile fit."""

from dataclasses import replace

import numpy as np

from leastwise.linalg.arrays import Indices
from leastwise.solvers.quantile import SandwichParts
from leastwise.uncertainty.covariance import (
    Meat,
    Orthonormal,
    clustered_meat,
    independent_meat,
    serial_meat,
)


def quantile_meat(
    basis: Orthonormal, parts: SandwichParts, errors: str, groups: Indices | None, lags: int | None
) -> Meat:
    """The whole sandwich, as a root in the coordinates of `basis`."""
    q, weights = basis.q, basis.problem.rows.row_weights()
    count, rank = q.shape
    density = parts.density / weights
    if count <= rank or not np.isfinite(density).all():
        return Meat(np.full((rank, rank), np.nan), np.nan, "not determined")
    scores = q * (parts.scores / np.sqrt(weights))[:, None]
    if errors == "cluster":
        meat = clustered_meat(scores, groups, count, count - rank)
    elif errors == "serial":
        meat = serial_meat(scores, lags, count - rank)
    elif errors == "robust":
        sizes = q * (parts.score_sizes / np.sqrt(weights))[:, None]
        meat = independent_meat(sizes, count - rank, "robust to uneven noise (sandwich)")
    else:
        density = np.full(count, np.average(density, weights=weights))
        size = np.sqrt(np.mean((parts.score_sizes / weights) ** 2) * weights)
        meat = independent_meat(q * size[:, None], count - rank, "those of even noise")
    bread = q.T @ (q * density[:, None])
    return replace(meat, root=np.linalg.lstsq(bread, meat.root)[0].astype(np.float64))

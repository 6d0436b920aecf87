"""Standard errors for Huber's regression.

The sandwich is H⁻¹ J H⁻¹, where H sums over the rows within the turn, and J over all the rows'
clipped residuals ψ, each grown by its leverage as in HC3. For even noise there is Huber's formula.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leastwise.linalg.batches import Batch, add_by_name
from leastwise.linalg.line import Line
from leastwise.training import Training
from leastwise.uncertainty.covariance import (
    Coordinates,
    Covariance,
    ErrorOptions,
    orthonormalise,
    square_root,
)
from leastwise.uncertainty.dependent import dependent_scores, score_sums
from leastwise.uncertainty.least_squares import SMALLEST_SLACK


@dataclass(frozen=True)
class HuberLine:
    """A line, and the size of residual at which its loss turns."""

    line: Line
    turn: float


def huber_covariance(training: Training, fit: HuberLine, options: ErrorOptions) -> Covariance:
    basis, count = orthonormalise(training), len(training)
    rank, weight = basis.coordinates.rank, basis.problem.weight
    if count <= rank or not fit.turn:
        return Covariance(basis, np.full((rank, rank), np.nan), np.nan, "not determined")
    sums = training.run(partial(_sums, basis.coordinates, fit, options), add_by_name, options.units)
    share, noise = sums["within"] / weight, sums["squares"] / weight * count / (count - rank)
    if options.errors == "classical":
        growth = 1 + rank * (1 - share) / (share * (count - 1))
        root = square_root(noise * sums["meat"]) * growth / share
        return Covariance(basis, root, count - rank, "those of even noise")
    if options.units:
        meat = dependent_scores(training, basis, sums["scores"], options, count, count - rank)
    else:
        root = square_root(sums["meat"] + noise * sums["exact"])
        meat = Covariance(basis, root, count - rank, "robust to uneven noise (sandwich)")
    # A direction whose rows all lie beyond the turn gets the usual curvature.
    values, vectors = np.linalg.eigh(sums["bread"])
    values[values < 1e-9] = share
    return replace(meat, root=(vectors / values) @ (vectors.T @ meat.root))


def _sums(
    coordinates: Coordinates, fit: HuberLine, options: ErrorOptions, batch: Batch
) -> dict[str, Any]:
    q, rows = coordinates(batch), batch.rows.dense()
    residuals, weights = rows.y - fit.line.predict(rows.X), rows.row_weights()
    within, psi = np.abs(residuals) <= fit.turn, residuals.clip(-fit.turn, fit.turn)
    sums = {
        "within": weights @ within,
        "squares": weights @ psi**2,
        "bread": q[within].T @ q[within],
    }
    if options.units:
        return sums | {"scores": score_sums(batch, q, np.sqrt(weights) * psi)}
    slack = 1 - np.einsum("ij,ij->i", q, q)
    q *= np.sqrt(weights)[:, None]
    if options.errors != "classical":  # A row that is fitted exactly gets the pooled noise.
        sums["exact"] = q[exact := slack < SMALLEST_SLACK].T @ q[exact]
        q *= np.where(exact, 0.0, psi / np.maximum(slack, SMALLEST_SLACK))[:, None]
    return sums | {"meat": q.T @ q}

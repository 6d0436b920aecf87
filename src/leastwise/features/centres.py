"""Where Gaussian bumps go, and how wide they are."""

import numpy as np

from leastwise.features.bumps import Bumps, gaussian, squared_distances
from leastwise.linalg.arrays import Floats
from leastwise.linalg.moments import column_moments
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import parallel_map
from leastwise.solvers.bayesian import solve_bayesian

DEFAULT_CENTRES = 150
_MOST_ROWS = 4000
_KMEANS_STEPS = 6


def learn_bumps(
    rows: Rows, most: int, width: float | None = None, *, raw: bool, has_target: bool = True
) -> Bumps:
    """At most `most` bumps. A `width` of None is chosen from the rows."""
    mean, spread = (moment[:-1] for moment in column_moments(rows))
    low, high = rows.X.min(axis=0), rows.X.max(axis=0)
    two_valued = ((low == rows.X) | (high == rows.X)).all(axis=0)
    unit = np.where(spread > 0, np.where(two_valued, high - low, spread), 1.0)
    typical = float(np.linalg.norm(spread / unit)) or 1.0
    spread = np.where(spread > 0, spread, 1.0)
    if len(rows) > (size := max(_MOST_ROWS, 4 * most)):
        rows = rows.take(np.random.default_rng(0).choice(len(rows), size, replace=False)).dense()
    points = (rows.X - mean) / unit
    centres = _kmeans(points, rows.row_weights(), most)

    def whitened(width: float) -> Bumps:
        values, vectors = np.linalg.eigh(gaussian(centres, centres, width))
        mixing = (vectors / np.sqrt(np.abs(values) + 1e-8 * values[-1])) @ vectors.T
        bumps = Rows(gaussian(points, centres, width) @ mixing, rows.y, rows.weights)
        # Together the bumps get as much variance as the standardised inputs.
        size = float(np.linalg.norm(column_moments(bumps)[1][:-1])) / rows.width**0.5
        return Bumps(mean, spread, unit, centres, width, mixing / max(size, 1e-6))

    if width is not None:
        best = whitened(width)
    elif has_target:
        bases = parallel_map(
            whitened, typical * 2.0 ** np.arange(2, -5 if rows.width < 4 else -3, -1)
        )
        evidence = np.array(parallel_map(lambda basis: _evidence(basis, rows), bases))
        best = bases[int(np.argmax(evidence > evidence.max() - 1e-6))]  # Ties go to the widest.
    else:
        best = whitened(typical)
    return best.raw() if raw else best


def _evidence(basis: Bumps, rows: Rows) -> float:
    weights = None if rows.weights is None else rows.weights / min(rows.weights.mean(), 1.0)
    problem = Problem(Rows(basis.expand(rows.X), rows.y, weights), True, basis.scale())
    best, least = solve_bayesian(problem).best, 1e-12 * problem.total / problem.weight
    # The evidence for a perfect fit would otherwise be decided by rounding.
    return (
        solve_bayesian(problem, noises=[least]).best if best.noise < least else best
    ).log_evidence


def _kmeans(points: Floats, weights: Floats, most: int) -> Floats:
    """Seeded k-means++ on the distinct rows, so that neither row order nor repeats matter."""
    signature = points @ np.sqrt(np.arange(2, points.shape[1] + 2))
    _, first, which = np.unique(signature.round(9), return_index=True, return_inverse=True)
    points, weights = points[first], np.bincount(which, weights).astype(np.float64)
    count = max(min(most, len(points) // 2), 1)
    lengths = np.einsum("ij,ij->i", points, points)
    centres, nearest = np.empty((count, points.shape[1])), np.full(len(points), np.inf)
    for k, draw in enumerate(np.random.default_rng(0).random(count)):
        chances = np.cumsum(weights * nearest if k else weights)
        pick = min(int(np.searchsorted(chances, draw * chances[-1])), len(points) - 1)
        centres[k] = points[pick]
        nearest = np.minimum(nearest, np.abs(lengths - 2 * points @ centres[k] + lengths[pick]))
    for _ in range(_KMEANS_STEPS):
        owner = squared_distances(points, centres).argmin(axis=1)
        shares = np.zeros((count, len(points)))
        shares[owner, np.arange(len(points))] = weights
        totals = shares.sum(axis=1, keepdims=True)
        np.divide(shares @ points, totals, out=centres, where=totals > 0)
    return centres

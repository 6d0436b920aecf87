"""The covariance of a fit's scores where rows are not independent: in clusters, or in a series.

Residuals understate a cluster's errors by as much as the fit leans on that cluster. Bell and
McCaffrey's CR2 undoes this: with M = QᵀQ over a cluster's rows, in orthonormal coordinates, its
score s becomes (I − M)^(−½) s. Each coefficient then gets Satterthwaite's degrees of freedom.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from leastwise.errors import InputError
from leastwise.linalg.arrays import Floats
from leastwise.linalg.batches import Batch, KeyedSums, merge_keyed_roots
from leastwise.linalg.rows import merge_roots
from leastwise.training import Training
from leastwise.tuning.folds import labelled_folds
from leastwise.uncertainty.covariance import (
    Coordinates,
    Covariance,
    ErrorOptions,
    Orthonormal,
    square_root,
)

# A cluster's leverage bounds its share of any coefficient's variance. Below the first of these, or
# below the second where the clusters are even, CR2 differs from CR1 by about 1% or less.
_SLIGHT, _SLIGHT_IF_EVEN = 0.04, 0.1
_EXACT = 1e-9  # A cluster that leaves less slack than this in some direction alone decides it.
_MOST_UNSEEN = 0.05  # The share of a coefficient's variance that may lie in such directions.
_ALONE = (
    "A term has no standard error or p-value where one group alone decides it, as when only that "
    "group is treated: its effect cannot be told from that group's own luck. Add such groups."
)


def score_sums(batch: Batch, q: Floats, residuals: Floats) -> KeyedSums:
    """Each unit's score, and then its leverage."""
    return KeyedSums(batch.labels, row_scores(q, residuals)).reduced()


def row_scores(q: Floats, residuals: Floats) -> Floats:
    scores = np.empty((len(q), q.shape[1] + 1))
    np.multiply(q, residuals[:, None], out=scores[:, :-1])
    scores[:, -1] = np.einsum("ij,ij->i", q, q)
    return scores


def dependent_scores(
    training: Training,
    basis: Orthonormal,
    sums: KeyedSums,
    options: ErrorOptions,
    count: float,
    freedom: float,
) -> Covariance:
    """The covariance of the scores' total, from the `score_sums` of `count` rows."""
    scores, leverage = sums.sums[:, :-1], sums.sums[:, -1]
    if options.units == "serial":
        return _serial(basis, scores, options.lags, freedom)
    if (size := len(scores)) < 2:
        raise InputError("Clustered errors need at least two groups.")
    text = f"clustered in {size:,} groups"
    slight = np.clip(2 * leverage.mean(), _SLIGHT, _SLIGHT_IF_EVEN)
    if options.errors == "CR1" or leverage.max() <= slight:
        scale = size / (size - 1) * (count - 1) / freedom
        return Covariance(basis, square_root(scale * scores.T @ scores), size - 1, f"{text} (CR1)")
    return _bias_reduced(training, basis, sums, f"{text} (CR2)")


def _bias_reduced(training: Training, basis: Orthonormal, sums: KeyedSums, text: str) -> Covariance:
    """Clusters too light to matter keep their scores, and add nothing to the variance's own."""
    scores, leverage = sums.sums[:, :-1].copy(), sums.sums[:, -1]
    heavy = np.flatnonzero(leverage > _SLIGHT / 20)
    job = partial(_cluster_roots, basis.coordinates, sums.keys[heavy])
    roots = training.run(job, merge_keyed_roots, "cluster")
    parts = [np.linalg.svd(roots[key], full_matrices=False)[1:] for key in sums.keys[heavy]]
    # A row for each direction of each cluster, with that cluster's share of it.
    shares = np.minimum(np.concatenate([values for values, _ in parts]) ** 2, 1.0)
    directions = np.vstack([vectors for _, vectors in parts])
    starts = np.cumsum([0, *(len(values) for values, _ in parts)])
    alone = 1 - shares < _EXACT
    growth = np.where(alone, 0.0, np.maximum(1 - shares, _EXACT) ** -0.5)

    def by_cluster(weights: Floats) -> Floats:
        return csr_array((weights, np.arange(len(weights)), starts)) @ directions

    own = np.einsum("ij,ij->i", directions, scores[heavy.repeat(np.diff(starts))])
    scores[heavy] += by_cluster((growth - 1) * own)

    def freedom_of(contrast: Floats) -> float:
        along = directions @ contrast / (np.linalg.norm(contrast) or np.nan)
        if not (unseen := shares[alone] @ along[alone] ** 2) < _MOST_UNSEEN:
            return np.nan
        within = np.add.reduceat(shares * along**2 * ~alone, starts[:-1])
        links = by_cluster(shares * growth * along)
        between = links @ links.T if len(links) < len(contrast) else links.T @ links
        squares = np.sum(between**2) - np.sum(np.sum(links**2, axis=1) ** 2) + within @ within
        return min((1 - unseen) ** 2 / max(squares, _EXACT), len(scores) - 1)

    freedoms = np.array([freedom_of(row) for row in basis.to_raw(np.eye(scores.shape[1]))])
    found = Covariance(basis, square_root(scores.T @ scores), np.nan, text, freedoms)
    determined = np.isfinite(basis.standard_errors(found.root))
    if np.isnan(freedoms[determined]).any():
        return replace(found, notes=(_ALONE,))
    return replace(found, freedom=float(freedoms[determined].min(initial=len(scores) - 1)))


def _cluster_roots(coordinates: Coordinates, keys: np.ndarray, batch: Batch) -> dict[int, Floats]:
    """R with RᵀR = M, for each of these clusters."""
    rows = np.flatnonzero(np.isin(batch.labels, keys))
    q, labels = coordinates(batch)[rows], batch.labels[rows]
    members = labelled_folds(labels).tests if len(rows) else []
    return {labels[own[0]]: merge_roots([q[own]]) for own in members}


def _serial(basis: Orthonormal, scores: Floats, lags: int | None, freedom: float) -> Covariance:
    rows = len(basis.problem.rows)
    if lags is not None and not 0 <= lags < rows:
        raise InputError(f"lags={lags!r} is not allowed. Give a whole number below {rows}.")
    block = rows / len(scores)  # A large table's neighbours are summed in blocks.
    lags = _andrews_lags(scores) if lags is None else int(lags / block)
    freedom = freedom if block == 1 else len(scores) - 1
    text = f"robust to serial correlation over {round((lags + 1) * block) - 1} lags"
    scores = _moving_sums(scores, lags)
    return Covariance(basis, square_root(scores.T @ scores), freedom, text)


def _moving_sums(scores: Floats, lags: int) -> Floats:
    """Newey and West's estimate: Bartlett's weights are those of sums of `lags` + 1 rows."""
    sums = np.cumsum(np.pad(scores, ((lags + 1, lags), (0, 0))), axis=0)
    return (sums[lags + 1 :] - sums[: -lags - 1]) / (lags + 1) ** 0.5


def _andrews_lags(scores: Floats) -> int:
    """Andrews' bandwidth for first-order autoregressive scores, pooled over the directions."""
    total = float(np.sum(scores**2))
    rho = float(np.clip(np.sum(scores[1:] * scores[:-1]) / total, -0.97, 0.97)) if total else 0.0
    bandwidth = 1.1447 * (4 * rho**2 / (1 - rho**2) ** 2 * len(scores)) ** (1 / 3)
    return min(int(bandwidth), len(scores) // 3)

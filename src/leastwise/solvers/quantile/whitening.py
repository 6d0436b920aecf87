"""Coordinates in which the design is well conditioned: zᵢ = (1, xᵢ − centre) T, mean zᵢzᵢᵀ ≈ I.

Every tolerance of the solver is a norm in these coordinates, so none depends on the user's units.
Weights play no part: positive ones do not change the rank, and extreme ones would hide it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.rank import independent_columns
from leastwise.linalg.threads import parallel_map, spans
from leastwise.solvers.quantile.scans import scattered

# Up to this condition number a Gram matrix proves the rank and whitens to a few digits.
_GRAM_CONDITION = 1e5
# Past this one, counted before centring, a column may differ from the rest only by its rounding.
_UNCENTRED_CONDITION = 1e11
_BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class Whitening:
    """T, of shape (1 + p, k). Its rows for an absent intercept and dependent columns are zero."""

    transform: Floats
    kept: Indices
    spread: Floats  # Each column's root mean square about the centre.


def row_blocks(n: int, p: int) -> list[slice]:
    """Slices of rows that stay in the cache, yet are tall enough for matrix products."""
    return spans(n, max(_BLOCK_CELLS // max(p, 1), 1024))


def whiten(X: Floats, centre: Floats | None) -> Whitening:
    """Try a sample's Gram matrix, then that of all rows, and pay for a QR only if both fail."""
    n, p = X.shape
    origin = np.zeros(p) if centre is None else centre
    intercept = np.arange(centre is not None)
    kept = np.arange(p)
    terms = np.concatenate([intercept, 1 + kept])
    sample_size = 1000 + 20 * p

    inverse = None
    if n > 3 * sample_size:
        gram = _gram(X[scattered(n, sample_size)], origin)
        inverse = _inverse_cholesky(gram, terms, origin)
    if inverse is None:
        gram = _gram(X, origin)
        inverse = _inverse_cholesky(gram, terms, origin)
    if inverse is None:
        kept = independent_columns(X, None, centre is not None)
        terms = np.concatenate([intercept, 1 + kept])
        inverse = _inverse_cholesky(gram, terms, origin)
    spread = np.sqrt(gram.diagonal())
    if inverse is None:
        triangle = _triangle(X, origin, terms)
        inverse = lapack.dtrtri(triangle)[0]
        spread[terms] = np.hypot.reduce(triangle, axis=0)

    transform = np.zeros((1 + p, len(terms)))
    transform[terms] = inverse
    return Whitening(transform, kept, np.nan_to_num(spread[1:], posinf=0.0))


def _with_ones(X: Floats, origin: Floats) -> Floats:
    block = np.empty((len(X), 1 + len(origin)))
    block[:, 0] = 1.0
    np.subtract(X, origin, out=block[:, 1:])
    return block


def _gram(X: Floats, origin: Floats) -> Floats:
    def add_up(blocks: list[slice]) -> Floats:
        total = np.zeros((1 + len(origin), 1 + len(origin)))
        with np.errstate(all="ignore"):  # Squares that overflow send us to the QR.
            for rows in blocks:
                block = _with_ones(X[rows], origin)
                total += block.T @ block / len(X)
        return total

    blocks = row_blocks(*X.shape)
    shares = [blocks[share] for share in spans(len(blocks), -(-len(blocks) // 8))]
    return np.sum(parallel_map(add_up, shares), axis=0)


def _inverse_cholesky(gram: Floats, terms: Indices, origin: Floats) -> Floats | None:
    """R⁻¹, where RᵀR is the Gram matrix of `terms`, or None if it cannot be trusted."""
    if not len(terms):
        return np.empty((0, 0))
    squares = gram.diagonal()[terms]
    if not np.all((squares >= np.finfo(float).tiny) & (squares < np.inf)):
        return None
    triangle, failed = lapack.dpotrf(gram[terms][:, terms])
    if failed:
        return None
    inverse = lapack.dtrtri(triangle)[0]
    gain = np.abs(inverse).max(axis=1)
    offsets = np.abs(np.concatenate([[0.0], origin]))[terms]
    trusted = (gain * np.sqrt(squares) < _GRAM_CONDITION) & (gain * offsets < _UNCENTRED_CONDITION)
    return inverse if trusted.all() else None


def _triangle(X: Floats, origin: Floats, terms: Indices) -> Floats:
    triangle = np.empty((0, len(terms)))
    for rows in row_blocks(*X.shape):
        block = _with_ones(X[rows], origin)[:, terms]
        triangle = np.linalg.qr(np.vstack([triangle, block]), mode="r")
    return triangle / np.sqrt(len(X))

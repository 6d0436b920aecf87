"""Coordinates in which the design is well conditioned: zᵢ = T (xᵢ − mean), with mean zᵢzᵢᵀ ≈ I.

Every tolerance of the solver is a norm in these coordinates, so none depends on the user's units.
Weights play no part: positive ones do not change the rank, and extreme ones would hide it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.problem import Problem
from leastwise.linalg.rank import CHOLESKY_LIMIT, Factor, factorise
from leastwise.linalg.rows import Rows
from leastwise.solvers.quantile.scans import scattered

# Columns within this many spreads of zero lose little to cancellation, and are read uncentred.
_MILD_OFFSET = 8.0


@dataclass(frozen=True)
class Whitening:
    """zᵢ = (1, xᵢ − origin) `transform`, whose rows for absent terms are zero."""

    transform: Floats
    origin: Floats | None  # None saves the subtraction.
    kept: Indices
    gain: float  # How much the transform magnifies the rounding errors of a row.


def whiten(X: Floats, centre: Floats | None) -> Whitening:
    """Whiten by a sample if it proves that the columns are independent, or else by all rows."""
    n, p = X.shape
    intercept, sample_size = centre is not None, 1000 + 20 * p
    rows = Rows(X, np.zeros(n))
    for seen in [rows.take(scattered(n, sample_size)), rows] if n > 3 * sample_size else [rows]:
        columns = Problem(seen, intercept, True)
        factor = factorise(columns)
        if len(factor.kept) == p and factor.condition < CHOLESKY_LIMIT:
            break
    return whitening_of(columns, factor, centre)


def whitening_of(columns: Problem, factor: Factor, centre: Floats | None) -> Whitening:
    """From the standardised columns and their factor."""
    p, intercept = columns.rows.width, centre is not None
    kept, spread = factor.kept, columns.spread
    transform = np.zeros((1 + p, intercept + len(kept)))
    if len(kept):
        transform[1 + kept, int(intercept) :] = (
            lapack.dtrtri(factor.triangle)[0] / spread[kept, None]
        )
    mean, origin = columns.centre, None
    if centre is not None:
        if np.any(abs(mean[kept]) > _MILD_OFFSET * spread[kept]):
            mean, origin = mean - centre, centre
        transform[0] = -mean @ transform[1:]
        transform[0, 0] = 1.0
    gain = ((spread + abs(mean)) @ abs(transform[1:])).max(initial=1.0)
    return Whitening(transform, origin, np.sort(kept), float(gain))

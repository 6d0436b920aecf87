"""The fast route: the normal equations of many systems, each with an estimate of its error.

With G and b the penalised moments and q the query's row, Gθ = b, Gu = q and the value is qᵀθ.
Rounding moves each entry of the moments independently by about ε sⱼsₖ, where sⱼ² is the diagonal.
That moves the value by uᵀ(δb − δG θ), which is about ε √(Σ uⱼ²sⱼ² · (s_y² + Σ θⱼ²sⱼ²)).
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrs

from leastwise.linalg.arrays import EPS, Floats, Mask
from leastwise.linalg.jit import vector_kernel
from leastwise.solvers.local.basis import LocalColumns
from leastwise.solvers.local.moments import LocalMoments, lower_triangle

_TOLERANCE = 1e-9  # Of the spread of y.
_LEAST_PIVOT = 1e4 * EPS  # Of sⱼ². Below it, θ and u are too wrong to estimate the error from.
_ROUNDING = 2 * EPS
_LANES = 64


@dataclass(frozen=True)
class NormalFits:
    """Arrays over (systems, penalties); θ and u have the terms as a leading axis."""

    values: Floats
    coefficients: Floats
    duals: Floats
    least_pivot: Floats
    trusted: Mask


@vector_kernel
def _solve_in_lanes(
    packed: Floats, inverse_mass: Floats, ridges: Floats, rows: Floats, work: Floats, out: Floats
) -> None:
    """Cholesky with the systems innermost, so that each step is one vector operation.

    `work` holds the packed triangle, whose last line is b, and then q. The two pass through the
    factorisation as further lines, which is their forward substitution.
    """
    terms = rows.shape[1]
    b = terms * (terms + 1) // 2
    q = b + terms + 1
    for first in range(0, len(rows), _LANES):
        batch, shares = packed[first:], inverse_mass[first:]
        lanes = min(_LANES, len(shares))
        for penalty in range(len(ridges)):
            for entry in range(q):
                ridge = ridges[penalty, entry]
                for lane in range(lanes):
                    work[entry, lane] = batch[lane, entry] * shares[lane] + ridge
            for j in range(terms):
                for lane in range(lanes):
                    work[q + j, lane] = rows[first + lane, j]
            for i in range(terms + 2):
                line = i * (i + 1) // 2
                for j in range(min(i + 1, terms)):
                    above = j * (j + 1) // 2
                    for k in range(j):
                        for lane in range(lanes):
                            work[line + j, lane] -= work[line + k, lane] * work[above + k, lane]
                    if j < i:
                        for lane in range(lanes):
                            work[line + j, lane] *= work[above + j, lane]
                    else:
                        for lane in range(lanes):
                            out[2, j, penalty, first + lane] = work[line + j, lane]
                            work[line + j, lane] = 1.0 / np.sqrt(work[line + j, lane])
            for side in range(2):
                line = b + side * (terms + 1)
                for j in range(terms - 1, -1, -1):
                    above = j * (j + 1) // 2
                    for lane in range(lanes):
                        work[line + j, lane] *= work[above + j, lane]
                        out[side, j, penalty, first + lane] = work[line + j, lane]
                    for k in range(j):
                        for lane in range(lanes):
                            work[line + k, lane] -= work[above + k, lane] * work[line + j, lane]


def _solve_one_by_one(moments: LocalMoments, ridges: Floats, rows: Floats, out: Floats) -> None:
    terms = rows.shape[1]
    triangle = lower_triangle(terms + 1)
    matrix = np.zeros((terms + 1, terms + 1))
    out.fill(np.nan)
    for system, row in enumerate(rows):
        matrix.put(triangle, moments.packed[system, :-1] / moments.mass[system])
        for penalty, ridge in enumerate(ridges):
            penalised = matrix + ridge
            with suppress(np.linalg.LinAlgError):
                factor = np.linalg.cholesky(penalised[:-1, :-1])
                sides = np.column_stack([penalised[-1, :-1], row])
                out[:2, :, penalty, system] = dpotrs(factor.T, sides)[0].T
                out[2, :, penalty, system] = factor.diagonal() ** 2


def solve_normal(
    basis: LocalColumns, moments: LocalMoments, ridges: Floats, query_rows: Floats
) -> NormalFits:
    """Solve each system, whose row is in `query_rows`, once with each of `ridges` added."""
    terms = basis.terms
    shifted = basis.shift(query_rows, basis.centre)
    rows = np.ascontiguousarray(shifted[:, :-1])
    out = np.empty((3, terms, len(ridges), len(rows)))
    if basis.narrow:
        packed_ridges = ridges.reshape(len(ridges), -1).take(lower_triangle(terms + 1), axis=1)
        work = np.empty((moments.packed.shape[1] + terms, _LANES))
        _solve_in_lanes(moments.packed, 1 / moments.mass, packed_ridges, rows, work, out)
    else:
        _solve_one_by_one(moments, ridges, rows, out)
    theta, u, pivots = out
    change = np.einsum("jps,sj->ps", theta, rows)

    # No centred entry exceeds 1, so the skipped weight also bounds the change in each moment.
    lines = np.arange(terms + 1)
    diagonal = moments.packed.T[lines * (lines + 3) // 2] / moments.mass + moments.skipped / EPS
    squares = diagonal[:, None] + ridges.diagonal(axis1=1, axis2=2).T[:, :, None]
    least_pivot = (pivots / squares[:-1]).min(axis=0)
    sizes = np.einsum("ijps,ijps,jps->ips", out[:2], out[:2], squares[:-1])
    error = _ROUNDING * np.sqrt(sizes[1] * (squares[-1] + sizes[0]))
    accurate = error <= _TOLERANCE * np.maximum(basis.y_spread, np.abs(change))
    if not basis.y_spread:  # The skipped rows are as constant as the rest.
        accurate |= sizes[0] == 0
    return NormalFits(
        values=change.T - shifted[:, -1:],
        coefficients=theta.transpose(0, 2, 1),
        duals=u.transpose(0, 2, 1),
        least_pivot=least_pivot.T,
        trusted=(accurate & np.isfinite(change) & (least_pivot > _LEAST_PIVOT)).T,
    )

"""A triangular factor of the centred columns that reveals their rank.

We pay for what the conditioning demands: Cholesky of the moments; pivoted Cholesky, checked
against the rows, where columns are plainly dependent; otherwise QR of the rows. A column is
dependent when the others explain it to within the rounding of the input and of our arithmetic.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from leastwise.linalg.arrays import EPS, Floats, Indices, Mask
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import centre_on

# Cholesky loses about EPS times the condition of the moments, so this keeps nine digits.
CHOLESKY_LIMIT = 1e7


@dataclass(frozen=True)
class Factor:
    """With U the centred columns scaled to length 1: U[:, kept] = QR, U[:, dropped] = QR·relations.

    Constant columns are neither kept nor dropped.
    """

    kept: Indices
    triangle: Floats
    projected: Floats  # Qᵀt
    condition: float  # The trace of (RᵀR)⁻¹: the sum of the variance inflation factors.
    error: float  # The relative error of a solve with this factor.
    dropped: Indices
    relations: Floats

    def dependent(self, width: int) -> Mask:
        """The columns whose coefficients the data do not determine."""
        mask = np.ones(width, dtype=bool)
        mask[self.kept] = self.relations.any(axis=1)
        return mask


def factorise(problem: Problem, cholesky_limit: float = CHOLESKY_LIMIT) -> Factor:
    columns = problem.varying.nonzero()[0]
    if not len(columns):
        return Factor(columns, np.empty((0, 0)), np.empty(0), 1.0, EPS, columns, np.empty((0, 0)))
    norms = problem.norms[columns]
    noise = 2 * problem.rounding[columns] / norms + 128 * EPS * len(columns) ** 0.5
    factor = None if problem.wide else _from_moments(problem, columns, noise, cholesky_limit)
    return factor or _from_rows(problem, columns, noise)


def later_dependent(problem: Problem) -> Indices:
    """The columns that are constant, or that follow from those before them."""
    factor, found = factorise(problem), np.flatnonzero(~problem.varying).tolist()
    moves = np.zeros((problem.rows.width, len(factor.dropped)))
    moves[factor.kept], moves[factor.dropped] = factor.relations, -np.eye(len(factor.dropped))
    # Each relation gives up its last column, which is then eliminated from the others.
    while moves.shape[1]:
        moves /= np.abs(moves).max(axis=0)
        found.append(last := int(np.flatnonzero(np.abs(moves).max(axis=1) > 1e-9)[-1]))
        pivot = moves[:, k := int(np.abs(moves[last]).argmax())]
        moves = np.delete(moves - np.outer(pivot, moves[last] / pivot[last]), k, axis=1)
    return np.array(sorted(found), np.intp)


def cholesky(matrix: Floats) -> tuple[Floats, Floats] | None:
    """R with RᵀR = matrix, and the diagonal of the matrix's inverse; None if there is no R."""
    triangle, failed = lapack.dpotrf(matrix.T)
    return None if failed else (triangle, inverse_diagonal(triangle))


def inverse_diagonal(triangle: Floats) -> Floats:
    """The diagonal of (RᵀR)⁻¹. It judges conditioning; solutions come from R itself."""
    inverse = lapack.dtrtri(triangle)[0]
    return np.einsum("ij,ij->i", inverse, inverse)


def solve_upper(triangle: Floats, vector: Floats, transposed: bool = False) -> Floats:
    """R⁻¹v or R⁻ᵀv, without the overhead of SciPy's checks."""
    return lapack.dtrtrs(triangle, vector, trans=transposed)[0] if len(vector) else vector


def minimum_norm(problem: Problem, factor: Factor, coef: Floats) -> Floats:
    """Among the coefficients that fit as `coef` does, those with the least ‖scale·coef‖."""
    if not len(factor.dropped):
        return coef
    tied = factor.relations.any(axis=1)
    columns = np.concatenate([factor.kept[tied], factor.dropped])
    norms, scale = problem.norms[columns], problem.scale[columns]
    constraints = np.hstack([np.eye(tied.sum()), factor.relations[tied]]) * (norms / scale)
    required = constraints @ (coef[columns] * scale)
    # Sorted rows and pivoted columns keep QR accurate when the units differ widely.
    order = np.argsort(-np.abs(constraints).max(axis=0, initial=0.0))
    q, r, pivots = qr(constraints.T[order], mode="economic", pivoting=True, check_finite=False)
    least = coef.copy()
    least[columns[order]] = q @ solve_upper(r, required[pivots], transposed=True) / scale[order]
    return least


def _from_moments(problem: Problem, columns: Indices, noise: Floats, limit: float) -> Factor | None:
    norms, scatter = problem.norms[columns], problem.scatter
    whole = len(columns) == len(problem.norms)
    correlation = (scatter[:-1, :-1] if whole else scatter[np.ix_(columns, columns)]) / norms
    correlation /= norms[:, None]
    plain = cholesky(correlation)
    if plain and plain[1].sum() < limit:
        triangle, inflation = plain
        kept, dropped, relations = columns, columns[:0], np.empty((len(columns), 0))
    else:
        upper, pivots, rank, _ = lapack.dpstrf(correlation.T, tol=1 / limit)
        if rank == len(columns):
            return None
        kept, dropped = np.split(columns[pivots - 1], [rank])
        noise, dropped_noise = np.split(noise[pivots - 1], [rank])
        triangle = np.asfortranarray(np.triu(upper[:rank, :rank]))
        inflation = inverse_diagonal(triangle)
        relations = solve_triangular(triangle, upper[:rank, rank:], check_finite=False)
        # Moments resolve a relation to only half the digits, so the rows must confirm it.
        if inflation.sum() > limit or np.any(
            _misfit(problem, kept, dropped, relations) > dropped_noise
        ):
            return None
        relations[np.abs(relations) < 16 * EPS * inflation.sum()] = 0.0
        relations = _without_noise(relations, inflation, noise, dropped_noise)
    if (inflation * noise**2).max() > 1 / 16:
        return None
    condition = float(inflation.sum())
    projected = solve_upper(triangle, scatter[-1, kept] / problem.norms[kept], transposed=True)
    return Factor(kept, triangle, projected, condition, EPS * condition, dropped, relations)


def _misfit(problem: Problem, kept: Indices, dropped: Indices, relations: Floats) -> Floats:
    """The length of what each relation leaves unexplained in the rows."""
    combinations = np.zeros((problem.rows.width + 1, len(dropped)))
    combinations[kept] = relations / problem.norms[kept, None]
    combinations[dropped, np.arange(len(dropped))] = -1 / problem.norms[dropped]
    return np.sqrt(problem.rows.squares_along(problem.mean, combinations))


def _from_rows(problem: Problem, columns: Indices, noise: Floats) -> Factor:
    rows, mean = problem.rows, problem.mean
    root = centre_on(rows, mean) if problem.wide else rows.root(mean)
    # In units of each column's noise, a pivot below 1 is noise.
    units = problem.norms[columns] * noise
    q, upper, pivots = qr(root[:, columns] / units, mode="economic", pivoting=True)
    rank = min(int(np.sum(np.abs(upper.diagonal()) > 1)), len(problem.rows) - problem.intercept)
    if rank == 0:
        return Factor(columns[:0], np.empty((0, 0)), np.empty(0), 1.0, EPS, columns[:0], upper[:0])
    noise = noise[pivots]
    upper = upper[:rank] * noise
    triangle = np.asfortranarray(upper[:, :rank])
    inflation = inverse_diagonal(triangle)
    relations = solve_triangular(triangle, upper[:, rank:], check_finite=False)
    relations = _without_noise(relations, inflation, noise[:rank], noise[rank:])
    kept, dropped = np.split(columns[pivots], [rank])
    condition = float(inflation.sum())
    projected = root[:, -1] @ q[:, :rank]
    return Factor(kept, triangle, projected, condition, EPS * condition**0.5, dropped, relations)


def _without_noise(
    relations: Floats, inflation: Floats, noise: Floats, dropped_noise: Floats
) -> Floats:
    """Zero the terms of each relation that it holds without, so that only true members count."""
    allowed = np.maximum(dropped_noise, (np.abs(relations) * noise[:, None]).max(axis=0))
    idle = np.abs(relations) < np.minimum(np.sqrt(inflation)[:, None] * allowed, 1e-6)
    return np.where(idle, 0.0, relations)

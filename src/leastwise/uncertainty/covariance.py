"""Sandwich covariances of unpenalised fits, worked out in an orthonormal basis of the design."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import null_space, solve_triangular

from leastwise.errors import InputError
from leastwise.features.prepared import Prepared
from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.problem import Problem
from leastwise.linalg.rank import Factor, factorise
from leastwise.linalg.rows import centre_on
from leastwise.linalg.spread import Spread
from leastwise.solvers.least_squares import exact_residuals

# Past this condition, a plain product with the design leaves fewer than 13 digits.
_PLAIN_LIMIT = 1e5


@dataclass(frozen=True)
class Orthonormal:
    """`q` = √w [1, X − centre]·`rough`·`polish` has orthonormal columns.

    The two factors are kept apart because rounding their product would cost digits.
    """

    prepared: Prepared
    problem: Problem
    factor: Factor
    q: Floats
    rough: Floats
    polish: Floats

    def spread(self, root: Floats) -> Spread:
        """The spread of the fit, given a root of the covariance of its coordinates in `q`."""
        return Spread(self.problem.centre, self.rough @ (self.polish @ root))

    def standard_errors(self, root: Floats) -> Floats:
        """Those of the intercept and the raw terms; NaN where the data do not determine one."""
        raw = self.prepared.raw_coefficients(self.problem.centre, self.rough)
        errors = np.linalg.norm(raw @ (self.polish @ root), axis=1)
        return np.where(self._undetermined(), np.nan, errors)

    def constant(self) -> Floats | None:
        """The coordinates of the unit constant column, if the design spans it."""
        direction = np.sqrt(self.problem.rows.row_weights() / self.problem.weight) @ self.q
        return direction if direction @ direction > 1 - 1e-12 else None

    def wald(self, coordinates: Floats, root: Floats) -> tuple[float, int]:
        """The F statistic against a constant fit, and its numerator's degrees of freedom."""
        constant = self.constant()
        tested = np.eye(len(coordinates)) if constant is None else null_space(constant[None])
        count = tested.shape[1]
        if not count or not np.isfinite(root).all():
            return np.nan, count
        scaled, _, rank, _ = np.linalg.lstsq(tested.T @ root, tested.T @ coordinates, rcond=1e-7)
        return (float(scaled @ scaled) / count if rank == count else np.nan), count

    def _undetermined(self) -> Mask:
        """Which raw coefficients move along a direction that leaves the fitted values alone."""
        problem, factor = self.problem, self.factor
        moves = np.zeros((problem.rows.width + 1, 2))
        # Two generic mixes of the relations reach every coefficient that any relation does.
        mix = np.random.default_rng(0).uniform(1, 2, (len(factor.dropped), 2))
        moves[factor.kept + 1] = factor.relations @ mix / problem.norms[factor.kept, None]
        moves[factor.dropped + 1] = -mix / problem.norms[factor.dropped, None]
        raw = np.abs(self.prepared.raw_coefficients(problem.centre, moves))
        undetermined = raw.max(axis=1) > 0
        undetermined[0] = (raw[0] > 1e-9 * (np.abs(problem.centre) @ np.abs(moves[1:]))).any()
        undetermined[1:] |= ~problem.varying
        return undetermined


def orthonormalise(prepared: Prepared) -> Orthonormal:
    problem = prepared.problem()
    factor, rows, first = factorise(problem), problem.rows, int(problem.intercept)
    rank = len(factor.kept)
    rough = np.zeros((rows.width + 1, first + rank))
    if rank:
        inverse = solve_triangular(factor.triangle, np.eye(rank), check_finite=False)
        rough[factor.kept + 1, first:] = inverse / problem.norms[factor.kept, None]
    rough[0] = -problem.centre_low @ rough[1:]
    rough[0, :first] = problem.weight**-0.5
    roots = np.sqrt(rows.row_weights())
    q = np.empty((len(rows), first + rank))
    if factor.condition > _PLAIN_LIMIT:
        targetless = replace(rows, y=np.zeros(len(rows.y)))
        for k, column in enumerate(rough.T):
            pair = np.array([-column, np.zeros(len(column))])
            q[:, k] = (
                roots * exact_residuals(targetless, prepared.low_parts, problem.centre, pair)[0]
            )
    else:
        start = 0
        for block in rows.blocks():
            q[start : start + len(block)] = centre_on(block, problem.mean)[:, :-1] @ rough[1:]
            start += len(block)
        q[:, :first] = roots[:, None] * rough[0, :first]
    polish = np.linalg.inv(np.linalg.cholesky(q.T @ q, upper=True))
    return Orthonormal(prepared, problem, factor, q @ polish, rough, polish)


@dataclass(frozen=True)
class Meat:
    """A root of the covariance of the scores' sum, its degrees of freedom and what it is."""

    root: Floats
    freedom: float
    description: str


def independent_meat(scores: Floats, freedom: float, description: str) -> Meat:
    values, vectors = np.linalg.eigh(scores.T @ scores)
    return Meat(vectors * np.sqrt(np.maximum(values, 0.0)), freedom, description)


def clustered_meat(scores: Floats, groups: Indices | None, count: float, freedom: float) -> Meat:
    """With the usual small-sample factor G/(G − 1)·(n − 1)/(n − k)."""
    if groups is None:
        raise InputError('errors="cluster" needs groups=, with a label for each training row.')
    codes = np.unique(groups, return_inverse=True)[1]
    size = int(codes.max()) + 1
    if size < 2:
        raise InputError("Clustered errors need at least two groups.")
    sums = np.zeros((size, scores.shape[1]))
    np.add.at(sums, codes, scores)
    sums *= (size / (size - 1) * (count - 1) / freedom) ** 0.5
    return independent_meat(sums, size - 1, f"clustered in {size:,} groups")


def serial_meat(scores: Floats, lags: int | None, freedom: float) -> Meat:
    """Newey and West's estimate. Bartlett's weights are those of moving sums of `lags` + 1 rows."""
    if lags is None:
        lags = _andrews_lags(scores)
    elif not 0 <= lags < len(scores):
        raise InputError(f"lags={lags!r} is not allowed. Give a whole number below {len(scores)}.")
    sums = np.cumsum(np.pad(scores, ((lags + 1, lags), (0, 0))), axis=0)
    windows = (sums[lags + 1 :] - sums[: -lags - 1]) / (lags + 1) ** 0.5
    return independent_meat(windows, freedom, f"robust to serial correlation over {lags} lags")


def _andrews_lags(scores: Floats) -> int:
    """Andrews' bandwidth for first-order autoregressive scores, pooled over the directions."""
    total = float(np.sum(scores**2))
    rho = float(np.clip(np.sum(scores[1:] * scores[:-1]) / total, -0.97, 0.97)) if total else 0.0
    bandwidth = 1.1447 * (4 * rho**2 / (1 - rho**2) ** 2 * len(scores)) ** (1 / 3)
    return min(int(bandwidth), len(scores) // 3)

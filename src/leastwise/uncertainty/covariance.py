"""Sandwich covariances of unpenalised fits, worked out in an orthonormal basis of the design."""

from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import stdtr, stdtrit

from leastwise.features.prepared import Prepared
from leastwise.linalg.arrays import Floats, Mask
from leastwise.linalg.batches import Batch
from leastwise.linalg.problem import Problem
from leastwise.linalg.rank import Factor, factorise
from leastwise.linalg.rows import Mean, centre_on
from leastwise.linalg.spread import Spread
from leastwise.solvers.least_squares import CELLS_TOO_FEW_TO_COST, TOLERANCE, exact_residuals
from leastwise.training import Training, Units

# Past this condition, a plain product with the design leaves fewer than 13 digits.
_PLAIN_LIMIT = 1e5
ERRORS = (
    "robust",
    "classical",
    "HC0",
    "HC1",
    "HC2",
    "HC3",
    "cluster",
    "CR1",
    "serial",
    "bootstrap",
)
_UNITS: dict[str, Units] = {"cluster": "cluster", "CR1": "cluster", "serial": "serial"}


@dataclass(frozen=True)
class Coordinates:
    """The map from rows to q = √w [1, X − mean]·`rough`·`polish`, whose columns are orthonormal.

    The two factors are kept apart because rounding their product would cost digits.
    """

    mean: Mean
    intercept: bool
    compensated: bool
    rough: Floats
    polish: Floats | None = None

    @property
    def rank(self) -> int:
        return self.rough.shape[1]

    def __call__(self, batch: Batch) -> Floats:
        rows, first = batch.rows, int(self.intercept)
        roots, q = np.sqrt(rows.row_weights()), np.empty((len(rows), self.rank))
        if self.compensated:
            targetless, centre = replace(rows, y=np.zeros(len(rows.y))), self.mean.point[:-1]
            for k, column in enumerate(self.rough.T):
                pair = np.array([-column, np.zeros(len(column))])
                q[:, k] = roots * exact_residuals(targetless, batch.low, centre, pair)[0]
        else:
            start = 0
            for block in rows.blocks():
                q[start : start + len(block)] = centre_on(block, self.mean)[:, :-1] @ self.rough[1:]
                start += len(block)
            q[:, :first] = roots[:, None] * self.rough[0, :first]
        return q if self.polish is None else q @ self.polish

    def polished(self, root: Floats) -> Floats:
        return root if self.polish is None else self.polish @ root


@dataclass(frozen=True)
class Orthonormal:
    """The coordinates, and the way from a covariance in them back to the terms."""

    prepared: Prepared
    problem: Problem
    factor: Factor
    coordinates: Coordinates

    def spread(self, root: Floats) -> Spread:
        """The spread of the fit, given a root of the covariance of its coordinates."""
        return Spread(self.problem.centre, self.coordinates.rough @ self.coordinates.polished(root))

    def standard_errors(self, root: Floats) -> Floats:
        """Those of the intercept and the raw terms; NaN where the data do not determine one."""
        errors = np.linalg.norm(self.to_raw(root), axis=1)
        return np.where(self._undetermined(), np.nan, errors)

    def to_raw(self, columns: Floats) -> Floats:
        """Columns of coordinates as the intercept and the raw terms' coefficients."""
        raw = self.prepared.raw_coefficients(self.problem.centre, self.coordinates.rough)
        return raw @ self.coordinates.polished(columns)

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


def orthonormalise(training: Training) -> Orthonormal:
    problem = training.problem
    factor, rows, first = factorise(problem), problem.rows, int(problem.intercept)
    rank = len(factor.kept)
    rough = np.zeros((rows.width + 1, first + rank))
    if rank:
        inverse = solve_triangular(factor.triangle, np.eye(rank), check_finite=False)
        rough[factor.kept + 1, first:] = inverse / problem.norms[factor.kept, None]
    rough[0] = -problem.centre_low @ rough[1:]
    rough[0, :first] = problem.weight**-0.5
    found = Coordinates(problem.mean, problem.intercept, factor.condition > _PLAIN_LIMIT, rough)
    if factor.error > TOLERANCE or len(rows) * rows.width <= CELLS_TOO_FEW_TO_COST:
        gram = training.run(partial(_gram, found), add)
        found = replace(found, polish=np.linalg.inv(np.linalg.cholesky(gram, upper=True)))
    return Orthonormal(training.prepared, problem, factor, found)


def _gram(coordinates: Coordinates, batch: Batch) -> Floats:
    q = coordinates(batch)
    return q.T @ q


@dataclass(frozen=True)
class ErrorOptions:
    """The kind of standard errors that a summary is asked for, and the level of its intervals."""

    errors: str = "robust"
    level: float = 0.95
    frequencies: bool = False
    lags: int | None = None

    @property
    def units(self) -> Units:
        return _UNITS.get(self.errors)


@dataclass(frozen=True)
class Covariance:
    """A `root` of the covariance of a fit's coordinates, its degrees of freedom and what it is.

    Where each raw coefficient has its own `freedoms`, NaN is for one that has no standard error,
    and the `notes` say why.
    """

    basis: Orthonormal
    root: Floats
    freedom: float
    description: str
    freedoms: Floats | None = None
    notes: tuple[str, ...] = ()

    def columns(self, estimates: Floats, level: float) -> dict[str, Floats]:
        """Standard errors, t, two-sided p and the ends of confidence intervals."""
        freedom = self.freedom if self.freedoms is None else self.freedoms
        errors = np.where(np.isnan(freedom), np.nan, self.basis.standard_errors(self.root))
        t, p_value, lower, upper = t_tests(estimates, errors, freedom, level)
        tests = {"std_error": errors, "t": t, "p_value": p_value}
        tests |= {} if self.freedoms is None else {"df": self.freedoms}
        return tests | {"lower": lower, "upper": upper}

    def sentence(self, level: float) -> str:
        return f"Standard errors are {self.description}; intervals are {100 * level:g}%."


def t_tests(
    estimates: Floats, errors: Floats, freedom: Floats | float, level: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each estimate's t, its two-sided p, and the ends of its interval."""
    with np.errstate(divide="ignore", invalid="ignore"):
        t = estimates / errors
    margin = stdtrit(freedom, (1 + level) / 2) * errors
    return t, 2 * stdtr(freedom, -np.abs(t)), estimates - margin, estimates + margin


def square_root(matrix: Floats, symmetric: bool = False) -> Floats:
    """L with LLᵀ = the matrix."""
    values, vectors = np.linalg.eigh(matrix)
    root = vectors * np.sqrt(np.maximum(values, 0.0))
    return root @ vectors.T if symmetric else root

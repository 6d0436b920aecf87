"""The columns in which Newton's method runs: scaled, and for an unpenalised fit independent."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from leastwise.linalg.arrays import Floats, Mask
from leastwise.linalg.line import Line
from leastwise.linalg.problem import Problem
from leastwise.linalg.rank import CHOLESKY_LIMIT, Factor, factorise, minimum_norm
from leastwise.linalg.rows import Rows
from leastwise.linalg.sparse import SparseRows
from leastwise.solvers.likelihood.sums import Frame
from leastwise.solvers.quantile.scans import scattered

# A sample's fit is worth its cost as a start on so many times its rows.
_SAMPLE_SHARE, _FEWEST_SAMPLED, _ROWS_PER_COLUMN = 16, 1500, 20


@dataclass(frozen=True)
class Independent:
    """A frame whose columns, other than those `held` at zero, are independent.

    The `problem` is that of all the rows, or of a sample that proves the columns independent.
    """

    frame: Frame
    held: Mask
    problem: Problem
    factor: Factor

    @classmethod
    def of(cls, problem: Problem) -> "Independent":
        factor, (width, frame) = factorise(problem), (problem.rows.width, own_scale(problem))
        held = np.ones(width, bool)
        held[factor.kept] = False
        if factor.condition < CHOLESKY_LIMIT and not problem.wide:
            return cls(frame, held, problem, factor)
        # A Hessian squares the conditioning, so such columns are made orthogonal first.
        transform = np.zeros((width, rank := len(factor.kept)))
        transform[factor.kept] = solve_triangular(factor.triangle, np.eye(rank), check_finite=False)
        whitened = Frame(frame.centre, frame.inverse_scale, transform)
        return cls(whitened, np.zeros(rank, bool), problem, factor)

    @property
    def is_plain(self) -> bool:
        return self.frame.transform is None and not self.held.any()

    @property
    def dependent(self) -> Mask:
        return self.factor.dependent(self.problem.rows.width)

    def line(self, theta: Floats) -> Line:
        """Of the lines that fit as θ does, the one of least norm."""
        problem, coef = self.problem, self.frame.coefs(theta)
        least = minimum_norm(problem, self.factor, coef)
        return Line(problem.centre, float(theta[-1] + problem.centre_low @ (coef - least)), least)


def own_scale(problem: Problem) -> Frame:
    """Each column over its spread, whatever a penalty measures it by, so that steps compare."""
    return Frame(problem.centre, problem.varying / np.where(problem.varying, problem.spread, 1.0))


def sample_of(rows: Rows) -> Rows | None:
    """Some of many rows at hand."""
    size = max(len(rows) // _SAMPLE_SHARE, _FEWEST_SAMPLED + _ROWS_PER_COLUMN * rows.width)
    if not isinstance(rows, Rows) or 4 * size > len(rows):
        return None
    sample = rows.take(scattered(len(rows), size))
    return sample if isinstance(rows, SparseRows) else sample.dense()

"""The fits of one problem at many penalties, in the columns' own units."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.line import Line
from leastwise.linalg.problem import Problem
from leastwise.linalg.sparse import SparseMatrix
from leastwise.solvers.columns.path import Point
from leastwise.solvers.penalty import Penalty


@dataclass(frozen=True)
class Separation:
    """So many `rows` are fitted perfectly, and ever better as a line moves by `direction`.

    That is a generic mix of all such moves, as the change in [the level at `centre`, coefficients].
    """

    rows: int
    centre: Floats
    direction: Floats

    def moves(self, terms: Floats) -> Mask:
        """Whether the fit at each of these rows goes on changing."""
        level, slopes = self.direction[0] - self.centre @ self.direction[1:], self.direction[1:]
        used = np.flatnonzero(slopes)
        own = terms.columns(used)[:] if isinstance(terms, SparseMatrix) else terms[:, used]
        sizes = (np.abs(own) + np.abs(self.centre[used])) @ np.abs(slopes[used])
        return np.abs(level + own @ slopes[used]) > 1e-9 * sizes


@dataclass(frozen=True)
class Lines:
    """A level and a row of `coefs` for each penalty, with its `violation` of the conditions.

    The coefficients of sparse columns may be a sparse array. Those of a likelihood are on its
    link's scale, and may have a `separation` at the smallest penalty.
    """

    centre: Floats
    levels: Floats
    coefs: Any
    violation: Floats
    separation: Separation | None = None

    @classmethod
    def of_scaled(
        cls, problem: Problem, penalty: Penalty, thetas: Floats, violation: Floats | None = None
    ) -> "Lines":
        """From least-squares θ for the problem's scaled columns, which are overwritten."""
        thetas *= problem.inverse_scale
        coefs = penalty.snapped(thetas)
        violation = np.zeros(len(coefs)) if violation is None else violation
        return cls(problem.centre, problem.level - coefs @ problem.centre_low, coefs, violation)

    @classmethod
    def of_points(
        cls, problem: Problem, penalty: Penalty, count: int, path: Iterable[Point]
    ) -> "Lines":
        sparse, (levels, violation) = problem.sparse and penalty.has_l1, np.empty((2, count))
        coefs: Any = [] if sparse else np.zeros((count, problem.rows.width))
        for k, point in enumerate(path):
            own = penalty.snapped(point.theta * problem.inverse_scale[point.columns], point.columns)
            levels[k] = point.intercept - own @ problem.centre_low[point.columns]
            violation[k] = point.violation
            if sparse:
                coefs.append((own, point.columns))
            else:
                coefs[k, point.columns] = own
        if sparse:
            starts = np.cumsum([0, *(len(own) for own, _ in coefs)])
            values, columns = map(np.concatenate, zip(*coefs, strict=True))
            coefs = csr_array((values, columns, starts), (count, problem.rows.width))
        return cls(problem.centre, levels, coefs, violation)

    def line(self, k: int) -> Line:
        coef = self.coefs[[k]].todense()[0] if issparse(self.coefs) else self.coefs[k].copy()
        return Line(self.centre, float(self.levels[k]), coef)

    def take(self, order: Indices) -> "Lines":
        if np.array_equal(order, np.arange(len(self.levels))):
            return self
        return replace(
            self,
            levels=self.levels[order],
            coefs=self.coefs[order],
            violation=self.violation[order],
        )

    def counts(self) -> Floats:
        """Of each one's coefficients that are not zero."""
        return np.asarray((self.coefs != 0).sum(axis=1), np.float64)

    def at_terms(self, terms: Floats) -> Floats:
        """A column for each penalty."""
        return (terms - self.centre) @ self.coefs.T + self.levels

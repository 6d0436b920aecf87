"""The held-out error of whole paths of linear fits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.moments import Moments, complements, merge, moments_of_groups
from leastwise.linalg.problem import Problem, Scaling
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import parallel_map
from leastwise.tuning.folds import Folds
from leastwise.tuning.search import FoldErrors

Path = Callable[[Problem, Floats], Floats]
"""The scaled coefficients of a problem, one row for each candidate."""

MOST_CELLS_OF_MOMENTS = 1 << 26


@dataclass(frozen=True)
class Fold:
    """One fold's training problem, and its held-out rows."""

    problem: Problem
    test: Rows
    test_moments: Moments | None = None

    def errors(self, scaled: Floats) -> FoldErrors:
        """The held-out error of each row of coefficients."""
        problem, test = self.problem, self.test
        contrasts = np.hstack([-scaled * problem.inverse_scale, np.ones((len(scaled), 1))])
        squares, rough = np.zeros(len(scaled)), np.ones(len(scaled), dtype=bool)
        if self.test_moments and len(test) > 2 * test.width:
            scatter = self.test_moments.about(problem.mean)
            squares = np.einsum("ij,ij->i", contrasts @ scatter, contrasts)
            # A close fit is a small difference of large moments: only the rows can measure it.
            rough = squares < 1e-6 * (contrasts**2 @ scatter.diagonal())
        if rough.any():
            squares[rough] = test.squares_along(problem.mean, contrasts[rough].T)
        moments = self.test_moments
        weight = moments.mean.weight if moments else float(test.row_weights().sum())
        return FoldErrors.of(np.array([weight]), squares[None] / weight)


@dataclass(frozen=True)
class Validation:
    """The problem on all rows, and a way to get each fold's.

    `leaves_one_out` says that fold i is the whole without row i, in the same columns.
    """

    whole: Problem
    count: int
    fold: Callable[[int], Fold]
    leaves_one_out: bool = False

    def by_fold(self, path: Path, candidates: Floats) -> list[FoldErrors]:
        def score(number: int) -> FoldErrors:
            fold = self.fold(number)
            return fold.errors(path(fold.problem, candidates))

        return parallel_map(score, range(self.count))

    def errors(self, path: Path, candidates: Floats) -> FoldErrors:
        return FoldErrors.pooled(self.by_fold(path, candidates))


def validate_columns(rows: Rows, folds: Folds, intercept: bool, scaling: Scaling) -> Validation:
    """Validation of fixed columns. On tall data, one pass of moments serves every fold."""
    if (
        folds.trains is None
        and not folds.leaves_one_out
        and rows.width <= len(rows) - max(map(len, folds.tests))
        and len(folds) * rows.width**2 <= MOST_CELLS_OF_MOMENTS
    ):
        parts = moments_of_groups(rows, folds.tests)
        others = complements(parts)

        def from_moments(number: int) -> Fold:
            train = rows.take(folds.train(number))
            problem = Problem(train, intercept, scaling, others[number])
            return Fold(problem, rows.take(folds.tests[number]), parts[number])

        whole = Problem(rows, intercept, scaling, merge([parts[0], others[0]]))
        return Validation(whole, len(folds), from_moments)

    def from_rows(number: int) -> Fold:
        problem = Problem(rows.take(folds.train(number)), intercept, scaling)
        return Fold(problem, rows.take(folds.tests[number]))

    return Validation(
        Problem(rows, intercept, scaling), len(folds), from_rows, folds.leaves_one_out
    )

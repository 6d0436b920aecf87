"""The held-out error of whole paths of linear fits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.moments import Moments, complements, merge, moments_of_groups
from leastwise.linalg.problem import Problem, Scaling
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import parallel_map
from leastwise.solvers.lines import Lines
from leastwise.tuning.folds import Folds
from leastwise.tuning.search import FoldErrors

MOST_CELLS_OF_MOMENTS = 1 << 26


@dataclass(frozen=True)
class Fold:
    """One fold's training problem, and its held-out rows."""

    problem: Problem
    test: Rows
    test_moments: Moments | None = None

    def errors(self, lines: Lines) -> FoldErrors:
        """The held-out squared error of each line."""
        problem, test = self.problem, self.test
        if problem.sparse:
            return self.losses(lines, lambda fitted, y, weights: (y - fitted) ** 2 @ weights)
        contrasts = np.hstack([-lines.coefs, np.ones((len(lines.coefs), 1))])
        squares, rough = np.zeros(len(contrasts)), np.ones(len(contrasts), dtype=bool)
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

    def losses(self, lines: Lines, total: Callable[[Floats, Floats, Floats], Floats]) -> FoldErrors:
        """The mean of any loss, given its `total` from each line's values, y and the weights."""
        test, sums = self.test, np.zeros(len(lines.levels))
        for block in [test] if self.problem.sparse else test.blocks():
            fitted = block.along(lines.centre, lines.coefs)
            fitted += lines.levels[:, None]
            fitted += block.row_offsets()
            sums += total(fitted, block.targets(), block.row_weights())
        weight = float(test.row_weights().sum())
        return FoldErrors.of(np.array([weight]), sums[None] / weight)


@dataclass(frozen=True)
class Validation:
    """The problem on all rows, and a way to get each fold's.

    `leaves_one_out` says that fold i is the whole without row i, in the same columns.
    """

    whole: Problem
    count: int
    fold: Callable[[int], Fold]
    leaves_one_out: bool = False

    def by_fold(self, score: Callable[[Fold], FoldErrors]) -> list[FoldErrors]:
        return parallel_map(lambda number: score(self.fold(number)), range(self.count))


def validate_columns(
    rows: Rows, folds: Folds, intercept: bool, scaling: Scaling, lazy: bool = False
) -> Validation:
    """Validation of fixed columns. On tall data, one pass of moments serves every fold.

    `lazy` is for a solver that reads the rows themselves, and needs no moments.
    """
    if (
        folds.trains is None
        and not lazy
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
        problem = Problem(rows.take(folds.train(number)), intercept, scaling, lazy=lazy)
        return Fold(problem, rows.take(folds.tests[number]))

    return Validation(
        Problem(rows, intercept, scaling, lazy=lazy), len(folds), from_rows, folds.leaves_one_out
    )

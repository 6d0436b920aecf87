"""A penalised deviance: its fits along a path, the penalties worth trying, and their errors."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from leastwise.families import Family
from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.methods.paths import Paths
from leastwise.solvers.likelihood.generalised import Fits
from leastwise.solvers.likelihood.lines import (
    gradient_at,
    has_hessians,
    is_screened,
    solve_generalised,
)
from leastwise.solvers.likelihood.losses import Loss
from leastwise.solvers.lines import Lines
from leastwise.solvers.penalised import Purpose
from leastwise.solvers.penalty import Penalty
from leastwise.training import Training
from leastwise.tuning.held_out import Fold, Validation
from leastwise.tuning.search import FoldErrors, Grid

# On separable rows the held-out deviance falls for ever, so a grid widens only this far down.
_DEEPEST = 1e-4


@dataclass(frozen=True, kw_only=True)
class DeviancePaths(Paths):
    """The weighted deviance in place of the squares. A `sample` at hand starts a fit in batches."""

    family: Family
    sample: Rows | None = None
    # The fits of all the rows, by their penalties: they start each fold's, and are wanted again.
    _whole: dict[bytes, Lines] = field(default_factory=dict)

    def is_screened(self, rows: Rows) -> bool:
        return is_screened(rows, self.l1 > 0)

    def validation(self, training: Training, relearn: bool = True) -> Validation:
        return training.validation(relearn, lazy=True)

    def held_out(self, training: Training, folds: Validation, penalties: Floats) -> FoldErrors:
        falling, start = penalties[order := np.argsort(-penalties, kind="stable")], None
        penalty = self.penalty(folds.whole.rows.width)
        if has_hessians(folds.whole, penalty):
            self._whole[falling.tobytes()], start = solve_generalised(
                folds.whole, self.family, penalty, falling, "model"
            )

        def score(fold: Fold) -> FoldErrors:
            width, own = fold.problem.rows.width, None
            if start and width == folds.whole.rows.width and not start.saturation:
                share = fold.problem.weight / folds.whole.weight
                own = Fits(
                    start.thetas,
                    start.steps,
                    None if start.hessians is None else share * start.hessians,
                )
            lines = solve_generalised(
                fold.problem, self.family, self.penalty(width), falling, "fold", own
            )[0]
            return fold.losses(lines.take(np.argsort(order)), partial(_deviances, self.family))

        return FoldErrors.pooled(folds.by_fold(score))

    def grid(self, problem: Problem) -> Grid:
        """A ridge's has half as many as for least squares, where they cost next to nothing."""
        grid = super().grid(problem)
        assert grid.limits
        grid = replace(grid, limits=(_DEEPEST * grid.values[-1], grid.limits[1]))
        return grid if self.l1 else replace(grid, values=grid.values[::2], steps=8)

    def _falling(self, problem: Problem, penalties: Floats, purpose: Purpose) -> Lines:
        if known := self._whole.pop(penalties.tobytes(), None):
            return known
        penalty = self.penalty(problem.rows.width)
        return solve_generalised(
            problem, self.family, penalty, penalties, purpose, sample=self.sample
        )[0]

    def _curvature(self, problem: Problem) -> float:
        mean = problem.level if problem.intercept else 0.5 if self.family.is_binomial else 1.0
        return self.family.curvature(mean) or 1.0

    def _first_pulls(self, problem: Problem, penalty: Penalty) -> Floats:
        if penalty.penalised.all() and not penalty.rest.any():
            return gradient_at(problem, self.family, None)
        held = penalty.holding(penalty.penalised)
        alone = solve_generalised(problem, self.family, held, np.ones(1), "fold")[0]
        return gradient_at(problem, self.family, alone.line(0))


def _deviances(family: Family, predictors: Floats, y: Floats, weights: Floats) -> Floats:
    """The kernel's losses differ from half the deviance by a constant, which one line gives."""
    losses = Loss.of(family).at(predictors, y, weights)[0]
    best = int(losses.argmin())
    return 2 * (losses - losses[best]) + weights @ family.deviance(y, family.mean(predictors[best]))

"""A generalised linear model over very many columns, on the working sets of a screened path."""

from collections.abc import Iterator

import numpy as np

from leastwise.families import Family
from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.solvers.columns.descent import extrapolated, solve_block
from leastwise.solvers.columns.path import Point, screened_path
from leastwise.solvers.columns.storage import Block, Columns
from leastwise.solvers.likelihood.generalised import Deviance, Fits, first_level, solve_deviance
from leastwise.solvers.likelihood.losses import Loss
from leastwise.solvers.likelihood.newton import EXACT, minimise, with_level
from leastwise.solvers.likelihood.sums import Frame
from leastwise.solvers.penalty import Penalty

# A working set is filled out, and gets Hessians, up to so many columns and cells.
_MOST_FILLED, _MOST_FILLED_CELLS = 400, 1 << 16
_OVERSHOOT = 1e30
_FORCING = 0.02  # Each quadratic model is solved to this share of the present breach.


class _ColumnModel:
    """One fit whose quadratic models are solved on the columns themselves."""

    hessian_cost = 0.0

    def __init__(
        self, problem: Problem, columns: Columns, loss: Loss, penalty: Penalty, allowed: float
    ) -> None:
        self.rows, self.intercept, self.columns = problem.rows, problem.intercept, columns
        self.loss, self.penalty, self.allowed, self.curvature = loss, penalty, allowed, 0.0

    def evaluate(self, fits: Indices, thetas: Floats, reach: Floats) -> tuple[Floats, Floats, Mask]:
        losses, scores, curvatures = _terms(self.rows, self.columns, self.loss, thetas)
        self.scores, self.curvatures = scores[0], np.maximum(curvatures[0], 1e-300)
        self.curvature = self.curvature or float(curvatures.sum())
        return losses, np.c_[self.columns.correlate(scores), scores.sum()], np.ones(1, bool)

    def propose(self, fits: Indices, thetas: Floats, gradients: Floats, levels: Floats) -> Floats:
        if not np.isfinite(gradients).all() or self.curvatures.sum() > _OVERSHOOT * self.curvature:
            return thetas  # This trial will be cut back.
        columns, theta = self.columns, thetas[0, :-1]
        shift = self.scores.sum() / self.curvatures.sum() * self.intercept
        breach = self.penalty.breaches(gradients[:, :-1], thetas[:, :-1], levels).max(initial=0.0)
        if breach <= self.allowed and abs(shift) <= EXACT + self.allowed / self.curvatures.sum():
            return thetas
        block = Block.of(columns, np.arange(columns.width), self.curvatures, self.intercept)
        target = block.combine(theta[None])[0] + self.scores / block.roots - shift * block.roots
        allowed = np.array([max(_FORCING * breach, self.allowed / 2)])
        (found,) = solve_block(block, target, self.penalty, levels, allowed, [(levels[0], theta)])
        moved = (block.means - columns.middle) @ (found - theta)
        return np.r_[found, thetas[0, -1] + shift - moved][None]


def deviance_path(
    problem: Problem, family: Family, penalty: Penalty, levels: Floats, tolerance: float
) -> Iterator[Point]:
    """The point at each of the falling levels μ = λ/2."""
    columns, rows, loss = Columns.of(problem, tolerance), problem.rows, Loss.of(family)
    spreads = np.where(problem.varying, problem.spread * problem.inverse_scale, 1.0)

    def solve(
        chosen: Indices, own: Penalty, batch: Floats, allowed: Floats, known: list[Point]
    ) -> tuple[Floats, Floats, Floats]:
        taken, held = columns.take(chosen), ~problem.varying[chosen]
        last = [
            (point.level, np.append(point.among(chosen, columns.width), point.intercept))
            for point in known
        ]
        whole = with_level(own, problem.intercept, held)
        cells = len(chosen) * len(rows)
        if len(chosen) <= _MOST_FILLED and cells <= max(_MOST_FILLED_CELLS, 4 * len(taken.values)):
            units = np.r_[spreads[chosen], 1.0]
            frame = Frame(np.zeros(len(chosen)), 1 / units[:-1])
            start = Fits(
                np.array([extrapolated(last, level, whole) for level in batch]) * units, batch
            )
            filled = Deviance(taken.as_rows(rows), frame, family, whole.in_units(units))
            thetas = solve_deviance(filled, 2 * batch, max(tolerance, EXACT), start).thetas / units
            thetas[:, :-1] = own.snapped(thetas[:, :-1])
        else:
            thetas = np.empty((len(batch), len(chosen) + 1))
            for k, level in enumerate(batch):
                model, theta = (
                    _ColumnModel(problem, taken, loss, own, allowed[k]),
                    extrapolated(last, level, whole),
                )
                thetas[k] = minimise(
                    model, whole, np.array([level]), theta[None], tolerance
                ).thetas[0]
                last = [last[-1], (level, thetas[k])]
        return thetas[:, -1], thetas[:, :-1], _terms(rows, taken, loss, thetas)[1]

    level = first_level(rows, family) * problem.intercept
    scores = _terms(rows, columns.take(np.arange(0)), loss, np.array([[level]]))[1][0]
    return screened_path(columns, solve, penalty, levels, tolerance, level, scores)


def _terms(
    rows: Rows, columns: Columns, loss: Loss, thetas: Floats
) -> tuple[Floats, Floats, Floats]:
    etas = columns.combine(thetas[:, :-1]) + thetas[:, -1:] + rows.row_offsets()
    return loss.at(etas, rows.targets(), rows.row_weights())

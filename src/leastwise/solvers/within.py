"""Least squares and Poisson regression with absorbed effects, as regressions on swept columns."""

from dataclasses import dataclass, field, replace

import numpy as np

from leastwise.families import Family
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.problem import Problem
from leastwise.linalg.rank import later_dependent
from leastwise.linalg.rows import Rows, merge_roots
from leastwise.solvers.absorbed import TOLERANCE, Absorber
from leastwise.solvers.least_squares import LeastSquaresFit, solve_least_squares

_ABSORBED = 1e-8  # A column that keeps less of its length lies in the span of the effects.
_STILL_MOVING = 0.1  # Each step lowers the log of a separated row's mean by about 1.
_SETTLED, _MOST_STEPS = 1e-5, 60  # Newton's next step is about the square of this one.


@dataclass(frozen=True)
class Within:
    """The last regression on `swept` rows, and each level's effect.

    The `lost` columns are determined by the effects or by earlier columns; with any, that is all.
    The `separated` rows have no count, and their fit would go on falling for ever.
    """

    lost: Indices
    swept: Rows
    solved: LeastSquaresFit
    effects: Floats
    converged: bool
    predictors: Floats | None = None
    separated: Indices = field(default_factory=lambda: np.empty(0, np.intp))

    @property
    def coef(self) -> Floats:
        return self.solved.solution[0, 1:]


def solve_within(absorber: Absorber, rows: Rows, family: Family | None) -> Within:
    """The columns of `rows` are centred."""
    columns = np.empty((len(rows), rows.width + 1))
    columns[:, :-1] = rows.X
    if not family:
        columns[:, -1] = rows.y - (mean := rows.y.mean())
        found = _regressed(absorber, columns, rows.weights, None, TOLERANCE, True)[0]
        found.effects[: absorber.sizes[0]] += mean
        return found
    y, given, offsets = rows.y, rows.row_weights(), rows.row_offsets()
    means, start, step, loss = (y + y.mean()) / 2, None, 1.0, np.inf
    predictors = np.log(means)
    for count in range(_MOST_STEPS):
        columns[:, -1], weights = predictors - offsets + y / means - 1, given * means
        tolerance = (
            TOLERANCE if step < _SETTLED else float(np.clip(1e-2 * step**2, TOLERANCE, 1e-4))
        )
        found, start = _regressed(
            absorber, columns, weights, start, tolerance if count else TOLERANCE * 100, not count
        )
        if len(found.lost):
            return found
        move = columns[:, -1] + offsets - (found.swept.y - found.swept.X @ found.coef) - predictors
        if step < _SETTLED:
            moving = np.abs(move) > _STILL_MOVING
            converged = found.converged and not moving.any()
            return replace(
                found,
                predictors=predictors + move,
                converged=converged,
                separated=np.flatnonzero(moving & (y == 0) & (move < 0)),
            )
        for _ in range(30):
            means = family.mean(trial := predictors + move)
            if (new := given @ (means - y * trial)) <= loss + 1e-9 * abs(loss) or not count:
                break
            move /= 2
        predictors, loss, step = trial, new, float(np.sqrt(weights @ move**2 / weights.sum()))
    return replace(found, predictors=predictors, converged=False)


def _regressed(
    absorber: Absorber,
    columns: Floats,
    weights: Floats | None,
    start: Floats | None,
    tolerance: float,
    checks: bool,
) -> tuple[Within, Floats]:
    swept = absorber.sweep(columns, weights, start, tolerance)
    rows, lost = Rows(swept.left[:, :-1], swept.left[:, -1], weights), np.empty(0, np.intp)
    problem = Problem(rows, False, True)
    if checks:
        share = problem.weight / len(rows)
        lengths = np.sqrt(np.einsum("ij,ij->j", columns, columns)[:-1] * share)
        lost = np.flatnonzero(np.sqrt(problem.scatter.diagonal()[:-1]) <= _ABSORBED * lengths)
        lost = lost if len(lost) else _later_in_span(problem)
    solved = solve_least_squares(problem)
    effects = swept.effects[:, -1] - swept.effects[:, :-1] @ solved.solution[0, 1:]
    return Within(lost, rows, solved, effects, swept.converged and solved.converged), swept.effects


def _later_in_span(problem: Problem) -> Indices:
    """Sweeping is exact only to its tolerance, so columns that near count as dependent."""
    if len(later := later_dependent(problem)) or problem.rows.width < 2:
        return later
    scatter = problem.scatter[:-1, :-1] / np.outer(problem.norms, problem.norms)
    if np.linalg.eigvalsh(scatter)[0] > 1e-12:
        return later
    left = merge_roots([problem.rows.root(problem.mean)[:, :-1] / problem.norms]).diagonal()
    return np.flatnonzero(np.abs(left) <= _ABSORBED)[:1]

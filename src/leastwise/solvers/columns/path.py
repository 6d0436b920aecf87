"""A penalised path over very many columns, for any loss.

The levels μ = λ/2 are taken a few at a time. They are solved on a working set of the columns likely
to enter, and one product then checks them on all columns. The levels before the first failure are
kept; the columns that caused it join the working set, and the rest is solved again.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.linalg.problem import Problem
from leastwise.solvers.columns.descent import solve_block
from leastwise.solvers.columns.storage import Block, Columns
from leastwise.solvers.lasso.screening import Forecast, largest
from leastwise.solvers.penalty import L1, L2, Penalty

_MOST_LEVELS, _FARTHEST = 8, 0.75  # In one batch, and as a share of its first level.
_INTAKE = 100  # A batch may add this many columns, or twice as many as are active.
_MARGIN = 0.9  # Columns forecast to enter just after a batch are taken too.
# Levels are added across a wider gap than this, and solved roughly, as a way to the next.
_WIDEST_GAP, _MOST_ADDED, _ROUGH = 0.6, 24, 1e-4


@dataclass(frozen=True)
class Point:
    """The solution at a level: `theta` for some `columns`, with the rest at zero.

    The `violation` is its worst breach, as a share of the largest correlation.
    """

    level: float
    intercept: float
    columns: Indices
    theta: Floats
    violation: float = 0.0

    def among(self, chosen: Indices, width: int) -> Floats:
        whole = np.zeros(width)
        whole[self.columns] = self.theta
        return whole[chosen]


Solver = Callable[[Indices, Penalty, Floats, Floats, list[Point]], tuple[Floats, Floats, Floats]]
"""(columns, their penalty, levels, tolerances, last points) → intercepts, θ and row scores."""


def screened_path(
    columns: Columns,
    solve: Solver,
    penalty: Penalty,
    levels: Floats,
    tolerance: float,
    intercept: float,
    scores: Floats,
) -> Iterator[Point]:
    """The point at each of the falling levels. `scores` are those with the `intercept` alone."""
    c, rest, l1 = columns.correlate(scores[None])[0], penalty.rest, penalty.table[L1]
    if l1.all() and not penalty.is_bounded and not penalty.table[L2].any():
        penalty = penalty.holding(columns.repeats(l1))
    always = np.flatnonzero((l1 == 0) | (rest != 0))
    pulls = _pulls(penalty, c)
    top, level = float(np.abs(c).max()), max(float(np.abs(pulls).max()), levels[0])
    known = [Point(level, intercept, always, rest[always])]
    forecast, missed = Forecast(level, pulls, np.zeros(len(c))), always
    steps, wanted = (
        _without_gaps(level, levels) if l1.any() else (levels, np.ones(len(levels), bool))
    )
    done, present = 0, np.zeros(len(c), bool)
    while done < len(steps):
        batch = steps[done : done + _MOST_LEVELS]
        batch = batch[batch >= _FARTHEST * batch[0]] if l1.any() else batch
        present[:] = False
        present[known[-1].columns] = present[missed] = True
        held = np.flatnonzero(present)
        entrants = forecast.entrants(held, _INTAKE + 2 * len(held), _MARGIN * batch[-1])
        chosen = np.concatenate([held, entrants])
        # Columns of one length follow each other, so that the ends of loops are foreseen.
        chosen = chosen[np.lexsort((chosen, columns.lengths[chosen]))]
        shares = np.where(wanted[done : done + len(batch)], tolerance, max(tolerance, _ROUGH))
        own = penalty.take(chosen)
        allowed = top * shares * _firmness(own, batch, scores)
        intercepts, thetas, rows = solve(chosen, own, batch, allowed / 4, known)
        c = columns.correlate(rows)
        top = top or float(np.abs(c).max()) or 1.0
        inside = own.breaches(c[:, chosen], thetas, batch).max(axis=1, initial=0.0)
        for k, level in enumerate(batch):
            outside = penalty.breaches(c[k : k + 1], rest[None], batch[k : k + 1])[0]
            outside[chosen] = 0.0
            if (worst := outside.max()) > max(allowed[k], 2 * inside[k]):
                missed = np.r_[chosen, largest(outside, 0.0, _INTAKE + len(chosen))]
                break
            used = np.flatnonzero(thetas[k])
            violation = max(worst, inside[k]) / top
            known = [
                known[-1],
                Point(level, intercepts[k], chosen[used], thetas[k, used], violation),
            ]
            if wanted[done]:
                yield known[-1]
            done, missed, last = done + 1, always, c[k]
        if known[-1].level < forecast.mu:
            noise = np.full(1, 64 * EPS * top / l1.max() if l1.any() else 0.0)
            forecast = forecast.moved(known[-1].level, _pulls(penalty, last), noise)


def squares_path(
    problem: Problem, penalty: Penalty, levels: Floats, tolerance: float
) -> Iterator[Point]:
    """That of least squares, where the intercept stays at the problem's level."""
    columns, weights = Columns.of(problem, tolerance), problem.rows.row_weights()
    target = problem.rows.targets() - problem.level
    if problem.intercept:
        target -= weights @ target / problem.weight

    def solve(
        chosen: Indices, own: Penalty, batch: Floats, allowed: Floats, known: list[Point]
    ) -> tuple[Floats, Floats, Floats]:
        block = Block.of(columns, chosen, weights, problem.intercept)
        last = [(point.level, point.among(chosen, columns.width)) for point in known]
        thetas = solve_block(block, block.roots * target, own, batch, allowed, last)
        scores = weights * target - block.roots * block.combine(thetas)
        return np.full(len(batch), problem.level), thetas, scores

    return screened_path(
        columns, solve, penalty, levels, tolerance, problem.level, weights * target
    )


def _pulls(penalty: Penalty, c: Floats) -> Floats:
    """The correlations as a plain LASSO would see them, with 0 for a column that has no l1."""
    entries = penalty.entry_levels(c)
    return np.copysign(np.where(entries < np.inf, entries, 0.0), c)


def _firmness(penalty: Penalty, levels: Floats, scores: Floats) -> Floats:
    """Where a slight ridge alone decides a direction, a breach moves θ far: less is allowed."""
    if penalty.has_l1:
        return np.ones(len(levels))
    return np.clip(2 * levels * penalty.table[L2].max(initial=0.0) / len(scores), 1e-4, 1.0)


def _without_gaps(first: float, levels: Floats) -> tuple[Floats, np.ndarray]:
    """The levels with others between them, and which were asked for."""
    steps, wanted = [], []
    for above, level in pairwise([first, *levels]):
        added = above * _WIDEST_GAP ** np.arange(1, _MOST_ADDED + 1)
        added = added[added * _FARTHEST > level]
        steps += [*added, level]
        wanted += [False] * len(added) + [True]
    return np.array(steps), np.array(wanted)

"""Proximal Newton steps for many penalised fits at once, so that they share each pass.

Gradients are always exact. A Hessian is kept while its steps shrink fast, and fits that lie close
together share a few. A step that raises the objective is cut back.
"""

from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Protocol

import numpy as np

from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.jit import step_kernel
from leastwise.linalg.rows import Rows
from leastwise.solvers.lasso.active_set import solve_each
from leastwise.solvers.lasso.factor import newton_steps
from leastwise.solvers.likelihood.losses import Loss
from leastwise.solvers.likelihood.sums import Frame, sums_of
from leastwise.solvers.penalty import L1, L2, LOWER, UPPER, Penalty, as_argument, pull

EXACT, ROUGH = 1e-9, 1e-4  # The last step in any scaled coefficient. It is then taken.
# A step that gains less than this share of the curvature is lost in the Hessian's rounding.
FLAT = 1e-13
_MOST_PASSES = 200
_LONG_STEP, _LONGEST_STEP = 0.15, 8.0
_NEAR = 0.06  # The farthest that a fit may be from the Hessians that it takes.
_ROUNDING = 1e-11  # Of the objective.
_CHEAP_HESSIAN = 2e5  # Multiply-adds.


class Model(Protocol):
    """The loss of some fits, and their quadratic models. `curvature` is the level's first."""

    curvature: float
    hessian_cost: float  # In passes.

    def evaluate(self, fits: Indices, thetas: Floats, reach: Floats) -> tuple[Floats, Floats, Mask]:
        """The losses, minus their gradients, and which fits have a new Hessian.

        A `reach` of 0 or more asks for one from that near.
        """

    def propose(self, fits: Indices, thetas: Floats, gradients: Floats, levels: Floats) -> Floats:
        """The optimum of each quadratic model, with its penalty."""


@dataclass(frozen=True)
class Solved:
    """A row of `thetas` for each level, and the size of its last step."""

    thetas: Floats
    steps: Floats


def minimise(
    model: Model, penalty: Penalty, levels: Floats, starts: Floats, tolerance: float = EXACT
) -> Solved:
    """The least loss + μ·penalty at each level μ. It stops early where the objective is flat."""
    count, table, levels = len(levels), as_argument(penalty.table), as_argument(levels)
    points, state, pending = (
        np.array([starts, starts]),
        np.full((3, count), np.inf),
        np.arange(count),
    )
    (thetas, trials), (_, steps, reach) = points, state
    reach[:] = _NEAR
    for _ in range(_MOST_PASSES):
        at = trials[pending]
        losses, gradients, fresh = model.evaluate(pending, at, reach[pending])
        targets = model.propose(pending, at, gradients, levels[pending])
        figures = tolerance, model.curvature, model.hessian_cost
        left = _advance(
            table,
            levels,
            losses,
            as_argument(gradients),
            fresh,
            targets,
            *figures,
            pending,
            points,
            state,
        )
        if not len(pending := pending[:left]):
            return Solved(trials, steps)
    trials[pending], steps[pending] = thetas[pending], np.inf
    return Solved(trials, steps)


@step_kernel
def _advance(
    table: Floats,
    levels: Floats,
    losses: Floats,
    gradients: Floats,
    fresh: Mask,
    targets: Floats,
    tolerance: float,
    curvature: float,
    hessian_cost: float,
    pending: Indices,
    points: Floats,
    state: Floats,
) -> int:
    """Judge each pending trial, and set the next. Returns how many are still pending, now in front.

    `points` has each fit's best θ and its trial; `state` its objective, last step and reach.
    """
    thetas, trials, values, steps, reach, left = (
        points[0],
        points[1],
        state[0],
        state[1],
        state[2],
        0,
    )
    for i in range(len(pending)):
        k, value, size, gain, largest = pending[i], losses[i], 0.0, 0.0, _LONGEST_STEP
        breach = 0.0
        for j in range(targets.shape[1]):
            old, new = trials[k, j], targets[i, j]
            cost = levels[k] * (table[L1, j] * abs(old) + table[L2, j] * old * old)
            value, size, largest = value + cost, max(size, abs(new - old)), max(largest, abs(old))
            breach = max(breach, abs(pull(table, j, gradients[i, j], old, levels[k])))
            gain += gradients[i, j] * (new - old) + cost
            gain -= levels[k] * (table[L1, j] * abs(new) + table[L2, j] * new * new)
        if not value <= values[k] + _ROUNDING * (abs(values[k]) + curvature):
            for j in range(targets.shape[1]):
                trials[k, j] = thetas[k, j] + (trials[k, j] - thetas[k, j]) / 4
            steps[k], reach[k], pending[left], left = np.inf, 0.0, k, left + 1
            continue
        for j in range(targets.shape[1]):
            thetas[k, j], trials[k, j] = trials[k, j], targets[i, j]
            if size > largest:
                trials[k, j] = thetas[k, j] + (targets[i, j] - thetas[k, j]) * (largest / size)
        rate = min(max(size / steps[k], 1e-300), 0.999)
        # The error that is left is about one more step, but the first has no rate to tell it by.
        error = size * (min(max(20 * rate, 0.03), 1.0) if steps[k] < np.inf else 1.0)
        stalled = fresh[i] and rate > 0.5 and gain <= max(FLAT, tolerance**1.5) * curvature
        passes = np.log(tolerance / max(size, tolerance)) / np.log(
            min(rate, size + 1e-3) if fresh[i] else rate
        )
        renew = size > _LONG_STEP or passes > 2 + hessian_cost or rate > 0.5 or not hessian_cost
        values[k], steps[k], reach[k] = value, size, min(size, _NEAR) if renew else -1.0
        # A Hessian that is far too large would give short steps too, so the gradient must agree.
        if max(error, breach / (1e4 * curvature)) > tolerance and not stalled:
            pending[left], left = k, left + 1
    return left


class WildStart(Exception):
    """The fit of a sample is far off at some row that the sample lacks."""


class RowModel:
    """Fits that read the rows, and hold Hessians.

    `borrowed` ones serve until they prove poor. A start from a sample comes with the curvature that
    is `expected` of all the rows, and its Hessians serve for the first step.
    """

    def __init__(
        self,
        rows: Rows,
        frame: Frame,
        loss: Loss,
        penalty: Penalty,
        count: int,
        borrowed: Floats | None = None,
        expected: float | None = None,
    ) -> None:
        self.rows, self.frame, self.loss, self.penalty = rows, frame, loss, penalty
        width = frame.width + 1
        self.hessians = np.empty((count, width, width)) if borrowed is None else borrowed
        self._lent, self._expected = borrowed is not None, expected
        self._passes, self.curvature = 0, 0.0
        # Reading the rows is most of a single fit's pass, and all of a pass over a file.
        cheap = len(rows) * width**2 < _CHEAP_HESSIAN or not isinstance(rows, Rows)
        self.hessian_cost = 0.0 if cheap else 1 + width / (40 if count == 1 else 16)
        self._free = np.flatnonzero(penalty.table[LOWER] < penalty.table[UPPER])
        self._smooth = (
            not penalty.has_l1 and not np.isfinite(penalty.table[LOWER:, self._free]).any()
        )

    def evaluate(self, fits: Indices, thetas: Floats, reach: Floats) -> tuple[Floats, Floats, Mask]:
        if self._passes == 1 and self._expected:
            reach = np.full(len(fits), _NEAR)
        fresh = reach >= (np.inf if self._lent and not self._passes else 0.0)
        (asking,), self._passes = fresh.nonzero(), self._passes + 1
        anchors = asking
        if sharing := self.hessian_cost and len(asking) > 2:
            along = np.r_[0.0, np.linalg.norm(np.diff(thetas[asking], axis=0), axis=1).cumsum()]
            anchors = asking[places := _anchors(along, reach[asking])]
        sums = self.rows.total(partial(sums_of, self.frame, self.loss, thetas, anchors), add)
        if (
            self._expected
            and self._passes == 1
            and not np.abs(sums.gradients[:, -1]).max() < self._expected
        ):
            raise WildStart
        self.hessians[fits[asking]] = (
            _between(along, places, sums.hessians) if sharing else sums.hessians
        )
        self.curvature = self.curvature or float(self.hessians[fits, -1, -1].max())
        return sums.losses, sums.gradients, fresh

    def propose(self, fits: Indices, thetas: Floats, gradients: Floats, levels: Floats) -> Floats:
        table = self.penalty.table
        if self._smooth:  # Solving for the step, and not the target, refines every digit.
            pulls = gradients - 2 * levels[:, None] * table[L2] * thetas if levels[0] else gradients
            return thetas + newton_steps(self.hessians, fits, pulls, table, levels, self._free)
        return solve_each(self.hessians, fits, gradients, levels, self.penalty, thetas)


def with_level(penalty: Penalty, intercept: bool, held: Mask | None = None) -> Penalty:
    """With a last entry for the level, which is 0 without an intercept, as `held` columns are."""
    level = np.zeros((4, 1))
    level[LOWER:, 0] = (-np.inf, np.inf) if intercept else 0.0
    own = penalty if held is None else penalty.holding(held)
    return Penalty(np.hstack([own.table, level]))


def _anchors(along: Floats, reach: Floats) -> Indices:
    """The fits that get Hessians of their own: the first, the last, and enough between them."""
    anchors = [0]
    while (last := anchors[-1]) < len(along) - 1:
        within = int(along.searchsorted(along[last] + 2 * reach[last], "right")) - 1
        anchors.append(max(within, last + 1))
    return np.array(anchors)


def _between(along: Floats, anchors: Indices, hessians: Floats) -> Floats:
    """Each fit's Hessian, on a straight line between those of the anchors on either side."""
    if len(anchors) == len(along):
        return hessians
    places = np.interp(along, along[anchors], np.arange(len(anchors)))
    lower = np.minimum(places.astype(np.intp), len(anchors) - 2)
    shares = (places - lower)[:, None, None]
    return (1 - shares) * hessians[lower] + shares * hessians[lower + 1]

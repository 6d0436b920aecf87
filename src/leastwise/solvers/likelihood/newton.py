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
from leastwise.linalg.rows import Rows
from leastwise.solvers.lasso.active_set import solve_each
from leastwise.solvers.lasso.factor import newton_steps
from leastwise.solvers.likelihood.losses import Loss
from leastwise.solvers.likelihood.sums import Frame, sums_of
from leastwise.solvers.penalty import L2, LOWER, UPPER, Penalty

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
    count = len(levels)
    thetas, trials, values = starts.copy(), starts.copy(), np.full(count, np.inf)
    steps, reach, pending = np.full(count, np.inf), np.full(count, _NEAR), np.arange(count)
    for _ in range(_MOST_PASSES):
        at, mu = trials[pending], levels[pending]
        losses, gradients, fresh = model.evaluate(pending, at, reach[pending])
        sizes = penalty.sizes(at)
        found, before = losses + mu * sizes, values[pending]
        better = found <= before + _ROUNDING * (np.abs(before) + model.curvature)
        if len(worse := pending[~better]):
            trials[worse] = thetas[worse] + (trials[worse] - thetas[worse]) / 4
            reach[worse], steps[worse] = 0.0, np.inf
            at, mu, fresh, gradients, sizes, found, pending = (
                a[better] for a in (at, mu, fresh, gradients, sizes, found, pending)
            )
        targets = model.propose(pending, at, gradients, mu)
        moves = targets - at
        size, last = np.abs(moves).max(axis=1), steps[pending]
        gains = np.einsum("ij,ij->i", gradients, moves) + mu * (sizes - penalty.sizes(targets))
        rate = np.clip(size / last, 1e-300, 0.999)
        stalled = fresh & (rate > 0.5) & (gains <= max(FLAT, tolerance**1.5) * model.curvature)
        # The error that is left is about one more step, but the first has no rate to tell it by.
        done = (
            size * np.where(last < np.inf, np.clip(20 * rate, 0.03, 1), 1) <= tolerance
        ) | stalled
        if np.any(far := size > _LONGEST_STEP):
            limits = np.maximum(np.abs(at[far]).max(axis=1), _LONGEST_STEP) / size[far]
            targets[far] = np.where(
                limits[:, None] < 1, at[far] + moves[far] * limits[:, None], targets[far]
            )
        thetas[pending], trials[pending], values[pending] = at, targets, found
        steps[pending] = size
        expected = np.where(fresh, np.minimum(rate, size + 1e-3), rate)
        passes_left = np.log(tolerance / np.maximum(size, tolerance)) / np.log(expected)
        renew = (size > _LONG_STEP) | (passes_left > 2 + model.hessian_cost) | (rate > 0.5)
        reach[pending] = np.where(renew | (not model.hessian_cost), np.minimum(size, _NEAR), -1.0)
        pending = np.sort(np.concatenate([worse, pending[~done]]))
        if not len(pending):
            return Solved(trials, steps)
    trials[pending], steps[pending] = thetas[pending], np.inf
    return Solved(trials, steps)


class RowModel:
    """Fits that read the rows, and hold Hessians.

    `borrowed` ones serve until they prove poor or, if they were `sampled`, for the first step.
    """

    def __init__(
        self,
        rows: Rows,
        frame: Frame,
        loss: Loss,
        penalty: Penalty,
        count: int,
        borrowed: Floats | None = None,
        sampled: bool = False,
    ) -> None:
        self.rows, self.frame, self.loss, self.penalty = rows, frame, loss, penalty
        width = frame.width + 1
        self.hessians = np.empty((count, width, width)) if borrowed is None else borrowed
        self._lent, self._sampled = borrowed is not None, sampled
        self._passes, self.curvature = 0, 0.0
        # Reading the rows is most of a single fit's pass, and all of a pass over a file.
        cheap = len(rows) * width**2 < _CHEAP_HESSIAN or not isinstance(rows, Rows)
        self.hessian_cost = 0.0 if cheap else 1 + width / (40 if count == 1 else 16)
        self._free = np.flatnonzero(penalty.table[LOWER] < penalty.table[UPPER])
        self._smooth = penalty.take(self._free).is_smooth

    def evaluate(self, fits: Indices, thetas: Floats, reach: Floats) -> tuple[Floats, Floats, Mask]:
        if self._passes == 1 and self._sampled:
            reach = np.full(len(fits), _NEAR)
        asking = np.flatnonzero(fresh := (reach >= 0) & (self._passes > 0 or not self._lent))
        anchors, along = np.arange(len(asking)), np.zeros(len(asking))
        if self.hessian_cost and len(asking) > 2:
            along[1:] = np.linalg.norm(np.diff(thetas[asking], axis=0), axis=1).cumsum()
            anchors = _anchors(along, reach[asking])
        sums = self.rows.total(
            partial(sums_of, self.frame, self.loss, thetas, asking[anchors]), add
        )
        self.hessians[fits[asking]] = _between(along, anchors, sums.hessians)
        self._passes += 1
        self.curvature = self.curvature or float(self.hessians[fits, -1, -1].max())
        return sums.losses, sums.gradients, fresh

    def propose(self, fits: Indices, thetas: Floats, gradients: Floats, levels: Floats) -> Floats:
        table = self.penalty.table
        if self._smooth:  # Solving for the step, and not the target, refines every digit.
            pulls = gradients - 2 * levels[:, None] * table[L2] * thetas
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

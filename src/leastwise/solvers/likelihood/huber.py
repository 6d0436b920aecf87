"""Huber's M-estimate, at the fixed point with the scale σ = median |r| / 0.6745.

Given σ the loss is piecewise quadratic, so Newton's method ends exactly, and the solution moves
along a straight line in σ until some row changes sides. Secant steps then solve for σ. Where a
step fails, the rows beyond the turn lend more curvature, up to that of reweighted least squares.
"""

from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Mask
from leastwise.linalg.batches import KeyedSums
from leastwise.linalg.moments import weighted_median
from leastwise.linalg.rows import Rows
from leastwise.solvers.lasso.factor import newton_steps
from leastwise.solvers.likelihood.losses import HUBER, Loss
from leastwise.solvers.likelihood.sums import Frame, Sums, sums_of

NORMAL_MEDIAN = 0.6745  # Of |r|, in standard deviations, as MASS rounds it.
TOLERANCE = 1e-10  # Of the last step in the fitted values and in σ, as a share of σ.
_MOST_PASSES = 600
_NEVER_TURNS = 1e150
_LEAST_DAMPING = 1e-4
_TRUSTED = 0.05  # The fit is taken as solved for σ once its step is this share of the gap in σ.
_EXACT_ROWS, _DROPPED_BITS = 2000, 42
_BOTH, _NEITHER = np.arange(2), np.arange(0)


@dataclass(frozen=True)
class HuberFit:
    """θ in its frame, with the level last. The `hessians` are those within and beyond the turn."""

    theta: Floats
    scale: float
    converged: bool
    hessians: Floats


class _Secant:
    """The search for a root of gap(σ), which is positive below it."""

    def __init__(self) -> None:
        self.low, self.high = 0.0, np.inf
        self.last: tuple[float, float] | None = None

    def after(self, scale: float, gap: float) -> float:
        slope = -1.0
        if self.last and self.last[0] != scale:
            slope = (gap - self.last[1]) / (scale - self.last[0])
        if not self.low < scale < self.high or self.high - self.low < abs(gap) / 100:
            self.low, self.high = 0.0, np.inf  # A gap that was not yet exact misled it.
        self.low, self.high = (scale, self.high) if gap > 0 else (self.low, scale)
        self.last = scale, gap
        found = scale - gap / slope if slope < 0 else scale * (2.0 if gap > 0 else 0.5)
        found = min(max(found, scale / 30), max(4 * scale, scale + gap))
        return found if self.low < found < self.high else (self.low + self.high) / 2


def solve_huber(
    rows: Rows,
    frame: Frame,
    free: Mask,
    threshold: float,
    start: HuberFit | None = None,
    tolerance: float = TOLERANCE,
) -> HuberFit:
    """From least squares, or from the fit of a sample with any Hessians scaled to these rows."""
    columns, always = np.flatnonzero(free), start is None or not isinstance(rows, Rows)
    table, nothing = np.zeros((4, len(free))), np.zeros(2)

    def solve(hessian: Floats, pulls: Floats) -> Floats:
        return newton_steps(hessian[None], np.zeros(2, np.intp), pulls, table, nothing, columns)

    if start is None:
        theta = np.zeros(len(free))
        for _ in range(2):  # The second step refines the first.
            sums, scale = _pass(rows, frame, theta, _NEVER_TURNS, _BOTH, 0.0)
            hessians, moved = sums.hessians, solve(sums.hessians[0], sums.gradients)[0]
            theta = theta + moved
        if np.abs(moved).sum() > scale / 10:
            scale = _pass(rows, frame, theta, _NEVER_TURNS, _NEITHER, 0.0)[1]
    else:
        theta, scale, hessians = start.theta, start.scale, start.hessians
    secant, damping, last_size, curved = (
        _Secant(),
        _LEAST_DAMPING,
        np.inf,
        always or not hessians.any(),
    )
    best, best_scale, best_sums = theta, scale, None
    for count in range(_MOST_PASSES):
        noise = 8 * EPS * float(np.abs(theta).sum())
        if scale <= 32 * noise:  # Most of the rows lie on the fit.
            return HuberFit(theta, 0.0, True, hessians)
        turn, guess = threshold * scale, NORMAL_MEDIAN * scale
        sums, found = _pass(rows, frame, theta, turn, _BOTH if curved else _NEITHER, guess)
        weight = float((sums.hessians if curved else hessians)[:, -1, -1].sum())  # About the rows'.
        # The loss of a fixed θ grows no faster than σ.
        if (
            best_sums
            and sums.losses[0]
            > best_sums.losses[0] * max(scale / best_scale, 1) * (1 + 1e-11) + weight * noise * turn
        ):
            within, beyond = solve(
                hessians[0] + (damping := 8 * damping) * hessians[1], best_sums.gradients
            )
            theta, curved = best + (within + beyond * scale / best_scale) * (damping < 8), True
            continue
        best, best_scale, best_sums = theta, scale, sums
        hessians, damping = (
            sums.hessians if curved else hessians,
            max(min(damping, 1) / 3, _LEAST_DAMPING),
        )
        within, beyond = solve(hessians[0] + damping * hessians[1], sums.gradients)
        size = (abs((within + beyond) @ sums.gradients.sum(axis=0)) / weight) ** 0.5
        if max(size, abs(gap := found - scale)) <= tolerance * scale + noise:
            return HuberFit(theta + within + beyond * found / scale, found, True, hessians)
        if size <= _TRUSTED * abs(gap) / (1 + count / 10):
            scale = secant.after(scale, gap)
        elif count < 4:
            scale = max(found, scale / 4)
        theta = theta + within + beyond * scale / best_scale
        curved, last_size = always or not count or size > 0.2 * max(last_size, abs(gap)), size
    return HuberFit(best, best_scale, False, hessians)


def _pass(
    rows: Rows, frame: Frame, theta: Floats, turn: float, curved: np.ndarray, guess: float
) -> tuple[Sums, float]:
    """The sums at θ, and the scale of its residuals. Their median size is about `guess`."""
    job = partial(sums_of, frame, Loss(HUBER, turn), np.array([theta, theta]), curved)
    if isinstance(rows, Rows):
        sums, weights = job(rows), None if rows.weights is None else rows.row_weights()
        misses = np.concatenate(sums.misses)
    else:
        near = guess * _EXACT_ROWS / len(rows)
        sums, counted = rows.total(partial(_binned, job, guess, near), _add_pairs)
        misses, weights = counted.keys, counted.sums
    return sums, weighted_median(misses, weights, 2e-13) / NORMAL_MEDIAN


def _binned(job: partial, guess: float, near: float, rows: Rows) -> tuple[Sums, KeyedSums]:
    """The sizes of the residuals in bins that narrow toward the guess, where they are exact."""
    sums = job(rows)
    misses = np.concatenate(sums.misses)
    bins = ((misses - guess).view(np.int64) >> _DROPPED_BITS << _DROPPED_BITS).view(np.float64)
    keys = np.where(np.abs(bins) <= near, misses, guess + bins)
    return replace(sums, misses=()), KeyedSums(keys, rows.row_weights()).reduced()


def _add_pairs(first: tuple, second: tuple) -> tuple:
    return tuple(map(add, first, second))

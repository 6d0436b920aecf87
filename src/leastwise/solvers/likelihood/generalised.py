"""Generalised linear models: the least deviance + λ·penalty, at each of a list of penalties."""

from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from leastwise.families import Family
from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.rank import cholesky
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import spans
from leastwise.solvers.likelihood.frames import sample_of
from leastwise.solvers.likelihood.losses import Loss
from leastwise.solvers.likelihood.newton import FLAT, ROUGH, RowModel, WildStart, minimise
from leastwise.solvers.likelihood.separation import Saturation
from leastwise.solvers.likelihood.sums import Frame
from leastwise.solvers.penalty import L2, LOWER, UPPER, Penalty

_MOST_HESSIAN_CELLS = 1 << 22
# A sample may be separated where all the rows are not, so its fit has this much more ridge.
_SAMPLE_RIDGE, _SAMPLE_TOLERANCE = 2e-4, 1e-2
_SEEN = 1e-4  # The least share of the curvature in any direction, for lending a Hessian.
_SUSPECT = 1e4 * FLAT  # A direction with less of it may be one of separation.
SETTLED = 1e-6  # A fit that stalls with a last step below this has reached its own rounding.


@dataclass(frozen=True)
class Deviance:
    """The problem in a frame. The `penalty` is in that frame, and ends with the level's entry."""

    rows: Rows
    frame: Frame
    family: Family
    penalty: Penalty


@dataclass(frozen=True)
class Fits:
    """For each penalty: θ, the size of its last step, and a Hessian from near it if they are few.

    `curvature` is the level's at the start. `saturation` is for a fit that may be separated.
    """

    thetas: Floats
    steps: Floats
    hessians: Floats | None = None
    curvature: float = 0.0
    saturation: Saturation | None = None


def solve_deviance(
    problem: Deviance,
    penalties: Floats,
    tolerance: float,
    start: Fits | None = None,
    sample: Rows | None = None,
) -> Fits:
    """At each of the falling penalties, from a `start` or else from the fit of a `sample`."""
    rows, frame, loss, penalty = (
        problem.rows,
        problem.frame,
        Loss.of(problem.family),
        problem.penalty,
    )
    width, sampled = frame.width + 1, False
    if start is None and (sample := sample or sample_of(rows)) and len(sample) < len(rows):
        start, sampled = _from_sample(problem, sample, penalties), True
    waves = spans(len(penalties), _MOST_HESSIAN_CELLS // width**2)
    thetas, steps = np.empty((len(penalties), width)), np.empty(len(penalties))
    for wave in waves:
        count = wave.stop - wave.start
        first = (
            start.thetas[wave]
            if start
            else thetas[wave.start - 1]
            if wave.start
            else _level_alone(problem)
        )
        starts = np.minimum(
            np.maximum(first, np.zeros((count, 1)) + penalty.table[LOWER]), penalty.table[UPPER]
        )
        lent = start.hessians[wave].copy() if start and start.hessians is not None else None
        expected = start.curvature if start and sampled else None
        model = RowModel(rows, frame, loss, penalty, count, lent, expected)
        try:
            solved = minimise(model, penalty, penalties[wave] / 2, starts, tolerance)
        except WildStart:
            return solve_deviance(problem, penalties, tolerance, sample=rows)
        thetas[wave], steps[wave] = solved.thetas, solved.steps
    found = Fits(thetas, steps, model.hessians if len(waves) == 1 else None, model.curvature)
    free = np.flatnonzero(unconstrained(penalty, float(penalties[-1])))
    if tolerance < ROUGH and (
        steps[-1] > SETTLED or _is_flat(model.hessians[-1], free, _SUSPECT * model.curvature)
    ):
        return replace(found, saturation=Saturation.of(rows, frame, problem.family, thetas[-1]))
    return found


def unconstrained(penalty: Penalty, strength: float) -> Mask:
    """The coefficients that may grow without end at no cost."""
    open_ended = (penalty.table[LOWER] == -np.inf) | (penalty.table[UPPER] == np.inf)
    return open_ended & (~penalty.penalised | (strength == 0))


def first_level(rows: Rows, family: Family) -> float:
    """The best level alone or, for a logit with offsets, one near it."""
    weight, targets, exposure, offsets = rows.total(partial(_totals, family=family), add)
    if family.is_binomial:
        share = np.clip(targets / weight, 1e-10, 1 - 1e-10)
        return float(np.log(share / (1 - share)) - offsets / weight)
    return float(np.log((targets or weight) / exposure))


def _totals(rows: Rows, family: Family) -> Floats:
    weights, y = rows.row_weights(), rows.targets()
    if rows.offsets is None:
        return np.array([weights.sum(), weights @ y, weights.sum(), 0.0])
    offsets = rows.row_offsets()
    exposures = np.ones(len(y)) if family.is_binomial else family.mean(offsets)
    scaled = weights * exposures ** (1 - family.power)
    return np.array([weights.sum(), scaled @ y, scaled @ exposures, weights @ offsets])


def _level_alone(problem: Deviance) -> Floats:
    return np.append(np.zeros(problem.frame.width), first_level(problem.rows, problem.family))


def _from_sample(problem: Deviance, sample: Rows, penalties: Floats) -> Fits | None:
    share, weights = len(sample) / len(problem.rows), sample.row_weights()
    curvature = weights.sum() * problem.family.curvature(
        np.average(sample.targets(), weights=weights)
    )
    if not curvature > 0:
        return None
    # One table serves every penalty, so along a path only unpenalised columns get the ridge.
    table, penalties = problem.penalty.table.copy(), share * penalties
    least = max(float(penalties[-1]), _SAMPLE_RIDGE * curvature * 1e-9)
    if len(penalties) == 1:
        table[:LOWER] *= penalties[0] / least
        table[L2, :-1] += _SAMPLE_RIDGE * curvature / least
    else:
        table[L2, :-1] += ~problem.penalty.penalised[:-1] * _SAMPLE_RIDGE * curvature / penalties[0]
    own = replace(problem, rows=sample, penalty=Penalty(table))
    found = solve_deviance(own, np.maximum(penalties, least), _SAMPLE_TOLERANCE)
    # Where a sample has hardly seen some direction, a step by its Hessian would be wild.
    free = np.flatnonzero(table[LOWER] < table[UPPER])
    if (
        found.hessians is None
        or not isinstance(problem.rows, Rows)
        or _is_flat(found.hessians[-1], free, _SEEN * curvature)
    ):
        return Fits(found.thetas, found.steps, None, found.curvature / share)
    return Fits(found.thetas, found.steps, found.hessians / share, found.curvature / share)


def _is_flat(hessian: Floats, free: Indices, least: float) -> bool:
    """Whether some direction among these columns has less curvature than that."""
    factor = cholesky(hessian[free][:, free]) if len(free) else (hessian, np.zeros(1))
    return not factor or not factor[1].max() * least < 1

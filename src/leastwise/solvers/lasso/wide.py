"""The LASSO path for data with more columns than rows, without the p×p Gram matrix.

The penalties are taken in batches. Each batch is solved on a working set of the columns likely to
enter, and one matrix product then checks it on all columns. The penalties before the first
failure are kept; the columns that caused it join the working set, and the rest is solved again.
"""

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.solvers.lasso.active_set import ActiveSet
from leastwise.solvers.lasso.optimality import LassoPath, breaches
from leastwise.solvers.lasso.working_set import WorkingSet

# The fewest columns that a batch may add to the working set.
_INTAKE = 200
# A column is a candidate if it is forecast to come within this share of the batch's fall in μ.
_MARGIN = 0.35
# A forecast is trusted no further than this factor in μ.
_HORIZON = 0.2


def wide_path(Z: Floats, t: Floats, penalties: Floats) -> LassoPath:
    """Minimise ‖t − Zθ‖² + λ‖θ‖₁ for each descending λ."""
    levels = np.asarray(penalties, dtype=np.float64) / 2
    coefs, violation = np.zeros((len(levels), Z.shape[1])), np.zeros(len(levels))
    cross = t @ Z
    top = float(np.abs(cross).max(initial=0.0))
    if top == 0:
        return LassoPath(coefs, violation)
    norms = np.sqrt(np.einsum("ij,ij->j", Z, Z))
    norms[norms == 0] = np.inf
    scale = float(np.max(np.abs(cross) / norms))
    working = WorkingSet(Z)
    active = ActiveSet(min(Z.shape), top)
    c, slope = cross, np.zeros_like(cross)
    missed = np.zeros(0, dtype=np.intp)
    done = int(np.count_nonzero(levels >= top))
    failures = 0
    while done < len(levels):
        start = active.level
        intake = max(_INTAKE, active.count)
        entry = _entry_levels(c, slope, start)
        entry[working.columns] = 0.0
        waiting = np.flatnonzero(entry > max(levels[-1], _HORIZON * start))
        waiting = _largest(entry, waiting, intake)
        end = _HORIZON * start
        if len(waiting) == intake:
            end = min(entry[waiting].min(), 0.9 * start)
        if not end > EPS * scale * norms.min():
            end = 0.0
        requested = int(np.count_nonzero(levels[done:] >= end))
        batch = levels[done : done + requested] if requested else np.array([end])
        if len(working.columns) > 4 * intake and not failures:
            working.shrink(np.abs(c), 2 * intake, active)
        working.extend(np.union1d(missed, waiting[entry[waiting] > batch[-1]]))
        trial = active.copy()
        columns = working.columns
        theta, _ = trial.follow(working.gram, cross[columns], batch)
        used = np.flatnonzero(theta.any(axis=0))
        correlations = (t - theta[:, used] @ working.rows[used]) @ Z
        inside = breaches(correlations[:, columns], theta, batch)
        outside = np.abs(correlations)
        outside -= batch[:, None]
        outside[:, columns] = 0.0
        worst = np.maximum(inside.max(axis=1, initial=0.0), outside.max(axis=1))
        rounding = np.maximum(
            EPS * (32 * scale + 2 * np.abs(theta) @ norms[columns]),
            2 * (inside / norms[columns]).max(axis=1, initial=0.0),
        ) * 2.0 ** max(failures - 20, 0)
        outside /= norms
        failed = outside.max(axis=1) > rounding
        passed = int(failed.argmax()) if failed.any() else len(batch)
        excess = (outside[passed:] - rounding[passed:, None]).max(axis=0, initial=0.0)
        missed = _largest(excess, np.flatnonzero(excess > 0), intake)
        failures = 0 if passed else failures + 1
        if not passed:
            continue
        if requested:
            coefs[done : done + passed, columns] = theta[:passed]
            violation[done : done + passed] = worst[:passed] / top
            done += passed
        if passed == len(batch):
            active = trial
        else:
            active.follow(working.gram, cross[columns], batch[passed - 1 : passed])
        fall = start - active.level
        slope = (correlations[passed - 1] - c) / fall if fall > 1e-6 * start else slope
        c = correlations[passed - 1]
    return LassoPath(coefs, violation)


def _entry_levels(c: Floats, slope: Floats, mu: float) -> Floats:
    """The level at which each |c| is forecast to come within the margin of it."""
    closing = np.maximum(1 + np.sign(c) * slope, 0.0) + _MARGIN
    return mu - (mu - np.abs(c)) / closing


def _largest(scores: Floats, columns: Indices, count: int) -> Indices:
    """The `count` columns that score highest; scores equal to rounding go to the first."""
    if len(columns) <= count:
        return columns
    ranks = (scores[columns] / scores[columns].max()).astype(np.float32)
    return columns[np.argsort(-ranks, kind="stable")[:count]]

"""The LASSO path for data with more columns than rows, without the p×p Gram matrix.

The levels μ = λ/2 are taken in batches. Each batch is solved on a working set of the columns
likely to enter, and one matrix product then checks it on all columns. The levels before the first
failure are kept; the columns that caused it join the working set, and the rest is solved again.
"""

from functools import partial

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.solvers.lasso.active_set import ActiveSet
from leastwise.solvers.lasso.optimality import LassoPath, checked_path
from leastwise.solvers.lasso.screening import Forecast, largest
from leastwise.solvers.lasso.working_set import WorkingSet
from leastwise.solvers.penalty import Penalty

# A batch may add this many columns to the working set, or as many as are active.
_INTAKE = 160
# After this many failures at one level, each further one doubles what counts as rounding.
_PATIENCE = 20


def wide_path(Z: Floats, t: Floats, penalties: Floats) -> LassoPath:
    """Minimise ‖t − Zθ‖² + λ‖θ‖₁ for each descending λ."""
    return checked_path(partial(_solve, Z, t), penalties)


def _solve(Z: Floats, t: Floats, levels: Floats, damping: float) -> LassoPath:
    coefs, violation = np.zeros((len(levels), Z.shape[1])), np.zeros(len(levels))
    b = t @ Z
    top = float(np.abs(b).max(initial=0.0))
    if top == 0:
        return LassoPath(coefs, violation)
    norms = np.sqrt(np.einsum("ij,ij->j", Z, Z))
    norms[norms == 0] = norms.max()
    scale = float(np.max(np.abs(b) / norms))
    working = WorkingSet(Z, 8 * _INTAKE, damping)
    # A dependent column is active for a moment beside the one that it replaces.
    active = ActiveSet(min(len(Z) + 8, Z.shape[1]), top)
    forecast = Forecast(top, b, np.zeros_like(b))
    missed = np.zeros(0, dtype=np.intp)
    done, failures = int(np.count_nonzero(levels >= top)), 0
    while done < len(levels):
        intake = max(_INTAKE, active.count)
        if len(working.columns) > 4 * intake and not failures:
            _evict(working, active, forecast, 2 * intake)
        end = forecast.horizon(working.columns, intake)
        requested = len(levels) - done
        if end > EPS * scale * norms.min():  # Below this, no column can tell μ from zero.
            requested -= int(np.count_nonzero(levels[done:] < end))
        batch = levels[done : done + requested] if requested else np.array([end])
        working.extend(np.union1d(missed, forecast.entrants(working.columns, intake, batch[-1])))
        columns = working.columns
        lasso = Penalty.of(len(columns), 1.0, 0.0)

        trial = active.copy()
        theta, _ = trial.follow(working.gram, b[columns], batch, lasso)
        used = np.flatnonzero(theta.any(axis=0))
        c = (t - theta[:, used] @ working.rows[used]) @ Z
        inside = lasso.breaches(c[:, columns], theta, batch)
        outside = np.abs(c)
        outside -= batch[:, None]
        outside[:, columns] = 0.0
        worst = np.maximum(inside.max(axis=1, initial=0.0), outside.max(axis=1))

        # A breach outside the working set counts if it exceeds the rounding seen inside.
        rounding = np.maximum(
            EPS * (32 * scale + 2 * np.abs(theta) @ norms[columns]),
            2 * (inside / norms[columns]).max(axis=1, initial=0.0),
        )
        rounding *= 2.0 ** max(failures - _PATIENCE, 0)
        passed, missed = _first_failure(outside, norms, rounding, intake)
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
            active.follow(working.gram, b[columns], batch[passed - 1 : passed], lasso)
        forecast = forecast.moved(active.level, c[passed - 1], 2 * rounding[passed - 1] * norms)
    return LassoPath(coefs, violation)


def _first_failure(
    breach: Floats, norms: Floats, rounding: Floats, intake: int
) -> tuple[int, Indices]:
    """How many leading rows breach by no more than rounding, and the worst columns of the rest."""
    suspects = np.flatnonzero(breach.max(axis=0) > 0)
    excess = breach[:, suspects] - rounding[:, None] * norms[suspects]
    failed = (excess > 0).any(axis=1)
    worst = excess.max(axis=0)
    passed = int(failed.argmax()) if failed.any() else len(excess)
    return passed, suspects[largest(worst, 0.0, intake)]


def _evict(working: WorkingSet, active: ActiveSet, forecast: Forecast, count: int) -> None:
    """Keep only the active columns and the `count` that are nearest to entering."""
    places = active.columns[: active.count]
    kept = np.union1d(places, largest(forecast.entry[working.columns], 0.0, count))
    working.keep(kept)
    active.columns[: active.count], active.columns[active.count :] = kept.searchsorted(places), 0

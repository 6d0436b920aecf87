"""Newton steps that bring a sample's plane close to the optimum, at one pass each.

From afar the objective looks smooth, with Hessian H = Σ wᵢ fᵢ zᵢzᵢᵀ, where fᵢ is the density of
row i's residual at zero. The step is δ = H⁻¹g. A plane with pull g lies about ‖g‖ / w̄ rows from
the optimum, so the steps only shrink the band that is needed: the answer never depends on them.
"""

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.solvers.quantile.problem import Plane, Programme, middle
from leastwise.solvers.quantile.scans import TIED
from leastwise.solvers.quantile.vertex import invert

_MOST_STEPS = 8


def rows_away(problem: Programme, pull: Floats) -> float:
    """About how many rows lie between a plane with this pull and the optimum."""
    return float(np.linalg.norm(pull)) / problem.mean_weight


def approach(problem: Programme, plane: Plane, pull: Floats) -> Floats | None:
    """Step from the plane last swept while the pull shrinks, and return the pull at the end.

    `problem.residuals` follow. None means that ties leave nothing smooth, and nothing was changed.
    """
    inverse_hessian = _inverse_hessian(problem)
    if inverse_hessian is None:
        return None
    near_enough = 1.5 * problem.k + problem.n / 4000  # A pass would cost more than it saves.
    for _ in range(_MOST_STEPS):
        step = inverse_hessian @ pull
        trial = Plane(plane.theta + problem.transform @ step, plane.tilt, plane.tolerance)
        trial_pull = problem.sweep(trial).pull
        before, after = rows_away(problem, pull), rows_away(problem, trial_pull)
        if not after < 1.5 * before:
            return problem.sweep(plane).pull
        if after < near_enough or after > 0.8 * before:
            return trial_pull
        # The pull that is left along the step corrects the density.
        inverse_hessian /= np.clip(1 - (step @ trial_pull) / (step @ pull), 0.5, 2.0)
        plane, pull = trial, trial_pull
    return pull


def _inverse_hessian(problem: Programme) -> Floats | None:
    """Estimate H from the rows within h of the plane, as Σ wᵢ zᵢzᵢᵀ / 2h."""
    n, k, r = problem.n, problem.k, problem.residuals
    share = min(0.2, problem.q, 1 - problem.q)
    distances = abs(r[problem.probe])
    h = middle(distances, max(share, 20 / len(distances)))
    if h < TIED:
        return None
    seen = slice(None, None, max(1, int(share * n / (1000 + 30 * k))))
    near = seen.step * np.flatnonzero(abs(r[seen]) <= h)
    if len(near) < 2 * k:
        return None
    Z = problem.whitened(near)
    Z *= np.sqrt(problem.weights(near))[:, None]
    hessian = Z.T @ Z * (seen.step / (2 * h))
    # Even noise would give a multiple of I. Leaning on that steadies the rarely seen directions.
    return invert(0.6 * hessian + 0.4 * np.trace(hessian) / k * np.eye(k))

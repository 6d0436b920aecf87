"""The Frisch–Newton interior point method, which nears a band's optimum in a dozen factorisations.

It pays when there are so many columns that the simplex method would need thousands of pivots.
With Aᵢ = wᵢzᵢ and e = w r − A δ, it follows the central path of

    Aᵀa = (1 − q) Aᵀ1 − outside,   a + s = 1,   e = u − v,   a v = s u = μ,   a, s, u, v > 0

by Mehrotra's predictor and corrector. Its result is only a start for the simplex method.
"""

import numpy as np
from scipy.linalg import lapack

from leastwise.linalg.arrays import EPS, Floats
from leastwise.linalg.threads import parallel_map, spans
from leastwise.solvers.quantile.band import Band
from leastwise.solvers.quantile.problem import middle
from leastwise.solvers.quantile.scans import TIED

_MOST_STEPS = 40
_TO_BOUNDARY = 0.99
# Stop once μ is this small beside a typical residual.
_GAP = 1e-4
# Farther rows matter by their sign alone, and would take many steps to bring in.
_FARTHEST = 1e3


def near_optimal_residuals(band: Band) -> Floats:
    """The residuals r − Zδ at a δ close to the band's optimum."""
    Z, w, q = band.Z, band.w, band.q
    m, k = Z.shape
    untied = abs(band.r) > TIED
    if not untied.any():
        return band.r
    unit = middle(abs(band.r[untied]))
    e = w * np.clip(band.r / unit, -_FARTHEST, _FARTHEST)
    target = (1 - q) * w @ Z - band.outside
    a, s = np.full(m, 1 - q), np.full(m, q)
    margin = abs(e).mean()
    u, v = np.maximum(e, 0) + margin, np.maximum(-e, 0) + margin
    delta = np.zeros(k)

    for _ in range(_MOST_STEPS):
        mu = (a @ v + s @ u) / (2 * m)
        if not EPS**0.75 * margin < mu < margin / EPS or mu < _GAP * middle(abs(u - v)):
            break
        u_s, v_a = u / s, v / a
        d = 1 / (u_s + v_a)
        factor, failed = lapack.dpotrf(_normal_matrix(Z, w * np.sqrt(d)), overwrite_a=True)
        if failed:
            break

        # The predictor aims at μ = 0, and the corrector at a μ that the predictor showed in reach.
        aim_u, aim_v = -u, -v
        for corrector in (False, True):
            rest = aim_v - aim_u
            step = lapack.dpotrs(factor, (w * (a + d * rest)) @ Z - target)[0]
            da = d * (rest - w * (Z @ step))
            du, dv = aim_u + u_s * da, aim_v - v_a * da
            primal = _TO_BOUNDARY / max(-(da / a).min(), (da / s).max(), _TO_BOUNDARY)
            dual = _TO_BOUNDARY / max(-(du / u).min(), -(dv / v).min(), _TO_BOUNDARY)
            new = a + primal * da, s - primal * da, u + dual * du, v + dual * dv
            if not corrector:
                mu *= ((new[0] @ new[3] + new[1] @ new[2]) / (2 * m * mu)) ** 3
                aim_u, aim_v = (mu + da * du) / s - u, (mu - da * dv) / a - v
        a, s, u, v = new
        delta += dual * step
    return band.r - unit * (Z @ delta)


def _normal_matrix(Z: Floats, scale: Floats) -> Floats:
    """Σ scaleᵢ² zᵢzᵢᵀ, with enough on the diagonal to survive its own rounding."""

    def part(rows: slice) -> Floats:
        scaled = Z[rows] * scale[rows, None]
        return scaled.T @ scaled

    m, k = Z.shape
    matrix = sum(parallel_map(part, spans(m, max(-(-m // 2), 10**7 // k**2))), np.zeros((k, k)))
    matrix.flat[:: k + 1] += EPS * np.trace(matrix)
    return matrix.T

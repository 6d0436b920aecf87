"""Whether a certified optimum is the only one.

The objective stays level along a direction only if every row on the plane either stays on it, or
has its dual at a bound and leaves on that bound's side. So a level direction is a non-negative mix
t of the edges whose duals are at a bound, and it moves no other tied row against its side. At a
vertex without other tied rows, one such edge is enough; with them, it is a small linear programme.
"""

import numpy as np
from scipy.optimize import linprog

from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import serial_blas
from leastwise.solvers.quantile.problem import Programme
from leastwise.solvers.quantile.scans import TIED
from leastwise.solvers.quantile.solve import QuantileFit, search_all_rows
from leastwise.solvers.quantile.vertex import Certificate, Vertex, certify, vertex_through


def is_unique(
    X: Floats,
    y: Floats,
    weights: Floats | None,
    quantile: float,
    fit: QuantileFit,
    *,
    centre: Floats | None,
) -> bool:
    """Whether no other level and `coef[kept]` reach the objective of `fit`, made on these data."""
    if fit.unique is not None:
        return fit.unique
    if not len(fit.basis):
        return fit.certified
    with serial_blas, np.errstate(all="ignore"):
        problem = Programme(X, y, weights, quantile, centre)
        vertex = vertex_through(problem, fit.basis, fit.slack)
        certificate = certify(problem, vertex)
        if not certificate.holds:  # The fit broke its ties in another way.
            vertex, certificate = search_all_rows(problem, (vertex, certificate), fit.slack) or (
                vertex,
                certificate,
            )
        return is_only_optimum(problem, vertex, certificate)


def is_only_optimum(problem: Programme, vertex: Vertex, certificate: Certificate) -> bool:
    """The same of a vertex that was just certified on these rows."""
    rising = certificate.room_below <= certificate.rounding
    falling = certificate.room_above <= certificate.rounding
    edges = np.hstack([vertex.edges[:, rising], -vertex.edges[:, falling]])
    if not edges.size:
        return True
    edges /= np.linalg.norm(edges, axis=0)
    limits = np.vstack([_limits(problem, rows, edges) for rows in problem.blocks])
    if np.any(np.all(limits <= 0, axis=0)):
        return False
    # The largest Σt is 0 if only t = 0 meets the limits, and otherwise at least 1.
    best = linprog(-np.ones(edges.shape[1]), limits, np.zeros(len(limits)), bounds=(0, 1))
    return bool(best.success and -best.fun < 0.5)


def _limits(problem: Programme, rows: slice, edges: Floats) -> Floats:
    """The distinct rows c for which c·t > 0 would push a tied row of this block across."""
    r = problem.residuals[rows]
    tied = rows.start + np.flatnonzero((r != 0) & (abs(r) < TIED) & (problem.reach[rows] > 0))
    limits = problem.whitened(tied) @ edges
    limits *= (np.sign(problem.residuals[tied]) / problem.reach[tied])[:, None]
    limits[abs(limits) <= problem.noise**0.75] = 0.0
    limits = limits[np.any(limits > 0, axis=1)]
    return np.unique(limits / abs(limits).max(axis=1, keepdims=True), axis=0)

"""The route to a certified optimum: a sample, Newton steps, then bands until every sign holds.

Each round solves a band exactly and checks the vertex it finds on all rows. Bands double until
they hold every row, so the worst case is the plain simplex method. The only state between rounds
is a plane, and the rows are read only by sweeps and draws, whose results merge across blocks.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.threads import serial_blas
from leastwise.solvers.quantile.band import Band, covers_all, draw_band
from leastwise.solvers.quantile.interior_point import near_optimal_residuals
from leastwise.solvers.quantile.newton import approach, rows_away
from leastwise.solvers.quantile.problem import Plane, Problem
from leastwise.solvers.quantile.simplex import closest_basis, optimal_basis
from leastwise.solvers.quantile.vertex import Certificate, Vertex, certify, vertex_through

_INTERIOR_POINT_COLUMNS = 40
# Rounds on all rows. One is usual, and a second settles ties.
_MOST_FULL_ROUNDS = 12


@dataclass(frozen=True)
class QuantileFit:
    """The fit level + (x − centre)·coef, which passes through the rows `basis`.

    `coef` is zero outside `kept`, the independent columns. `certified` says that the dual
    certificate held on all rows, to `slack` times the expected rounding error.
    """

    level: float
    coef: Floats
    kept: Indices
    objective: float
    certified: bool
    basis: Indices
    slack: float


def solve_quantile(
    X: Floats, y: Floats, weights: Floats | None, quantile: float, *, centre: Floats | None
) -> QuantileFit:
    """Minimise Σ wᵢ ρ_q(yᵢ − level − (xᵢ − centre)·coef) exactly, for 0 < q < 1 and w > 0.

    `centre` lies near the column means. None fixes the level at zero.
    """
    # A wild trial plane may overflow. It then fails its certificate, which is the only judge.
    with serial_blas, np.errstate(all="ignore"):
        problem = Problem(X, y, weights, quantile, centre)
        found = _search(problem) if problem.k else None
        if found is None:
            plane = Plane(np.zeros(1 + X.shape[1]), np.zeros(1 + X.shape[1]), 0.0)
            level, coef, objective = problem.in_user_units(plane, problem.sweep(plane))
            basis = np.empty(0, np.intp)
            return QuantileFit(level, coef, problem.kept, objective, not problem.k, basis, 1.0)
        vertex, certificate, slack = found
        level, coef, objective = problem.in_user_units(vertex.plane, certificate.sweep)
    return QuantileFit(level, coef, problem.kept, objective, certificate.holds, vertex.basis, slack)


def _search(problem: Problem) -> tuple[Vertex, Certificate, float] | None:
    n, k = problem.n, problem.k
    close, far = 0, _first_sample_size(problem)
    problem.residuals[:] = problem.y
    found, pull, start = None, None, None
    slack, full_rounds, draw = 2.0, 0, 0
    while full_rounds < _MOST_FULL_ROUNDS:
        full = covers_all(problem, close, far)
        band = draw_band(problem, None if full else pull, close, far, draw)
        basis = _solve_band(problem, band, start, slack)
        del band
        full_rounds, draw = full_rounds + full, draw + 1
        if basis is None:
            close, far = 2 * close, 2 * far
            slack *= 2 if full else 1
            continue
        vertex = vertex_through(problem, basis, slack)
        certificate = certify(problem, vertex)
        first, found = found is None, (vertex, certificate, slack)
        if certificate.holds:
            break
        pull, start = certificate.sweep.pull, basis
        if full:
            slack *= 2
        elif first:
            if (nearer := approach(problem, vertex.plane, pull)) is not None:
                pull, start = nearer, None
            close = int(min(4 * k + 6 * rows_away(problem, pull), 20 * k + n / 100))
            far = 8 * k
        else:
            close, far = close * 3 // 2, 2 * far
            slack *= 1.25
    return found


def _first_sample_size(problem: Problem) -> int:
    n, k = problem.n, problem.k
    if n < 1500 + 40 * k:
        return n
    tail = min(problem.q, 1 - problem.q)
    return int(max(10 * k + 2 * np.sqrt(n), min(2 * k / tail, n / 30)))


def _solve_band(
    problem: Problem, band: Band, start: Indices | None, slack: float
) -> Indices | None:
    """The rows of the band's optimal basis, or None if the band does not determine one."""
    if start is not None:
        positions: Indices | None = np.searchsorted(band.rows, start)
    else:
        wide = _INTERIOR_POINT_COLUMNS <= problem.k < len(band.rows)
        r = near_optimal_residuals(band) if wide else band.r
        positions = closest_basis(band.Z, r, problem.noise)
    if positions is not None:
        tolerance = 0.5 * slack * problem.noise * problem.mass
        positions = optimal_basis(band, positions, tolerance, problem.noise)
    return None if positions is None else band.rows[positions]

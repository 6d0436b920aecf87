"""The route to a certified optimum: a sample, Newton steps, then bands until every sign holds.

Each round solves a band exactly and checks the vertex it finds on all rows. Bands grow until
they hold every row, so the worst case is the plain simplex method. The only state between rounds
is a plane, and the rows are read only by sweeps and draws, whose results merge across blocks.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from numpy.linalg import norm

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.threads import serial_blas
from leastwise.solvers.quantile.band import Band, covers_all, draw_band, seen_from
from leastwise.solvers.quantile.interior_point import near_optimal_residuals
from leastwise.solvers.quantile.newton import approach, rows_away
from leastwise.solvers.quantile.problem import Plane, Programme
from leastwise.solvers.quantile.scans import TIED
from leastwise.solvers.quantile.simplex import Corner, closest_basis, optimal_basis
from leastwise.solvers.quantile.vertex import Certificate, Vertex, certify, vertex_through

Checked = tuple[Vertex, Certificate]

FIRST_SLACK = 2.0
_INTERIOR_POINT_COLUMNS = 40
# Rounds on all rows. One is usual; each further one allows twice the rounding error.
_MOST_FULL_ROUNDS = 10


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
    unique: bool | None = None  # None leaves the question to `is_unique`.


def solve_quantile(
    X: Floats, y: Floats, weights: Floats | None, quantile: float, *, centre: Floats | None
) -> QuantileFit:
    """Minimise Σ wᵢ ρ_q(yᵢ − level − (xᵢ − centre)·coef) exactly, for 0 < q < 1 and w > 0.

    `centre` lies near the column means. None fixes the level at zero.
    """
    # A wild trial plane may overflow. It then fails its certificate, which is the only judge.
    with serial_blas, np.errstate(all="ignore"):
        problem = Programme(X, y, weights, quantile, centre)
        found = _search(problem)
        if found is None:
            plane = Plane(np.zeros(1 + X.shape[1]), np.zeros(1 + X.shape[1]), 0.0)
            answer = problem.in_user_units(plane, problem.sweep(plane))
            certified, basis, slack = not problem.k, np.empty(0, np.intp), FIRST_SLACK
        else:
            vertex, certificate = found
            answer = problem.in_user_units(vertex.plane, certificate.sweep)
            certified, basis, slack = certificate.holds, vertex.basis, vertex.slack
    level, coef, objective = answer
    return QuantileFit(level, coef, problem.kept, objective, certified, basis, slack)


def _search(problem: Programme) -> Checked | None:
    """The optimal vertex, or the last one tried; None if the design has no vertices."""
    if not problem.k:
        return None
    problem.residuals[:] = problem.y
    found = _search_bands(problem)
    if found is not None and found[1].holds:
        return found
    return search_all_rows(problem, found, FIRST_SLACK)


def _search_bands(problem: Programme) -> Checked | None:
    n, k = problem.n, problem.k
    close, far = 0, _first_sample_size(problem)
    found, pull, start, slack = None, None, None, FIRST_SLACK
    for draw in itertools.count():
        if covers_all(problem, close, far):
            break
        vertex = band_optimum(problem, draw_band(problem, pull, close, far, draw), start, slack)
        if vertex is None:
            close, far = 2 * close, 2 * far
            continue
        certificate = certify(problem, vertex)
        found, pull, start = (vertex, certificate), certificate.sweep.pull, vertex.basis
        if certificate.holds:
            break
        if close:
            close, far, slack = close * 3 // 2, 2 * far, 1.25 * slack
        else:
            if (nearer := approach(problem, vertex.plane, pull)) is not None:
                pull, start = nearer, None
            close, far = int(min(4 * k + 6 * rows_away(problem, pull), 20 * k + n / 400)), 8 * k
    return found


def search_all_rows(problem: Programme, found: Checked | None, slack: float) -> Checked | None:
    """Solve the whole programme, from the vertex `found` or else from `problem.residuals`."""
    for _ in range(_MOST_FULL_ROUNDS):
        start = None
        if found is not None:
            start = found[0].basis
            # True residuals, however small, cannot mislead the pivots as rounded ones can.
            problem.sweep(replace(found[0].plane, tolerance=0.0))
        band = draw_band(problem, None, 0, problem.n, 0)
        corner = _solve_band(problem, band, start, slack)
        if corner is not None:
            sides = np.zeros(problem.n)
            sides[band.rows] = corner.r
            vertex = vertex_through(problem, band.rows[corner.basis], slack, sides)
            found = vertex, certify(problem, vertex)
            if found[1].holds:
                break
        slack *= 2
    return found


def _first_sample_size(problem: Programme) -> int:
    n, k = problem.n, problem.k
    if n < 1500 + 40 * k:
        return n
    tail = min(problem.q, 1 - problem.q)
    return int(max(10 * k + 2 * np.sqrt(n), min(2 * k / tail, n / 30)))


def band_optimum(
    problem: Programme, band: Band, start: Indices | None, slack: float
) -> Vertex | None:
    corner = _solve_band(problem, band, start, slack)
    if corner is None and 0 < 2 * norm(band.outside) < norm(band.pull(band.r)):
        # The band has no lower bound, but this far out its rows alone point the right way.
        band = replace(band, outside=np.zeros(problem.k))
        corner = _solve_band(problem, band, start, slack)
    if corner is None:
        return None
    vertex = vertex_through(problem, band.rows[corner.basis], slack)
    # A step to another point meets new ties, which the pivots did not break as a sweep will.
    moved = np.any(abs(band.r[corner.basis]) >= TIED) or start is None
    if moved and (tied := seen_from(problem, band, corner.basis, vertex.plane.tolerance)):
        corner = _solve_band(problem, tied, vertex.basis, slack)
        if corner is not None:
            return vertex_through(problem, band.rows[corner.basis], slack)
    return vertex


def _solve_band(
    problem: Programme, band: Band, start: Indices | None, slack: float
) -> Corner | None:
    """The band's optimum, from the rows `start` if given; None if it has none."""
    if start is not None:
        basis: Indices | None = np.searchsorted(band.rows, start)
    else:
        wide = _INTERIOR_POINT_COLUMNS <= problem.k < len(band.rows)
        r = near_optimal_residuals(band) if wide else band.r
        basis = closest_basis(band.Z, r, problem.noise)
    if basis is None:
        return None
    return optimal_basis(band, basis, 0.5 * slack * problem.pull_error, problem.noise)

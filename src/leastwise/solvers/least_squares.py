"""Least squares: min Σ wᵢ rᵢ², to the last digit where plain arithmetic would lose some.

One solve with the triangular factor is enough for a large, well-conditioned problem. Any other is
refined with residuals and gradients in double-double, which converges to the exact solution for
the data as given.
"""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Mask
from leastwise.linalg.compensated import add_to, residual_moments
from leastwise.linalg.line import Line
from leastwise.linalg.problem import Problem
from leastwise.linalg.rank import Factor, factorise, minimum_norm, solve_upper
from leastwise.linalg.rows import LowParts, Rows
from leastwise.linalg.spectrum import quick_spectrum
from leastwise.linalg.threads import parallel_map, spans

# Refinement repairs a Cholesky factor that is far rougher than a single solve could use.
_CHOLESKY_LIMIT = 1e10
TOLERANCE = 1e-12
CELLS_TOO_FEW_TO_COST = 20_000
_MAX_STEPS = 20


@dataclass(frozen=True)
class LeastSquaresFit:
    """`solution` holds [level, coef] as high and low parts. `rank` leaves out the intercept."""

    centre: Floats
    solution: Floats
    rank: int
    dependent: Mask
    converged: bool

    @property
    def line(self) -> Line:
        return Line(self.centre, float(self.solution[0, 0]), self.solution[0, 1:])


def solve_least_squares(
    problem: Problem, low: LowParts | None = None, *, refine: bool = False
) -> LeastSquaresFit:
    """Where columns are dependent, the solution is the one with the least ‖scale·coef‖."""
    if problem.wide and (fit := _interpolate(problem)):
        return fit
    factor = factorise(problem, _CHOLESKY_LIMIT)
    solution = _first_solution(problem, factor)
    converged = True
    if refine or _needs_refining(problem, factor, solution[0]):
        converged = _refine(problem, factor, low, solution)
    if len(factor.dropped):
        least = minimum_norm(problem, factor, solution[0, 1:])
        solution[0, 0] += problem.centre_low @ (solution[0, 1:] - least)
        solution[1, 1:][least != solution[0, 1:]] = 0.0
        solution[0, 1:] = least
    dependent = factor.dependent(problem.rows.width)
    return LeastSquaresFit(problem.centre, solution, len(factor.kept), dependent, converged)


def exact_residuals(
    rows: Rows, low: LowParts | None, centre: Floats, solution: Floats
) -> tuple[Floats, Floats]:
    """`residual_moments` over all the rows, in parallel."""
    regions = spans(len(rows), (1 << 18) // (rows.width + 1))
    if len(regions) == 1:
        return residual_moments(rows, low(regions[0]) if low else None, centre, solution)

    def of_region(part: slice) -> tuple[Floats, Floats]:
        return residual_moments(rows.take(part), low(part) if low else None, centre, solution)

    parts = parallel_map(of_region, regions)
    gradient = reduce(_add_pairs, (gradient for _, gradient in parts))
    return np.concatenate([residuals for residuals, _ in parts]), gradient


def exact_gradient(rows: Rows, low: LowParts | None, centre: Floats, solution: Floats) -> Floats:
    """Σ w r [1, x − centre], from residuals in double-double."""
    return rows.total(partial(_gradient, low, centre, solution), _add_pairs)[0]


def exact_misfit(problem: Problem, solution: Floats) -> float:
    """Σ wᵢ rᵢ², from residuals in double-double."""
    return problem.rows.total(partial(_misfit, problem.centre, solution), add)


def _misfit(centre: Floats, solution: Floats, rows: Rows) -> float:
    return float(rows.row_weights() @ exact_residuals(rows, None, centre, solution)[0] ** 2)


def _gradient(low: LowParts | None, centre: Floats, solution: Floats, rows: Rows) -> Floats:
    return exact_residuals(rows, low, centre, solution)[1]


def _add_pairs(first: Floats, second: Floats) -> Floats:
    total = first.copy()
    for part in second.copy():  # A result from another process may be read-only.
        add_to(total, part)
    return total


def _interpolate(problem: Problem) -> LeastSquaresFit | None:
    """The solution through the n×n kernel, if the rows are plainly independent."""
    spectrum = quick_spectrum(problem)
    if not len(spectrum.values) or spectrum.values.min() < spectrum.values.max() * EPS / TOLERANCE:
        return None
    level, coef = problem.unscale(spectrum.coefs(np.zeros(1))[0])
    solution = np.array([np.r_[level, coef], np.zeros(len(coef) + 1)])
    vectors = spectrum.vectors()
    dependent = np.einsum("ij,ij->i", vectors, vectors) < 1 - 1e-9
    return LeastSquaresFit(problem.centre, solution, len(spectrum.values), dependent, True)


def _first_solution(problem: Problem, factor: Factor) -> Floats:
    solution = np.zeros((2, problem.rows.width + 1))
    coef = solution[0, 1:]
    coef[factor.kept] = solve_upper(factor.triangle, factor.projected) / problem.norms[factor.kept]
    solution[0, 0] = problem.level - problem.centre_low @ coef
    return solution


def _needs_refining(problem: Problem, factor: Factor, solution: Floats) -> bool:
    if len(problem.rows) * problem.rows.width <= CELLS_TOO_FEW_TO_COST:
        return True
    # An intercept that is a small difference of large terms needs more digits than they have.
    intercept = solution[0] - problem.centre @ solution[1:]
    terms = np.abs(problem.centre) @ np.abs(solution[1:])
    return EPS * factor.condition > TOLERANCE or EPS * terms > TOLERANCE * abs(intercept)


def _refine(problem: Problem, factor: Factor, low: LowParts | None, solution: Floats) -> bool:
    """Newton steps on the exact gradient, in place. Returns whether they converged."""
    kept, norms = factor.kept + 1, problem.norms[factor.kept]
    centre_low = problem.centre_low[factor.kept]
    # A step of size s, measured in fitted values, leaves an error of about this times s.
    contraction = min(factor.error, 0.5) * factor.condition**0.5
    reference, previous = problem.total**0.5, np.inf
    step = np.zeros(solution.shape[1])
    for _ in range(_MAX_STEPS):
        gradient = exact_gradient(problem.rows, low, problem.centre, solution)
        slope = (gradient[kept] - centre_low * gradient[0]) / norms
        half = solve_upper(factor.triangle, slope, transposed=True)
        step[kept] = change = solve_upper(factor.triangle, half) / norms
        if problem.intercept:
            step[0] = gradient[0] / problem.weight - centre_low @ change
        add_to(solution, step)
        size = float(half @ half) ** 0.5
        if size * contraction <= 1e-24 * reference or size > 0.9 * previous:
            break
        previous = size
    return size * contraction <= TOLERANCE * reference

"""Ridge regression at every penalty from one Krylov space, with only products by the columns.

Golub and Kahan's recurrence gives ZV = UB, with B bidiagonal, and each penalty is then a small
problem in B. The vectors V are too large to keep, so the recurrence runs a second time to sum them.
Starting from Zᵀt, a penalty of 0 gives the least-squares θ of least norm.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.linalg.blas import dgemm

from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.solvers.columns.storage import Columns

_MOST_STEPS = 20_000
_VECTORS_AT_ONCE = 16


def krylov_path(problem: Problem, penalties: Floats, weights: Floats, tolerance: float) -> Floats:
    """θ for each λ in λ Σ weightsⱼ θⱼ², as rows, to a gradient of this share of ‖Zᵀt‖."""
    columns, stretch = Columns.of(problem), weights**-0.5
    roots, count = np.sqrt(problem.rows.row_weights()), len(penalties)
    target = roots * (problem.rows.targets() - problem.level)
    if problem.intercept:
        target -= roots * (roots @ target / problem.weight)

    def recurrence() -> Iterator[tuple[float, float, Floats]]:
        u, v = target, np.zeros(columns.width)
        while beta := float(np.linalg.norm(u)):
            u = u / beta
            v = stretch * columns.correlate((roots * u)[None])[0] - beta * v
            alpha = float(np.linalg.norm(v))
            yield beta, alpha, (v := v / (alpha or 1.0))
            u = roots * columns.combine(stretch * v) - alpha * u
        yield 0.0, 0.0, v

    steps = recurrence()
    first, alpha, _ = next(steps)
    reference, damping = first * alpha, np.sqrt(penalties)
    # The QR factor of [B; √λ I] grows by two rotations a step, for all the penalties at once.
    pivot, right, left = np.full(count, alpha), np.full(count, first), np.full(count, reference)
    factor: list[tuple[Floats, Floats, Floats]] = []
    # Rounding ends the progress, and going on from there would magnify it.
    running = left > 0
    while running.any() and len(factor) < _MOST_STEPS:
        beta, alpha, _ = next(steps)
        damped = np.hypot(pivot, damping) + ~running
        right, diagonal = right * pivot / damped, np.hypot(damped, beta)
        cos, sin = damped / diagonal, beta / diagonal
        factor.append((diagonal, sin * alpha, cos * right * running))
        pivot, right = -cos * alpha, sin * right
        left = np.where(running, np.abs(right * pivot), left)
        running &= left > tolerance * reference
    small = np.zeros((len(factor) + 1, count))
    for k in reversed(range(len(factor))):
        small[k] = (factor[k][2] - factor[k][1] * small[k + 1]) / factor[k][0]
    thetas, steps = np.zeros((count, columns.width), order="F"), recurrence()
    for start in range(0, len(factor), _VECTORS_AT_ONCE):
        shares = small[:-1][start : start + _VECTORS_AT_ONCE]
        vectors = np.array([stretch * v for *_, v in islice(steps, len(shares))])
        thetas = dgemm(1.0, shares.T, vectors.T, 1.0, thetas, trans_b=True, overwrite_c=True)
    return thetas

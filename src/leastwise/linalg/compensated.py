"""Double-double arithmetic: each number is an unevaluated sum `high + low`, good to 32 digits."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numba import float64
from numba.core import config
from numba.extending import intrinsic

from leastwise.linalg.arrays import Floats, Indices, frozen
from leastwise.linalg.jit import kernel
from leastwise.linalg.rows import Rows

# Rows are handled in tiles, one row to a lane, so that the error terms vectorise.
_LANES = 32
_NO_LOW = frozen(np.empty((0, 0)))


def residual_moments(
    rows: Rows, low: Floats | None, centre: Floats, solution: Floats
) -> tuple[Floats, Floats]:
    """The residuals r = y − level − (x − centre)ᵀθ, and the gradient Σ w r [1, x − centre].

    `low` holds what X lacks of its true values, for these rows alone. `solution` and the gradient
    are (2, 1 + p) arrays of high and low parts, with the level first.
    """
    residuals, gradient = np.empty(len(rows)), np.empty(solution.shape)
    work = np.zeros((4, rows.width + 1, _LANES))
    low = _NO_LOW if low is None else frozen(low)
    _residual_moments(*rows.kernel_arguments(), low, centre, solution, work, residuals, gradient)
    return residuals, gradient


def eliminate(pair: Floats, targets: Indices, sources: Indices, factors: Floats) -> None:
    """In a (2, n, m) array, take `factors[k]` times row `sources[k]` from row `targets[k]`."""
    _eliminate(pair, targets, sources, frozen(factors))


def monomial_errors(
    X: Floats, centre: Floats, unit: Floats, parents: Indices, inputs: Indices, rounded: Floats
) -> Floats:
    """What `rounded` lacks of the true monomials in u = (x − centre) / unit.

    Monomial k is monomial `parents[k]` times u[`inputs[k]`]; a negative index stands for 1.
    The units are powers of two.
    """
    low, work = np.empty(rounded.shape), np.empty((2, len(parents)))
    _monomial_errors(np.array(X, order="C"), centre, unit, parents, inputs, rounded, work, low)
    return low


@intrinsic
def _fused(context: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return float64(float64, float64, float64), generate


def _rounded_once(a: float, b: float, c: float) -> float:
    """`_fma` in plain Python."""
    if not math.isfinite(a * b + c):
        return a * b + c
    return float(Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c)))


_fma: Any = _rounded_once if config.DISABLE_JIT else _fused


@kernel
def _two_sum(a: float, b: float) -> tuple[float, float]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@kernel
def _multiply_add(
    high: float, low: float, a: float, a_low: float, b: float, b_low: float
) -> tuple[float, float]:
    """(high + low) + (a + a_low)(b + b_low), not normalised."""
    product = a * b
    error = _fma(a, b, -product) + (a * b_low + a_low * b)
    total, carry = _two_sum(high, product)
    return total, low + (carry + error)


@kernel
def add_to(pair: Floats, step: Floats) -> None:
    """Add plain numbers to a (2, n) array of high and low parts."""
    for j in range(len(step)):
        total, carry = _two_sum(pair[0, j], step[j])
        pair[0, j], pair[1, j] = _two_sum(total, carry + pair[1, j])


@kernel
def _eliminate(pair: Floats, targets: Indices, sources: Indices, factors: Floats) -> None:
    for k in range(len(targets)):
        t, s = targets[k], sources[k]
        for m in range(pair.shape[2]):
            high, low = _multiply_add(
                pair[0, t, m], pair[1, t, m], pair[0, s, m], pair[1, s, m], -factors[k], 0.0
            )
            pair[0, t, m], pair[1, t, m] = _two_sum(high, low)


@kernel
def _monomial_errors(
    X: Floats,
    centre: Floats,
    unit: Floats,
    parents: Indices,
    inputs: Indices,
    rounded: Floats,
    work: Floats,
    low: Floats,
) -> None:
    for i in range(len(X)):
        for k in range(len(parents)):
            a, a_low, u, u_low = 1.0, 0.0, 1.0, 0.0
            if parents[k] >= 0:
                a, a_low = work[0, parents[k]], work[1, parents[k]]
            j = inputs[k]
            if j >= 0:
                u, u_low = _two_sum(X[i, j], -centre[j])
                u, u_low = u / unit[j], u_low / unit[j]
            high, rest = _multiply_add(0.0, 0.0, a, a_low, u, u_low)
            work[0, k], work[1, k] = _two_sum(high, rest)
            low[i, k] = (high - rounded[i, k]) + rest


@kernel
def _residual_moments(
    X: Floats,
    y: Floats,
    weights: Floats,
    index: Indices,
    low: Floats,
    centre: Floats,
    solution: Floats,
    work: Floats,
    residuals: Floats,
    gradient: Floats,
) -> None:
    p = X.shape[1]
    z, z_low, g, g_low = work[0], work[1], work[2], work[3]
    r, r_low = np.empty(_LANES), np.empty(_LANES)
    for start in range(0, len(index), _LANES):
        count = min(_LANES, len(index) - start)
        for i in range(count):
            row = index[start + i]
            r[i], r_low[i], z[0, i] = y[row], 0.0, 1.0
            for j in range(p):
                z[j + 1, i] = X[row, j]
        for j in range(p):
            for i in range(count):
                z[j + 1, i], z_low[j + 1, i] = _two_sum(z[j + 1, i], -centre[j])
            if len(low):
                for i in range(count):
                    z_low[j + 1, i] += low[start + i, j]
        for j in range(p + 1):
            b, b_low = -solution[0, j], -solution[1, j]
            for i in range(count):
                r[i], r_low[i] = _multiply_add(r[i], r_low[i], z[j, i], z_low[j, i], b, b_low)
        for i in range(count):
            high, rest = _two_sum(r[i], r_low[i])
            residuals[start + i] = high
            weight = weights[index[start + i]] if len(weights) else 1.0
            r[i], r_low[i] = _multiply_add(0.0, 0.0, high, rest, weight, 0.0)
        for j in range(p + 1):
            for i in range(count):
                g[j, i], g_low[j, i] = _multiply_add(
                    g[j, i], g_low[j, i], z[j, i], z_low[j, i], r[i], r_low[i]
                )
    for j in range(p + 1):
        high, rest = 0.0, 0.0
        for i in range(_LANES):
            high, carry = _two_sum(high, g[j, i])
            rest += carry + g_low[j, i]
        gradient[0, j], gradient[1, j] = _two_sum(high, rest)

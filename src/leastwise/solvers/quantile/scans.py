"""The compiled loops that visit every row."""

import numpy as np
from numpy.typing import NDArray

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.jit import kernel, vector_kernel

Singles = NDArray[np.float32]

# The size of a tied row's stand-in residual, where a typical target is 1. It vanishes when added
# to any true residual, so it acts as an infinitesimal. Anything below TIED is such a stand-in.
INFINITESIMAL = 2.0**-400
TIED = 2.0**-300


@kernel
def _uniform(key: int) -> float:
    """A fixed pseudo-random number in [0, 1) for each key, by multiplying and folding its bits."""
    bits = np.uint64(key + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@kernel
def _fill_uniform(keys: Indices, out: Floats) -> None:
    for i in range(len(keys)):
        out[i] = _uniform(keys[i])


def tie_breakers(rows: Indices) -> Floats:
    """uᵢ in [−½, ½), which depends on the row's number alone."""
    out = np.empty(len(rows))
    _fill_uniform(rows, out)
    return out - 0.5


def scattered(n: int, count: int) -> Indices:
    """`count` of n rows drawn with replacement, the same at every call, or all if n is no more."""
    if n <= count:
        return np.arange(n)
    return ((tie_breakers(np.arange(n, n + count)) + 0.5) * n).astype(np.intp)


@vector_kernel
def row_norms(block: Floats, offset: Floats, out: Singles) -> None:
    """outᵢ = ‖blockᵢ + offset‖."""
    for i in range(block.shape[0]):
        total = 0.0
        for j in range(block.shape[1]):
            entry = block[i, j] + offset[j]
            total += entry * entry
        out[i] = np.sqrt(total)


@kernel
def score_rows(
    r: Floats, y: Floats, level: float, reach: Singles, tolerance: float, q: float, psi: Floats
) -> int:
    """Turn the products xᵢ·coef in `r` into residuals, set ψᵢ = q − [rᵢ < 0], and count the ties.

    A residual within reachᵢ × tolerance is a tie, and becomes zero.
    """
    ties = 0
    for i in range(len(r)):
        residual = y[i] - level - r[i]
        tied = abs(residual) <= tolerance * reach[i]
        ties += tied
        r[i] = 0.0 if tied else residual
        psi[i] = q - 1.0 if residual < 0.0 else q
    return ties


@kernel
def draw_rows(
    r: Floats,
    reach: Singles,
    emphasis: Singles,
    width: float,
    tied_width: float,
    floor: float,
    keys: Indices,
    rows: Indices,
    chances: Floats,
) -> int:
    """Draw each row with chance min(1, emphasisᵢ reachᵢ² max(floor, width² / rᵢ²)); count them.

    An empty `emphasis` stands for ones.
    """
    count = 0
    for i in range(len(r)):
        closeness = (tied_width if abs(r[i]) < TIED else width) / r[i]
        chance = closeness * closeness  # NaN for a zero width and residual, which takes the floor.
        chance = (chance if chance > floor else floor) * reach[i] * reach[i]
        if len(emphasis):
            chance *= emphasis[i]
        if _uniform(keys[i]) < chance:
            rows[count] = i
            chances[count] = chance if chance < 1.0 else 1.0
            count += 1
    return count

"""An exponential that vectorises, as the library's does not. It is as exact as its argument."""

from typing import Any

import numpy as np
from numba import float64, int64
from numba.core import config
from numba.extending import intrinsic

from leastwise.linalg.arrays import Floats
from leastwise.linalg.jit import step_kernel


@intrinsic
def _from_bits(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(float64))

    return float64(int64), generate


if config.DISABLE_JIT:
    _from_bits = lambda bits: np.int64(bits).view(np.float64)  # noqa: E731


@step_kernel
def exponentiate(values: Floats, count: int) -> None:
    """Replace each of the first values, which lie within ±700, by its exponential."""
    for j in range(count):
        x = values[j]
        power = np.floor(x * 1.4426950408889634 + 0.5)
        t = x - power * 0.6931471805599453
        series = 1 / 39916800 + t * (1 / 479001600)
        series = 1 / 40320 + t * (1 / 362880 + t * (1 / 3628800 + t * series))
        series = 1 / 24 + t * (1 / 120 + t * (1 / 720 + t * (1 / 5040 + t * series)))
        series = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * series)))
        values[j] = series * _from_bits((np.int64(np.int32(power)) + 1023) << 52)

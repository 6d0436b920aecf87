"""BLAS and LAPACK by address, so that they run without the interpreter's lock, and inside kernels.

The kernels here take C-ordered matrices, and work on the leading rows and columns that they name.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.core import config
from numba.extending import get_cython_function_address

from leastwise.linalg.arrays import Floats
from leastwise.linalg.jit import kernel, step_kernel

_PLAIN, _TRANSPOSED, _LOWER = ord("N"), ord("T"), ord("L")


@cache
def routine(library: str, name: str, arguments: int) -> Any:
    """A function of addresses, from SciPy's "blas" or "lapack"."""
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _linked(library: str, name: str, arguments: int) -> Any:
    """By name, as a kernel that held an address could not be cached."""
    function = routine(library, name, arguments)
    if config.DISABLE_JIT:
        return function
    binding.add_symbol(f"leastwise_{name}", ctypes.cast(function, ctypes.c_void_p).value)
    return types.ExternalFunction(f"leastwise_{name}", types.void(*[types.uintp] * arguments))


_gemm, _potrf = _linked("blas", "dgemm", 13), _linked("lapack", "dpotrf", 5)


@kernel
def scratch() -> np.ndarray:
    """Room for the arguments of a call. It holds the numbers 0 and 1, and then any integers."""
    room = np.zeros(16, np.int32)
    room.view(np.float64)[1] = 1.0
    return room


@step_kernel
def multiply(
    a: Floats, b: Floats, c: Floats, inner: int, columns: int, transposed: bool, room: np.ndarray
) -> None:
    """c ← a bᵀ if `transposed`, and c ← c + a b if not, over so many inner terms and columns."""
    room[4], room[5] = _TRANSPOSED if transposed else _PLAIN, _PLAIN
    room[6], room[7], room[8] = columns, len(c), inner
    room[9], room[10], room[11] = b.shape[1], a.shape[1], c.shape[1]
    at = int(room.ctypes.data)
    kept = at if transposed else at + 8
    _gemm(
        at + 16, at + 20, at + 24, at + 28, at + 32, at + 8, b.ctypes.data, at + 36,
        a.ctypes.data, at + 40, kept, c.ctypes.data, at + 44,
    )  # fmt: skip


@kernel
def factor_upper(matrix: Floats, count: int, room: np.ndarray) -> bool:
    """Overwrite the upper triangle with R, where RᵀR is the matrix. False if there is no R."""
    room[4], room[5], room[6] = _LOWER, count, matrix.shape[1]
    at = int(room.ctypes.data)
    _potrf(at + 16, at + 20, matrix.ctypes.data, at + 24, at + 28)
    return room[7] == 0

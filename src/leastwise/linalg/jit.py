"""The one way that scalar loops are compiled.

Numba's cache ignores edits to helpers in other files, so a kernel calls only kernels of its own
file. Each new array layout or dtype compiles a kernel again.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No cache folder is writable.
        return numba.njit(**options)(function)


def kernel(function: Function) -> Function:
    """Compile with strict IEEE arithmetic, as compensated sums need."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """Compile with leave to reorder sums and fuse products, so that reductions vectorise."""
    return _compile(function, fastmath={"reassoc", "contract"})

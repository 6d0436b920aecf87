"""The one way that scalar loops are compiled.

Numba's cache ignores edits to helpers in other files, so a kernel calls only kernels of its own
file. Each new array layout or dtype compiles a kernel again.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


class _Announcer(event.Listener):
    """Says, once, why a first run pauses. Loading a cached kernel is not a compilation."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        ours = str(compilation.data["dispatcher"].py_func.__module__).startswith("leastwise.")
        if ours and not self.announced:
            self.announced = True
            logging.getLogger("leastwise").warning(
                "leastwise is compiling its solvers for this machine, which takes a few seconds."
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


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

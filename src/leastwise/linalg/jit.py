"""The one way that scalar loops are compiled.

Numba's cache ignores edits to helpers in other files, so a kernel calls only kernels of its own
file, and `exponentiate`; clear the cache after editing that. Each new array layout or dtype
compiles a kernel again.
"""

import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache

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


class _MendingCache(FunctionCache):
    """A cache that is dropped if its files are damaged, as a full disk or a crash leaves them."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except (EOFError, pickle.UnpicklingError):
            self.flush()
            return None


def _compile(function: Function, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    compiled: Any = numba.njit(**options)(function)
    if compiled is function:  # NUMBA_DISABLE_JIT is set. Compiled arithmetic warns of nothing.
        return np.errstate(all="ignore")(function)
    with suppress(RuntimeError):  # No cache folder is writable.
        compiled._cache = _MendingCache(function)
    return compiled


def kernel(function: Function) -> Function:
    """Compile with strict IEEE arithmetic, as compensated sums need."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """Compile with leave to reorder sums and fuse products, so that reductions vectorise."""
    return _compile(function, fastmath={"reassoc", "contract"})

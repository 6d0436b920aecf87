"""The one way that scalar loops are compiled.

A kernel may call those that its file imports by name. Each new array layout or dtype compiles a
kernel again.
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
from numba.core.dispatcher import Dispatcher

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
    """A cache that is dropped if its files are damaged, as a full disk or a crash leaves them.

    Numba watches only the kernel's own file, so this adds those of the kernels that it imports.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        kernels: list[Any] = [v for v in function.__globals__.values() if isinstance(v, Dispatcher)]
        imported = [
            own._cache._cache_file._source_stamp
            for own in kernels
            if own.py_func.__module__ != function.__module__
            and isinstance(own._cache, FunctionCache)
        ]
        index: Any = self._cache_file
        index._source_stamp = index._source_stamp, *imported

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


def step_kernel(function: Function) -> Function:
    """Compile a step of an inner loop: into its callers, and counting no references to arrays."""
    return _compile(function, fastmath={"reassoc", "contract"}, forceinline=True, _nrt=False)

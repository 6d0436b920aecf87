"""The thread pool, and the hold that keeps BLAS from competing with it.

We use as many threads as BLAS was allowed when the work began, so `threadpool_limits`,
`OMP_NUM_THREADS` and joblib's workers govern us too.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ContextDecorator, nullcontext
from contextvars import copy_context
from functools import cache, partial
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the libraries are listed)
import threadpoolctl
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas_libraries(per_thread: bool) -> list[Any]:
    """Those whose limit holds for the thread that sets it, or those with one for the process."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return [
        library
        for library in found
        if per_thread
        == (library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp")
    ]


def _set_limit(library: Any, limit: int) -> None:
    """threadpoolctl lets only the first thread to set OpenBLAS's limit change it, until told."""
    library.set_num_threads(limit)
    theirs = getattr(getattr(threadpoolctl, "CONTROLLING_THREAD_OWNERSHIP", None), "count", 0)
    if hasattr(library, "clear_controlling_thread") and theirs <= 0:
        library.clear_controlling_thread()


class _Hold:
    """Some libraries at one thread. It nests, and the last caller to leave restores the limits."""

    def __init__(self, per_thread: bool) -> None:
        self.per_thread, self.holders = per_thread, 0
        self.limits: list[int] = []

    def take(self) -> None:
        if not self.holders:
            self.limits = [
                library.get_num_threads() for library in _blas_libraries(self.per_thread)
            ]
            for library in _blas_libraries(self.per_thread):
                _set_limit(library, 1)
        self.holders += 1

    def release(self) -> None:
        self.holders = max(self.holders - 1, 0)
        if not self.holders:
            for library, limit in zip(_blas_libraries(self.per_thread), self.limits, strict=False):
                if (
                    limit != 1 and library.get_num_threads() == 1
                ):  # Else other code has set it since.
                    _set_limit(library, limit)


class _ThreadHold(_Hold, threading.local):
    """A hold that each thread has its own of."""


class _SerialBlas(ContextDecorator):
    """The context in which BLAS runs on one thread."""

    def __init__(self) -> None:
        self._lock, self._shared, self._own = threading.Lock(), _Hold(False), _ThreadHold(True)

    def __enter__(self) -> None:
        with self._lock:
            self._shared.take()
        self._own.take()

    def __exit__(self, *exception: object) -> None:
        self._own.release()
        with self._lock:
            self._shared.release()

    def allowed_threads(self) -> int:
        with self:
            return min(self._shared.limits + self._own.limits, default=0) or _asked_threads()

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        if self._shared.holders:
            self._shared.holders = 1
            self._shared.release()


def _asked_threads() -> int:
    """For a library that threadpoolctl cannot see, such as Apple's Accelerate."""
    asked = (os.environ.get(name, "") for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"))
    return next((int(n) for n in asked if n.isdecimal() and int(n)), os.cpu_count() or 1)


serial_blas = _SerialBlas()
_this_thread = threading.local()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="leastwise")


if hasattr(os, "register_at_fork"):  # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=serial_blas.after_fork)


def thread_count() -> int:
    """How many threads `parallel_map` would use from here: one inside another `parallel_map`."""
    return 1 if getattr(_this_thread, "busy", False) else serial_blas.allowed_threads()


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]`, shared between this thread and the pool."""
    tasks = list(items)
    threads = min(len(tasks), thread_count()) if len(tasks) > 1 else 1
    if threads == 1:
        return [function(task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    waiting = iter(range(len(tasks)))

    def work() -> None:
        _this_thread.busy = True
        try:
            for position in waiting:
                results[position] = function(tasks[position])
        finally:
            _this_thread.busy = False
            for _ in waiting:  # After an error or Ctrl-C, leave nothing for the other threads.
                pass

    settings = _callers_settings()

    def help_with_work() -> None:
        with serial_blas, settings():
            work()

    with serial_blas:
        helpers = [_pool().submit(copy_context().run, help_with_work) for _ in range(threads - 1)]
        try:
            work()
        finally:
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
        for helper in started:
            helper.result()
    return results


def _callers_settings() -> Callable[[], AbstractContextManager[Any]]:
    """scikit-learn keeps its settings for each thread, and a user's transformer runs on ours."""
    library: Any = sys.modules.get("sklearn")
    if not hasattr(library, "config_context"):
        return nullcontext
    return partial(library.config_context, **library.get_config())


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into near-equal slices of at most `size`."""
    count = -(-length // max(size, 1))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]

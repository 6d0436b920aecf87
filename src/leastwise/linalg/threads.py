"""The thread pool, and the hold that keeps BLAS from competing with it.

We use as many threads as BLAS was allowed when the work began, so `threadpool_limits`,
`OMP_NUM_THREADS` and joblib's workers govern us too.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ContextDecorator
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the libraries are listed)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread. It nests, and the last caller to leave restores the limits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limits: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limits = [library.get_num_threads() for library in _blas_libraries()]
                for library in _blas_libraries():
                    library.set_num_threads(1)
            self._holders += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders = max(self._holders - 1, 0)
            if not self._holders:
                self._restore()

    def _restore(self) -> None:
        for library, limit in zip(_blas_libraries(), self._limits, strict=False):
            library.set_num_threads(limit)

    def allowed_threads(self) -> int:
        with self:
            return min(self._limits, default=os.cpu_count() or 1)

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        if self._holders:
            self._holders = 0
            self._restore()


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

    with serial_blas:
        helpers = [_pool().submit(work) for _ in range(threads - 1)]
        try:
            work()
        finally:
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
        for helper in started:
            helper.result()
    return results


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into near-equal slices of at most `size`."""
    count = -(-length // max(size, 1))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]

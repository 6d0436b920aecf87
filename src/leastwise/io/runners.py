"""Where the partitions are read: on this machine's threads, or on a Dask cluster."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from leastwise.errors import InputError
from leastwise.linalg.threads import parallel_map

CONNECT_SECONDS = 15
IDLE_SECONDS = 120  # How long a cluster may be without workers.
_QUEUED_PER_THREAD = 4


class Runner:
    """The runner of tasks on this machine."""

    remote = False

    def map(
        self,
        function: Callable[..., Any],
        items: Sequence[Any],
        needs: Sequence[Any] | None = None,
        at_once: int = 4,
    ) -> Iterator[Any]:
        """function(item) for each item, in order, with few results waiting at any time.

        For an item that `needs` a Dask object, it is function(item, that object computed).
        """

        def run(k: int) -> Any:
            if needs is None or needs[k] is None:
                return function(items[k])
            return function(items[k], needs[k].compute(scheduler="synchronous"))

        for start in range(0, len(items), at_once):
            yield from parallel_map(run, range(len(items))[start : start + at_once])


class DaskRunner(Runner):
    """A cluster. Dask places the tasks, and runs again those that a lost worker held."""

    remote = True

    def __init__(self, client: Any) -> None:
        from importlib.metadata import PackageNotFoundError, version

        self.client = client
        with _cluster_errors():
            try:
                theirs = self._result(client.submit(version, "leastwise", pure=False))
            except PackageNotFoundError:
                theirs = "none"
        if theirs != (ours := version("leastwise")):
            raise InputError(
                f"The Dask workers need leastwise {ours}, and have {theirs}. Install it on them "
                "and on the scheduler."
            )

    def map(
        self,
        function: Callable[..., Any],
        items: Sequence[Any],
        needs: Sequence[Any] | None = None,
        at_once: int = 4,
    ) -> Iterator[Any]:
        if not self.remote:
            yield from super().map(function, items, needs, at_once)
            return
        from dask import delayed

        def opaque(value: Any) -> Any:  # Dask would otherwise search it for tasks, and hash it.
            return delayed(_Sealed(value), traverse=False, pure=False)

        waiting: deque[Any] = deque()
        with _cluster_errors():
            size = _QUEUED_PER_THREAD * max(sum(self.client.nthreads().values()), 1)
            try:
                for start in range(0, len(items), size):
                    shared, tasks = opaque(function), []
                    for k in range(start, min(start + size, len(items))):
                        inputs = [] if needs is None or needs[k] is None else [needs[k]]
                        tasks.append(delayed(_leastwise)(shared, opaque(items[k]), *inputs))
                    waiting.extend(self.client.compute(tasks))
                    while len(waiting) > (size if start + size < len(items) else 0):
                        yield self._result(waiting[0])
                        waiting.popleft()
            finally:
                if waiting and self.client.status == "running":
                    with suppress(OSError):
                        self.client.cancel(list(waiting))

    def _result(self, future: Any) -> Any:
        last_seen = time.monotonic()
        while True:
            try:
                return future.result(timeout=1)
            except OSError as error:  # A TimeoutError is one too.
                if future.status == "error":
                    raise InputError(
                        f"A task failed on a Dask worker: {future.exception()}. Check that every "
                        "worker sees the files, under the same paths."
                    ) from error
                if not isinstance(error, TimeoutError):
                    raise
            if self.client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > IDLE_SECONDS:
                raise InputError(
                    f"The Dask cluster has had no worker for {IDLE_SECONDS} seconds. Start some, "
                    "or leave out --scheduler."
                )


class _Sealed:
    def __init__(self, value: Any) -> None:
        self.value = value


def _leastwise(function: _Sealed, item: _Sealed, *inputs: Any) -> Any:
    """Dask's dashboard shows the tasks under this name."""
    return function.value(item.value, *inputs)


@contextmanager
def _cluster_errors() -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker as error:
        raise InputError(
            "Several Dask workers died on the same partition. Give each worker thread more memory."
        ) from error
    except (CancelledError, OSError) as error:
        raise InputError(f"The Dask cluster stopped answering: {error}") from error


@contextmanager
def connect(scheduler: Any, source: Any = None) -> Iterator[Runner]:
    """`scheduler` is an address, a Dask client or None. A Dask frame uses the current client."""
    if scheduler is None and hasattr(source, "to_delayed") and "distributed" in sys.modules:
        with suppress(ValueError):  # There is none.
            scheduler = sys.modules["distributed"].default_client()
    if scheduler is None:
        yield Runner()
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs the extra leastwise[dask]. "
            'In a clone of leastwise, run: pip install ".[dask]"'
        ) from error
    if isinstance(scheduler, Client):
        yield DaskRunner(scheduler)
        return
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(f"--scheduler takes an address or a Dask client, not {scheduler!r}.")
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler!r}: {error}. Check the address, which "
            "looks like tcp://host:8786."
        ) from error
    try:
        yield (runner := DaskRunner(client))
        runner.remote = False  # The result may read the table again, and will do so here.
    finally:
        client.close()

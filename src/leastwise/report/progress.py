"""A progress bar that also passes Ctrl-C on to the working threads."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from leastwise.io.passes import Progress
from leastwise.report.terminal import console


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on standard error, if that is a terminal, from the first stage that is reported."""
    parts = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    hidden = not sys.stderr.isatty()
    out = console(messages=True)
    bar = Bar(*parts, console=out, transient=True, redirect_stdout=False, disable=hidden)
    task = bar.add_task("Starting", total=None)

    interrupted = threading.Event()

    def interrupt(*_: object) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    def report(stage: str, done: int, total: int) -> None:
        if interrupted.is_set():  # Ctrl-C reaches only the main thread, which waits for the rest.
            raise KeyboardInterrupt
        # Rich's clock stops for good once a task is complete.
        bar.update(task, description=stage, completed=done, total=max(total, done + 1))
        if not hidden:
            bar.start() if stage else bar.stop()

    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if watching := usual and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield report
    finally:
        if watching:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if not hidden:
            bar.stop()

"""Results as terminal text. Nothing from the user is ever read as markup."""

import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import StringIO
from itertools import groupby
from typing import TYPE_CHECKING, Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from leastwise.text import number, printable

if TYPE_CHECKING:
    import polars as pl

    from leastwise.workflow.options import Progress as Reporter
    from leastwise.workflow.outcome import Outcome

_PIPE_WIDTH = 200
_GAP = 3  # between a table's columns
_FOLDED_WIDTH = 20  # the least that a column of words may be wrapped to
_SCORE_NAMES = {
    "n": "rows",
    "mse": "MSE",
    "rmse": "RMSE",
    "mae": "MAE",
    "median_absolute_error": "median absolute error",
    "r2": "R²",
}


def console(*, messages: bool = False) -> Console:
    """Standard output for results, or standard error for messages."""
    stream = sys.stderr if messages else sys.stdout
    width = None if stream.isatty() else _PIPE_WIDTH
    return Console(file=stream, width=width, markup=False, highlight=False, emoji=False)


def say(out: Console, text: str, label: str = "", style: str = "") -> None:
    """One paragraph. In a pipe it stays on one line."""
    line = Text.assemble(
        (f"{label}: " if label else "", style), (printable(text), "" if label else style)
    )
    out.print(line, soft_wrap=not out.is_terminal)


def show_messages(notes: Iterable[str] = (), warnings: Iterable[str] = ()) -> None:
    _show_messages(console(messages=True), notes, warnings)


def show_comparison(out: Console, outcome: "Outcome") -> None:
    _show_columns(out, outcome)
    validation = outcome.validation
    say(
        out,
        f"{validation['candidates']:,} candidates, scored on {validation['rows_searched']:,} rows "
        "in "
        f"{validation['description']}.",
        "Validation",
        "bold",
    )
    out.print()
    _show_ranking(out, outcome)
    out.print()
    if outcome.test:
        show_scores(out, outcome.test, "test set")
        out.print()
    say(out, " ".join(outcome.verdict), style="bold")


def comparison_text(outcome: "Outcome") -> str:
    out = Console(file=(text := StringIO()), width=110, force_jupyter=False, color_system=None)
    show_comparison(out, outcome)
    _show_messages(out, outcome.notes, outcome.warnings)
    return text.getvalue().rstrip()


def show_scores(out: Console, scores: Mapping[str, float], title: str) -> None:
    rows = [[name, number(scores[key], 5)] for key, name in _SCORE_NAMES.items()]
    rows.append([f"covered by {100 * scores['level']:g}% intervals", f"{scores['coverage']:.1%}"])
    out.print(_table([title, "value"], rows, left=[0]))


def show_frame(out: Console, frame: "pl.DataFrame") -> None:
    """Any tidy table, without its empty columns.

    One too wide for a terminal is shown in parts, which each repeat the first column.
    """
    first, *others = [column for column in frame if column.null_count() < len(frame)] or [
        frame[:, 0]
    ]
    cells = {column.name: [_cell(value) for value in column] for column in (first, *others)}

    def width(column: "pl.Series") -> int:
        texts = column.name, *cells[column.name]
        return max(cell_len(printable(text)) for text in texts) + _GAP

    parts, used = [[first]], width(first)
    for column in others:
        is_last_words = column is others[-1] and not column.dtype.is_numeric()
        needed = min(width(column), _FOLDED_WIDTH) if is_last_words else width(column)
        if out.is_terminal and len(parts[-1]) > 1 and used + needed > out.width + _GAP:
            parts.append([first])
            used = width(first)
        parts[-1].append(column)
        used += width(column)

    for part in parts:
        rows: Iterable[Sequence[str]] = zip(*(cells[column.name] for column in part), strict=True)
        if len(parts) > 1:
            rows = (row for row in rows if any(row[1:]))
        left = [place for place, column in enumerate(part) if not column.dtype.is_numeric()]
        table = _table([column.name.replace("_", " ") for column in part], rows, left)
        for place, shown in enumerate(table.columns):
            shown.no_wrap = place not in left[-1:]
        if not out.is_terminal:
            table.width = sum(map(width, part)) - _GAP
        if part is not parts[0]:
            out.print()
        out.print(table, crop=False)


@contextmanager
def progress_bar() -> Iterator["Reporter"]:
    """A bar on standard error, if that is a terminal, from the first stage that is reported."""
    parts = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    hidden = not sys.stderr.isatty()
    out = console(messages=True)
    bar = Progress(*parts, console=out, transient=True, redirect_stdout=False, disable=hidden)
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


def _show_messages(out: Console, notes: Iterable[str], warnings: Iterable[str]) -> None:
    for note in notes:
        say(out, note, "Note", "cyan")
    for warning in warnings:
        say(out, warning, "Warning", "bold yellow")


def _show_columns(out: Console, outcome: "Outcome") -> None:
    """Columns with the same role and reason share an entry."""
    order = ["target", "number", "category", "date", "weight", "group", "identifier", "ignored"]
    columns = sorted(outcome.best.plan.columns, key=lambda column: order.index(column.role))
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for role, members in groupby(columns, lambda column: column.role):
        names: dict[str, list[str]] = {}
        for column in members:
            names.setdefault(printable(column.reason), []).append(printable(column.name))
        entries = (
            Text.assemble(", ".join(same), (f" ({why})", "dim")) for why, same in names.items()
        )
        grid.add_row(role, Text("; ").join(entries))
    out.print(grid)
    out.print()


def _show_ranking(out: Console, outcome: "Outcome") -> None:
    metric, rows = outcome.options.metric, []
    other = "mae" if metric == "rmse" else "rmse"
    for row in outcome.ranking.iter_rows(named=True):
        features = "" if row["features"] == "none" else row["features"]
        rows.append(
            [
                row["method"],
                features + (", log target" if row["log_target"] else ""),
                number(row[metric]),
                number(row["std_error"], 2),
                number(row[other]),
                "–" if row["r2"] is None else f"{row['r2']:.3f}",
                "chosen" if row["chosen"] else "tied" if row["tied"] else "",
            ]
        )
    table = _table(
        ["method", "features", metric.upper(), "±", other.upper(), "R²", ""], rows, [0, 1, 6]
    )
    table.rows[0].style = "bold green"
    out.print(table)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        table.add_column(
            Text(printable(name)), justify="left" if place in left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return number(value)
    text = "" if value is None else f"{value:,}" if type(value) is int else str(value)
    return text if len(text) <= 60 else text[:59] + "…"

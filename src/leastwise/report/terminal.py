"""Text and tables in a terminal. Nothing from the user is ever read as markup."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from leastwise.text import number, printable

if TYPE_CHECKING:
    import polars as pl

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


def show_scores(out: Console, scores: Mapping[str, float], title: str) -> None:
    rows = [[name, number(scores[key], 5)] for key, name in _SCORE_NAMES.items()]
    rows += [["mean deviance", number(scores["deviance"], 5)]] if "deviance" in scores else []
    rows.append([f"covered by {100 * scores['level']:g}% intervals", f"{scores['coverage']:.1%}"])
    out.print(text_table([title, "value"], rows, left=[0]))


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
        table = text_table([column.name.replace("_", " ") for column in part], rows, left)
        for place, shown in enumerate(table.columns):
            shown.no_wrap = place not in left[-1:]
        if not out.is_terminal:
            table.width = sum(map(width, part)) - _GAP
        if part is not parts[0]:
            out.print()
        out.print(table, crop=False)


def show_messages(
    notes: Iterable[object] = (), warnings: Iterable[object] = (), out: Console | None = None
) -> None:
    """On standard error, unless another console is given."""
    out = out or console(messages=True)
    for note in notes:
        say(out, str(note), "Note", "cyan")
    for warning in warnings:
        say(out, str(warning), "Warning", "bold yellow")


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int]) -> Table:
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

"""What `summary()` returns: tidy tables that print well."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import polars as pl

from leastwise.text import number, printable

INTERCEPT = "(intercept)"
_MOST_LINES = 60


@dataclass(frozen=True, repr=False)
class Summary:
    """A fitted model, described in the user's units.

    Attributes
    ----------
    table
        One row per term, the intercept first. A null is a value that is not determined.
    effects
        One row per input, the strongest first, in standard deviations of the target.
    statistics
        Figures for the whole fit, by name.
    notes
        What to know before relying on the table.
    rows
        Each training row's fitted value, for a method with coefficients. Least squares and
        generalised linear models add its leverage and Cook's distance.
    path
        Ridge and LASSO only; the fit at each penalty.
    """

    title: str
    table: pl.DataFrame
    effects: pl.DataFrame
    statistics: dict[str, float]
    notes: tuple[str, ...] = ()
    rows: pl.DataFrame | None = None
    path: pl.DataFrame | None = None

    def __repr__(self) -> str:
        blocks = [self.title]
        for grid in self._grids():
            widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
            blocks.append("\n".join(_aligned(line, widths) for line in grid))
        return "\n\n".join([*blocks, *(f"Note: {printable(note)}" for note in self.notes)])

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        tables = [
            f"<table><thead>{row(header, 'th')}</thead>"
            f"<tbody>{''.join(row(line, 'td') for line in lines)}</tbody></table>"
            for header, *lines in self._grids()
        ]
        notes = [f"<p>{escape(note)}</p>" for note in self.notes]
        return f"<div><h4>{escape(self.title)}</h4>{''.join(tables + notes)}</div>"

    def _grids(self) -> list[list[list[str]]]:
        figures = [[name, number(value, 6)] for name, value in self.statistics.items()]
        grids = [[["statistic", "value"], *figures], _cells(self.table)]
        terms = set(self.table["term"]) - {INTERCEPT}
        return grids if terms == set(self.effects["input"]) else [*grids, _cells(self.effects)]


def tidy(**columns: Any) -> pl.DataFrame:
    """A frame in which NaN is null."""
    return pl.DataFrame(columns).fill_nan(None)


def _cells(frame: pl.DataFrame) -> list[list[str]]:
    shown = frame.select(column for column in frame if column.null_count() < len(frame))
    lines = [
        [printable(cell) if isinstance(cell, str) else number(cell, 5) for cell in line]
        for line in shown.head(_MOST_LINES).iter_rows()
    ]
    if len(frame) > _MOST_LINES:
        lines.append([f"… and {len(frame) - _MOST_LINES:,} more", *[""] * (shown.width - 1)])
    return [shown.columns, *lines]


def _aligned(line: Sequence[str], widths: Sequence[int]) -> str:
    rest = (cell.rjust(width) for cell, width in zip(line[1:], widths[1:], strict=True))
    return "  ".join([line[0].ljust(widths[0]), *rest]).rstrip()

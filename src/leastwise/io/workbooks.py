"""A sheet of an Excel or OpenDocument workbook as cells of text."""

import io
import re
import zipfile
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from leastwise.io.failures import format_errors
from leastwise.io.layout import HEAD_ROWS, find_layout
from leastwise.io.limits import check_width
from leastwise.io.names import find_name
from leastwise.io.numbers import NO_VALUE, UNCALCULATED
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import Gaps, ReadOptions, Table
from leastwise.io.trimming import apply_layout
from leastwise.notes import Note

_ERRORS = [
    word.upper() for word in NO_VALUE if word.startswith("#") and word != UNCALCULATED.lower()
]
_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c [^>]*?)\bt="e"')
_BARE_FORMULA = re.compile(
    rb'<c (r="\w+")(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_DAY_ZERO, _CLOCK_DAYS = datetime(1899, 12, 31), 59  # Excel's calendar is wrong from the next.
_CHOSEN = "Read the sheet {sheet:quoted} of {sheets:quoted}; --sheet chooses another."
_MERGED = "Cells that are merged down a column give their value to each of their rows."
_FAILED = "Column {column}: these errors are read as missing: {rows}."
_NO_VALUES = (
    "Column {column}: formulas that were saved without their values are read as missing, in "
    "{rows}. Open the workbook in a spreadsheet, and save it again."
)


def read_workbook(
    data: Path | bytes, name: str, options: ReadOptions, like: ColumnPlan | None, gaps: Gaps
) -> Table:
    import python_calamine as calamine

    with format_errors(name, "a workbook"):
        content = _with_errors_as_text(data if isinstance(data, bytes) else data.read_bytes())
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        shown = calamine.SheetVisibleEnum.Visible
        tables = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        choices = [s.name for s in sorted(tables, key=lambda sheet: sheet.visible != shown)]
        if options.sheet is not None:
            choices = [_named_sheet(str(options.sheet), book.sheet_names, name)]
        load = partial(book.get_sheet_by_name, load_merged_cells=_has_merges(content))
        sheet = next((s for s in map(load, choices) if min(s.width, s.height) > 1), None)
        sheet = sheet or load(choices[0])
        check_width(sheet.width, name)
        rows = sheet.to_python(skip_empty_area=False)
    notes = [Note(_CHOSEN, sheet=sheet.name, sheets=tuple(book.sheet_names))] * (len(choices) > 1)
    notes += [Note(_MERGED)] * _fill_merged(rows, sheet.merged_cell_ranges or [])
    decimal = options.decimal or "."
    columns = [_as_cells(column, decimal) for column in zip(*rows, strict=True)]
    frame = pl.DataFrame([cells.alias(str(j)) for j, cells in enumerate(columns)])
    top = frame.slice(options.skip, HEAD_ROWS).iter_rows()
    head = [(line, [c or "" for c in cells]) for line, cells in enumerate(top, options.skip + 1)]
    layout = find_layout(head, name, options, like)
    lines = np.arange(layout.first_line, frame.height + 1)
    table = Table(frame.slice(layout.first_line - 1), name, tuple(notes), lines, options=options)
    return _without_errors(apply_layout(table, layout, gaps))


def _named_sheet(wanted: str, sheets: list[str], source: str) -> str:
    by_position = {str(position): sheet for position, sheet in enumerate(sheets, 1)}
    wanted = wanted if wanted in sheets else by_position.get(wanted, wanted)
    return find_name(wanted, sheets, "--sheet", source, "sheet")


def _has_merges(content: bytes) -> bool:
    """Whether the reader can list merged cells, as it cannot for OpenDocument."""
    return b"opendocument" not in content[:100]


def _with_errors_as_text(content: bytes) -> bytes:
    """The reader takes an error, or a formula without a value, for an empty cell or refuses it."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        changed: dict[str, bytes] = {}
        for part in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, book.namelist()):
            text = sheet = book.read(part)
            if b't="e"' in sheet:
                text = _ERROR_CELL.sub(rb'\1t="str"', text)
            if b"<f" in sheet:
                text = _BARE_FORMULA.sub(
                    rb'<c \1 t="str"><v>%b</v></c>' % UNCALCULATED.encode(), text
                )
            changed |= {part: text} if text != sheet else {}
        if not changed:
            return content
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as out:
            for part in book.namelist():
                out.writestr(part, changed.get(part) or book.read(part))
    return copy.getvalue()


def _fill_merged(rows: list[list[Any]], ranges: list[Any]) -> bool:
    """Whether any were filled. Those merged across a row are titles, and stay one cell."""
    filled = False
    for (top, left), (bottom, right) in ranges:
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left], filled = rows[top][left], True
    return filled


def _as_cells(values: tuple[Any, ...], decimal: str) -> pl.Series:
    """With all of each number's digits. A trailing zero keeps 1.234 from looking like thousands."""
    numbers = pl.Series([v if type(v) is float else None for v in values], dtype=pl.Float64)
    digits = numbers.cast(pl.String).str.strip_suffix(".0")
    digits = digits.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0").str.replace(
        ".", decimal, literal=True
    )
    others = pl.Series([None if type(v) is float else _as_text(v) for v in values], dtype=pl.String)
    return digits.fill_null(others.str.strip_chars()).replace("", None)


def _as_text(value: Any) -> str:
    if isinstance(value, datetime) and 0 <= (value - _DAY_ZERO).days <= _CLOCK_DAYS:
        value -= _DAY_ZERO  # Hours past 24, in a format that shows only the clock.
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
        sign = "-" * (value < timedelta())
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(
            ".000"
        )
    return str(value).lower() if isinstance(value, bool) else str(value)


def _without_errors(table: Table) -> Table:
    for cells in table.frame:
        for kind, words in (_FAILED, _ERRORS), (_NO_VALUES, [UNCALCULATED]):
            if (failed := cells.is_in(words).fill_null(False)).any():
                note = Note(
                    kind, cells.name, rows=table.cite(cells if kind == _FAILED else None, failed)
                )
                cells = cells.set(failed, None)
                table = replace(table.noting(note), frame=table.frame.with_columns(cells))
    return table

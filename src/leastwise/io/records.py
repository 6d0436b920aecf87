"""Text as rows of cells, by the csv module, which forgives much and knows its line."""

import csv
import io
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.io.layout import Record
from leastwise.io.numbers import looks_numeric
from leastwise.io.table import Gaps, Table
from leastwise.notes import SHOWN_ROWS, Cited, Note
from leastwise.text import quote

_DECORATION = re.compile(r"(?:```\w*|(?=.*[-=]{3})[-=|:+ ]+|sep=.|\x1a)\n?")
_SHORT = (
    "{rows.count:,} of the rows end early (the first is {rows.places[0]}); their last cells are "
    "read as missing."
)
_END = "\x1e"
_NO_SEPARATOR = "\x1f"
_DITTO = (
    "{place}: a lone quotation mark, such as a ditto mark, would merge this cell with those up to "
    "the next one. Write the value out in its place."
)
_LIMIT_LOCK = threading.Lock()


def read_records(
    text: str, separator: str, source: str, skip: int = 0, above: int = 0
) -> Iterator[Record]:
    """Each row's trimmed cells. A blank line has none. `above` lines precede the text."""
    lines: Iterable[str] = islice(io.StringIO(text, newline=None), skip, None)
    lines = ("\n" if _DECORATION.fullmatch(line) else line for line in lines)
    if separator == " ":
        lines = (re.sub(r"^#\s", "", line.replace("\t", " ")).strip() + "\n" for line in lines)
    reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    line = first = above + skip + 1
    try:
        while (cells := _next_row(reader, len(text) + 2)) is not None:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise csv.Error("a quotation mark is never closed")
            several = first + reader.line_num > line + 1
            if several and any(is_merged(cell, separator, len(cells)) for cell in cells):
                raise InputError(_DITTO.format(place=f"{source}, line {line}"))
            yield line, [cell.strip() for cell in cells]
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: {error}. Check its quotation marks.") from error


def _next_row(reader: Iterator[list[str]], longest: int) -> list[str] | None:
    """The csv module's limit on a cell is the whole process's, so it is lifted only for a row."""
    with _LIMIT_LOCK:
        usual = csv.field_size_limit(min(longest, 2**31 - 1))
        try:
            return next(reader, None)
        finally:
            csv.field_size_limit(usual)


def is_merged(cell: str, separator: str, width: int) -> bool:
    """Whether a cell is the rows that lay between two lone quotation marks, such as ditto marks."""
    lines = cell.count("\n")
    edges = separator + "\n"
    return (
        bool(lines)
        and cell[0] in edges
        and cell[-1] in edges
        and cell.count(separator) > (lines - 1) * (width - 1)
    )


def find_separator(text: str, source: str, skip: int) -> str:
    """The character that splits the most rows, and splits them the most evenly."""
    if declared := re.match(r'"?sep=(.)"?[\r\n]', text):
        return declared[1]

    def split(separator: str) -> list[list[str]]:
        found: list[list[str]] = []
        with suppress(InputError):  # the rows before a stray quotation mark still count
            records = islice(read_records(text, separator, source, skip), 50)
            found.extend(cells for _, cells in records if cells)
        return found

    def score(separator: str) -> tuple[int, int]:
        counts = Counter(len(cells) for cells in rows[separator] if len(cells) > 1)
        return counts.total() + max(counts.values(), default=0), counts.total()

    rows = {separator: split(separator) for separator in "\t;|, "}
    best = max("\t;|,", key=score)
    spaced = rows[" "]
    if not spaced:
        return best
    # Commas that only occur inside numbers may be decimal marks.
    in_numbers = all(looks_numeric(cell) for cell in spaced[-1] if best in cell)
    if 2 * score(best)[1] > len(rows[best]) and not in_numbers:
        return best
    if score(" ") > score(best) and 2 * score(" ")[1] > len(spaced):
        lone_header = len(spaced[0]) == 1 and len(spaced) > 1 and len(spaced[-1]) == 2
        if not (lone_header and not looks_numeric(spaced[-1][-1])):
            return " "
    first = rows[best][0] if rows[best] else []
    single = len(first) == 1 and all(len(row) == 1 and looks_numeric(row[0]) for row in spaced[1:])
    return _NO_SEPARATOR if single or 2 * score(best)[1] <= len(rows[best]) else best


def gather(
    records: Iterable[Record],
    table: Table,
    width: int,
    gaps: Gaps,
    final: bool = True,
    cut: bool = False,
) -> Table:
    """Rows of cells as a frame of text. `cut` says that the file's last line has no end."""
    lines, short = [], []

    def rows() -> Iterator[list[str]]:
        blanks: list[int] = []
        cells: list[str] = []
        for line, cells in records:
            if not cells or (cells == [""] and width > 1):
                blanks.append(line)
                continue
            if gaps and width == 1:  # with one column, a blank line is a missing value
                lines.extend(blanks)
                yield from [[""]] * len(blanks)
            blanks.clear()
            if any(cells[width:]) or (table.separator == " " and 1 < len(cells) < width):
                raise InputError(
                    f"{table.source}, line {line}: {len(cells)} cells where the table has {width} "
                    f"columns. Quote any cell that holds {quote(table.separator)} and write NA "
                    "for a gap, or pass --separator or --skip."
                )
            if len(cells) < width and table.separator in cells:
                raise InputError(_DITTO.format(place=f"{table.source}, line {line}"))
            if len(cells) < width and any(cells[1:]):
                short.append(line)
            lines.append(line)
            yield cells[:width] + [""] * (width - len(cells))
        if gaps and width == 1 and not final:
            lines.extend(blanks)
            yield from [[""]] * len(blanks)
        is_data = cells and (len(cells) > 1 or looks_numeric(cells[0]))
        if cut and is_data and len(cells) < width and short in ([], [line]):
            raise InputError(
                f"{table.source}, line {line}: the file ends after {len(cells)} of {width} cells, "
                "so it seems to be cut short. Copy it again, or remove that line."
            )

    remaining = rows()
    schema = {str(j): pl.String for j in range(width)}
    parts = [pl.DataFrame(schema=schema)]
    while batch := list(islice(remaining, 1 + 500_000 // max(width, 1))):
        parts.append(pl.DataFrame(list(zip(*batch, strict=True)), schema=schema, orient="col"))
    frame = pl.concat(parts).select(pl.all().replace("", None))
    if short:
        places = tuple(f"line {line}" for line in short[:SHOWN_ROWS])
        table = table.noting(Note(_SHORT, rows=Cited(len(short), places)))
    return replace(table, frame=frame, lines=np.array(lines, dtype=np.intp))

"""Finding the table in a sheet of cells: titles, header, units, empty rows, footnotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.io.names import distinct_names, name_key, positional_names
from leastwise.io.numbers import NO_VALUE, looks_numeric
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import ReadOptions, Table
from leastwise.notes import Note

Record = tuple[int, list[str]]  # a line number and that line's trimmed cells
HEAD_ROWS = 200
_UNIT = re.compile(r"[(\[].*[)\]]|[$€£¥%]|°.|[kmc]?[gm][²³23]?|m?s|USD|EUR|\w{1,3}/\w{2,3}")


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    first_line: int  # of the data
    notes: tuple[Note, ...]


def find_layout(
    head: Sequence[Record], source: str, options: ReadOptions, like: ColumnPlan | None
) -> Layout:
    """Judge the first rows by the later ones: a header has words where they have numbers."""
    rows = [(line, cells) for line, cells in head if any(cells) and line > options.skip]
    if not rows:
        raise InputError(f"{source} is empty.")
    body = [cells for _, cells in rows[len(rows) // 2 :][: max(3, 5000 // len(rows[-1][1]))]]
    columns = [
        [cells[j] for cells in body if j < len(cells) and cells[j]]
        for j in range(max(map(len, body)))
    ]
    width = sum(map(bool, columns))
    numeric = [
        j
        for j, cells in enumerate(columns)
        if 2 * sum(map(_is_value, cells)) > sum(cell.lower() not in NO_VALUE for cell in cells)
    ]
    absent = {*NO_VALUE, *map(str.lower, options.missing)}

    def tally(row: int) -> tuple[int, int]:
        """How many words and how many numbers the row has in the columns of numbers."""
        cells = rows[row][1] if row < len(rows) else []
        found = [cells[j] for j in numeric if j < len(cells) and cells[j].lower() not in absent]
        numbers = sum(map(_is_value, found))
        return len(found) - numbers, numbers

    def variety(row: int) -> int:
        return len(set(rows[row][1]) - {""})

    def is_full(row: int) -> bool:
        cells = rows[row][1]
        filled = sum(map(bool, cells))
        return 3 * filled >= 2 * width or (filled == width - 1 and not cells[0])

    top = range(min(len(rows), 50))
    wanted = {name_key(column.name) for column in like.columns} if like else set()
    matches = [len(wanted & set(map(name_key, rows[row][1]))) if wanted else 0 for row in top]
    named = options.header
    if named is not False and 2 * max(matches) > min(len(wanted), width):
        start, named = matches.index(max(matches)), True
    elif options.skip:
        start = 0
    else:
        # Without a header, a first row with gaps is still data; a title has no numbers.
        start = next((row for row in top if is_full(row)), 0)
        if not tally(start)[0] and named is not True:
            while start and tally(start - 1)[1] and not tally(start - 1)[0]:
                start -= 1
        # A later row of words is the header if what lies above it is narrower or set apart.
        for row in top[start + 1 : start + 12] if named is not False else ():
            words, numbers = tally(row)
            if not (is_full(row) and words and not numbers and tally(row + 1)[1]):
                continue
            apart = rows[row][0] > rows[row - 1][0] + 1 or rows[row - 1][1][0].startswith("# ")
            narrower = all(not any(cells[width - 1 :]) for _, cells in rows[start:row])
            grouping = row == start + 1 and variety(row) > variety(start) + (not rows[start][1][0])
            if narrower or grouping or (apart and variety(row) >= max(variety(start), width)):
                start = row
    if named is None:
        named = not numeric or tally(start)[0] > 0 or _is_numbered_header(rows[start:])

    notes = []
    if start:
        above = tuple(" ".join(filter(None, cells)) for _, cells in rows[:start])
        notes.append(Note("Skipped the text above the table: {text:quoted 2}.", text=above))
    if not named:
        return Layout(None, rows[start][0], tuple(notes))
    last = start
    if start + 2 < len(rows) and not tally(start + 1)[1]:
        units = tuple(filter(None, rows[start + 1][1]))
        others = [cell for j, cell in enumerate(rows[start + 1][1]) if j not in numeric]
        is_row = any(cell.lower() not in absent and cell[0] not in "([" for cell in others)
        bare = tally(start + 1)[0] > 1 or (set(units) == {"-"} and width > 1)
        if (bare and not is_row) or any(
            _UNIT.fullmatch(rows[start + 1][1][j]) for j in numeric if j < len(rows[start + 1][1])
        ):
            last += 1
            notes.append(Note("Skipped the units below the header: {units:quoted 4}.", units=units))
    header = rows[start][1]
    header = [re.sub(r"^# (?=\S+$)", "", header[0]), *header[1:]]  # as numpy.savetxt writes it
    following = (line for line, _ in head if line > rows[last][0])
    return Layout(header, next(following, rows[last][0] + 1), tuple(notes))


def _is_value(cell: str) -> bool:
    """A number, perhaps with a unit, or a date."""
    return looks_numeric(cell) or bool(
        re.match(r"\d+[-/.]\w+[-/.]\d|[-+]?[\d.,]+ \w{1,6}$|[-+]?inf(inity)?$", cell, re.IGNORECASE)
    )


def _is_numbered_header(rows: Sequence[Record]) -> bool:
    """Whether the first row is pandas's 0, 1, 2 or a run of years, and the next rows are not."""

    def counts_up(cells: list[str]) -> bool:
        labels = [int(cell) for cell in cells if re.fullmatch("[0-9]{1,4}", cell)]
        return (
            len(labels) >= max(3, len(cells) - 2)
            and (labels[0] == 0 or 1800 < labels[0] < 2200)
            and all(after == before + 1 for before, after in pairwise(labels))
        )

    below = [cell for _, cells in rows[1:20] for cell in cells]
    if not below or not counts_up(rows[0][1]):
        return False
    return "0" not in rows[0][1] or any("." in cell for cell in below)


def used_columns(frame: pl.DataFrame, layout: Layout, separator: str | None) -> list[int]:
    """The columns that have a name or a value. Without a header, those between them count too."""
    header = (layout.header or []) + [""] * frame.width
    used = [j for j, cells in enumerate(frame) if header[j] or cells.count()]
    if layout.header is None and used:
        return list(range(used[0] if separator in (None, "|") else 0, used[-1] + 1))
    return used


def apply_layout(
    table: Table, layout: Layout, keep_gaps: bool, used: list[int] | None = None, final: bool = True
) -> Table:
    """Name the columns of the rows below the header, and trim what is not data.

    With `keep_gaps`, an empty row between others stays as a row of missing values. A batch is
    told the `used` columns of its file, and whether it is the `final` one.
    """
    width = table.frame.width
    header = (layout.header or []) + [""] * width
    used = used_columns(table.frame, layout, table.separator) if used is None else used
    given = [header[j] for j in used]
    names = distinct_names(given) if layout.header else positional_names(len(used))
    frame = pl.DataFrame(
        [table.frame.to_series(j).alias(name) for j, name in zip(used, names, strict=True)]
    )
    table = replace(table.noting(*layout.notes), frame=frame, named=layout.header is not None)
    if len(set(filter(None, given))) < sum(map(bool, given)):
        renamed = tuple(new for old, new in zip(given, names, strict=True) if old and old != new)
        table = table.noting(Note("Repeated column names became {names:quoted}.", names=renamed))
    if frame.is_empty():
        return table

    lone_values = keep_gaps and width == 1 and table.separator
    if not lone_values and (final or not keep_gaps) and all(cells.has_nulls() for cells in frame):
        filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
        keep = np.maximum.accumulate(filled[::-1])[::-1] if keep_gaps else filled
        if not keep.all():
            empty = table.cite(None, pl.Series(~keep))
            table = table.keeping(keep).noting(
                Note("Skipped empty rows: {rows.count:,}, from {rows.places[0]}.", rows=empty)
            )
    return _without_footnotes(table) if final else table


def _without_footnotes(table: Table) -> Table:
    """Drop last rows that hold one remark each, set apart or under a column of numbers."""
    frame, lines = table.frame, table.lines
    if frame.width < 2 or lines is None:
        return table
    end = frame.height
    while end > max(1, frame.height - 20):
        first, *rest = frame.row(end - 1)
        if any(cell is not None for cell in rest) or _is_value(str(first or "")):
            break
        end -= 1
    above = frame.item(end - 1, 0) if end else None
    remarks = tuple(str(cell) for cell in frame.to_series(0)[end:] if cell is not None)
    if not remarks:
        return table
    apart = lines[end] > lines[end - 1] + 1 or frame.item(end, 0) is None
    if apart or _is_value(str(above)) or re.match(r"(?i)#|\*|(source|notes?):", remarks[0]):
        table = table.keeping(np.arange(frame.height) < end)
        return table.noting(
            Note("Skipped the text below the table: {text:quoted 2}.", text=remarks)
        )
    return table

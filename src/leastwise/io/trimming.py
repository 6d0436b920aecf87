"""Naming the columns below a header, and trimming the rows and columns that are not data."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from leastwise.io.layout import Layout, is_value
from leastwise.io.names import distinct_names, positional_names
from leastwise.io.table import Gaps, Table
from leastwise.notes import Note


def used_columns(frame: pl.DataFrame, layout: Layout, separator: str | None) -> list[int]:
    """The columns that have a name or a value. Without a header, those between them count too."""
    header = (layout.header or []) + [""] * frame.width
    used = [j for j, cells in enumerate(frame) if header[j] or cells.count()]
    if layout.header is None and used:
        return list(range(used[0] if separator in (None, "|") else 0, used[-1] + 1))
    return used


def apply_layout(
    table: Table, layout: Layout, gaps: Gaps, used: list[int] | None = None, final: bool = True
) -> Table:
    """Name the columns of the rows below the header, and trim what is not data.

    A batch is told the `used` columns of its file, and whether it is the `final` one.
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

    kept = gaps == Gaps.ALL or (gaps and (not final or (width == 1 and table.separator)))
    if not kept and all(cells.has_nulls() for cells in frame):
        filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
        keep = np.maximum.accumulate(filled[::-1])[::-1] if gaps else filled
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
        if any(cell is not None for cell in rest) or is_value(str(first or "")):
            break
        end -= 1
    above = frame.item(end - 1, 0) if end else None
    remarks = tuple(str(cell) for cell in frame.to_series(0)[end:] if cell is not None)
    if not remarks:
        return table
    apart = lines[end] > lines[end - 1] + 1 or frame.item(end, 0) is None
    if apart or is_value(str(above)) or re.match(r"(?i)#|\*|(source|notes?):", remarks[0]):
        table = table.keeping(np.arange(frame.height) < end)
        return table.noting(
            Note("Skipped the text below the table: {text:quoted 2}.", text=remarks)
        )
    return table

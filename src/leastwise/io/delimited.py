"""Delimited or space-aligned text as cells: a whole file, or a block of a large one.

The csv module reads the first rows, to find the layout. Polars reads the rest of a large, regular
file, and what it refuses goes through the csv module too.
"""

import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from leastwise.errors import InputError
from leastwise.io.decoding import Text, decode
from leastwise.io.layout import HEAD_ROWS, Record, find_layout
from leastwise.io.limits import check_width
from leastwise.io.plan import ColumnPlan
from leastwise.io.records import find_separator, gather, read_records
from leastwise.io.regular import Dialect, plain_columns, read_regular
from leastwise.io.table import Gaps, ReadOptions, Table
from leastwise.io.trimming import apply_layout, used_columns

SMALL_FILE = 1 << 20


def read_delimited(
    data: Path | bytes, source: str, options: ReadOptions, like: ColumnPlan | None, gaps: Gaps
) -> Table:
    with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as file:
        start = file.read(SMALL_FILE)
        start += file.readline()
        large = bool(file.read(1))
    if large and b"\0" not in start:
        text = decode(start, source, options, like)
        if text.is_utf8 and (table := _split(text.content, data, source, options, like, gaps)):
            return table
    text = decode(data if isinstance(data, bytes) else data.read_bytes(), source, options, like)
    content, table = text.content, None
    if large and not text.is_utf8:
        table = _split(content[:SMALL_FILE], content.encode(), source, options, like, gaps)
    table = table or _split(content, None, source, options, like, gaps)
    assert table is not None
    return text.noted(table)


def sniff(
    start: bytes, source: str, options: ReadOptions, like: ColumnPlan | None
) -> tuple[Dialect, Text]:
    """The dialect and the text of a file that begins with these whole lines."""
    text = decode(start, source, options, like)
    dialect, body = _find_dialect(text.content, source, options, like)
    sample = gather(body, dialect.blank, dialect.width, Gaps.NONE)
    used = used_columns(sample.frame, dialect.layout, dialect.separator)
    blank = text.noted(dialect.blank)
    return Dialect(dialect.layout, dialect.width, blank, plain_columns(sample), used), text


def read_block(
    data: bytes, line: int, dialect: Dialect, like: ColumnPlan | None, gaps: Gaps, final: bool
) -> Table:
    """Whole rows of a file as UTF-8, the first of them on this `line`. A `final` block ends it."""
    table = None
    if data[:1] not in b"\r\n":
        table = read_regular(data, dialect, like, line, skip=0)
    if table is None:
        options = replace(dialect.blank.options, encoding=None)
        decoded = decode(data, dialect.blank.source, options, like)
        text, blank = decoded.content, decoded.noted(dialect.blank)
        records = read_records(text, dialect.separator, blank.source, above=line - 1)
        cut = final and not text.endswith(("\n", "\r"))
        table = gather(records, blank, dialect.width, gaps, final, cut)
    for j in sorted(set(range(dialect.width)).difference(dialect.used or ())):
        if (cells := table.frame.to_series(j)).count():
            raise InputError(
                f"{table.place(cells.is_not_null().arg_true()[0])}: column {j + 1} has a value, "
                "but no name and none in the first rows. Name it in the header, or remove it."
            )
    return apply_layout(table, dialect.layout, gaps, dialect.used, final)


def _split(
    text: str,
    whole: Path | bytes | None,
    source: str,
    options: ReadOptions,
    like: ColumnPlan | None,
    gaps: Gaps,
) -> Table | None:
    """Split `text`, or have Polars split the `whole` that it begins. None if Polars cannot."""
    dialect, body = _find_dialect(text, source, options, like)
    blank, width, line = dialect.blank, dialect.width, dialect.layout.first_line
    table: Table | None = None
    if whole is None:
        records = read_records(text, dialect.separator, source, line - 1)
        # A small file may have been typed, with its last cells and its last line end left off.
        cut = len(text) > SMALL_FILE and not text.endswith(("\n", "\r"))
        table = gather(records, blank, width, gaps, cut=cut)
    elif (sample := gather(body[:-1], blank, width, gaps)).frame.height:
        dialect = replace(dialect, plain=plain_columns(sample))
        table = read_regular(whole, dialect, like, line, skip=line - 1)
    return table and apply_layout(table, dialect.layout, gaps)


def _find_dialect(
    text: str, source: str, options: ReadOptions, like: ColumnPlan | None
) -> tuple[Dialect, list[Record]]:
    """The dialect, and the first rows of data."""
    if re.match(r'\s*(\{\s*"|\[\s*[\[{]|<[!?a-zA-Z][^\n,;]*>\s*[<\n])', text):
        raise InputError(f"{source} holds JSON or markup, not a table. Save it as CSV or Parquet.")
    separator = options.separator or find_separator(text[: 2 * SMALL_FILE], source, options.skip)
    head = list(islice(read_records(text, separator, source, options.skip), HEAD_ROWS))
    check_width(max((len(cells) for _, cells in head), default=0), source)
    layout = find_layout(head, source, options, like)
    body = [(line, cells) for line, cells in head if line >= layout.first_line and any(cells)]
    width = Counter(len(cells) for _, cells in body).most_common(1)[0][0] if body else 0
    if layout.header is None:
        width = width if separator == " " else max(len(cells) for _, cells in body)
    else:
        longer = [cells for _, cells in body if len(cells) == len(layout.header) + 1]
        unique = len({cells[0] for cells in longer}) == len(body)
        if unique and separator in " \t" and any(cells[-1] for cells in longer):
            layout = replace(layout, header=["rownames", *layout.header])  # as R writes it
        width = len(layout.header or ())
    blank = Table(pl.DataFrame(), source, line_word="line", separator=separator, options=options)
    return Dialect(layout, width, blank), body

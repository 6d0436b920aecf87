"""Large, regular text as cells, by Polars. None stands for text that it might misread."""

import io
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from leastwise.io.layout import Layout
from leastwise.io.names import name_key
from leastwise.io.numbers import marks_shown
from leastwise.io.plan import ColumnPlan
from leastwise.io.records import is_merged
from leastwise.io.table import Table

# Polars takes text that begins with these for compressed data.
_LIKE_ZLIB = b"x\x01", b"x^", b"x\x9c", b"x\xda"


@dataclass(frozen=True)
class Dialect:
    """What a file's first rows show of how to split the others."""

    layout: Layout
    width: int
    blank: Table  # no rows, but the source's name, separator and options
    plain: tuple[bool, ...] = ()  # the columns that Polars may read straight as floats
    used: list[int] | None = None  # fixed beforehand, for a file that is read in blocks

    @property
    def separator(self) -> str:
        assert self.blank.separator is not None
        return self.blank.separator


def plain_columns(sample: Table) -> tuple[bool, ...]:
    """Which columns Polars may read straight as floats, with nothing lost or misread."""
    frame, separator = sample.frame, sample.separator
    marks = {sample.options.decimal} if sample.options.decimal else marks_shown(frame.head(50))
    allowed = "," not in marks and (bool(marks) or separator in (",", " "))

    def is_plain(cells: pl.Series) -> bool:
        cells = cells.filter(cells != "NA")
        lengths = cells.str.len_bytes()
        if lengths.is_empty() or cells.cast(pl.Float64, strict=False).count() < len(lengths):
            return False
        # Digits of one width may be codes, whose leading zeros could come later in the file.
        one_width = lengths.min() == lengths.max() and lengths[0] > 1
        codes = cells.str.contains(r"^0\d|^-?\d{15}").any()
        return not codes and not (one_width and cells.str.contains(r"^\d+$").all())

    return tuple(allowed and is_plain(cells) for cells in frame)


def _float_columns(dialect: Dialect, like: ColumnPlan | None) -> list[bool]:
    """The plain columns, less those that a plan does not take for numbers."""
    if like is None:
        return list(dialect.plain)
    numbers = {
        name_key(column.name)
        for column in like.columns
        if column.role in ("number", "target") and column.spelling.decimal != ","
    }
    names = dialect.layout.header or [""] * dialect.width
    every = len(numbers) == len(like.columns)
    pairs = zip(dialect.plain, names, strict=True)
    return [plain and (every or name_key(name) in numbers) for plain, name in pairs]


def read_regular(
    data: Path | bytes, dialect: Dialect, like: ColumnPlan | None, line: int, skip: int
) -> Table | None:
    """The rows after `skip` lines of the data. The first of them is on this `line` of the file."""
    with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as file:
        if file.read(2) in _LIKE_ZLIB:
            file.seek(0)
            return read_regular(b"\n" + file.read(), dialect, like, line, skip + 1)
    floats = _float_columns(dialect, like)
    for attempt in (floats, [False] * len(floats))[: 1 + any(floats)]:
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=dialect.separator,
                skip_lines=skip,
                schema={str(j): pl.Float64 if ok else pl.String for j, ok in enumerate(attempt)},
                null_values={str(j): "NA" for j, ok in enumerate(attempt) if ok} or None,
                glob=False,
            )
            break
        except pl.exceptions.PolarsError:
            continue
    else:
        return None

    lines = np.arange(line, line + frame.height)
    for name in [name for name, dtype in frame.schema.items() if dtype == pl.String]:
        cells = frame[name]
        two_dittos = (cells == dialect.separator) & frame.to_series(-1).is_null()
        if cells.str.contains('\r|^ +"').any() or two_dittos.any():
            return None
        if len(broken := cells.filter(cells.str.contains("\n", literal=True))):
            if any(is_merged(cell, dialect.separator, dialect.width) for cell in broken):
                return None
            breaks = cells.str.count_matches("\n", literal=True).fill_null(0).to_numpy()
            lines[1:] += np.cumsum(breaks[:-1], dtype=np.intp)
        frame = frame.with_columns(cells.str.strip_chars().replace("", None))
    # Polars pads a short row and a blank line alike, without saying so.
    if frame.width == 1 and frame.item(-1, 0) is None:
        return None
    table = replace(dialect.blank, frame=frame, lines=lines)
    if frame.width > 1 and frame.to_series(-1).has_nulls():
        padded = frame.to_series(-1).is_null().arg_true().to_numpy()
        return _check_padded(data, table, padded, line - skip)
    return table


def _check_padded(data: Path | bytes, table: Table, rows: np.ndarray, first: int) -> Table | None:
    """Drop those of `rows` that are blank lines. None if another is short of cells.

    `first` is the number of the line that the data begin with.
    """
    assert table.lines is not None
    assert table.separator is not None
    suspects = dict(zip(table.lines[rows].tolist(), rows.tolist(), strict=True))
    separator, keep = table.separator.encode(), np.ones(table.frame.height, dtype=bool)
    with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as file:
        for line, content in enumerate(islice(file, max(suspects) - first + 1), first):
            if line in suspects and content.count(separator) < table.frame.width - 1:
                if content.strip():
                    return None
                keep[suspects[line]] = False
    return table if keep.all() else table.keeping(keep)

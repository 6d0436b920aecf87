"""Rows taken from many batches, and joined into one table."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import polars as pl

from leastwise.io.column_types import as_text
from leastwise.io.table import Excerpt, Table
from leastwise.linalg.arrays import Indices


@dataclass(frozen=True)
class Cutting:
    """Some rows of one batch. `origin` is that batch without its rows."""

    frame: pl.DataFrame
    places: pl.DataFrame
    origin: Table

    @classmethod
    def of(cls, table: Table, first: int, rows: Indices) -> "Cutting":
        """`first` is the number of the batch's first row in the whole table."""
        places = {
            "number": first + rows,
            "source": pl.repeat(table.source, len(rows), eager=True),
            "word": pl.repeat(table.line_word, len(rows), eager=True),
            "line": table.lines_of(rows),
        }
        origin = replace(table, frame=pl.DataFrame(), lines=None, notes=(), rows_above=0)
        return cls(detached(table.frame[rows]), pl.DataFrame(places), origin)


def excerpt_of(cuttings: Sequence[Cutting], source: str) -> Excerpt:
    """The rows in the table's order, each of them once."""
    places = pl.concat([cutting.places for cutting in cuttings])
    order = places.with_row_index().unique("number").sort("number")["index"]
    frame = stacked([cutting.frame for cutting in cuttings])[order]
    origin = replace(cuttings[0].origin, frame=frame, source=source)
    known = {field.name: getattr(origin, field.name) for field in fields(Table)}
    return Excerpt(**known, places=places[order])


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A column that is of several types becomes floats if they are all numbers, and else text."""
    columns = []
    for name in frames[0].columns:
        parts = [frame.get_column(name).alias("") for frame in frames]
        kinds = {part.dtype for part in parts if part.count()} or {parts[0].dtype}
        if len(kinds) == 1 or all(kind.is_numeric() for kind in kinds):
            kind = kinds.pop() if len(kinds) == 1 else pl.Float64()
            parts = [part.cast(kind) for part in parts]
        else:
            parts = [as_text(part) for part in parts]
        columns.append(pl.concat(parts, rechunk=True).alias(name))
    return pl.DataFrame(columns)


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """Rows that were gathered from a batch share its text, and would keep all of it in memory."""
    text = [cells for cells in frame if cells.dtype == pl.String]
    return frame.with_columns(pl.Series(cells.name, cells.to_list(), pl.String) for cells in text)

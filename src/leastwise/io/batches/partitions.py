"""The partitions of frames, and of files that are not delimited text."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.io.failures import format_errors
from leastwise.io.frames import from_frame
from leastwise.io.plan import ColumnPlan
from leastwise.io.reading import input_cells, without_totals
from leastwise.io.sources import open_source, scan_columnar
from leastwise.io.table import Gaps, ReadOptions, Table
from leastwise.linalg.threads import spans

BATCH_CELLS = 1 << 22
# Parquet decodes whole row groups, so a slice should hold a typical one.
SLICE_CELLS = 12_500_000

Item = TypeVar("Item")


@dataclass(frozen=True, kw_only=True)
class Partition:
    """Consecutive rows of a table.

    `rows` may be only a good guess until they have been read. `constants` are the columns that
    the names of a file's folders give, as in year=2024.
    """

    rows: int
    constants: dict[str, str | None] = field(default_factory=dict)

    at_once: ClassVar[int] = 4  # How many of them one machine's memory should hold.

    def tables(self, like: ColumnPlan | None) -> Iterator[Table]:
        """The cells, a batch at a time. A plan says which text may be read straight as floats."""
        for table in self._read(like):
            frame = table.frame
            if added := {k: v for k, v in self.constants.items() if k not in frame.columns}:
                frame = frame.with_columns(
                    pl.lit(value, pl.String).alias(name) for name, value in added.items()
                )
            yield replace(table, frame=frame, options=replace(table.options, totals="keep"))

    @property
    def needs(self) -> Any:
        """A Dask object that must be computed before the rows can be read, or None."""
        return None

    def given(self, computed: Any) -> Self:
        """The partition with this in place of what it needs."""
        return self

    def _read(self, like: ColumnPlan | None) -> Iterator[Table]:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Held(Partition):
    """Rows that are in memory already."""

    table: Table

    def _read(self, like: ColumnPlan | None) -> Iterator[Table]:
        yield self.table


@dataclass(frozen=True, kw_only=True)
class WholeFile(Partition):
    """A file, such as a workbook, that can only be read at once."""

    path: Path
    name: str
    options: ReadOptions
    model: ColumnPlan | None

    at_once = 1

    def _read(self, like: ColumnPlan | None) -> Iterator[Table]:
        content = open_source(
            self.path, self.options, self.model, Gaps.when(self.model is not None)
        )
        cells = input_cells(content, None, self.options, None, self.model)
        cells = replace(cells, source=self.name)
        if cells.frame.height:
            cells = without_totals(cells, self.model is not None)
        yield from pieces(cells)


@dataclass(frozen=True, kw_only=True)
class Slice(Partition):
    """Rows of a Parquet or Arrow file."""

    path: Path
    name: str
    magic: bytes
    start: int
    options: ReadOptions

    at_once = 2

    def _read(self, like: ColumnPlan | None) -> Iterator[Table]:
        with format_errors(self.name, "Parquet or Arrow"):
            rows = scan_columnar(self.path, self.magic).slice(self.start, self.rows)
            width = len(rows.collect_schema())
            # A row group may be many times the slice, so only some of its columns are open at once.
            groups = [range(width)[part] for part in spans(width, max(width // 4 + 1, 8))]
            frame = pl.DataFrame(
                [c for group in groups for c in rows.select(pl.nth(group)).collect()]
            )
        if frame.height != self.rows:
            raise changed(self.name)
        # Large chunks are read where they lie, since joining them would copy every column.
        start, lengths = self.start, frame.to_series().chunk_lengths()
        large = 4 * self.rows // len(lengths) > batch_rows(width)
        for length in filter(None, lengths) if large else [self.rows]:
            table = from_frame(frame.slice(start - self.start, length), self.name, self.options)
            yield from pieces(replace(table, rows_above=start))
            start += length


@dataclass(frozen=True, kw_only=True)
class Query(Partition):
    """A Polars lazy frame. It is one partition, since each slice would run the query again."""

    frame: pl.LazyFrame
    options: ReadOptions

    def _read(self, like: ColumnPlan | None) -> Iterator[Table]:
        start, size = 0, batch_rows(len(self.frame.collect_schema()))
        with query_errors():
            for frame in self.frame.head(self.rows).collect_batches(chunk_size=size):
                yield replace(from_frame(frame, "the table", self.options), rows_above=start)
                start += frame.height


@dataclass(frozen=True, kw_only=True)
class DaskPiece(Partition):
    """A partition of a Dask frame: delayed, or the pandas frame that it has become."""

    frame: Any
    start: int
    options: ReadOptions

    at_once = 2

    @property
    def needs(self) -> Any:
        return self.frame

    def given(self, computed: Any) -> Self:
        return replace(self, frame=computed)

    def _read(self, like: ColumnPlan | None) -> Iterator[Table]:
        table = from_frame(self.frame.iloc[: self.rows], "the table", self.options)
        yield from pieces(replace(table, rows_above=self.start))


def batch_rows(width: int) -> int:
    """A batch of a wide table is still taller than its moments are."""
    return max(BATCH_CELLS // max(width, 1), 4 * width)


def pieces(table: Table) -> Iterator[Table]:
    height, size = table.frame.height, batch_rows(table.frame.width)
    edges = np.linspace(0, height, max(round(height / size), 1) + 1).astype(int).tolist()
    for start, stop in pairwise(edges):
        yield replace(
            table,
            frame=table.frame[start:stop],
            lines=None if table.lines is None else table.lines[start:stop],
            rows_above=table.rows_above + start,
            notes=() if start else table.notes,
        )


def marking_last(items: Iterable[Item]) -> Iterator[tuple[Item, bool]]:
    waiting: list[Item] = []
    for item in items:
        if waiting:
            yield waiting.pop(), False
        waiting.append(item)
    if waiting:
        yield waiting.pop(), True


@contextmanager
def query_errors() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"Polars cannot run the lazy frame: {error}") from error


def changed(name: str) -> InputError:
    return InputError(f"{name} changed while it was being read. Run again once it is complete.")

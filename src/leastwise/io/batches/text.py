"""Delimited text in blocks that each end where a row does.

Plain UTF-8 is cut into ranges of bytes. Whether a range begins inside quotation marks depends on
all the text before it, so each is counted for both cases, and the right ones are then chained.
Compressed or otherwise encoded text can only be read from its start, and is one partition.
"""

import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwise.errors import InputError
from leastwise.io.batches.partitions import Partition, changed, marking_last
from leastwise.io.cells import ColumnParser
from leastwise.io.delimited import SMALL_FILE, read_block, sniff
from leastwise.io.failures import file_errors, format_errors
from leastwise.io.plan import ColumnPlan
from leastwise.io.reading import without_totals
from leastwise.io.regular import Dialect
from leastwise.io.sources import ZIP, unpacker, zip_members
from leastwise.io.table import Gaps, ReadOptions, Table
from leastwise.linalg.arrays import Indices, Mask
from leastwise.linalg.jit import kernel

BLOCK_BYTES = 24 << 20
# A row longer than this has an unclosed quotation mark, which reading it will place.
_LONGEST_ROW = 16 << 20
_LINE_FEED, _RETURN, _QUOTE, _SPACE, _TAB = b'\n\r" \t'


@contextmanager
def unpacked(path: Path, name: str) -> Iterator[IO[bytes]]:
    """The file's bytes, or those that it holds if it is compressed or is a zip of one file."""
    with file_errors(name), ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        magic = file.read(16)
        file.seek(0)
        if unpack := unpacker(magic):
            file = stack.enter_context(unpack(file))
        elif magic.startswith(ZIP):
            archive = stack.enter_context(zipfile.ZipFile(file))
            if len(members := zip_members(archive)) == 1:
                with format_errors(name, "a zip archive"):
                    file = stack.enter_context(archive.open(members[0]))
            else:
                file.seek(0)
        yield file


@dataclass(frozen=True)
class TextFile:
    """`start` is the first byte of the data, or None if the file cannot be cut into ranges."""

    path: Path
    size: int
    dialect: Dialect
    encoding: str | None  # None if its lines need no recoding
    start: int | None
    predicting: bool

    @classmethod
    def open(
        cls, path: Path, name: str, options: ReadOptions, model: ColumnPlan | None
    ) -> "TextFile":
        with unpacked(path, name) as file:
            head = file.read(SMALL_FILE)
            old_ends = b"\n" not in head
            if b"\0" not in head and not old_ends:
                head += file.readline()
            elif file.read(1):  # Cut after a line's end, in UTF-16 and UTF-32 too.
                head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) // 4 * 4]
            dialect, text = sniff(head, name, options, model)
            recode = old_ends or not text.is_utf8
            start = None
            if isinstance(file, io.BufferedReader) and not recode:
                start = sum(map(len, head.splitlines(True)[: dialect.layout.first_line - 1]))
            size = path.stat().st_size
        return cls(path, size, dialect, text.encoding if recode else None, start, model is not None)

    @property
    def name(self) -> str:
        return self.dialect.blank.source

    @property
    def block_bytes(self) -> int:
        return max(BLOCK_BYTES, min(20 * self.dialect.width**2, 8 * BLOCK_BYTES))

    def ranges(self) -> list[tuple[int, int]]:
        assert self.start is not None
        count = -(-(self.size - self.start) // self.block_bytes)
        edges = [self.start + (self.size - self.start) * k // count for k in range(1, count + 1)]
        return list(zip([self.start, *edges], edges, strict=False))

    def read(self, start: int, stop: int, whole_lines: bool = False) -> tuple[int, bytes]:
        """Where the bytes start, and the bytes. With `whole_lines`, both ends move to a line's."""
        with file_errors(self.name), self.path.open("rb") as file:
            if self.path.stat().st_size != self.size:
                raise changed(self.name)
            ends = []
            for end in start, stop:
                if whole_lines and end != self.start:
                    file.seek(end - 1)
                    end += len(file.readline()) - 1
                ends.append(end)
            file.seek(ends[0])
            return ends[0], file.read(ends[1] - ends[0])

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Each block's first line and its text, from the start of the data to the end."""
        line, rest = self.dialect.layout.first_line, b""
        for chunk, last in marking_last(self._chunks()):
            data = rest + chunk
            ends = _row_ends(data, False, self.dialect.separator)[1] if b'"' in data else None
            cut = len(data) if ends is None or last else int(ends[-1]) + 1 if len(ends) else 0
            cut = len(data) if len(data) - cut > _LONGEST_ROW else cut
            if cut:
                yield line, data[:cut]
            line, rest = line + _count_lines(data, cut), data[cut:]

    def _chunks(self) -> Iterator[bytes]:
        with unpacked(self.path, self.name) as raw:
            file: IO = raw if self.encoding is None else io.TextIOWrapper(raw, self.encoding)
            try:
                for _ in range(self.dialect.layout.first_line - 1):
                    file.readline()
                chunk = file.read(self.block_bytes)
                while chunk:
                    chunk += file.readline()
                    following = file.read(self.block_bytes // 16 + 1)
                    if len(following) <= self.block_bytes // 16:  # A footnote needs rows above it.
                        chunk, following = chunk + following, following[:0]
                    yield chunk if self.encoding is None else chunk.encode()
                    chunk = following + file.read(self.block_bytes - len(following))
            except UnicodeError as error:
                raise InputError(
                    f"{self.name} is not {self.encoding} text throughout. Pass --encoding."
                ) from error

    def table(self, line: int, data: bytes, like: ColumnPlan | None, final: bool) -> Table:
        table = read_block(data, line, self.dialect, like, Gaps.when(self.predicting), final)
        if not final or table.frame.is_empty():
            return table
        whole = line == self.dialect.layout.first_line
        sums = cache(self._sums)
        return without_totals(table, self.predicting, None if whole else lambda name: sums()[name])

    def _sums(self) -> dict[str, float]:
        """Each column's sum, without the last row. Only a suspect last row calls for it."""
        sums: dict[str, float] = {}
        for (line, data), final in marking_last(self.blocks()):
            table = read_block(data, line, self.dialect, None, Gaps.NONE, final)
            parser = ColumnParser(replace(table, frame=table.frame.head(-1)) if final else table)
            for name in table.frame.columns:
                values = parser.infer(name).values
                added = float(values.cast(pl.Float64).sum()) if values.dtype.is_numeric() else 0.0
                sums[name] = sums.get(name, 0.0) + added
        return sums


@dataclass(frozen=True, kw_only=True)
class TextRange(Partition):
    file: TextFile
    start: int
    stop: int
    line: int

    def _read(self, like: ColumnPlan | None) -> Iterator[Table]:
        final = self.stop == self.file.size
        yield self.file.table(self.line, self.file.read(self.start, self.stop)[1], like, final)


@dataclass(frozen=True, kw_only=True)
class TextStream(Partition):
    file: TextFile

    at_once = 2

    @classmethod
    def of(cls, file: TextFile) -> "TextStream":
        separator = file.dialect.separator
        return cls(
            file=file, rows=sum(_LineCount.of(b, False, separator).rows for _, b in file.blocks())
        )

    def _read(self, like: ColumnPlan | None) -> Iterator[Table]:
        for (line, data), final in marking_last(self.file.blocks()):
            yield self.file.table(line, data, like, final)


class _LineCount(NamedTuple):
    """Whole lines of text, given whether they begin inside quotation marks."""

    lines: int
    rows: int  # That end here. Blank lines among them are counted too, unless they come last.
    first_end: tuple[int, int] | None  # The bytes and lines up to the first row's end.
    ends_inside: bool

    @classmethod
    def of(cls, data: bytes, inside: bool, separator: str) -> "_LineCount":
        tail = data[-4096:]
        spare = tail[len(tail.rstrip(b"\r\n")) :].count(b"\n") - 1 if tail else 0
        if b'"' not in data:
            lines = _count_lines(data, len(data))
            return cls(lines, 0 if inside else lines - spare, None, inside)
        breaks, ends, still_inside = _row_ends(data, inside, separator)
        first = (int(ends[0]) + 1, int(np.searchsorted(breaks, ends[0])) + 1) if len(ends) else None
        return cls(len(breaks), len(ends) - (0 if still_inside else spare), first, still_inside)


Counted = tuple[int, _LineCount, _LineCount]


def count_range(file: TextFile, start: int, stop: int) -> Counted:
    """Where the range's first whole line starts, and its counts from outside and inside quotes."""
    start, data = file.read(start, stop, whole_lines=True)
    outside = _LineCount.of(data, False, file.dialect.separator)
    if b'"' not in data:
        return start, outside, _LineCount(outside.lines, 0, None, True)
    return start, outside, _LineCount.of(data, True, file.dialect.separator)


def chain_ranges(file: TextFile, counts: Sequence[Counted]) -> list[TextRange]:
    cuts: list[tuple[int, int, int]] = []  # The byte, the line and the count of rows above.
    line, rows, inside, opened = file.dialect.layout.first_line, 0, False, 0
    for start, from_outside, from_inside in counts:
        inside = inside and start - opened <= _LONGEST_ROW + file.block_bytes
        count = from_inside if inside else from_outside
        if not inside:
            cuts.append((start, line, rows))
        elif count.first_end:
            cuts.append((start + count.first_end[0], line + count.first_end[1], rows + 1))
        line, rows, inside = line + count.lines, rows + count.rows, count.ends_inside
        opened = cuts[-1][0]
    cuts.append((file.size, line, rows))
    return [
        TextRange(file=file, start=start, stop=stop, line=line, rows=below - above)
        for (start, line, above), (stop, _, below) in pairwise(cuts)
        if start < stop
    ]


def _count_lines(data: bytes, stop: int) -> int:
    text, step = np.frombuffer(data, np.uint8, stop), 1 << 18
    return sum(
        int(np.count_nonzero(text[k : k + step] == _LINE_FEED)) for k in range(0, stop, step)
    )


def _row_ends(data: bytes, inside: bool, separator: str) -> tuple[Indices, Indices, bool]:
    """Where lines end, where rows end, and whether the text ends inside quotation marks."""
    text = np.frombuffer(data, np.uint8)
    quotes, breaks = np.flatnonzero(text == _QUOTE), np.flatnonzero(text == _LINE_FEED)
    states = np.full(len(quotes) + 1, inside)
    _follow_quotes(text, quotes, ord(separator), states)
    return breaks, breaks[~states[np.searchsorted(quotes, breaks)]], bool(states[-1])


@kernel
def _follow_quotes(text: NDArray[np.uint8], quotes: Indices, separator: int, states: Mask) -> None:
    """Whether the text after each mark is quoted. A mark within a bare cell, as in 5", is text."""
    closed = -2
    for k in range(len(quotes)):
        before = quotes[k] - 1
        if states[k]:
            states[k + 1], closed = False, quotes[k]
        elif before == closed:
            states[k + 1] = True
        else:
            while before >= 0 and text[before] == _SPACE and separator != _SPACE:
                before -= 1
            byte = np.int64(text[before]) if before >= 0 else _LINE_FEED
            spaced = separator == _SPACE and byte == _TAB
            states[k + 1] = spaced | (byte == separator) | (byte == _LINE_FEED) | (byte == _RETURN)

"""A table that remembers where it came from, and the options for reading one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal, Self

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.io.plan import Spelling
from leastwise.linalg.arrays import Indices, Mask
from leastwise.notes import SHOWN_ROWS, Cited, Note
from leastwise.text import quote, quote_all

_MOST_PROBLEMS = 12


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left out is taken from the file itself."""

    separator: str | None = None  # one character, "tab" or "space"
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | int | None = None  # a name, or a position counted from 1
    day_first: bool | None = None
    missing: tuple[str, ...] = ()
    skip: int = 0  # lines above the table
    totals: Literal["drop", "keep"] | None = None  # what to do with the last row
    samples: Literal["rows", "columns"] | None = None  # where a bare matrix holds its samples

    def __post_init__(self) -> None:
        for name, kinds, wanted in (
            ("separator", str, "text"),
            ("encoding", str, "a codec's name"),
            ("header", bool | np.bool_, "True or False"),
            ("day_first", bool | np.bool_, "True or False"),
            ("skip", int | np.integer, "a number of lines"),
        ):
            if not isinstance(setting := getattr(self, name), kinds | None):
                raise InputError(f"{name}= takes {wanted}, not {setting!r}.")
        spelled = {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator or "", self.separator)
        many = isinstance(self.missing, Iterable) and not isinstance(self.missing, str)
        given = self.missing if many else [self.missing]
        object.__setattr__(self, "separator", spelled)
        object.__setattr__(self, "missing", tuple(str(word).strip() for word in given))
        if spelled is not None and (len(spelled.encode()) != 1 or spelled in '"\r\n'):
            raise InputError(
                f"--separator takes one ASCII character, 'tab' or 'space', not {quote(spelled)}."
            )
        if self.skip < 0:
            raise InputError(f"--skip takes a number of lines, not {self.skip}.")
        for flag, value, first, second in (
            ("--decimal", self.decimal, ".", ","),
            ("--totals", self.totals, "drop", "keep"),
            ("--samples", self.samples, "rows", "columns"),
        ):
            if value not in (None, first, second):
                raise InputError(f"{flag} takes {first!r} or {second!r}, not {quote(value)}.")


DEFAULT_OPTIONS = ReadOptions()


class Gaps(IntEnum):
    """Which empty rows stay as rows of missing values."""

    NONE = 0
    INNER = 1  # Those between others, so that two files pair up.
    ALL = 2  # Each row that is to be predicted gets a row of output.

    @classmethod
    def when(cls, predicting: bool) -> "Gaps":
        return cls.ALL if predicting else cls.NONE


@dataclass(frozen=True)
class Table:
    """A frame with its origin.

    Once typed, numbers are Int64 or Float64, dates are Datetime, text is String, and null is the
    only missing value. A column that could not be read stays text and has an entry in `problems`,
    which is raised only if the column is used.
    """

    frame: pl.DataFrame
    source: str = "the table"
    notes: tuple[Note, ...] = ()
    lines: Indices | None = None  # each row's place in its file, counted from 1
    line_word: str = "row"
    named: bool = True  # False without a header: the columns are x1, x2, ...
    transposed: bool = False
    separator: str | None = None
    encoding: str | None = None  # the code page that its text was taken to be in
    options: ReadOptions = DEFAULT_OPTIONS
    spellings: dict[str, Spelling] = field(default_factory=dict)
    problems: dict[str, Note] = field(default_factory=dict)
    rows_above: int = 0  # for a batch without `lines`: how many rows of its source precede it

    def line(self, row: int) -> str:
        """Such as "line 7", for a row of the frame counted from 0."""
        number = self.rows_above + row + 1 if self.lines is None else self.lines[row]
        return f"{self.line_word} {number}"

    def lines_of(self, rows: Indices) -> Indices:
        return self.rows_above + rows + 1 if self.lines is None else self.lines[rows]

    def row_numbers(self) -> Indices:
        """Each row's position in the table that it belongs to."""
        return np.arange(self.frame.height)

    def place(self, row: int) -> str:
        """Such as "sales.csv, line 7"."""
        return f"{self.source}, {self.line(row)}"

    def cite(self, cells: pl.Series | None, chosen: pl.Series) -> Cited:
        """The chosen rows, with their cells if those are given."""
        rows = chosen.arg_true()
        first = rows[:SHOWN_ROWS]
        shown = () if cells is None else tuple(cells.gather(first))
        return Cited(len(rows), tuple(map(self.line, first)), shown)

    def noting(self, *notes: Note) -> Self:
        return replace(self, notes=self.notes + notes)

    def keeping(self, rows: Mask) -> Self:
        lines = self.lines_of(rows.nonzero()[0])
        return replace(self, frame=self.frame.filter(pl.Series(rows)), lines=lines)


@dataclass(frozen=True)
class Excerpt(Table):
    """Rows from anywhere in a large table, or from several files, that know their places."""

    places: pl.DataFrame = field(default_factory=pl.DataFrame)  # number, source, word and line

    def line(self, row: int) -> str:
        _, source, word, line = self.places.row(row)
        return f"{word} {line}" + f" of {source}" * (source != self.source)

    def row_numbers(self) -> Indices:
        return self.places.to_series().to_numpy()


@dataclass(frozen=True)
class Parsed:
    """A column of text read as numbers or dates."""

    values: pl.Series  # null where a cell is missing or unreadable
    spelling: Spelling
    doubt: str | None = None  # an ambiguity, with its remedy
    remarks: tuple[Note, ...] = ()


def column_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column without its name, which Polars would take for a pattern if it were "^a$"."""
    return frame.get_column(name).alias("")


def is_opaque(values: pl.Series) -> bool:
    """Whether a column holds lists, bytes or objects, which are not numbers, dates or text."""
    return values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object)


def refusal(problems: Sequence[Note], remedy: str = "") -> InputError:
    """One error for all the columns that cannot be read, so that they can be mended at once."""
    if len(problems) == 1:
        return InputError(f"{problems[0]} {remedy}".strip())
    listed = " ".join(f"({k}) {problem}" for k, problem in enumerate(problems[:_MOST_PROBLEMS], 1))
    more = f" The others are {quote_all([p.column for p in problems[_MOST_PROBLEMS:]], 50)}."
    more *= len(problems) > _MOST_PROBLEMS
    return InputError(f"{len(problems):,} columns cannot be read. {listed}{more} {remedy}".strip())

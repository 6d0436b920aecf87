"""Giving each column its type: by what its cells look like, or as a plan says."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from msgspec.structs import replace as respell

from leastwise.io.clocks import HOURS, MINUTES, UNSAID, are_clocks, parse_clocks
from leastwise.io.column_types import as_text, is_among
from leastwise.io.dates import LOCAL, MOMENT, as_moments, dates_from_numbers, parse_dates
from leastwise.io.numbers import (
    NO_VALUE,
    count_units,
    is_code,
    marks_shown,
    parse_numbers,
    tidy_numbers,
)
from leastwise.io.plan import Column, Spelling
from leastwise.io.table import Parsed, Table, column_of, is_opaque
from leastwise.notes import Note

_NO_TEXT = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
_SPACE = " \t\r\n\0\x1a\xa0\u2009\u202f\u3000\u200b\ufeff"
_FEW_LEVELS = 12
_FEW_UNITS = 5  # Numbers before more different words than this are addresses or names.
_TRUTHS = ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("0", "1"), ("0.0", "1.0")
_WORDED_TRUTHS = _TRUTHS[:4]
_CLOCK_UNITS = HOURS, MINUTES, UNSAID
_DATE_LIKE = r"\d{4}|\d[-/. ]\w+[-/., ]+\d|[A-Za-z]{3}(?:\.? |-)\d"


@dataclass(frozen=True)
class Typed:
    """A column in its type, or left as text with the `problem` that kept it so."""

    values: pl.Series
    spelling: Spelling
    problem: Note | None = None
    notes: tuple[Note, ...] = ()


def _without(cells: pl.Series, unwanted: pl.Series) -> pl.Series:
    return cells.set(unwanted.fill_null(False), None) if unwanted.any() else cells


class ColumnParser:
    """The parser that types the columns of one table."""

    def __init__(self, table: Table) -> None:
        self.table = table

    @cached_property
    def marks(self) -> set[str]:
        read_with_points = self.table.separator and pl.Float64 in self.table.frame.dtypes
        return marks_shown(self.table.frame) | ({"."} if read_with_points else set())

    def infer(self, name: str) -> Typed:
        """Numbers or dates if most cells are; otherwise text."""
        values = column_of(self.table.frame, name)
        if (
            values.dtype.is_integer()
            and values.cast(pl.Int64, strict=False).count() < values.count()
        ):
            return self._levels(name)  # Keys, which would lose digits as floats.
        if values.dtype.is_numeric():
            return self.numbers(name, None)
        if values.dtype in (pl.Date, pl.Datetime):
            return self.dates(name, None)
        if is_opaque(values):
            return Typed(values, Spelling())
        if values.dtype in (pl.Categorical, pl.Enum):
            typed = self._levels(name)
            return replace(typed, values=typed.values.cast(pl.Categorical))

        # A sample spares a text column the cost of being parsed in full.
        filled = self._trimmed(name).drop_nulls()
        sample = filled.gather_every(len(filled) // 500 + 1)
        sample = sample.filter(~sample.str.to_lowercase().is_in(NO_VALUE))
        if 2 * sample.str.contains(r"\d").sum() > len(sample):
            if is_code(filled):
                return self._levels(name)
            if are_clocks(sample):
                return self._unless_levels(name, self.numbers(name, None))
            trial = replace(self.table, lines=None)
            if 2 * sample.str.contains(_DATE_LIKE).sum() > len(sample) and (
                not _mostly(sample.cast(pl.Float64, strict=False))
                and _mostly(parse_dates(sample, trial, None).values)
            ):
                return self._unless_levels(name, self.dates(name, None))
            parsed = parse_numbers(sample, trial, set, None)
            if _mostly(parsed.values) and not _are_labels(sample, parsed):
                return self._unless_levels(name, self.numbers(name, None))
        return self._levels(name)

    def _levels(self, name: str) -> Typed:
        """Text, with what its levels show of how later cells are meant."""
        cells = self.text(name, keep_na=True)
        levels = cells.drop_nulls().head(5000).unique()
        others = levels.filter(levels != "NA")
        codes = 2 * others.str.contains("^[A-Z]{2,5}$").sum() > len(others)
        words = set(others.str.to_lowercase()) if len(others) == 2 else set()
        pair = next((pair for pair in _WORDED_TRUTHS if words == set(pair)), None)
        truths = tuple(sorted(others, key=lambda word: word.lower() == pair[1])) if pair else ()
        literal = not truths and (cells == "NA").any() and codes
        spelling = Spelling(truths=truths, na_is_level=literal)
        note = Note(
            "Column {column}: 'NA' is a level, like its other codes; if not, pass --missing NA.",
            name,
        )
        return Typed(
            cells if literal else _without(cells, cells == "NA"), spelling, None, (note,) * literal
        )

    def follow(self, column: Column) -> Typed:
        """The type that the column had in training, whatever these cells look like."""
        name, spelling = column.name, column.spelling
        values = column_of(self.table.frame, name)
        if is_opaque(values):
            cause = f"its values are of type {values.dtype}. Give it numbers, dates or text."
            return Typed(values, spelling, self._about(name, cause))
        if column.role in ("number", "target", "weight", "offset"):
            return self.numbers(name, spelling)
        if column.role == "date":
            return self.dates(name, spelling)
        if column.role != "category":
            return Typed(
                self.text(name, spelling.na_is_level) if column.role == "group" else values,
                spelling,
            )
        if values.dtype in (pl.Date, pl.Datetime):
            return Typed(as_text(self.dates(name, spelling).values), spelling)
        text = self.text(name, spelling.na_is_level)
        if spelling.truths:
            text = pl.Series(spelling.truths).gather(_as_truths(text)).fill_null(text)
        if spelling.kind != "text" and values.dtype == pl.String:
            cells, _ = self._filled(name)
            if spelling.kind == "date":
                parsed = parse_dates(cells, self.table, spelling)
            elif spelling.unit in _CLOCK_UNITS:
                parsed = parse_clocks(cells, self.table, spelling)
            else:
                marked = _without(cells, cells.str.contains(r"^-?\d+$|\p{L}"))
                parsed = parse_numbers(marked, self.table, lambda: self.marks, spelling)
            if parsed.doubt:
                return Typed(text, spelling, self._about(name, parsed.doubt))
            text = as_text(parsed.values).fill_null(cells)
        return Typed(text, spelling)

    def text(self, name: str, keep_na: bool = False) -> pl.Series:
        cells, absent = self._trimmed(name), [w for w in _NO_TEXT if w != "NA" or not keep_na]
        cells = _without(cells, cells.is_in(absent)).str.normalize("NFC")
        truth = cells.str.contains("(?i)^(?:true|false)$")
        return cells.str.to_lowercase().zip_with(truth, cells) if truth.any() else cells

    def numbers(self, name: str, known: Spelling | None) -> Typed:
        values = column_of(self.table.frame, name)
        if values.dtype.is_numeric() or values.dtype == pl.Boolean:
            values = tidy_numbers(values)
            typed = Typed(values, Spelling("number", "." if values.dtype.is_float() else None))
        else:
            cells, notes = self._filled(name)
            whole = cells.cast(pl.Int64, strict=False)  # exact, even past 2⁵³
            if whole.null_count() == cells.null_count():
                parsed = Parsed(whole, Spelling("number"))
            elif are_clocks(cells.drop_nulls()):
                parsed = self._clocks(cells, known)
            elif (
                known
                and _held_truths(known)
                and (truths := _as_truths(cells)).count() == cells.count()
            ):
                parsed = Parsed(truths, Spelling("number"))
            else:
                parsed = parse_numbers(cells, self.table, lambda: self.marks, known)
            typed = self._checked(name, cells, parsed, "a number", notes)
            if typed.problem:
                return typed
            values = tidy_numbers(typed.values)
        if self.table.options.missing:
            codes = pl.Series(self.table.options.missing).cast(pl.Float64, strict=False)
            values = _without(values, is_among(values, codes.drop_nulls().to_list()))
        largest = np.abs(np.array([values.min() or 0, values.max() or 0], dtype=float)).max()
        problem = None
        if largest == float("inf"):
            cited = self.table.cite(values, values.is_infinite())
            word = values.filter(values.is_infinite())[0]
            problem = self._about(
                name, f"infinite: {cited}. Correct such cells, or pass --missing={word}."
            )
        elif known and known.unit == "%" and largest > 1:
            written = column_of(self.table.frame, name).cast(pl.String)
            bare = ((values.abs() > 1) & ~written.str.contains("%")).fill_null(False)
            if bare.any():
                problem = self._about(
                    name,
                    f"the training table had per cent signs, so {self.table.cite(written, bare)} "
                    "could be a percentage or a fraction. Write the sign.",
                )
        spelling = respell(typed.spelling, beyond_one=bool(largest > 1) and not typed.spelling.unit)
        return Typed(values, spelling, problem, typed.notes)

    def dates(self, name: str, known: Spelling | None) -> Typed:
        values = column_of(self.table.frame, name)
        if values.dtype in (pl.Date, pl.Datetime):
            zone = known.zone if known else getattr(values.dtype, "time_zone", None) or LOCAL
            return Typed(as_moments(values, zone), Spelling("date", zone=zone))
        cells, notes = self._filled(name)
        parsed = parse_dates(cells, self.table, known)
        if known is not None and parsed.values.null_count() > cells.null_count():
            counted = dates_from_numbers(cells.cast(pl.Float64, strict=False))
            parsed = replace(parsed, values=parsed.values.fill_null(counted).cast(MOMENT))
        return self._checked(name, cells, parsed, "a date", notes)

    def _clocks(self, cells: pl.Series, known: Spelling | None) -> Parsed:
        parsed = parse_clocks(
            cells, self.table, known if known and known.kind == "number" else None
        )
        zeros = cells.cast(pl.Float64, strict=False) == 0  # A bare 0 is 0 in any unit.
        return replace(parsed, values=parsed.values.set(zeros.fill_null(False), 0.0))

    def _trimmed(self, name: str) -> pl.Series:
        cells = as_text(column_of(self.table.frame, name)).str.strip_chars(_SPACE)
        return _without(cells, cells.is_in(["", *self.table.options.missing]))

    def _filled(self, name: str) -> tuple[pl.Series, tuple[Note, ...]]:
        """The cells that should hold a number or a date, and a note on the words left out."""
        cells = self._trimmed(name)
        wordy = ~cells.str.contains("[1-9]")
        found = [word for word in cells.filter(wordy).unique() if word.lower() in NO_VALUE]
        unusual = [word for word in found if word not in _NO_TEXT]
        notes: tuple[Note, ...] = ()
        if unusual:
            cited = self.table.cite(cells, cells.is_in(unusual))
            notes = (Note("Column {column}: read as missing: {rows}.", name, rows=cited),)
        return _without(cells, cells.is_in(found)) if found else cells, notes

    def _checked(
        self, name: str, cells: pl.Series, parsed: Parsed, what: str, notes: tuple[Note, ...]
    ) -> Typed:
        unread = parsed.values.is_null() & cells.is_not_null()
        problem = parsed.doubt
        if unread.any():
            problem = (
                f"not {what}: {self.table.cite(cells, unread)}. Correct such cells, or name a "
                "word that means no value with --missing."
            )
        if problem:
            return Typed(self.text(name), Spelling(), self._about(name, problem))
        if parsed.remarks:
            notes += (Note("Column {column}: {remarks:listed}.", name, remarks=parsed.remarks),)
        return Typed(parsed.values, parsed.spelling, None, notes)

    def _unless_levels(self, name: str, typed: Typed) -> Typed:
        """A few recurring values, such as 1, 2 and "3+", are levels and not slips."""
        if typed.problem is None or typed.values.dtype != pl.String:
            return typed
        cells = typed.values
        wordy = cells.str.contains(r"[^-\d.,/ :]|^\d+ ?- ?\d+$")
        few = cells.drop_nulls().n_unique() <= min(_FEW_LEVELS, len(cells) // 3)
        if not few or wordy.sum() < max(3, len(cells) // 100):
            return typed
        cited = self.table.cite(cells, wordy)
        note = Note(
            "Column {column} is read as categories, because it holds {rows}.", name, rows=cited
        )
        return Typed(cells, Spelling(), None, (note,))

    def _about(self, name: str, cause: str) -> Note:
        return Note(
            "{source}, column {column}: {cause}", name, source=self.table.source, cause=cause
        )


def _held_truths(known: Spelling) -> bool:
    """Whether a training column of numbers may have been of 0 and 1."""
    return not (known.beyond_one or known.decimal or known.unit)


def _as_truths(cells: pl.Series) -> pl.Series:
    """0 and 1 for words such as no and yes, and null for others."""
    words = {word: k for pair in _TRUTHS for k, word in enumerate(pair)}
    return cells.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Int64)


def _are_labels(cells: pl.Series, parsed: Parsed) -> bool:
    """Whether letters after digits name things, as in 1Story or 14C, and are not a unit."""
    numbered = 2 * cells.str.contains(r"^\d+\. \D").sum() > len(cells)  # As in "2. Married".
    if numbered or (parsed.doubt and count_units(cells) > _FEW_UNITS):
        return True
    lettered = cells.str.contains(r"\d ?\p{L}+$") & ~cells.str.contains(r"\p{Sc}")
    if 2 * lettered.sum() <= len(cells):  # "2 Bed Flat" beside "1 Bed House" is a kind of thing.
        phrases = 2 * cells.str.contains(r"\d ?\p{L}\S* \p{L}").sum() > len(cells)
        return phrases and bool(parsed.doubt) and cells.n_unique() <= len(cells) // 4
    spaced = cells.str.contains(r"\d \p{L}+$").any()
    few = cells.n_unique() <= min(_FEW_LEVELS, len(cells) // 2)
    return (few or not spaced) if parsed.doubt else (few and not spaced)


def _mostly(values: pl.Series) -> bool:
    return 2 * values.null_count() < len(values)


def with_columns(table: Table, columns: dict[str, Typed]) -> Table:
    """The table holding these typed columns and no others."""
    return replace(
        table.noting(*(note for typed in columns.values() for note in typed.notes)),
        frame=pl.DataFrame([typed.values.alias(name) for name, typed in columns.items()]),
        spellings={name: typed.spelling for name, typed in columns.items()},
        problems={name: typed.problem for name, typed in columns.items() if typed.problem},
    )

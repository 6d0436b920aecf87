"""Finding the table in the first rows of a sheet: its titles, its header and the rows below that.

The first rows are judged by the later ones: a header has words where they have numbers.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from leastwise.errors import InputError
from leastwise.io.clocks import CLOCK
from leastwise.io.names import name_key
from leastwise.io.numbers import NO_VALUE, looks_numeric
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import ReadOptions
from leastwise.notes import Note

Record = tuple[int, list[str]]  # a line number and that line's trimmed cells
HEAD_ROWS = 200
_MOST_TITLES, _MOST_FULL_TITLES, _MOST_CAPTIONS = 50, 12, 3
_UNIT = re.compile(r"[(\[].*[)\]]|[$€£¥%]|°.|[kmc]?[gm][²³23]?|m?s|USD|EUR|\w{1,3}/\w{2,3}")
_VALUE = re.compile(
    r"(?i)\d+[-/.]\w+[-/.]\d|[-+]?[\d.,]+ \w{1,6}( \w{1,6})?$|[-+]?inf(inity)?$|[<>≤≥] ?[\d.,]+$"
)
_YEARS = range(1801, 2200)


@dataclass(frozen=True)
class Layout:
    """Any names of the columns, the line that the data begin on, and what was skipped."""

    header: list[str] | None
    first_line: int
    notes: tuple[Note, ...]


def find_layout(
    head: Sequence[Record], source: str, options: ReadOptions, like: ColumnPlan | None
) -> Layout:
    records = [(line, cells) for line, cells in head if any(cells) and line > options.skip]
    if not records:
        raise InputError(f"{source} is empty.")
    top, named = _Top(records, options), options.header
    if like and named is not False and (start := top.row_naming(like)) is not None:
        named = True
    else:
        start = 0 if options.skip else top.first_row(named)
        named = top.is_header(start) if named is None else named
    above = tuple(" ".join(filter(None, cells)) for cells in top.rows[:start])
    notes = [Note("Skipped the text above the table: {text:quoted 2}.", text=above)] * bool(start)
    if not named:
        return Layout(None, top.lines[start], tuple(notes))
    below = top.below_header(start, predicting=like is not None)
    header, last = top.rows[start], top.lines[start + len(below)]
    header = [re.sub(r"^# (?=\S+$)", "", header[0]), *header[1:]]  # as numpy.savetxt writes it
    return Layout(header, next((n for n, _ in head if n > last), last + 1), (*notes, *below))


def is_value(cell: str) -> bool:
    """A number, perhaps with a unit, or a date or a time."""
    return looks_numeric(cell) or bool(_VALUE.match(cell) or re.match(CLOCK, cell))


class _Top:
    """The first rows that have cells, and which columns hold numbers in the later half of them."""

    def __init__(self, records: Sequence[Record], options: ReadOptions) -> None:
        self.lines, self.rows = [line for line, _ in records], [cells for _, cells in records]
        self.absent = {*NO_VALUE, *map(str.lower, options.missing)}
        body = self.rows[len(self.rows) // 2 :][: max(3, 5000 // len(self.rows[-1]))]
        columns = [
            [cells[j] for cells in body if j < len(cells) and cells[j]]
            for j in range(max(map(len, body)))
        ]
        self.width = sum(map(bool, columns))
        self.numeric = [
            j
            for j, cells in enumerate(columns)
            if 2 * sum(map(is_value, cells)) > sum(cell.lower() not in NO_VALUE for cell in cells)
        ]

    def row_naming(self, like: ColumnPlan) -> int | None:
        """The row that has most of the names that a model was trained with."""
        wanted = {name_key(column.name) for column in like.columns}
        found = [len(wanted & set(map(name_key, cells))) for cells in self.rows[:_MOST_TITLES]]
        return found.index(max(found)) if 2 * max(found) > min(len(wanted), self.width) else None

    def first_row(self, named: bool | None) -> int:
        """The header, or the first row of data if there is none."""
        top = range(min(len(self.rows), _MOST_TITLES))
        start = next((row for row in top if self._is_full(row)), 0)
        # Without a header, a first row with gaps is still data; a title has no numbers.
        if not self._words(start) and named is not True:
            while start and self._numbers(start - 1) and not self._words(start - 1):
                start -= 1
        for row in top[start + 1 : start + _MOST_FULL_TITLES] if named is not False else ():
            start = row if self._is_later_header(row, start) else start
        return start

    def is_header(self, row: int) -> bool:
        return not self.numeric or self._words(row) > 0 or self._has_numbers_as_names(row)

    def below_header(self, header: int, predicting: bool) -> list[Note]:
        """A note for each row between the header and the data."""
        notes: list[Note] = []
        for row in range(header + 1, min(header + 1 + _MOST_CAPTIONS, len(self.rows) - 1)):
            cells = tuple(filter(None, self.rows[row]))
            if self._holds_units(row, predicting) and not self._exports_survey(row):
                notes.append(
                    Note("Skipped the units below the header: {text:quoted 4}.", text=cells)
                )
            elif self._holds_captions(row) or self._exports_survey(row):
                notes.append(
                    Note("Skipped the text below the header: {text:quoted 2}.", text=cells)
                )
            else:
                break
        return notes

    def _among_numbers(self, row: int) -> list[str]:
        cells = self.rows[row] if row < len(self.rows) else []
        found = [cells[j] for j in self.numeric if j < len(cells)]
        return [cell for cell in found if cell.lower() not in self.absent]

    def _numbers(self, row: int) -> int:
        return sum(map(is_value, self._among_numbers(row)))

    def _words(self, row: int) -> int:
        """How many the row has in the columns of numbers."""
        return len(self._among_numbers(row)) - self._numbers(row)

    def _variety(self, row: int) -> int:
        return len(set(self.rows[row]) - {""})

    def _is_full(self, row: int) -> bool:
        filled = sum(map(bool, cells := self.rows[row]))
        return 3 * filled >= 2 * self.width or (filled == self.width - 1 and not cells[0])

    def _is_later_header(self, row: int, start: int) -> bool:
        """Whether a row of words heads the numbers, below rows that are narrower or set apart."""
        worded = self._is_full(row) and self._words(row) and not self._numbers(row)
        if not (worded and self._numbers(row + 1)) or self._exports_survey(row):
            return False
        above, variety = self._variety(start), self._variety(row)
        apart = self.lines[row] > self.lines[row - 1] + 1 or self.rows[row - 1][0].startswith("# ")
        narrower = all(not any(cells[self.width - 1 :]) for cells in self.rows[start:row])
        grouping = row == start + 1 and variety > above + (not self.rows[start][0])
        return narrower or grouping or (apart and variety >= max(above, self.width))

    def _has_numbers_as_names(self, row: int) -> bool:
        """Whether they are pandas's 0, 1, 2, or rising years beside any labels."""
        cells, below = self.rows[row], self.rows[row + 1 : row + 20]
        places = [j for j, cell in enumerate(cells) if re.fullmatch("[0-9]{1,4}", cell)]
        labels = [int(cells[j]) for j in places]
        if not below or len(labels) < 2 or len(labels) < sum(map(is_value, cells)):
            return False
        if labels == list(range(len(labels))):
            fractions = any("." in cell for others in below for cell in others)
            return len(labels) >= max(3, len(cells) - 2) and fractions
        later = [others[j] for others in below for j in places if j < len(others)]
        dated = sum(cell.isdecimal() and int(cell) in _YEARS for cell in later)
        steps = {after - before for before, after in pairwise(labels)}
        years = labels[0] in _YEARS and labels[-1] in _YEARS and min(steps) > 0
        return years and ((steps == {1} and len(labels) > 2) or 4 * dated < len(later))

    def _holds_units(self, row: int, predicting: bool) -> bool:
        """A row of dashes may also be one of missing values, which is owed a prediction."""
        if self._numbers(row):
            return False
        cells = self.rows[row]
        others = [cell for j, cell in enumerate(cells) if j not in self.numeric]
        is_row = any(cell.lower() not in self.absent and cell[0] not in "([" for cell in others)
        dashes = set(filter(None, cells)) == {"-"} and self.width > 1 and not predicting
        bare = (self._words(row) > 1 or dashes) and not is_row
        return bare or any(_UNIT.fullmatch(cells[j]) for j in self.numeric if j < len(cells))

    def _holds_captions(self, row: int) -> bool:
        """Whether it has words of its own above each of several columns of numbers."""
        cells = self._among_numbers(row)
        return not self._numbers(row) and len(set(cells)) == len(self.numeric) > 2

    def _exports_survey(self, row: int) -> bool:
        """Whether it is the row of keys that survey tools write, or the questions above that."""
        return any(cells[0].startswith('{"ImportId"') for cells in self.rows[row : row + 2])

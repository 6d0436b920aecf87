"""Notes, warnings and reasons as data. A sentence is made when one is shown, and never parsed."""

from collections.abc import Iterable
from dataclasses import dataclass
from string import Formatter
from typing import Any

from leastwise.text import counted, listing, number, quote, quote_all

SHOWN_ROWS = 3


@dataclass(frozen=True)
class Cited:
    """Some rows of a table: how many, and the places and any cells of the first few."""

    count: int
    places: tuple[str, ...]
    cells: tuple[object, ...] = ()

    def __add__(self, later: "Cited") -> "Cited":
        places, cells = self.places + later.places, self.cells + later.cells
        return Cited(self.count + later.count, places[:SHOWN_ROWS], cells[:SHOWN_ROWS])

    def __str__(self) -> str:
        """Such as "'ten' (line 4), 'x' (line 9) and 5 more"."""
        cells = [f"{quote(c)} ({place})" for c, place in zip(self.cells, self.places, strict=False)]
        more = self.count - len(self.places)
        return ", ".join(cells or self.places) + f" and {more:,} more" * bool(more)


class Note:
    """One finding: its kind, the column that it is about, and its values, such as `Cited` rows.

    The kind is its sentence as a format string. Besides Python's own, the formats are
    `{x:quoted}` and `{x:listed}` (for a tuple, with the most items to show), `{x:number 3}`,
    `{x:count row}`, `{x:a}` and `{x:if some text}`.
    """

    def __init__(self, kind: str, column: str | None = None, /, **values: Any) -> None:
        self.kind, self.column, self.values = kind, column, values

    def __str__(self) -> str:
        return _Wording().format(self.kind, column=quote(self.column), **self.values)

    def __repr__(self) -> str:
        return f"Note({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Note) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.kind, self.column))

    def with_values(self, **values: Any) -> "Note":
        return Note(self.kind, self.column, **self.values | values)


def merged(notes: Iterable[Note]) -> list[Note]:
    """One note of each kind about each column, with the rows and the tuples of all of them."""
    found: dict[tuple[str, str | None], Note] = {}
    for note in notes:
        if (first := found.get(key := (note.kind, note.column))) is not None:
            values = {name: _joined(own, note.values[name]) for name, own in first.values.items()}
            note = Note(note.kind, note.column, **values)
        found[key] = note
    return list(found.values())


def _joined(first: Any, later: Any) -> Any:
    if isinstance(first, Cited):
        return first + later
    return tuple(dict.fromkeys(first + later)) if type(first) is tuple else first


class _Wording(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        style, _, detail = format_spec.partition(" ")
        if style == "quoted":
            return quote_all(value, int(detail or 8)) if type(value) is tuple else quote(value)
        if style == "listed":
            return listing([str(item) for item in value], int(detail or 8))
        if style == "number":
            return number(value, int(detail or 4))
        if style == "a":  # Initials such as RMSE and MAE begin with a vowel's sound.
            return f"{'an' if value.isupper() else 'a'} {value}"
        if style == "count":
            return counted(value, detail)
        return detail * bool(value) if style == "if" else format(value, format_spec)

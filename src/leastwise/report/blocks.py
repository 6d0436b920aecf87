"""What a section of the page is made of. The template has a macro for each class.

A plain string is a paragraph. Every string is text: nothing here is ever read as markup.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from leastwise.plots.style import BLUE
from leastwise.report.charts import Chart


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Aside:
    """Small print on how to read what stands above it."""

    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Lines:
    """An equation, whose later lines are indented."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Bullets:
    entries: Sequence[str]
    warning: bool = False


@dataclass(frozen=True)
class Cell:
    """A table's cell with a second line, or with a tag beside it."""

    text: str
    detail: str = ""
    tag: str = ""


@dataclass(frozen=True)
class Bar:
    """A table's cell that draws a bar from `start` to `end`. All places are shares of its width."""

    alt: str
    end: float
    whisker: tuple[float, float] | None = None
    colour: str = BLUE
    start: float = 0.0
    guide: float | None = None


@dataclass(frozen=True)
class TableBlock:
    """`layout` has a letter for each column: t for text, n for a number and b for a bar."""

    header: Sequence[str]
    layout: str
    rows: Sequence[Sequence[str | Cell | Bar]]

    @property
    def letters(self) -> int:
        """About how many letters wide it must be, since numbers never break across lines."""

        def size(cell: str | Cell | Bar) -> int:
            return len(cell.text + cell.tag) if isinstance(cell, Cell) else len(str(cell))

        return sum(
            2 + (max(7, *(size(row[k]) for row in self.rows)) if kind == "n" else 16)
            for k, kind in enumerate(self.layout)
        )


@dataclass(frozen=True)
class Gallery:
    """Charts side by side, as many as fit. `size` is "small", "medium" or "large"."""

    charts: Sequence[Chart]
    size: str = "medium"


@dataclass(frozen=True)
class Image:
    """A figure, as the Base64 of a PNG."""

    data: str
    alt: str


@dataclass(frozen=True)
class Folded:
    """Blocks that open on a click, and in print."""

    summary: str
    blocks: Sequence["Block"]


Block = str | Heading | Aside | Code | Lines | Bullets | TableBlock | Gallery | Image | Folded


@dataclass(frozen=True)
class Section:
    """`anchor` names it in the page's contents."""

    anchor: str
    title: str
    blocks: Sequence[Block]


def folded_after(table: TableBlock, shown: int, noun: str) -> list[Block]:
    """A long table's first rows, with the rest folded away."""
    if len(table.rows) <= shown + 3:
        return [table]
    first, rest = (
        TableBlock(table.header, table.layout, rows)
        for rows in (table.rows[:shown], table.rows[shown:])
    )
    return [first, Folded(f"{len(rest.rows):,} more {noun}", [rest])]

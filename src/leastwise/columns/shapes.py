"""Columns of numbers in a form that cannot be read, such as 5'11" or <0.5, which would be lost."""

import polars as pl

from leastwise.columns.leaks import rank_correlation
from leastwise.columns.levels import FEW_LEVELS, RARE_SHARE
from leastwise.io.table import Table, column_of
from leastwise.notes import Note

_NUMBER = r"\d+(?:[.,]\d+)?"
_RARE_ROWS = 5
_ONE_SHAPE, _DIGIT_SHARE, _MOST_ROWS = 0.6, 0.25, 5000
# A column bears on the target if its leading number has this rank correlation, and so many errors.
_RELATED, _STANDARD_ERRORS = 0.3, 5.0
_LIMITS = (
    "it holds numbers, but {rows} are only limits. Replace those with numbers, or name each with "
    "--missing, which gives its rows an indicator."
)
_SHAPED = "it holds numbers in a form that cannot be read: {rows}. Write each as one plain number."


def lost_numbers(table: Table, name: str, target: pl.Series | None) -> Note | None:
    """The problem with a column of text, if it is mostly digits in one shape.

    Keys such as 555-0134, 2024/17 or P0012 are too, and count only if they bear on the target.
    """
    values = column_of(table.frame, name)
    if values.dtype != pl.String:
        return None
    counts = values.drop_nulls().unique_counts()
    rare = counts.filter(counts < _RARE_ROWS).sum()
    if len(counts) <= FEW_LEVELS or rare <= RARE_SHARE * values.count():
        return None  # It works as a category.
    step = len(values) // _MOST_ROWS + 1
    every = values.gather_every(step)
    cells = every.drop_nulls()
    shapes = (
        cells.str.replace(r"^[<>≤≥~≈=+-]+ ?", "")
        .str.replace_all(_NUMBER, "9")
        .str.replace(r"9 ?[kKMB]$", "9")
    )
    usual = str(shapes.mode().min())
    digits, signs = (int(cells.str.count_matches(kind).sum()) for kind in (r"\d", r"[\d\p{L}]"))
    if (
        (shapes == usual).sum() < _ONE_SHAPE * len(cells)
        or not digits
        or digits < _DIGIT_SHARE * signs
    ):
        return None
    one_width = 10 * (cells.str.len_chars() == cells.str.len_chars().mode().min()).sum() > 9 * len(
        cells
    )
    if cells.str.contains(r"^\d+$").all() or usual.startswith("9.9"):  # Codes, versions, addresses.
        return None
    worded = bool(pl.Series([usual]).str.contains(r"^\p{L}").item())
    serial = cells.str.contains(r"^[-\d/() +]+$").all() and len(counts) > 0.95 * values.count()
    if worded or one_width or serial:
        leading = (
            every.str.extract(f"({_NUMBER})").str.replace(",", ".").cast(pl.Float64, strict=False)
        )
        if not _bears_on(leading, None if target is None else target.gather_every(step)):
            return None
    limits = values.str.contains(r"^[<>≤≥]")
    cause = Note(
        _LIMITS if limits.any() else _SHAPED,
        rows=table.cite(values, limits if limits.any() else values.is_not_null()),
    )
    return Note("{source}, column {column}: {cause}", name, source=table.source, cause=str(cause))


def _bears_on(leading: pl.Series, target: pl.Series | None) -> bool:
    """A counter that rises down a sorted file does not."""
    if target is None or not target.dtype.is_numeric():
        return False
    known = leading.drop_nulls()
    if known.is_sorted() or known.is_sorted(descending=True):
        return False
    correlation = abs(rank_correlation(leading, target) or 0.0)
    return correlation > max(_RELATED, _STANDARD_ERRORS / len(known) ** 0.5)

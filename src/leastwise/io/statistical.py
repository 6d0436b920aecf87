"""Stata, SPSS and SAS files, with their value labels as categories."""

from typing import IO, Any

import polars as pl

from leastwise.errors import InputError
from leastwise.io.column_types import as_text
from leastwise.io.failures import format_errors
from leastwise.io.frames import from_frame
from leastwise.io.table import ReadOptions, Table
from leastwise.notes import Note

# How each format begins, its name, and its reader. An older Stata file begins with its release.
STATISTICAL = {
    b"<stata_dta>": ("Stata", "read_dta"),
    **{bytes([v, order, 1, 0]): ("Stata", "read_dta") for v in range(104, 116) for order in (1, 2)},
    b"$FL2@(#)": ("SPSS", "read_sav"),
    b"$FL3@(#)": ("SPSS", "read_sav"),
    bytes(12) + b"\xc2\xea\x81\x60": ("SAS", "read_sas7bdat"),
    b"HEADER RECORD***": ("SAS", "read_xport"),
}
_PARTLY = (
    "Column {column} has labels for only some of its values ({labels:quoted 4}), so it is read as "
    "numbers."
)


def read_statistical(file: IO[bytes], magic: bytes, name: str, options: ReadOptions) -> Table:
    """The reader turns each format's missing codes, and any that were declared, to null."""
    kind, reader = next(found for start, found in STATISTICAL.items() if magic.startswith(start))
    try:
        import pyreadstat
    except ImportError as error:
        raise InputError(
            f"{name} is a {kind} file, which needs the extra leastwise[stats]. "
            'In a clone of leastwise, run: pip install ".[stats]"'
        ) from error
    with format_errors(name, f"a {kind} file"):
        read = getattr(pyreadstat, reader)
        frame, about = read(file, output_format="polars", encoding=options.encoding)
    columns, notes = [], []
    for column in frame:
        if labels := about.variable_value_labels.get(column.name):
            column, unused = _labelled(column, labels)
            notes += [Note(_PARTLY, column.name, labels=unused)] * bool(unused)
        columns.append(column)
    return from_frame(pl.DataFrame(columns), name, options).noting(*notes)


def _labelled(column: pl.Series, labels: dict[Any, str]) -> tuple[pl.Series, tuple[str, ...]]:
    """A category, unless most of its values have no label, as with "90 or over" among ages.

    Then it is unchanged, and comes with the labels that were left unused.
    """
    values = column.drop_nulls().unique().sort().to_list()
    named = [value for value in values if value in labels]
    if 2 * len(named) <= len(values) and column.dtype.is_numeric():
        return column, tuple(labels[value] for value in named)
    names = [
        labels.get(value, text)
        for value, text in zip(values, as_text(pl.Series(values)), strict=True)
    ]
    return column.replace_strict(values, names, default=None, return_dtype=pl.String).cast(
        pl.Categorical
    ), ()

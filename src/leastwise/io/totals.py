"""Telling a last row of totals from a row of data."""

import re
from collections.abc import Callable

import polars as pl

from leastwise.errors import InputError
from leastwise.io.table import Table, column_of
from leastwise.text import quote

_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|gesamt|итого|合计|合計|总计|average|mean)"
    r"\W*(\(.*\))?",
    re.IGNORECASE,
)


def may_end_in_totals(table: Table) -> bool:
    """Whether the last rows of a large table, typed, give cause to add up all of them."""
    frame, numbers, beyond = table.frame, 0, 0
    for name, value in zip(frame.columns, frame.row(-1), strict=True):
        if isinstance(value, str) and _TOTAL.fullmatch(value):
            return True
        if isinstance(value, int | float):
            numbers += 1
            beyond += not (column_of(frame, name).head(-1).abs() >= abs(value)).any()
    return 2 * beyond > numbers


def ends_in_totals(
    table: Table, predicting: bool, sum_above: Callable[[str], float] | None = None
) -> bool:
    """Whether a typed table's last row is to be dropped. Raises where that is unclear.

    `sum_above` gives a column's sum over the other rows, if the table holds only the last ones.
    """
    frame, last = table.frame, table.frame.height - 1
    if table.options.totals or table.lines is None or last < 2:
        return table.options.totals == "drop"
    label, numbers, sums = None, 0, 0
    for name, value in zip(frame.columns, frame.row(last), strict=True):
        above = column_of(frame, name).head(last)
        if isinstance(value, str) and _TOTAL.fullmatch(value) and not (above == value).any():
            label = value
        elif isinstance(value, int | float):
            numbers += 1
            total = sum_above(name) if sum_above else float(above.cast(pl.Float64).sum())
            # The cells may have been rounded after they were added up.
            if value and abs(value - total) <= 1e-3 * abs(total):
                sums += (above != 0).sum() >= (2 if label else 4)
    if label and sums:
        return True
    gaps = None in frame.row(last)
    if predicting or not (label or (2 * sums > numbers and (sums > 1 or gaps))):
        return False
    cause = f"is labelled {quote(label)}" if label else "equals the sum of the rows above"
    raise InputError(
        f"{table.place(last)}: the last row {cause}, so it may be a totals row. "
        "Pass --totals drop or --totals keep."
    )

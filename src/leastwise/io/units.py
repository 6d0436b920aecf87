"""Whether the units written beside a column's numbers are all one."""

import re

import polars as pl

from leastwise.io.plan import Spelling
from leastwise.io.table import Table
from leastwise.text import quote_all

CURRENCY = "$€£¥₹₩₽₺₪₫฿₱₴₦"


def unit_key(unit: str) -> str:
    """What "sq ft" and "Sq.Ft.", or "year" and "years", share. "mW" and "MW" stay apart."""
    key = re.sub(r"[ .]", "", unit)
    if len(key) <= 2 and key.lower() not in ("kg", "km", "cm", "lb", "ft", "cc", "hp", "in", "oz"):
        return key
    return key.lower().removesuffix("s")


def unit_doubt(
    cells: pl.Series, units: pl.Series, table: Table, known: Spelling | None
) -> str | None:
    """`units` has each cell's, with "" for none and null for a cell that fits any, as 0 does.

    A currency sign may be left off some cells. Any other mixture could be a change of scale.
    """
    spelt = units.drop_nulls().unique(maintain_order=True).to_list()
    keys = units.replace_strict(
        {unit: unit_key(unit) for unit in spelt}, default=None, return_dtype=pl.String
    )
    written = {unit_key(unit): unit for unit in reversed(spelt) if unit}
    if not written:
        return None
    usual = keys.filter(keys != "").mode().min()
    unit, marked, bare = written[str(usual)], keys == usual, keys == ""
    money = unit[-1] in CURRENCY
    if len(written) > 1:
        others = table.cite(cells, ~marked & ~bare)
        listed = quote_all(list(written.values())[::-1])
        return f"its numbers have different units, {listed}: {others}. Write them all in one."
    if known is None:
        if not bare.any() or money:
            return None
        if bare.sum() < marked.sum():
            rarer = table.cite(cells, bare)
            return f"most of its numbers have {unit!r}, but not {rarer}. Write them all alike."
        return (
            f"only some numbers have {unit!r}: {table.cite(cells, marked)}. Write them all alike."
        )
    if usual != unit_key(known.unit) and (known.unit or not (money or unit == "%")):
        trained = repr(known.unit) if known.unit else "no unit"
        theirs = table.cite(cells, marked)
        return f"the training table had {trained}, unlike {theirs}. Write bare numbers."
    return None

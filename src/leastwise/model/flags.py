"""The text beside a prediction that says why to doubt it."""

from collections.abc import Iterable

import polars as pl

from leastwise.columns.encoding import IMPUTED, OUTSIDE, UNSEEN
from leastwise.linalg.arrays import Mask

Doubt = tuple[str, str | None, Mask]
"""A reason, the column that gives it if one does, and the rows that it holds for."""


def flag_text(doubts: Iterable[Doubt], count: int) -> pl.Series:
    """Such as "outside range: area; imputed: age; held at the cap", or else ""."""
    found: dict[str, dict[str | None, int]] = {OUTSIDE: {}, UNSEEN: {}, IMPUTED: {}}
    masks: list[Mask] = []
    for label, column, rows in doubts:
        if rows.any():
            found.setdefault(label, {})[column] = len(masks)
            masks.append(rows)
    if not masks:
        return pl.repeat("", count, eager=True).alias("flags")

    def phrase(label: str) -> pl.Expr:
        if None in (columns := found[label]):
            return pl.when(pl.nth(columns[None])).then(pl.lit(label))
        names = [pl.when(pl.nth(j)).then(pl.lit(name)) for name, j in columns.items()]
        listed = pl.concat_str(names, separator=", ", ignore_nulls=True)
        return pl.when(listed != "").then(f"{label}: " + listed)

    phrases = [phrase(label) for label, columns in found.items() if columns]
    joined = pl.concat_str(phrases, separator="; ", ignore_nulls=True).alias("flags")
    return pl.DataFrame(masks, orient="col").select(joined).to_series()

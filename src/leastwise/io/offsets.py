"""An offset: a known part of each row's prediction, such as the log of its exposure."""

import re
from collections.abc import Sequence

import msgspec
import numpy as np
import polars as pl

from leastwise.families import Family
from leastwise.linalg.arrays import Floats

_LOG = re.compile(r"(?:log|ln)\s*\(\s*`?(.+?)`?\s*\)", re.IGNORECASE)


class Offset(msgspec.Struct, frozen=True):
    """A column or, if `logged`, its log. It is added on the scale of any `family`'s link.

    A row that has none gets the `usual` one.
    """

    column: str
    logged: bool
    family: Family | None = None
    usual: float = 0.0

    @classmethod
    def parse(cls, term: str, columns: Sequence[str]) -> "Offset":
        found = None if term in columns else _LOG.fullmatch(term.strip())
        return cls(found[1], True) if found else cls(term, False)

    def __str__(self) -> str:
        return f"log({self.column})" if self.logged else self.column

    @property
    def exposure(self) -> str:
        """What a prediction is multiplied by, under a log link."""
        return self.column if self.logged else f"exp({self.column})"

    @property
    def multiplies(self) -> bool:
        return bool(self.family and not self.family.is_binomial)

    def given(self, frame: pl.DataFrame) -> Floats:
        """NaN where there is none."""
        if self.column not in frame.columns:
            return np.full(len(frame), np.nan)
        values = frame.get_column(self.column).cast(pl.Float64)
        return (values.log() if self.logged else values).to_numpy()

    def at(self, frame: pl.DataFrame) -> Floats:
        """An exposure of 0 has an offset of minus infinity, which only a product can take."""
        given = self.given(frame)
        return np.where(np.isfinite(given) | ((given < 0) & self.multiplies), given, self.usual)

    def removed(self, y: Floats, offsets: Floats) -> Floats:
        """The targets at an offset of 0. A 0/1 outcome has none, and stays as it is."""
        if not self.family:
            return y - offsets
        return y / self.family.mean(offsets) if self.multiplies else y

    def precisions(self, offsets: Floats) -> Floats | float:
        """Those of the `removed` targets: a rate is the surer the more exposure it has."""
        if not self.family or not self.multiplies:
            return 1.0
        return self.family.mean(offsets - self.usual) ** (2 - self.family.power)

    def added(self, values: Floats, offsets: Floats) -> Floats:
        """Predictions at these offsets, from those at 0."""
        if not self.family:
            return values + offsets
        if self.multiplies:
            return values * self.family.mean(offsets) * (offsets > -np.inf)
        return self.family.mean(self.family.link(values) + offsets)

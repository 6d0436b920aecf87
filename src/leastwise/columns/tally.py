"""What an encoding must know of every row. The tallies of separate rows merge."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.columns.calendar import Coverage, days_of, years_of
from leastwise.columns.levels import MOST_TALLIED, LevelCounts, count_levels
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Floats


@dataclass(frozen=True)
class Extent:
    """Columns have the same `gaps` if they are missing in the same rows; 0 is for none."""

    low: float
    high: float
    binary: bool  # every value is 0 or 1
    gaps: int


@dataclass(frozen=True)
class Tally:
    """Each number's extent, each date's coverage, and each category's levels if they are few."""

    extents: dict[str, Extent]
    dates: dict[str, Coverage]
    levels: dict[str, LevelCounts | None]

    @classmethod
    def of(cls, frame: pl.DataFrame, plan: ColumnPlan, weights: Floats | None) -> "Tally":
        extents, dates = {}, {}
        patterns: dict[bytes, int] = {}
        for column in plan.columns:
            if column.role not in ("number", "date"):
                continue
            name, gaps = column.name, 0
            values = values_of(frame, name, column.role == "date")
            low = values.min()
            if np.isnan(low):
                known = ~np.isnan(values)
                gaps = patterns.setdefault(np.packbits(known).tobytes(), len(patterns) + 1)
                values = values[known]
                low = values.min(initial=np.inf)
            high = values.max(initial=-np.inf)
            binary = not len(values) or (
                low in (0, 1) and high in (0, 1) and not (values % 1).any()
            )
            extents[name] = Extent(float(low), float(high), binary, gaps)
            if column.role == "date":
                dates[name] = Coverage.of(days_of(column_of(frame, name)), weights)
        levels = {n: count_levels(column_of(frame, n), weights) for n in plan.names("category")}
        return cls(extents, dates, levels)

    def __add__(self, other: "Tally") -> "Tally":
        patterns = {(0, 0): 0}

        def widen(first: Extent, second: Extent) -> Extent:
            gaps = patterns.setdefault((first.gaps, second.gaps), len(patterns))
            ends = min(first.low, second.low), max(first.high, second.high)
            return Extent(*ends, first.binary and second.binary, gaps)

        return Tally(
            {name: widen(extent, other.extents[name]) for name, extent in self.extents.items()},
            {name: seen + other.dates[name] for name, seen in self.dates.items()},
            {name: add_levels(seen, other.levels[name]) for name, seen in self.levels.items()},
        )


def add_levels(first: LevelCounts | None, second: LevelCounts | None) -> LevelCounts | None:
    if first is None or second is None:
        return None
    counts = dict(first)
    for level, (rows, weight) in second.items():
        before = counts.get(level, (0, 0.0))
        counts[level] = before[0] + rows, before[1] + weight
    return counts if len(counts) <= MOST_TALLIED else None


def values_of(frame: pl.DataFrame, name: str, is_date: bool) -> Floats:
    """A column as floats, NaN where missing. It may be a view of the frame."""
    if is_date:
        return years_of(days_of(column_of(frame, name)))
    return np.asarray(frame.get_column(name).to_numpy(), dtype=np.float64)

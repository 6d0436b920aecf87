"""Dates as a trend, and as the cycles that the training dates can support."""

from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl

from leastwise.linalg.arrays import Floats, Indices

YEAR = 365.2425
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def days_of(values: pl.Series) -> Floats:
    """Days since 1970, NaN where missing."""
    return (values.cast(pl.Datetime("us")).to_physical().to_numpy()) / 86_400e6


def years_of(days: Floats) -> Floats:
    """The trend: such as 2024.5 for the middle of 2024."""
    return 1970 + days / YEAR


def _weekday(days: Floats) -> Indices:
    return (np.floor(days).astype(np.intp) + 3) % 7  # 1970 began on a Thursday


@dataclass(frozen=True)
class Coverage:
    """What a column's moments cover. That of separate rows merges."""

    dates: Floats  # the distinct days, in order
    first: float
    last: float
    hours: Indices  # the rows at each hour of the day
    weekdays: Floats  # the weight on each weekday

    @classmethod
    def of(cls, days: Floats, weights: Floats | None) -> "Coverage":
        known = ~np.isnan(days)
        days, weights = days[known], None if weights is None else weights[known]
        return cls(
            np.unique(np.floor(days)),
            float(days.min(initial=np.inf)),
            float(days.max(initial=-np.inf)),
            np.bincount(np.rint(days % 1 * 24).astype(np.intp) % 24, minlength=24),
            np.bincount(_weekday(days), weights, minlength=7).astype(np.float64),
        )

    def __add__(self, other: "Coverage") -> "Coverage":
        return Coverage(
            np.union1d(self.dates, other.dates),
            min(self.first, other.first),
            max(self.last, other.last),
            self.hours + other.hours,
            self.weekdays + other.weekdays,
        )


class Cycles(msgspec.Struct, frozen=True):
    """A cycle is used if the dates cover it at least twice, at several points of it."""

    column: str
    yearly: bool
    daily: bool
    weekdays: tuple[float, ...]  # each weekday's share of the rows; empty if they are not used
    reference: bool = False  # the first weekday has no indicator

    @classmethod
    def fit(cls, column: str, seen: Coverage) -> "Cycles":
        dates, span, shares = seen.dates, seen.last - seen.first, seen.weekdays
        if not len(dates):
            return cls(column, False, False, ())
        months = np.unique(dates.astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12)
        hours = np.count_nonzero(seen.hours)
        # Monthly dates fall on every weekday too, but only by accident.
        weekly = span >= 13 and np.median(np.diff(dates)) < 7 and np.count_nonzero(shares) > 2
        return cls(
            column,
            yearly=span >= 1.7 * YEAR and len(months) >= 4,
            daily=bool(span >= 1.7 and hours >= 3),
            weekdays=tuple((shares / shares.sum()).tolist()) if weekly else (),
        )

    def _periods(self) -> list[tuple[str, float]]:
        return [("season", YEAR)] * self.yearly + [("time of day", 1.0)] * self.daily

    def wave_names(self) -> list[str]:
        return [f"{self.column}: {name} {f}" for name, _ in self._periods() for f in ("sin", "cos")]

    def weekday_names(self) -> list[str]:
        used = zip(_WEEKDAYS, self.weekdays, strict=False)
        return [f"{self.column}: {name}" for name, share in used if share][self.reference :]

    def transform(self, days: Floats) -> Floats:
        """The waves, then the weekdays. A missing date or an unseen weekday is neutral."""
        known = ~np.isnan(days)
        days = np.where(known, days, 0.0)
        parts = [np.empty((len(days), 0))]
        for _, period in self._periods():
            angle = 2 * np.pi * (days / period % 1)
            parts.append(np.column_stack([np.sin(angle), np.cos(angle)]) * known[:, None])
        if self.weekdays:
            shares = np.array(self.weekdays)
            patterns = np.vstack([np.where(shares[:, None] > 0, np.eye(7), shares), shares])
            patterns = patterns[:, shares > 0][:, self.reference :]
            parts.append(patterns[np.where(known, _weekday(days), 7)])
        return np.hstack(parts)

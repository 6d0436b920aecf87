"""Durations and times of day as people write them, in seconds: 0:27:42, 59:10.5, 5:30 pm."""

import numpy as np
import polars as pl

from leastwise.io.plan import Spelling
from leastwise.io.table import Parsed, Table
from leastwise.notes import Note

CLOCK = (
    r"(?i)^(?P<sign>[-+]?)(?:(?P<days>\d+) days?,? \+?)?"
    r"(?:(?P<first>\d+):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?"
    r" ?(?P<half>[ap]\.?m\.?)?|(?P<hour>1[0-2]|0?[1-9]) ?(?P<whole_half>[ap]\.?m\.?))$"
)
# A `Spelling`'s unit says what two parts, as in 17:30, are: hours first, minutes first, or unknown.
HOURS, MINUTES, UNSAID = "h:mm", "m:ss", "h:mm:ss"


def are_clocks(cells: pl.Series) -> bool:
    """Whether most of some cells are."""
    return 2 * cells.head(500).str.contains(CLOCK).sum() > cells.head(500).count()


def parse_clocks(cells: pl.Series, table: Table, known: Spelling | None) -> Parsed:
    parts = cells.str.extract_groups(CLOCK).struct.unnest()
    days, first, second, third, hour = (
        parts[name].cast(pl.Float64).to_numpy()
        for name in ("days", "first", "second", "third", "hour")
    )
    fraction = parts["fraction"].str.replace(",", ".").cast(pl.Float64).fill_null(0).to_numpy()
    half = parts["half"].fill_null(parts["whole_half"]).str.to_lowercase().str.head(1)
    marked, after_noon = half.is_not_null().to_numpy(), (half == "p").fill_null(False).to_numpy()
    first, second = np.fmax(first, hour), np.where(np.isnan(hour), second, 0.0)
    hours = np.where(marked, first % 12 + 12 * after_noon, first)
    by_hours = 3600 * hours + 60 * second + np.nan_to_num(third) + fraction
    by_minutes = 60 * first + second + fraction
    two_parts = ~np.isnan(first) & np.isnan(third) & ~marked
    unclear, doubt = two_parts & (fraction == 0), None
    unit = (
        known.unit
        if known
        else _unit(by_hours, by_minutes, two_parts, bool(marked.any()), fraction)
    )
    if unit not in (HOURS, MINUTES) and unclear.any():
        doubt = (
            f"{table.cite(cells, pl.Series(unclear))} may be hours and minutes, or minutes and "
            "seconds. Write all three parts, as in 0:17:30."
        )
    seconds = np.where(two_parts & (~unclear | (unit == MINUTES)), by_minutes, by_hours)
    sign = np.where((parts["sign"] == "-").fill_null(False).to_numpy(), -1.0, 1.0)
    # In "-1 days +23:00:00", as Python writes an hour below zero, the sign is that of the days.
    seconds = np.where(np.isnan(days), sign * seconds, sign * 86_400 * days + seconds)
    reading = {HOURS: "17:30 is hours and minutes", MINUTES: "17:30 is minutes and seconds"}
    remarks = (
        Note("times are read in seconds"),
        *[Note(reading.get(unit, ""))] * bool(unclear.any()),
    )
    values = pl.Series(seconds, nan_to_null=True)
    return Parsed(values, Spelling("number", unit=unit), doubt, remarks)


def _unit(
    by_hours: np.ndarray,
    by_minutes: np.ndarray,
    two_parts: np.ndarray,
    halves: bool,
    fraction: np.ndarray,
) -> str:
    """Two parts are read so as to lie nearest any cells of three, and else as a time of day."""
    if halves:
        return HOURS
    if not two_parts.any():
        return UNSAID
    if fraction[two_parts].any():
        return MINUTES
    if len(others := by_hours[~two_parts & ~np.isnan(by_hours)]):
        gaps = [
            np.log1p(np.median(own[two_parts])) - np.log1p(np.median(others))
            for own in (by_hours, by_minutes)
        ]
        return HOURS if abs(gaps[0]) <= abs(gaps[1]) else MINUTES
    return HOURS if by_hours[two_parts].max() <= 86_400 else MINUTES

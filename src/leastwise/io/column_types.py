"""Columns of any type as the few that we work with, and a value's one name as a level."""

import json
from collections.abc import Sequence

import numpy as np
import polars as pl

from leastwise.io.dates import MOMENT, as_moments

# pandas counts periods from the one that holds the start of 1970. Each is read as its first moment.
_MONTHS = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_SECONDS = {"W": 604_800, "D": 86_400, "H": 3600, "T": 60, "MIN": 60, "S": 1}
_FIRST_WEEK = -10 * 86_400
_BRACKETS = {"left": ("[", ")"), "right": ("(", "]"), "both": ("[", "]"), "neither": ("(", ")")}


def plain(values: pl.Series) -> pl.Series:
    """Without an extension type, and with a duration or a time of day as seconds."""
    kind = values.dtype
    if isinstance(kind, pl.BaseExtension):
        stored = values.ext.storage()
        if kind.ext_name() == "pandas.period":
            return from_periods(stored, json.loads(kind.ext_metadata() or "{}")["freq"])
        if kind.ext_name() == "pandas.interval":
            left, right = (end.cast(pl.String) for end in stored.struct.unnest())
            opening, closing = _BRACKETS[json.loads(kind.ext_metadata() or "{}")["closed"]]
            return (opening + left + ", " + right + closing).alias(values.name)
        return plain(stored)
    if kind == pl.Duration:
        per_second = {"ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(kind, "time_unit", "us")]
        return _seconds(values, per_second)
    return _seconds(values, 1e9) if kind == pl.Time else values


def _seconds(values: pl.Series, per_second: float) -> pl.Series:
    """By NumPy's division, which is correctly rounded and so the same in every unit."""
    return pl.Series(values.name, values.to_physical().to_numpy() / per_second, nan_to_null=True)


def from_periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    """The ordinals themselves, for a frequency such as business days that has no even step."""
    unit = frequency.partition("-")[0].lstrip("0123456789").upper()
    if unit in _MONTHS:
        months = pl.lit(ordinals * _MONTHS[unit])
        moments = pl.select(pl.date(1970 + months // 12, months % 12 + 1, 1)).to_series()
    elif unit in _SECONDS:
        moments = (ordinals * _SECONDS[unit] + _FIRST_WEEK * (unit == "W")) * 1_000_000
    else:
        return ordinals
    return moments.cast(MOMENT).alias(ordinals.name)


def as_text(values: pl.Series) -> pl.Series:
    """Values as category levels. Each is spelled alike whatever type its column has."""
    if values.dtype == pl.String:
        return values
    if values.dtype.is_decimal():
        return values.cast(pl.String).str.replace(r"(\.\d*[1-9])0+$|\.0+$", "${1}")
    if values.dtype.is_float():
        wide = values.cast(pl.Float64).fill_nan(None) + 0.0
        text, narrow = wide.cast(pl.String), wide.cast(pl.Float32)
        # 0.1 in single precision is named 0.1, also once it has been widened.
        widened = ((narrow.cast(pl.Float64) == wide) & (wide != wide.floor())).fill_null(False)
        if widened.any():
            text = narrow.cast(pl.String).cast(pl.Float64).cast(pl.String).zip_with(widened, text)
        return text.str.strip_suffix(".0")
    if values.dtype in (pl.Date, pl.Datetime):
        return as_moments(values).dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
    return values.cast(pl.String)


def as_written(value: float) -> float:
    """A number as it was typed, if it has since been through single precision."""
    narrow = np.float32(np.clip(value, -3e38, 3e38))
    return (
        float(str(narrow))
        if float(narrow) == value and not 2**24 < abs(value) < 2**53
        else float(value)
    )


def is_among(values: pl.Series, numbers: Sequence[float]) -> pl.Series:
    """Whether each value is one of the numbers, in double precision or in single."""
    given = pl.Series(list(numbers), dtype=pl.Float64)
    narrowed = given.filter(~given.abs().is_between(2**24, 2**53) & (given.abs() < 3e38))
    both = [*given, *narrowed.cast(pl.Float32).cast(pl.Float64)]
    return values.cast(pl.Float64).is_in(both).fill_null(False)

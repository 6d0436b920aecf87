"""Dates as people write them: 2024-01-31, 31.01.24, Jan 31st 2024 5:30 pm, 2024 Q1."""

from datetime import timedelta

import numpy as np
import polars as pl

from leastwise.io.plan import Spelling
from leastwise.io.table import Parsed, Table
from leastwise.notes import Note

MOMENT = pl.Datetime("us")
LOCAL = "local"  # The zone of times that name none.
_DAY = 86_400e6
_SPREADSHEET_1970 = 25_569
_LAST_SHORT_YEAR = 2049  # as Windows reads two digits; Polars would take 55 for 2055
_CLOCK = (
    r"^(?P<day>.*?)(?:(?:,? +|t)(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<side>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_ISO = ((10, "%Y-%m-%d"), (19, "%Y-%m-%d %H:%M:%S"), (19, "%Y-%m-%dT%H:%M:%S"))
# Each shape guards its format, because %Y alone would take "24" for the year 24.
_FULL = {
    r"^\d{4} \d\d? \d\d?$": "%Y %m %d",
    r"^\d{4} [a-z]{3} \d\d?$": "%Y %b %d",
    r"^\d\d? [a-z]{3} \d{4}$": "%d %b %Y",
    r"^\d\d? [a-z]{3} \d\d$": "%d %b %y",
    r"^[a-z]{3} \d\d? \d{4}$": "%b %d %Y",
    r"^[a-z]{3} \d\d? \d\d$": "%b %d %y",
}
_MONTHS = {
    r"^\d{4} \d\d?$": "%Y %m",
    r"^\d\d? \d{4}$": "%m %Y",
    r"^[a-z]{3} \d{4}$": "%b %Y",
    r"^\d{4} [a-z]{3}$": "%Y %b",
}


def _first_fit(text: pl.Expr, shapes: dict[str, str], extra: str = "") -> pl.Expr:
    """`extra` is the day to supply where the shapes have none."""

    def read(shape: str, form: str) -> pl.Expr:
        fitting = pl.when(text.str.contains(shape)).then(text + extra)
        day = fitting.str.to_date(form + (" %d" if extra else ""), strict=False)
        if "%y" not in form:
            return day
        return (
            pl.when(day.dt.year() > _LAST_SHORT_YEAR).then(day.dt.offset_by("-100y")).otherwise(day)
        )

    return pl.coalesce(read(shape, form) for shape, form in shapes.items())


def _read_days(days: pl.Series) -> pl.DataFrame:
    """Each distinct day read in every way that fits: `sure`, or `day_first` and `month_first`."""
    written, text = pl.col("day"), pl.col("text")
    spaced = (
        written.str.replace(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "")
        .str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1")
        .str.replace(r"^(\d\d?)([a-z]{3})(\d+)$", "$1 $2 $3")
        .str.replace(r"^([a-z]{3})-(\d\d)$", "1 $1 $2")  # How Excel writes a month.
        .str.replace(r"^(\d{4})m(\d\d?)$", "$1 $2")
        .str.replace(r"^q([1-4])[- ]?(\d{4})$", "${2}q$1")
        .str.replace(r"^(\d{4})[- ]?q([1-4])$", "$1 q$2")
        .str.replace_many({"q1": "1", "q2": "4", "q3": "7", "q4": "10"})
        .str.replace(r"([a-z]{3})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)\b", "$1")
        .str.replace_all(r"[-/., 年月日]+", " ")
        .str.strip_chars()
    )
    # 2024.5 is a number and 1.2.10 is a version.
    other = written.str.contains(r"^[-+]|^\d+[.,]\d+$|^(?:\d\.\d\d?|\d\d\.\d)\.\d\d$")
    long, short = r"^\d\d? \d\d? \d{4}$", r"^\d\d? \d\d? \d\d$"
    return (
        pl.LazyFrame({"day": days.unique()})
        .with_columns(text=pl.when(~other).then(spaced))
        .select(
            "day",
            sure=_first_fit(text, _FULL),
            month=_first_fit(text, _MONTHS, " 1"),
            day_first=_first_fit(text, {long: "%d %m %Y", short: "%d %m %y"}),
            month_first=_first_fit(text, {long: "%m %d %Y", short: "%m %d %y"}),
            year_first=_first_fit(text, {short: "%y %m %d"}),
        )
        .collect()
    )


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)


def _time_of_day() -> pl.Expr:
    """Microseconds since midnight, as written."""
    hour, half = _number("hour"), pl.col("half")
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    seconds = 60 * (60 * hours + _number("minute")) + _number("second")
    return pl.when(hour <= 24).then(1e6 * seconds)


def _offset() -> pl.Expr:
    """Minutes ahead of UTC, where the cell says."""
    minutes = (60 * _number("zone_hour") + _number("zone_minute")).cast(pl.Int64)
    signed = pl.when(pl.col("side") == "-").then(-minutes).otherwise(minutes)
    return pl.when(pl.col("side").is_not_null() | pl.col("utc").is_not_null()).then(signed)


def _short_year_doubt(
    cells: pl.Series, parts: pl.DataFrame, table: Table, order_settled: bool
) -> str | None:
    """Whether years of two digits may come first, or run on across the turn from 2049 to 1950."""
    short = parts["read"].is_not_null() & ~parts["day"].str.contains(r"\d{4}")
    if not short.any():
        return None
    years, others = (parts[name].filter(short).dt.year() for name in ("read", "year_first"))
    remedy = "Write the years with four digits"
    may_lead = not order_settled and not others.has_nulls()
    if may_lead and 3 * (np.ptp(others.to_numpy()) + 1) < np.ptp(years.to_numpy()):
        return (
            f"the year may come first in {table.cite(cells, short)}. {remedy}, or pass "
            "--day-first or --month-first if it comes last."
        )
    if (years > _LAST_SHORT_YEAR - 10).any() and (years <= _LAST_SHORT_YEAR - 80).any():
        late = short & (parts["read"].dt.year() > _LAST_SHORT_YEAR - 10)
        return f"the century is unclear in {table.cite(cells, late)}. {remedy}."
    return None


def parse_dates(cells: pl.Series, table: Table, known: Spelling | None) -> Parsed:
    """Read trimmed text as moments. `known` is how the training table spelled this column."""
    for width, form in _ISO:
        one_width = (cells.str.len_bytes() == width).all()
        if one_width and cells.head(100).str.contains(r"^\d{4}-").all():
            quick = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
            if quick.null_count() == cells.null_count():
                return Parsed(quick, Spelling("date", zone=known.zone if known else LOCAL))
    parts = cells.str.to_lowercase().str.extract_groups(_CLOCK).struct.unnest()
    parts = parts.join(_read_days(parts["day"]), on="day", how="left", maintain_order="left")
    by_day, by_month = parts["day_first"], parts["month_first"]
    unclear = (by_day != by_month).fill_null(False)
    proofs = {
        True: by_day.is_not_null() & by_month.is_null(),
        False: by_month.is_not_null() & by_day.is_null(),
    }
    day_first, doubt = table.options.day_first, None
    remedy = "Say which with --day-first or --month-first."
    if day_first is None:
        trained = known.day_first if known else None
        dotted = (
            unclear.any() and parts["day"].filter(unclear).str.contains(".", literal=True).all()
        )
        if trained is None and dotted:
            trained = True  # no country writes month.day.year
        if proofs[True].any() or proofs[False].any():
            day_first = proofs[True].sum() >= proofs[False].sum()
            if known and trained == (not day_first) and unclear.any():
                doubt = (
                    f"day and month in {table.cite(cells, proofs[day_first])} are not in the "
                    f"order of the training table. {remedy}"
                )
        elif trained is not None:
            day_first = trained
        elif unclear.any():
            doubt = f"the day or the month may come first in {table.cite(cells, unclear)}. {remedy}"
    day = pl.coalesce("sure", "month", "day_first" if day_first else "month_first")
    moments = (day.cast(pl.Int64) * int(_DAY) + _time_of_day().round().cast(pl.Int64)).cast(MOMENT)
    settled = table.options.day_first is not None or bool(known and known.day_first is not None)
    doubt = doubt or _short_year_doubt(cells, parts.with_columns(read=day), table, settled)
    guessed = unclear.any() and table.options.day_first is None
    remarks = (Note("the {part} comes first", part="day" if day_first else "month"),) * guessed
    clock, offsets = parts.select(moments.alias("clock"), _offset().alias("offset"))
    values, zone = _in_zone(clock, offsets, known)
    return Parsed(
        values.alias(""), Spelling("date", day_first=day_first, zone=zone), doubt, remarks
    )


def dates_from_numbers(values: pl.Series) -> pl.Series:
    """Read 2024, 202401, 20240131, a spreadsheet's 45322, or Unix seconds, each by its size."""
    number = pl.col("number")
    digits = pl.when(number == number.floor()).then(number.cast(pl.Int64, strict=False))

    def calendar(size: int, rest: str) -> pl.Expr:
        fits = digits.is_between(1000 * size, 3000 * size)
        text = pl.when(fits).then(digits.cast(pl.String) + rest)
        return text.str.to_date("%Y%m%d", strict=False).cast(MOMENT)

    def counted(low: float, high: float, micros: pl.Expr) -> pl.Expr:
        whole_millis = (micros / 1e3).round().cast(pl.Int64, strict=False)
        return pl.when(number.is_between(low, high)).then(1000 * whole_millis).cast(MOMENT)

    moments = pl.coalesce(
        calendar(1, "0101"),
        calendar(100, "01"),
        calendar(10_000, ""),
        counted(10_000, 80_000, (number - _SPREADSHEET_1970) * _DAY),
        counted(1e8, 1e10, number * 1e6),
    )
    return pl.DataFrame({"number": values.cast(pl.Float64)}).select(moments).to_series().alias("")


def as_moments(values: pl.Series, zone: str | None = None) -> pl.Series:
    """Dates or datetimes of any unit, as naive microseconds on the clock of a `Spelling`'s zone."""
    if not getattr(values.dtype, "time_zone", None):
        return values.cast(MOMENT)
    minutes = _offset_of(zone)
    if zone != LOCAL:
        values = values.dt.convert_time_zone(zone if zone and minutes is None else "UTC")
    moments = values.dt.replace_time_zone(None).cast(MOMENT)
    return moments + timedelta(minutes=minutes) if minutes else moments


def _offset_of(zone: str | None) -> int | None:
    """The minutes of a zone such as "+540"."""
    return int(zone) if zone and zone[0] in "+-" else None


def _in_zone(
    clock: pl.Series, offsets: pl.Series, known: Spelling | None
) -> tuple[pl.Series, str | None]:
    """Times as written, with any offsets in minutes, on one clock; and that clock's zone."""
    if not offsets.count():
        return clock, known.zone if known else LOCAL
    zone = known.zone if known else f"{offsets.drop_nulls().mode().sort()[0]:+}"
    if zone == LOCAL:
        return clock, zone
    universal = (
        (clock.to_physical() - offsets * 60_000_000).cast(MOMENT).dt.replace_time_zone("UTC")
    )
    return as_moments(universal, zone).fill_null(clock), zone

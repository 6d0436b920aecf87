"""The role that a column's name and values suggest."""

import math
import re
from typing import cast

import polars as pl

from leastwise.io.dates import dates_from_numbers
from leastwise.io.limits import MAX_LEVELS
from leastwise.io.names import words
from leastwise.io.plan import INPUT_ROLES, Role
from leastwise.io.table import Table, column_of, is_opaque
from leastwise.notes import Note

Decision = tuple[Role, Note]

NUMBERS, CONSTANT, EMPTY = Note("numbers"), Note("constant"), Note("empty")
UNREADABLE, TOO_MANY_LEVELS = Note("unreadable"), Note("more than {most:,} levels", most=MAX_LEVELS)
_ROW_NUMBERS, _NAMED_KEY = Note("numbers the rows"), Note("named as one, and seldom repeats")


def _any_of(choices: str) -> re.Pattern[str]:
    return re.compile("|".join(choices.split()))


# These are matched against a name's words run together, or against its last word.
_ROW_LABEL = _any_of("rownames? rowlabels? unnamed0")
_KEY = _any_of(
    "id uuid guid key [psu]id identifier sku isbn "
    "(row|user|customer|client|patient|subject|order|item|product|store|case|record|sample)id"
)
_COUNTER = _any_of(
    "index idx order obs observation no nr row case record serial column1 "
    "(row|case|record|serial|order|obs|invoice|account|ticket|sample|s|sl|sr)(no|nr|num|number)"
)
_CODE = _any_of("code zip zipcode postcode postal fips")
_KIND = _any_of(
    "class type kind category group cluster species race ethnicity religion occupation brand"
)
# These count only as the whole name: city is a code, but mpg_city is not.
_PLACE = _any_of(
    "region district zone state county country city town site station store shop school hospital "
    "firm industry sector team"
)
_SUBJECT = _any_of("(subject|patient|participant|respondent|person|individual)(id|no|nr|code)?")
_CALENDAR = _any_of("t time year quarter month week day date period")
_AMOUNT = _any_of("n num number count total per pct percent size mean avg in of")
_TIME = _any_of("t time times year yr month week day days date hour period quarter age visit wave")
_MEASURE = _any_of(r"[a-z]\d* dose size step trial iteration epoch level rank depth length degree")


def guess_roles(table: Table, decided: dict[str, Decision]) -> dict[str, Decision]:
    """Roles for the columns that are not yet decided."""
    frame = table.frame
    guessed = {
        name: _guess(table, name, position == 0)
        for position, name in enumerate(frame.columns)
        if name not in decided
    }
    if not any(role in INPUT_ROLES for role, _ in (guessed | decided).values()):
        for name, (_, reason) in guessed.items():
            if reason == _ROW_NUMBERS:
                guessed[name] = ("number", Note("the only input"))
    return guessed


def named_as_codes(name: str) -> bool:
    """Whether whole numbers under this name would be a category, given more than two of them."""
    parts = words(name) or [""]
    return bool(_KEY.fullmatch(parts[-1]) or _CODE.fullmatch(parts[-1]) or _names_a_kind(parts))


def named_as_labels(name: str) -> bool:
    """Whether a column's name says that it identifies rows, and measures nothing."""
    parts = words(name) or [""]
    whole = "".join(parts)
    named = _KEY.fullmatch(parts[-1]) or _CODE.fullmatch(parts[-1]) or parts[0] == "id"
    return bool(named or _ROW_LABEL.fullmatch(whole) or _COUNTER.fullmatch(whole))


def named_as_subjects(name: str) -> bool:
    """Whether a column's name says that its levels are people who were sampled."""
    return bool(_SUBJECT.fullmatch("".join(words(name))))


def named_as_places(name: str) -> bool:
    """Whether it says that they are places or outlets, which later rows come from too."""
    return any(map(_PLACE.fullmatch, words(name)))


def named_as_calendar(name: str) -> bool:
    return bool(_CALENDAR.fullmatch("".join(words(name))))


def _is_time(name: str) -> bool:
    return any(_TIME.fullmatch(word) for word in words(name))


def _names_a_kind(parts: list[str]) -> bool:
    if any(map(_AMOUNT.fullmatch, parts)):
        return False
    whole = "".join(parts)
    return bool(_KIND.fullmatch(parts[-1]) or _PLACE.fullmatch(whole) or _SUBJECT.fullmatch(whole))


def _rows_and_levels(table: Table, values: pl.Series) -> tuple[int, int]:
    """Those of the whole table, of which these rows may be a sample.

    Its levels are estimated from how many the sample shows once and twice (Chao's extrapolation).
    """
    counts = values.drop_nulls().unique_counts()
    rows = max(int(table.row_numbers()[-1]) + 1, len(values))
    once, twice = (int((counts == k).sum()) for k in (1, 2))
    if rows == len(values) or not once:
        return rows, len(counts)
    if once == len(values):
        return rows, rows
    unseen = once**2 / (2 * twice + 1)
    more = -unseen * math.expm1(-(rows / len(values) - 1) * once / unseen)
    return rows, len(counts) + round(more)


def _guess(table: Table, name: str, is_first: bool) -> Decision:
    values = column_of(table.frame, name)
    dtype = values.dtype
    parts = words(name) or [""]
    if is_opaque(values):
        return "ignored", Note("neither numbers, dates nor text")
    if not values.count():
        return "ignored", EMPTY
    if _ROW_LABEL.fullmatch("".join(parts)) and dtype != pl.Datetime:
        return "identifier", Note("row labels")
    if dtype == pl.Categorical:
        values = values.cast(pl.String)
    if not values.has_nulls() and values.min() == values.max() and name not in table.problems:
        return "ignored", CONSTANT
    if dtype == pl.Datetime:
        return "date", Note("dates")
    if dtype.is_float():
        return "number", NUMBERS

    is_key = bool(_KEY.fullmatch(parts[-1]) or (parts[0] == "id" and len(parts) > 1))
    if dtype.is_integer():
        return _guess_whole(table, name, is_key, is_first)
    rows, levels = _rows_and_levels(table, values)
    if name in table.problems and not _COUNTER.fullmatch("".join(parts)):
        if not (is_key or _CODE.fullmatch(parts[-1]) or _names_a_kind(parts)):
            return "number", UNREADABLE
        if 2 * levels <= min(rows, 2 * MAX_LEVELS):
            odd = values.is_not_null() & values.cast(pl.Float64, strict=False).is_null()
            return "category", Note(
                "codes, by its name, among them {rows}", rows=table.cite(values, odd)
            )
        if not is_key:
            return "number", UNREADABLE
    if is_key and 2 * levels > rows:
        return "identifier", _NAMED_KEY
    if 2 * levels * len(values) > rows * values.count() and levels > 20:
        spaces = values.drop_nulls().head(1000).str.count_matches(" ")
        if spaces.sum() >= 4 * len(spaces):
            return "ignored", Note("free text")
    if 10 * levels >= 9 * rows:
        return "identifier", Note("text that differs from row to row")
    if levels > MAX_LEVELS:
        return "ignored", TOO_MANY_LEVELS
    kind = "{levels:count level}{gaps:if  and missing}"
    return "category", Note(kind, levels=levels, gaps=values.has_nulls())


def _guess_whole(table: Table, name: str, is_key: bool, is_first: bool) -> Decision:
    """Whole numbers are quantities unless their name, or later the target, says otherwise."""
    values = column_of(table.frame, name)
    parts = words(name) or [""]
    if not table.named:
        return "number", NUMBERS
    if parts[-1] == "date" and dates_from_numbers(values).count() == values.count():
        if values.is_between(10**7, 10**8).all():
            return "date", Note("dates written as yyyymmdd")
        if values.is_between(20_000, 60_000).all():
            return "date", Note("a spreadsheet's day numbers")
    rows, levels = _rows_and_levels(table, values)
    is_code = is_key or _CODE.fullmatch(parts[-1])
    if is_code and (2 * levels > rows or levels > MAX_LEVELS):
        return "identifier", _NAMED_KEY
    if _COUNTER.fullmatch("".join(parts)) and levels == rows:
        return "identifier", _ROW_NUMBERS
    if _is_time(name) and not is_code and not _KIND.fullmatch(parts[-1]):
        return "number", NUMBERS
    if _MEASURE.fullmatch("".join(parts)) and name != "X":  # R calls unnamed row labels X
        return "number", NUMBERS
    if is_first and levels == rows >= 20:
        ahead = values - pl.Series(table.row_numbers())
        if ahead[0] in (0, 1) and (ahead == ahead[0]).all():
            return "identifier", _ROW_NUMBERS

    is_kind = _names_a_kind(parts)
    low, high = cast(int, values.min()), cast(int, values.max())
    span = high - low + 1
    compact = 2 * levels >= span
    if levels > 2 and (is_code or (is_kind and 3 * levels <= rows and (levels <= 20 or compact))):
        return "category", Note("{levels:,} codes, by its name", levels=levels)
    return "number", NUMBERS

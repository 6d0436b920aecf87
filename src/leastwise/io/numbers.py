"""Numbers as people write them: 1.234,5 €, (1,200), 12 kg, 25%."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from leastwise.io.plan import Spelling
from leastwise.io.table import Parsed, Table
from leastwise.io.units import CURRENCY, unit_doubt
from leastwise.notes import Note

UNCALCULATED = "#UNCALCULATED"  # What stands for a formula that was saved without its value.
# These mean "no value" among numbers and dates, in any letter case. Among text most are levels.
NO_VALUE = (
    *("", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing"),
    *("-", "--", "–", "—", "?", ".", "..", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#spill!", "#calc!"),
    *(
        "#field!",
        "#blocked!",
        "#connect!",
        "#busy!",
        "#unknown!",
        "#getting_data",
        UNCALCULATED.lower(),
    ),
)
_CURRENCY_CODES = r"USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|CNY|INR|SEK|NOK|DKK|PLN|BRL|MXN|kr\.?|Rs\.?"
_WORD = r"(?:°|[^\W\d_])[^\s\d()+,-]{0,11}[23]?"
_CELL = (
    rf"^(?P<sign>[-+(]?) ?(?P<prefix>[A-Z]{{0,2}}[{CURRENCY}]|(?:{_CURRENCY_CODES}) )? ?"
    r"(?P<inner>[-(]?)(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<power>[eE][-+]?[0-9]+)?"
    rf" ?(?P<suffix>[%{CURRENCY}]|{_WORD}(?: (?:/ )?{_WORD}){{0,2}})?(?P<close>[)-]?)$"
)
_NUMBER = re.compile(_CELL)
# Where a pound sign is all that shows a file's code page, it may be decoded as Ł.
_TYPOGRAPHY = {"−": "-", "–": "-", "’": "'", "Ł": "£"}
_PLAIN = str.maketrans(_TYPOGRAPHY | {"\xa0": " ", "\u202f": " "})
_OTHER = {".": ",", ",": "."}


def looks_numeric(cell: str) -> bool:
    match = _NUMBER.match(cell.translate(_PLAIN))
    return match is not None and (
        not match["suffix"] or not match["suffix"].replace(" ", "").isalpha()
    )


def _valid(decimal: str) -> str:
    """Digits with this decimal mark, perhaps grouped in threes or in the Indian way."""
    other = _OTHER[decimal]
    groups = rf"[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    return rf"^(?:\d*|{groups})(?:[{decimal}]\d*)?$"


def _split(cells: pl.Series) -> pl.DataFrame:
    """Each cell's parts, and whether its digits are valid under each decimal mark."""
    tidy = cells.str.normalize("NFKC").str.replace_many(_TYPOGRAPHY)
    parts = tidy.str.extract_groups(_CELL).struct.unnest()
    digits, signs = pl.col("digits"), pl.concat_str("sign", "inner", "close")
    well_formed = signs.is_in(["", "+", "-", "()"])
    return parts.select(
        digits,
        pl.col("power").fill_null(""),
        negative=signs.is_in(["-", "()"]),
        unit=pl.concat_str("prefix", "suffix", ignore_nulls=True).str.strip_chars(),
        point=(digits.str.contains(_valid(".")) & well_formed).fill_null(False),
        comma=(digits.str.contains(_valid(",")) & well_formed).fill_null(False),
    )


def _marks_shown(parts: pl.DataFrame) -> list[str]:
    """The decimal marks that some cell proves, commonest first: 1,5 proves one; 1,500 does not."""
    point, comma = parts["point"], parts["comma"]
    counts = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    return sorted((mark for mark in counts if counts[mark]), key=lambda mark: -counts[mark])


def marks_shown(frame: pl.DataFrame) -> set[str]:
    """The decimal marks proved by the text columns that hold mostly numbers."""
    marks = set()
    text = [cells for cells in frame if cells.dtype == pl.String][:200]
    for cells in text:
        parts = _split(cells.head(200_000 // len(text)).alias("").drop_nulls())
        if 2 * (parts["point"] | parts["comma"]).sum() > parts.height:
            marks.update(_marks_shown(parts))
    return marks


def _plain(cells: pl.Series, table: Table, known: Spelling | None) -> Parsed | None:
    """The quick route: bare digits with one decimal mark that the column itself proves."""
    for mark in table.options.decimal or ".,":
        if cells.str.contains(_OTHER[mark], literal=True).any():
            continue
        text = cells if mark == "." else cells.str.replace(",", ".", literal=True)
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count():
            continue
        marked = text.filter(text.str.contains(".", literal=True))
        if marked.is_empty():
            return Parsed(values, Spelling("number"))
        if (
            known
            and not table.options.decimal
            and _assumed_mark(mark, table, known) == _OTHER[mark]
        ):
            continue
        if not marked.head(1000).str.contains(r"^[-+]?[1-9]\d{0,2}\.\d{3}$").all():
            return Parsed(values, Spelling("number", decimal=mark))
    return None


def _in_workbook(table: Table) -> bool:
    return table.separator is None and table.lines is not None


def _assumed_mark(mark: str, table: Table, known: Spelling) -> str | None:
    """The decimal mark of a cell that holds `mark` and fits both, as 1,234 does, were it alone."""
    if known.decimal == mark or known.grouped:
        customary = {",": ".", ";": ","}.get(table.separator or "")
        return known.decimal if customary in (None, known.decimal) else None
    if mark == ".":
        return None if table.separator == ";" or _in_workbook(table) else "."
    return "." if table.separator in (",", None) else None


def _settle_mark(
    mark: str,
    own: list[str],
    table: Table,
    elsewhere: Callable[[], set[str]],
    known: Spelling | None,
) -> str | None:
    """The decimal mark of such cells, given those that their `own` column proves.

    For a model, other rows may settle a cell, but never change the value that it has alone.
    """
    proved = set(own[:1]) or elsewhere()
    if not own and mark == "." and _in_workbook(table):
        proved = proved - {"."}  # a sheet's true numbers say nothing of how its text is typed
    assumed = _assumed_mark(mark, table, known or Spelling())
    if len(proved) != 1:
        return assumed
    return None if known and assumed and assumed not in proved else next(iter(proved))


def parse_numbers(
    cells: pl.Series, table: Table, elsewhere: Callable[[], set[str]], known: Spelling | None
) -> Parsed:
    """Read trimmed text as correctly rounded floats.

    `elsewhere` gives the decimal marks of the whole file, and `known` is how the training table
    spelled this column.
    """
    if plain := _plain(cells, table, known):
        return plain
    parts = _split(cells)
    digits = parts["digits"]
    unclear = parts["point"] & parts["comma"] & digits.str.contains("[.,]")
    own = _marks_shown(parts)
    decimal, doubt = table.options.decimal or next(iter(own), None), None
    if table.options.decimal is None and unclear.any():
        marks = digits.filter(unclear).str.extract("([.,])").unique(maintain_order=True)
        settled = {_settle_mark(mark, own, table, elsewhere, known) for mark in marks}
        mark, decimal = marks[0], settled.pop() if len(settled) == 1 else None
        if decimal is None:
            doubt = (
                f"{mark!r} may mark decimals or thousands in {table.cite(cells, unclear)}. "
                "Name the decimal mark with --decimal . or --decimal ,"
            )
    mark = decimal or next(iter(own), ".")
    valid = parts["point" if mark == "." else "comma"]
    nothing = (parts["unit"] == "") & ~digits.str.contains("[1-9]")  # A bare 0 is 0 in any unit.
    units = parts["unit"].set(~valid | nothing.fill_null(False), None)
    unit = next(iter(units.filter(units != "").head(1)), "")
    doubt = doubt or unit_doubt(cells, units, table, known)
    hundredths = unit == "%" and not (known and known.beyond_one)

    power = pl.col("power").str.slice(1).cast(pl.Int64, strict=False).fill_null(0)
    power -= 2 * ((pl.col("unit") == "%") & hundredths).cast(pl.Int64)
    bare = pl.col("digits").str.replace_all(f"[{_OTHER[mark]}' ]", "").str.replace(",", ".")
    size = pl.concat_str(bare, pl.lit("e"), power).cast(pl.Float64, strict=False)
    signed = pl.when("negative").then(-size).otherwise(size)
    infinite = cells.cast(pl.Float64, strict=False)
    values = parts.select(
        pl.when(valid).then(signed).when(infinite.is_infinite()).then(infinite)
    ).to_series()

    grouped = bool((valid & digits.str.contains(_OTHER[mark], literal=True)).any())
    remarks = (
        *[Note("{mark!r} separates thousands", mark=_OTHER[mark])] * grouped,
        *[Note("25% is read as 0.25")] * hundredths,
        *[Note("the unit {unit!r} is left off", unit=unit)] * (bool(unit) and not hundredths),
    )
    spelling = Spelling("number", decimal, grouped, unit)
    return Parsed(values.alias(""), spelling, doubt, remarks)


def count_units(cells: pl.Series) -> int:
    return _split(cells)["unit"].drop_nulls().n_unique()


def is_code(cells: pl.Series) -> bool:
    """Whether digits would lose something as numbers: the zero of 02134, or a 20-digit key."""
    if not cells.head(100).str.contains(r"^[0-9]+$").all():
        return False
    lengths = cells.drop_nulls().str.len_bytes()
    if lengths.is_empty():
        return False
    one_width = lengths.min() == lengths.max()
    padded = (cells.str.starts_with("0") & (cells != "0")).sum()
    if (padded and one_width) or 10 * padded >= len(lengths) or (one_width and lengths[0] > 18):
        return cells.str.contains(r"^[0-9]+$").all()
    return False


def tidy_numbers(values: pl.Series) -> pl.Series:
    """Int64 for whole numbers, so that 12 and 12.0 give one table; else Float64 without NaN."""
    if values.dtype.is_integer():
        whole = values.cast(pl.Int64, strict=False)
        if whole.null_count() == values.null_count():
            return whole
    # NumPy, because each operation on a Series starts a query, and batches make many of them.
    values = values.cast(pl.Float64).rechunk()
    x = values.to_numpy()
    if np.count_nonzero(np.isnan(x)) > values.null_count():
        values = values.fill_nan(None)
    for part in (x[:50], x):
        if ((np.floor(part) < part) | (np.abs(part) > 2.0**53)).any():
            return values
    return values.cast(pl.Int64)

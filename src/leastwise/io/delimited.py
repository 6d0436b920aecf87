"""Splitting delimited or space-aligned text into cells.

The csv module reads the first rows, to find the layout. Polars reads the rest of a large, regular
file. What Polars refuses goes through the csv module too, which forgives more and knows its line.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl
from charset_normalizer import CharsetMatch, from_bytes

from leastwise.errors import InputError
from leastwise.io.layout import HEAD_ROWS, Layout, Record, apply_layout, find_layout, used_columns
from leastwise.io.limits import check_width
from leastwise.io.names import name_key
from leastwise.io.numbers import looks_numeric, marks_shown
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import ReadOptions, Table
from leastwise.notes import SHOWN_ROWS, Cited, Note
from leastwise.text import quote

SMALL_FILE = 1 << 20
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1250", "cp1251", "cp932"]  # likeliest first
_AMOUNT = re.compile(r"(?<![^\0-@\[])[£€](?: ?\d|[)\]])|\d ?[£€°µ](?![^\0-~])")
_DECORATION = re.compile(r"(?:```\w*|(?=.*[-=]{3})[-=|:+ ]+|sep=.|\x1a)\n?")
_GUESSED = "Read the text as {encodings:listed}; if it looks wrong, pass --encoding."
_SHORT = (
    "{rows.count:,} of the rows end early (the first is {rows.places[0]}); their last cells are "
    "read as missing."
)
_END = "\x1e"
_NO_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Dialect:
    """What a file's first rows show of how to split the others."""

    layout: Layout
    width: int
    blank: Table  # no rows, but the source's name, separator and options
    plain: tuple[bool, ...] = ()  # the columns that Polars may read straight as floats
    used: list[int] | None = None  # fixed beforehand, for a file that is read in blocks

    @property
    def separator(self) -> str:
        assert self.blank.separator is not None
        return self.blank.separator


def read_delimited(
    data: Path | bytes, source: str, options: ReadOptions, like: ColumnPlan | None, keep_gaps: bool
) -> Table:
    with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as file:
        start = file.read(SMALL_FILE)
        start += file.readline()
        large = bool(file.read(1))
    if large and b"\0" not in start:
        text, encoding = _decode(start, source, options)
        if encoding == "utf_8" and (table := _split(text, data, source, options, like, keep_gaps)):
            return table
    text, encoding = _decode(data, source, options)
    _check_text(text, source)
    table = None
    if large and encoding != "utf_8":
        table = _split(text[:SMALL_FILE], text.encode(), source, options, like, keep_gaps)
    table = table or _split(text, None, source, options, like, keep_gaps)
    assert table is not None
    return table.noting(*_encoding_notes(encoding, options))


def sniff(
    start: bytes, source: str, options: ReadOptions, like: ColumnPlan | None
) -> tuple[Dialect, str]:
    """The dialect and the encoding of a file that begins with these whole lines."""
    text, encoding = _decode(start, source, options)
    _check_text(text, source)
    dialect, body = _find_dialect(text, source, options, like)
    sample = _gather(body, dialect.blank, dialect.width, keep_gaps=False)
    used = used_columns(sample.frame, dialect.layout, dialect.separator)
    blank = dialect.blank.noting(*_encoding_notes(encoding, options))
    return Dialect(dialect.layout, dialect.width, blank, _plain_columns(sample), used), encoding


def read_block(
    data: bytes, line: int, dialect: Dialect, like: ColumnPlan | None, keep_gaps: bool, final: bool
) -> Table:
    """Whole rows of a file as UTF-8, the first of them on this `line`. A `final` block ends it."""
    table = None
    if data[:1] not in b"\r\n":
        table = _read_regular(data, dialect, like, line, skip=0)
    if table is None:
        options = replace(dialect.blank.options, encoding=None)
        text, encoding = _decode(data, dialect.blank.source, options)
        blank = dialect.blank.noting(*_encoding_notes(encoding, options))
        records = _records(text, dialect.separator, blank.source, above=line - 1)
        cut = final and not text.endswith(("\n", "\r"))
        table = _gather(records, blank, dialect.width, keep_gaps, final, cut)
    for j in sorted(set(range(dialect.width)).difference(dialect.used or ())):
        if (cells := table.frame.to_series(j)).count():
            raise InputError(
                f"{table.place(cells.is_not_null().arg_true()[0])}: column {j + 1} has a value, "
                "but no name and none in the first rows. Name it in the header, or remove it."
            )
    return apply_layout(table, dialect.layout, keep_gaps, dialect.used, final)


def _encoding_notes(encoding: str, options: ReadOptions) -> list[Note]:
    guessed = options.encoding is None and not encoding.startswith("utf")
    return [Note(_GUESSED, encodings=(encoding,))] * guessed


def _check_text(text: str, source: str) -> None:
    if "\0" in text[:4] or text[:1000].count("\0") > min(len(text), 1000) / 3:
        raise InputError(
            f"{source} is not text, Parquet, Excel, NumPy or MATLAB. "
            "If it is UTF-16 text, pass --encoding utf-16-le."
        )


def _decode(data: Path | bytes, source: str, options: ReadOptions) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    data = data if isinstance(data, bytes) else data.read_bytes()
    if options.encoding:
        try:
            return data.decode(options.encoding).removeprefix("\ufeff"), options.encoding
        except (LookupError, UnicodeError) as error:
            raise InputError(f"--encoding does not fit {source}: {error}.") from error
    # A table is not prose, so no reading is ruled out for its share of symbols.
    fits = from_bytes(data, cp_isolation=_ENCODINGS, threshold=np.inf, preemptive_behaviour=False)
    if not fits:
        raise InputError(
            f"{source} is not text in a known encoding, nor Parquet, Excel, NumPy or MATLAB. "
            "If it is text, name its encoding with --encoding."
        )
    best = min(fits, key=_unlikeliness)
    return str(best), _ENCODINGS[_unlikeliness(best)[-1]]


def _unlikeliness(reading: CharsetMatch) -> tuple[bool, bool, float, int]:
    """The detector is made for prose, and by itself reads £5 as Ł5 and some UTF-8 as Japanese."""
    place = min(map(_ENCODINGS.index, reading.could_be_from_charset))
    unicode = _ENCODINGS[place].startswith("utf")
    amounts = unicode or _AMOUNT.search(str(reading), endpos=SMALL_FILE)
    return not unicode, not amounts, reading.chaos, place


def _records(
    text: str, separator: str, source: str, skip: int = 0, above: int = 0
) -> Iterator[Record]:
    """Each row's trimmed cells. A blank line has none. `above` lines precede the text."""
    lines: Iterable[str] = islice(io.StringIO(text, newline=None), skip, None)
    lines = ("\n" if _DECORATION.fullmatch(line) else line for line in lines)
    if separator == " ":
        lines = (re.sub(r"^#\s", "", line.replace("\t", " ")).strip() + "\n" for line in lines)
    reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    line = first = above + skip + 1
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise csv.Error("a quotation mark is never closed")
            yield line, [cell.strip() for cell in cells]
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: {error}. Check its quotation marks.") from error


def _find_separator(text: str, source: str, skip: int) -> str:
    """The character that splits the most rows, and splits them the most evenly."""
    if declared := re.match(r'"?sep=(.)"?[\r\n]', text):
        return declared[1]

    def split(separator: str) -> list[list[str]]:
        found: list[list[str]] = []
        with suppress(InputError):  # the rows before a stray quotation mark still count
            records = islice(_records(text, separator, source, skip), 50)
            found.extend(cells for _, cells in records if cells)
        return found

    def score(separator: str) -> tuple[int, int]:
        counts = Counter(len(cells) for cells in rows[separator] if len(cells) > 1)
        return counts.total() + max(counts.values(), default=0), counts.total()

    rows = {separator: split(separator) for separator in "\t;|, "}
    best = max("\t;|,", key=score)
    spaced = rows[" "]
    if not spaced:
        return best
    # Commas that only occur inside numbers may be decimal marks.
    in_numbers = all(looks_numeric(cell) for cell in spaced[-1] if best in cell)
    if 2 * score(best)[1] > len(rows[best]) and not in_numbers:
        return best
    if score(" ") > score(best) and 2 * score(" ")[1] > len(spaced):
        lone_header = len(spaced[0]) == 1 and len(spaced) > 1 and len(spaced[-1]) == 2
        if not (lone_header and not looks_numeric(spaced[-1][-1])):
            return " "
    first = rows[best][0] if rows[best] else []
    single = len(first) == 1 and all(len(row) == 1 and looks_numeric(row[0]) for row in spaced[1:])
    return _NO_SEPARATOR if single or 2 * score(best)[1] <= len(rows[best]) else best


def _split(
    text: str,
    whole: Path | bytes | None,
    source: str,
    options: ReadOptions,
    like: ColumnPlan | None,
    keep_gaps: bool,
) -> Table | None:
    """Split `text`, or have Polars split the `whole` that it begins. None if Polars cannot."""
    dialect, body = _find_dialect(text, source, options, like)
    blank, width, line = dialect.blank, dialect.width, dialect.layout.first_line
    table: Table | None = None
    if whole is None:
        records = _records(text, dialect.separator, source, line - 1)
        # A small file may have been typed, with its last cells and its last line end left off.
        cut = len(text) > SMALL_FILE and not text.endswith(("\n", "\r"))
        table = _gather(records, blank, width, keep_gaps, cut=cut)
    elif (sample := _gather(body[:-1], blank, width, keep_gaps)).frame.height:
        dialect = replace(dialect, plain=_plain_columns(sample))
        table = _read_regular(whole, dialect, like, line, skip=line - 1)
    return table and apply_layout(table, dialect.layout, keep_gaps)


def _find_dialect(
    text: str, source: str, options: ReadOptions, like: ColumnPlan | None
) -> tuple[Dialect, list[Record]]:
    """The dialect, and the first rows of data."""
    if re.match(r'\s*(\{\s*"|\[\s*[\[{]|<[!?a-zA-Z][^\n,;]*>\s*[<\n])', text):
        raise InputError(f"{source} holds JSON or markup, not a table. Save it as CSV or Parquet.")
    separator = options.separator or _find_separator(text[: 2 * SMALL_FILE], source, options.skip)
    head = list(islice(_records(text, separator, source, options.skip), HEAD_ROWS))
    check_width(max((len(cells) for _, cells in head), default=0), source)
    layout = find_layout(head, source, options, like)
    body = [(line, cells) for line, cells in head if line >= layout.first_line and any(cells)]
    width = Counter(len(cells) for _, cells in body).most_common(1)[0][0] if body else 0
    if layout.header is None:
        width = width if separator == " " else max(len(cells) for _, cells in body)
    else:
        longer = [cells for _, cells in body if len(cells) == len(layout.header) + 1]
        unique = len({cells[0] for cells in longer}) == len(body)
        if unique and separator in " \t" and any(cells[-1] for cells in longer):
            layout = replace(layout, header=["rownames", *layout.header])  # as R writes it
        width = len(layout.header or ())
    blank = Table(pl.DataFrame(), source, line_word="line", separator=separator, options=options)
    return Dialect(layout, width, blank), body


def _gather(
    records: Iterable[Record],
    table: Table,
    width: int,
    keep_gaps: bool,
    final: bool = True,
    cut: bool = False,
) -> Table:
    """Rows of cells as a frame of text. `cut` says that the file's last line has no end."""
    lines, short = [], []

    def rows() -> Iterator[list[str]]:
        blanks: list[int] = []
        cells: list[str] = []
        for line, cells in records:
            if not cells or (cells == [""] and width > 1):
                blanks.append(line)
                continue
            if keep_gaps and width == 1:  # with one column, a blank line is a missing value
                lines.extend(blanks)
                yield from [[""]] * len(blanks)
            blanks.clear()
            if any(cells[width:]) or (table.separator == " " and 1 < len(cells) < width):
                raise InputError(
                    f"{table.source}, line {line}: {len(cells)} cells where the table has {width} "
                    f"columns. Quote any cell that holds {quote(table.separator)} and write NA "
                    "for a gap, or pass --separator or --skip."
                )
            if len(cells) < width and any(cells[1:]):
                short.append(line)
            lines.append(line)
            yield cells[:width] + [""] * (width - len(cells))
        if keep_gaps and width == 1 and not final:
            lines.extend(blanks)
            yield from [[""]] * len(blanks)
        is_data = cells and (len(cells) > 1 or looks_numeric(cells[0]))
        if cut and is_data and len(cells) < width and short in ([], [line]):
            raise InputError(
                f"{table.source}, line {line}: the file ends after {len(cells)} of {width} cells, "
                "so it seems to be cut short. Copy it again, or remove that line."
            )

    remaining = rows()
    schema = {str(j): pl.String for j in range(width)}
    parts = [pl.DataFrame(schema=schema)]
    while batch := list(islice(remaining, 1 + 500_000 // max(width, 1))):
        parts.append(pl.DataFrame(list(zip(*batch, strict=True)), schema=schema, orient="col"))
    frame = pl.concat(parts).select(pl.all().replace("", None))
    if short:
        places = tuple(f"line {line}" for line in short[:SHOWN_ROWS])
        table = table.noting(Note(_SHORT, rows=Cited(len(short), places)))
    return replace(table, frame=frame, lines=np.array(lines, dtype=np.intp))


def _plain_columns(sample: Table) -> tuple[bool, ...]:
    """Which columns Polars may read straight as floats, with nothing lost or misread."""
    frame, separator = sample.frame, sample.separator
    marks = {sample.options.decimal} if sample.options.decimal else marks_shown(frame.head(50))
    allowed = "," not in marks and (bool(marks) or separator in (",", " "))

    def is_plain(cells: pl.Series) -> bool:
        cells = cells.filter(cells != "NA")
        lengths = cells.str.len_bytes()
        if lengths.is_empty() or cells.cast(pl.Float64, strict=False).count() < len(lengths):
            return False
        # Digits of one width may be codes, whose leading zeros could come later in the file.
        one_width = lengths.min() == lengths.max() and lengths[0] > 1
        codes = cells.str.contains(r"^0\d|^-?\d{15}").any()
        return not codes and not (one_width and cells.str.contains(r"^\d+$").all())

    return tuple(allowed and is_plain(cells) for cells in frame)


def _float_columns(dialect: Dialect, like: ColumnPlan | None) -> list[bool]:
    """The plain columns, less those that a plan does not take for numbers."""
    if like is None:
        return list(dialect.plain)
    numbers = {
        name_key(column.name)
        for column in like.columns
        if column.role in ("number", "target") and column.spelling.decimal != ","
    }
    names = dialect.layout.header or [""] * dialect.width
    every = len(numbers) == len(like.columns)
    pairs = zip(dialect.plain, names, strict=True)
    return [plain and (every or name_key(name) in numbers) for plain, name in pairs]


def _read_regular(
    data: Path | bytes, dialect: Dialect, like: ColumnPlan | None, line: int, skip: int
) -> Table | None:
    """The rows after `skip` lines of the data. The first of them is on this `line` of the file."""
    floats = _float_columns(dialect, like)
    for attempt in (floats, [False] * len(floats))[: 1 + any(floats)]:
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=dialect.separator,
                skip_lines=skip,
                schema={str(j): pl.Float64 if ok else pl.String for j, ok in enumerate(attempt)},
                null_values={str(j): "NA" for j, ok in enumerate(attempt) if ok} or None,
                glob=False,
            )
            break
        except pl.exceptions.PolarsError:
            continue
    else:
        return None

    lines = np.arange(line, line + frame.height)
    for name in [name for name, dtype in frame.schema.items() if dtype == pl.String]:
        cells = frame[name]
        if cells.str.contains('\r|^ +"').any():
            return None
        if cells.str.contains("\n", literal=True).any():
            breaks = cells.str.count_matches("\n", literal=True).fill_null(0).to_numpy()
            lines[1:] += np.cumsum(breaks[:-1], dtype=np.intp)
        frame = frame.with_columns(cells.str.strip_chars().replace("", None))
    # Polars pads a short row and a blank line alike, without saying so.
    if frame.width == 1 and frame.item(-1, 0) is None:
        return None
    table = replace(dialect.blank, frame=frame, lines=lines)
    if frame.width > 1 and frame.to_series(-1).has_nulls():
        padded = frame.to_series(-1).is_null().arg_true().to_numpy()
        return _check_padded(data, table, padded, line - skip)
    return table


def _check_padded(data: Path | bytes, table: Table, rows: np.ndarray, first: int) -> Table | None:
    """Drop those of `rows` that are blank lines. None if another is short of cells.

    `first` is the number of the line that the data begin with.
    """
    assert table.lines is not None
    assert table.separator is not None
    suspects = dict(zip(table.lines[rows].tolist(), rows.tolist(), strict=True))
    separator, keep = table.separator.encode(), np.ones(table.frame.height, dtype=bool)
    with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as file:
        for line, content in enumerate(islice(file, max(suspects) - first + 1), first):
            if line in suspects and content.count(separator) < table.frame.width - 1:
                if content.strip():
                    return None
                keep[suspects[line]] = False
    return table if keep.all() else table.keeping(keep)

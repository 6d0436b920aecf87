"""Opening whatever holds a table: files of any format, standard input, and frames in memory."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.io.delimited import read_delimited
from leastwise.io.frames import from_frame
from leastwise.io.layout import HEAD_ROWS, apply_layout, find_layout
from leastwise.io.limits import check_width
from leastwise.io.names import find_name
from leastwise.io.paths import local_path
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import ReadOptions, Table
from leastwise.notes import Note
from leastwise.text import quote, quote_all

Source = Any  # a path, "-", a pandas or Polars frame, or an array; pandas is never imported
_UNPACK: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh.1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
ZIP, _ZSTD, _OFFICE = b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xd0\xcf\x11\xe0"
_NUMPY, _MATLAB, _COLUMNAR = b"\x93NUMPY", b"MATLAB ", (b"PAR1\x15", b"ARROW1")
BINARY = (ZIP, _ZSTD, _OFFICE, _NUMPY, _MATLAB, *_COLUMNAR)
# Past these sizes, a file is read in batches. A packed file may hold many times its size.
_LARGE_BYTES, _LARGE_PACKED_BYTES, _LARGE_CELLS = 32 << 20, 2 << 20, 8_000_000


@dataclass(frozen=True)
class Arrays:
    """The arrays of a NumPy or MATLAB file, by name."""

    arrays: dict[str, np.ndarray]
    source: str


def open_source(
    source: Source, options: ReadOptions, like: ColumnPlan | None, keep_gaps: bool
) -> Table | Arrays:
    """The cells of a source, not yet typed."""
    if isinstance(source, np.ndarray):
        return Arrays({"array": source}, "the array")
    if not isinstance(source, str | os.PathLike):
        return from_frame(source, "the table", options)
    name = "standard input" if source == "-" else os.fspath(source)
    with file_errors(name):
        path = local_path(source)
        if source == "-":
            if sys.stdin is None:
                raise InputError("Standard input is closed. Pipe a table in, or name a file.")
            data: Path | bytes = sys.stdin.buffer.read()
        else:
            data = path.absolute() if path.is_file() else path.read_bytes()  # a pipe reads once
        return _open_file(data, name, options, like, keep_gaps)


def wants_batches(source: Source, options: ReadOptions, on_cluster: bool = False) -> bool:
    """Whether a source is many files, is not yet computed, or may be too large to read whole."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, pl.LazyFrame) or hasattr(source, "to_delayed")
    path = local_path(source)
    with file_errors(os.fspath(source)):
        if not path.is_file():
            return path.is_dir() or (not path.exists() and bool(re.search(r"[*?[]", str(path))))
        if options.samples == "columns":
            return False
        with path.open("rb") as file:
            magic = file.read(16)
        packed = unpacker(magic) or magic.startswith(b"PK")
        if on_cluster or path.stat().st_size > (_LARGE_PACKED_BYTES if packed else _LARGE_BYTES):
            return True
    if not is_columnar(magic):
        return False
    with format_errors(os.fspath(source), "Parquet or Arrow"):
        frame = scan_columnar(path, magic)
        return frame.select(pl.len()).collect().item() * len(frame.collect_schema()) > _LARGE_CELLS


def unpacker(magic: bytes) -> Callable[[IO[bytes]], Any] | None:
    """What opens a file that begins with these bytes, if it is compressed."""
    return next((unpack for start, unpack in _UNPACK.items() if re.match(start, magic)), None)


def is_columnar(magic: bytes) -> bool:
    return magic.startswith(_COLUMNAR)


def scan_columnar(path: Path, magic: bytes) -> pl.LazyFrame:
    scan = pl.scan_parquet if magic.startswith(b"PAR1") else pl.scan_ipc
    return scan(path.absolute(), glob=False, hive_partitioning=False)


def zip_members(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]


@contextmanager
def file_errors(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"There is no file {quote(name)}. Check the path.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name}: {reason}.") from error


@contextmanager
def format_errors(name: str, kind: str) -> Iterator[None]:
    """Readers of binary formats raise errors of many types on a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read {name} as {kind}: {reason}. Save it again.") from error


def _open_file(
    data: Path | bytes, name: str, options: ReadOptions, like: ColumnPlan | None, keep_gaps: bool
) -> Table | Arrays:
    with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as file:
        magic = file.read(16)
        file.seek(0)
        if unpack := unpacker(magic):
            return _open_file(unpack(file).read(), name, options, like, keep_gaps)
        if magic.startswith(_ZSTD):
            raise InputError(f"{name} is compressed with zstd. Pipe it in: zstd -dc FILE | ... -")
        if is_columnar(magic):
            with format_errors(name, "Parquet or Arrow"):
                read = pl.read_parquet if magic.startswith(b"PAR1") else pl.read_ipc
                return from_frame(read(file), name, options)
        if magic.startswith(_NUMPY):
            with format_errors(name, "a NumPy array"):
                return Arrays({"array": np.load(file, allow_pickle=False)}, name)
        if magic.startswith(_MATLAB) or name.lower().endswith(".mat"):
            return _read_matlab(file, magic, name)
        members = []
        if magic.startswith(ZIP):
            with format_errors(name, "a zip archive"), zipfile.ZipFile(file) as archive:
                members = zip_members(archive)
                if all(member.endswith(".npy") for member in members):
                    file.seek(0)
                    return Arrays(dict(np.load(file, allow_pickle=False)), name)
                inner = archive.read(members[0]) if len(members) == 1 else None
            if inner is not None:
                return _open_file(inner, name, options, like, keep_gaps)
    if magic.startswith(_OFFICE) or {"[Content_Types].xml", "mimetype"} & {*members}:
        return _read_workbook(data, name, options, like, keep_gaps)
    if members:
        raise InputError(
            f"{name} holds several files, {quote_all(members)}. Unpack the one to read."
        )
    return read_delimited(data, name, options, like, keep_gaps)


def _read_matlab(file: Any, magic: bytes, name: str) -> Arrays:
    from scipy.io import loadmat

    if magic.startswith(b"MATLAB 7.3"):
        raise InputError(f"{name} is in MATLAB's 7.3 format. Save it again with save -v7.")
    with format_errors(name, "a MATLAB file"):
        content = {key: value for key, value in loadmat(file).items() if key[:2] != "__"}
    dense = {key: a.toarray() if hasattr(a, "toarray") else a for key, a in content.items()}
    return Arrays(dense, name)


def _read_workbook(
    data: Path | bytes, name: str, options: ReadOptions, like: ColumnPlan | None, keep_gaps: bool
) -> Table:
    import fastexcel

    with format_errors(name, "a workbook"):
        book = fastexcel.read_excel(data if isinstance(data, bytes) else data.read_bytes())
        sheets = book.sheet_names
        chosen = sheets
        if options.sheet is not None:
            by_position = {str(position): sheet for position, sheet in enumerate(sheets, 1)}
            wanted = str(options.sheet)
            wanted = wanted if wanted in sheets else by_position.get(wanted, wanted)
            chosen = [find_name(wanted, sheets, "--sheet", name, "sheet")]

        def load(sheet: str, dtype: Any) -> pl.DataFrame:
            return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype))

        for sheet in chosen:
            text = load(sheet, "string")
            if text.width > 1 and text.height > 1:
                break
        else:
            sheet = chosen[0]
            text = load(sheet, "string")
        check_width(text.width, name)
        # Of the cells that read as floats, only true numbers also read as booleans.
        numbers = map(_only_where, load(sheet, "float"), load(sheet, "boolean"))
        pairs = zip(text, numbers, strict=True)
        frame = pl.DataFrame([_full_digits(*pair, options.decimal or ".") for pair in pairs])

    top = frame.slice(options.skip, HEAD_ROWS).iter_rows()
    head = [(line, [c or "" for c in cells]) for line, cells in enumerate(top, options.skip + 1)]
    layout = find_layout(head, name, options, like)
    lines = np.arange(layout.first_line, frame.height + 1)
    table = Table(frame.slice(layout.first_line - 1), name, lines=lines, options=options)
    if len(chosen) > 1:
        kind = "Read the sheet {sheet:quoted} of {sheets:quoted}; --sheet chooses another."
        table = table.noting(Note(kind, sheet=sheet, sheets=tuple(sheets)))
    return apply_layout(table, layout, keep_gaps and frame.width == 1)


def _only_where(values: pl.Series, others: pl.Series) -> pl.Series:
    return values.set(others.is_null(), None)


def _full_digits(text: pl.Series, numbers: pl.Series, decimal: str) -> pl.Series:
    """The workbook reader rounds a number that it gives as text, so write each one anew."""
    text = text.cast(pl.String).str.strip_chars().replace("", None)
    exact = numbers.cast(pl.Float64).cast(pl.String).str.strip_suffix(".0")
    exact = exact.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")  # not thousands
    exact = exact.str.replace(".", decimal, literal=True)
    rounded = text.str.contains(r"^-?\d+(?:\.\d+)?$") & exact.is_not_null()
    return exact.zip_with(rounded.fill_null(False), text).alias(text.name)

"""Opening whatever holds a table: files of any format, standard input, and frames in memory."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.io.delimited import read_delimited
from leastwise.io.failures import file_errors, format_errors, zstd
from leastwise.io.frames import from_frame
from leastwise.io.paths import local_path
from leastwise.io.plan import ColumnPlan
from leastwise.io.statistical import STATISTICAL, read_statistical
from leastwise.io.table import Gaps, ReadOptions, Table
from leastwise.io.workbooks import read_workbook
from leastwise.text import quote_all

Source = Any  # a path, "-", a pandas or Polars frame, or an array; pandas is never imported
_UNPACK: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh.1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}
ZIP, _ARROW_STREAM, _OFFICE = b"PK\x03\x04", b"\xff\xff\xff\xff", b"\xd0\xcf\x11\xe0"
_NUMPY, _MATLAB, _COLUMNAR = b"\x93NUMPY", b"MATLAB ", (b"PAR1\x15", b"ARROW1")
BINARY = (ZIP, _ARROW_STREAM, _OFFICE, _NUMPY, _MATLAB, *_COLUMNAR, *STATISTICAL)
# Past these sizes, a file is read in batches. A packed file may hold many times its size.
_LARGE_BYTES, _LARGE_PACKED_BYTES, _LARGE_CELLS = 32 << 20, 2 << 20, 8_000_000


@dataclass(frozen=True)
class Arrays:
    """The arrays of a NumPy or MATLAB file, by name."""

    arrays: dict[str, Any]
    source: str


def open_source(
    source: Source, options: ReadOptions, like: ColumnPlan | None, gaps: Gaps
) -> Table | Arrays:
    """The cells of a source, not yet typed."""
    if isinstance(source, np.ndarray):
        filled = np.ma.filled(source.astype(float), np.nan) if np.ma.is_masked(source) else source
        return Arrays({"array": np.asarray(filled)}, "the array")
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
        return _open_file(data, name, options, like, gaps)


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


def _open_file(
    data: Path | bytes, name: str, options: ReadOptions, like: ColumnPlan | None, gaps: Gaps
) -> Table | Arrays:
    with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as file:
        magic = file.read(16)
        file.seek(0)
        if unpack := unpacker(magic):
            return _open_file(unpack(file).read(), name, options, like, gaps)
        if magic.startswith(tuple(STATISTICAL)):
            return read_statistical(file, magic, name, options)
        if magic.startswith(_ARROW_STREAM):
            with format_errors(name, "an Arrow stream"):
                return from_frame(pl.read_ipc_stream(file.read()), name, options)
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
                return _open_file(inner, name, options, like, gaps)
    if magic.startswith(_OFFICE) or {"[Content_Types].xml", "mimetype"} & {*members}:
        return read_workbook(data, name, options, like, gaps)
    if members:
        raise InputError(
            f"{name} holds several files, {quote_all(members)}. Unpack the one to read."
        )
    return read_delimited(data, name, options, like, gaps)


def _read_matlab(file: Any, magic: bytes, name: str) -> Arrays:
    from scipy.io import loadmat

    if magic.startswith(b"MATLAB 7.3"):
        raise InputError(f"{name} is in MATLAB's 7.3 format. Save it again with save -v7.")
    with format_errors(name, "a MATLAB file"):
        content = {key: value for key, value in loadmat(file).items() if key[:2] != "__"}
    return Arrays(content, name)

"""What the readers of files raise, as errors that name the file."""

import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from leastwise.errors import InputError
from leastwise.text import quote

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DAMAGED = OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile


@contextmanager
def file_errors(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"There is no file {quote(name)}. Check the path.") from error
    except _DAMAGED as error:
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
        if "unable to parse time zone" in reason:
            reason = (
                "a column's time zone is an offset, and must be UTC or a name like Asia/Kolkata"
            )
        raise InputError(f"Cannot read {name} as {kind}: {reason}. Save it again.") from error

"""The model file: versioned JSON with a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from leastwise import __version__
from leastwise.errors import InputError
from leastwise.tables.paths import local_path
from leastwise.tables.writing import write_atomically, write_errors

FORMAT = "leastwise-model"
FORMAT_VERSION = 1
FILE_NAME = "model.json"
MOST_BYTES = 500_000_000

Stored = TypeVar("Stored")


class _Header(msgspec.Struct):
    format: str
    format_version: int


class _File(_Header):
    written_by: str
    checksum: str
    model: msgspec.Raw


def write_model(model: object, path: str | os.PathLike[str]) -> None:
    path = model_path(path)
    with write_errors(path):
        # A model does not know its training files, but no table is JSON.
        if path.is_file() and path.suffix != ".json":
            with path.open("rb") as earlier:
                start = earlier.read(200)
            if start and FORMAT.encode() not in start:
                raise InputError(f"{path} exists, and is not a model. Save under another name.")
    body = msgspec.json.encode(model, enc_hook=lambda value: value.tolist())
    file = _File(FORMAT, FORMAT_VERSION, __version__, _checksum(body), msgspec.Raw(body))
    write_atomically(path, msgspec.json.encode(file) + b"\n")


def model_path(path: str | os.PathLike[str]) -> Path:
    path = local_path(path)
    return path / FILE_NAME if os.path.isdir(path) else path


def read_model(path: str | os.PathLike[str], kind: type[Stored]) -> Stored:
    path = model_path(path)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(
                f"{path} is larger than {MOST_BYTES // 10**6} MB, the limit for a model."
            )
        text = path.read_text(encoding="utf-8-sig")
        header = msgspec.json.decode(text, type=_Header)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not a leastwise model ({error}). "
            f"Give the {FILE_NAME} that `leastwise fit` wrote."
        ) from error
    if header.format != FORMAT or header.format_version < 1:
        raise InputError(
            f"{path} is not a leastwise model. Give the {FILE_NAME} that `leastwise fit` wrote."
        )
    if header.format_version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {header.format_version}, from a newer leastwise; this one "
            f"reads up to {FORMAT_VERSION}. Upgrade leastwise."
        )
    try:
        file = msgspec.json.decode(text, type=_File)
        if _checksum(bytes(file.model)) != file.checksum:
            raise ValueError("its contents do not match its checksum")
        return msgspec.json.decode(file.model, type=kind, dec_hook=_array)
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged: {error}. Restore it from a copy, or fit again."
        ) from error


def _array(kind: type, value: Any) -> Any:
    array = np.array(value, dtype=np.float64)
    if not np.isfinite(array).all():
        raise ValueError("an array has a value that is not a finite number")
    return array


def _checksum(body: bytes) -> str:
    """Of the values alone, so that indenting the file or changing its line ends does no harm."""
    values = json.loads(body, parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()

"""The model file: versioned JSON with a checksum."""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.features.basis import Basis
from leastwise.io.paths import local_path
from leastwise.io.writing import refuse_foreign, write_atomically
from leastwise.maps import MAPS, map_named
from leastwise.methods import METHODS, method_named
from leastwise.methods.curve import Curve
from leastwise.model.format import v1, v2
from leastwise.model.format.schema import Plain, check
from leastwise.model.pipeline import Pipeline
from leastwise.notes import Cited, Note
from leastwise.text import quote
from leastwise.version import __version__

FORMAT = "leastwise-model"
VERSIONS: list[Any] = [v1, v2]
FORMAT_VERSION = len(VERSIONS)
FILE_NAME = "model.json"
MOST_BYTES = 500_000_000

Stored = TypeVar("Stored", bound=Pipeline)


class _Header(msgspec.Struct):
    format: str
    format_version: int


class _File(_Header):
    written_by: str
    checksum: str
    model: msgspec.Raw


def write_model(model: object, path: str | os.PathLike[str]) -> None:
    # A model does not know its training files, but no table is JSON.
    if (file := model_path(path)).suffix != ".json" or os.path.isdir(local_path(path)):
        refuse_foreign(file, FORMAT, "model")
    write_atomically(file, model_bytes(model))


def model_bytes(model: object) -> bytes:
    plain = msgspec.to_builtins(model, enc_hook=_plain)
    check(plain, _schema(plain, VERSIONS[-1]), VERSIONS[-1].PARTS)
    body = msgspec.json.encode(plain)
    file = _File(FORMAT, FORMAT_VERSION, __version__, _checksum(body), msgspec.Raw(body))
    return msgspec.json.encode(file) + b"\n"


def model_path(path: str | os.PathLike[str]) -> Path:
    path = local_path(path)
    return path / FILE_NAME if os.path.isdir(path) else path


def read_model(path: str | os.PathLike[str], kind: type[Stored], stated: Any) -> Any:
    """A model of this `kind` or, if it has a formula, a `stated` one."""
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
        plain = _upgraded(msgspec.json.decode(file.model), file.format_version)
        return _live_stated(plain, stated) if "formula" in plain else _live(plain, kind)
    except LookupError as error:
        raise InputError(
            f"{path} has a part of type {quote(error.args[0])}, which this release does not know. "
            "Upgrade leastwise."
        ) from error
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged: {error}. Restore it from a copy, or fit again."
        ) from error


def _upgraded(plain: Plain, version: int) -> Plain:
    for step, schema in enumerate(VERSIONS[version - 1 :]):
        plain = schema.upgrade(plain) if step else plain
        check(plain, _schema(plain, schema), schema.PARTS)
    return plain


def _schema(plain: Plain, version: Any) -> Any:
    stated = isinstance(plain, dict) and "formula" in plain and version is not v1
    return version.STATED if stated else version.MODEL


def _live_stated(plain: Plain, kind: Any) -> Any:
    if plain["method"] in METHODS:
        method_named(plain["method"])
    model = msgspec.convert(plain, kind, dec_hook=_live_value)
    try:  # A trial row shows whether the parts fit together.
        model.try_a_row()
    except (ValueError, IndexError, KeyError) as error:
        raise ValueError("its parts do not fit together") from error
    return model


def _live(plain: Plain, kind: type[Stored]) -> Stored:
    models = list(filter(None, [plain, plain["known"]]))
    for chosen in (each for model in models for each in (model, *model["members"])):
        # The files of its method and its map define any curve or basis of their own.
        if chosen["method"] in METHODS:
            method_named(chosen["method"])
        if chosen["features"] in MAPS:
            map_named(chosen["features"])
    model = msgspec.convert(plain, kind, dec_hook=_live_value)
    for part in filter(None, [model, model.known]):
        try:  # A trial row shows whether the parts fit together.
            predictor, X = part.predictor, part.predictor.box.low[None]
            part.bounds(X, predictor.predict(X), predictor.leverage.at(X), 0.9)
            predictor.effects.check()
            predictor.other_effects.check()
        except (ValueError, IndexError, KeyError) as error:
            raise ValueError("its parts do not fit together") from error
    return model


def _plain(value: Any) -> Any:
    if isinstance(value, pl.Series):
        return value.to_list()
    if isinstance(value, Note):  # A column's reason may cite cells, which the model does not need.
        cited = {k: replace(v, cells=()) for k, v in value.values.items() if isinstance(v, Cited)}
        return str(value.with_values(**cited))
    return value.tolist()


def _live_value(kind: type, value: Any) -> Any:
    if kind is Note:
        return Note("{text}", text=value)
    if kind is pl.Series:
        return pl.Series(value, dtype=pl.String)
    if kind in (Basis, Curve):
        if (part := _tagged(kind).get(value["type"])) is None:
            raise LookupError(value["type"])
        return msgspec.convert(value, part, dec_hook=_live_value)
    array = np.array(value, dtype=np.float64)
    if not np.isfinite(array).all():
        raise ValueError("an array has a value that is not a finite number")
    return array


def _tagged(kind: Any) -> dict[Any, type]:
    """The structs that derive from a class, by their tags."""
    found: dict[Any, type] = {}
    for child in kind.__subclasses__():
        found |= {child.__struct_config__.tag: child} if issubclass(child, msgspec.Struct) else {}
        found |= _tagged(child)
    return found


def _checksum(body: bytes) -> str:
    """Of the values alone, so that indenting the file or changing its line ends does no harm."""
    values = json.loads(body, parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()

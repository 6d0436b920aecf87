"""The files of a table that is a folder or a glob, and the columns that their paths give."""

import glob
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from leastwise.errors import InputError
from leastwise.io.failures import format_errors
from leastwise.io.paths import files_below, local_path
from leastwise.text import quote

_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_DELTA_LOG = "_delta_log"


def find_files(source: str | os.PathLike[str]) -> list[Path]:
    """In natural order, part-2 before part-10, and each once however it is linked.

    Hidden files, those such as _SUCCESS or under _temporary, and a Delta table's deleted ones are
    left out.
    """
    path = local_path(source)
    if path.is_file():
        return [path]
    tops = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))
    found = [file for top in tops for file in (files_below(top) if top.is_dir() else [top])]
    hidden, start = re.compile(r"\.|_(?!.*=)").match, _fixed_parts(path)
    shown = [f for f in found if f.is_file() and not any(map(hidden, f.parts[start:]))]
    files = {
        file.resolve(): file
        for file in sorted(shown, key=lambda f: (len(f.parts), f), reverse=True)
    }
    for folder in {folder for file in files for folder in file.parents}:
        if (folder / _DELTA_LOG).is_dir():
            live = _delta_files(folder)
            files = {k: file for k, file in files.items() if k in live or folder not in k.parents}
        elif (folder / ".hoodie").is_dir() or any((folder / "metadata").glob("*.metadata.json")):
            raise InputError(
                f"{folder} is an Iceberg or Hudi table, whose folder also holds deleted rows. "
                "Export it, or pass a lazy frame of it to leastwise.compare."
            )
    if not files:
        raise InputError(
            f"There is no file in or matching {quote(os.fspath(source))}. Check the path."
        )
    return sorted(files.values(), key=_natural)


def folder_columns(file: Path, source: str | os.PathLike[str]) -> dict[str, str | None]:
    """The name=value folders between the source and one of its files."""
    below = file.parts[_fixed_parts(local_path(source)) : -1]
    pairs = [folder.partition("=") for folder in below if "=" in folder[1:]]
    return {name: None if value == _NULL_FOLDER else unquote(value) for name, _, value in pairs}


def _fixed_parts(given: Path) -> int:
    """How many parts of a path the user spelt out."""
    patterns = (k for k, part in enumerate(given.parts) if re.search(r"[*?[]", part))
    return len(given.parts) if given.exists() else next(patterns, len(given.parts))


def _natural(file: Path) -> list[Any]:
    parts = re.split("([0-9]+)", str(file))
    return [[int(part) if k % 2 else part for k, part in enumerate(parts)], str(file)]


def _delta_files(folder: Path) -> set[Path]:
    """Those of a Delta Lake table's latest version."""
    live: dict[str, bool] = {}  # Whether some of each file's rows are marked as deleted.
    renamed = False
    with format_errors(str(folder), "a Delta Lake table"):
        for action in _delta_actions(folder / _DELTA_LOG):
            if added := action.get("add"):
                live[added["path"]] = bool(added.get("deletionVector"))
            elif removed := action.get("remove"):
                live.pop(removed["path"], None)
            elif about := action.get("metaData"):
                renamed = "delta.columnMapping.physicalName" in about["schemaString"]
            renamed = renamed or bool(action.get("sidecar"))
    if renamed or any(live.values()):
        raise InputError(
            f"{folder} is a Delta Lake table whose files need its log to be read. Export it, or "
            "pass polars.scan_delta of it to leastwise.compare."
        )
    return {(folder / unquote(name)).resolve() for name in live}


def _delta_actions(log: Path) -> Iterator[dict[str, Any]]:
    """From the last checkpoint on. Within a version, files are removed before any are added."""
    checkpoints = sorted(log.glob("[0-9]*.checkpoint*.parquet"))
    since = checkpoints[-1].name[:20] if checkpoints else ""
    steps = [pl.read_parquet(file).to_dicts() for file in checkpoints if file.name[:20] == since]
    steps = [[action for part in steps for action in part]]
    for file in sorted(log.glob("[0-9]" * 20 + ".json")):
        if file.name[:20] > since:
            steps.append([json.loads(line) for line in file.read_bytes().splitlines() if line])
    for actions in steps:
        yield from sorted(actions, key=lambda action: bool(action.get("add")))

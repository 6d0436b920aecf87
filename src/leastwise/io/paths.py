"""Paths as people type them, and the files that they stand for."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from leastwise.errors import InputError
from leastwise.text import quote


def local_path(path: object) -> Path:
    """The path, with ~ for the home folder."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    # An empty name, as from a shell variable that is not set, would mean the current folder.
    if not isinstance(text, str) or not text or "\0" in text:
        raise InputError(f"{quote(path)} is not a path. Give the name of a file or a folder.")
    return Path(os.path.expanduser(text))


def files_below(folder: Path) -> Iterator[Path]:
    """Through linked folders too, each of them once."""
    seen = set()
    for place, folders, files in os.walk(folder, followlinks=True):
        folders.sort()
        if (real := os.path.realpath(place)) in seen:
            folders.clear()
        else:
            seen.add(real)
            yield from (Path(place, name) for name in files)


def files_of(source: str | os.PathLike[str]) -> Iterator[Path | int]:
    """What a file, a folder, a glob or - stands for."""
    if source == "-":
        yield 0  # the descriptor of standard input
        return
    path = local_path(source)
    found = [path] if os.path.exists(path) else map(Path, glob.glob(str(path), recursive=True))
    for match in found:
        yield from files_below(match) if os.path.isdir(match) else [match]

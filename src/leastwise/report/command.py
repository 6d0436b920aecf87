"""The command, or the call, that repeats a comparison."""

import csv
import os
import shlex
from dataclasses import fields
from io import StringIO
from typing import Any

import numpy as np

from leastwise.selection.options import Options
from leastwise.selection.outcome import Outcome

_SOURCES = ("target_file", "test", "test_target_file")
_OPPOSITES = {"day_first": "--month-first"}


def reproduction(outcome: Outcome) -> str:
    """A POSIX shell command where every table was a file, and otherwise Python."""
    given = _given(outcome.options)
    others = [given[name] for name in _SOURCES if name in given]
    files = sum(isinstance(value, str) for value in others)
    path = outcome.input_files[0] if len(outcome.input_files) > files else None
    if path is None or files < len(others):
        keywords = [
            f"{name}={name if name in _SOURCES and not isinstance(value, str) else repr(value)}"
            for name, value in given.items()
        ]
        return f"lw.compare({', '.join(['table' if path is None else repr(path), *keywords])})"
    path = f"./{path}" if path.startswith("-") and path != "-" else path
    flags = [flag for name, value in given.items() for flag in _flags(name, value)]
    return " ".join(["leastwise fit", _quoted(path), *flags])


def _given(options: Options) -> dict[str, Any]:
    """The options that differ from their defaults, by the names that `compare` takes."""
    given: dict[str, Any] = {}
    for group in options, options.columns, options.reading:
        default = type(group)()
        for field in fields(group):
            value = getattr(group, field.name)
            if field.name in ("reading", "columns") or value is None:
                continue
            if field.name == "fixed":
                given |= {name: np.asarray(number).item() for name, number in value.items()}
            elif field.name in _SOURCES:
                given[field.name] = os.fspath(value) if isinstance(value, os.PathLike) else value
            elif value != getattr(default, field.name):
                given[field.name] = value.item() if isinstance(value, np.generic) else value
    return given


def _flags(name: str, value: Any) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if isinstance(value, bool):
        return [flag if value else _OPPOSITES.get(name, f"--no-{flag[2:]}")]
    if name == "missing":
        words = list(value)
    elif isinstance(value, tuple):
        csv.writer(line := StringIO()).writerow(value)
        words = [line.getvalue().removesuffix("\r\n")]
    else:
        words = [
            {"\t": "tab", " ": "space"}.get(value, value) if name == "separator" else str(value)
        ]
    return [f"{flag}{'=' if word.startswith('-') else ' '}{_quoted(word)}" for word in words]


def _quoted(word: str) -> str:
    """What a page cannot show is spelt as bytes, in the shell's $'…' quotes."""
    if word.isprintable():
        return shlex.quote(word)
    spelt = (
        c if c.isprintable() and c not in "'\\" else "".join(f"\\{b:03o}" for b in os.fsencode(c))
        for c in word
    )
    return f"$'{''.join(spelt)}'"

"""What a comparison can be asked to do. The command's flags and `compare`'s keywords share it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.inputs import whole_number
from leastwise.tables.reading import ReadOptions
from leastwise.tables.roles import ColumnOverrides
from leastwise.text import listing
from leastwise.uncertainty.conformal import check_level

Progress = Callable[[str, int, int], None]
"""Told the name of a stage, how many of its steps are done, and how many there are.

A stage without a name is the end: results may follow on standard output.
"""

METHODS = ("least-squares", "ridge", "lasso", "robust", "bayesian", "local")
MAPS = ("linear", "logs", "squares", "categories", "cross", "splines", "radial")
"""In rising order of complexity."""
METRICS = ("rmse", "mae")
VALIDATIONS = ("auto", "shuffled", "contiguous")
_TUNED_BY = {
    "penalty": ("ridge", "lasso", "local"),
    "bandwidth": ("local",),
    "prior_variance": ("bayesian",),
    "noise_variance": ("bayesian",),
}


@dataclass(frozen=True)
class Options:
    target: str | None = None
    inputs: str | None = None
    target_file: Any = None
    test: Any = None
    test_inputs: str | None = None
    test_target: str | None = None
    test_target_file: Any = None
    methods: tuple[str, ...] = METHODS
    features: tuple[str, ...] = MAPS
    log_target: bool | None = None
    penalty: float | None = None
    bandwidth: float | None = None
    prior_variance: float | None = None
    noise_variance: float | None = None
    metric: str = "rmse"
    folds: int | None = None
    validation: str = "auto"
    seed: int = 0
    level: float = 0.9
    scheduler: Any = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    columns: ColumnOverrides = field(default_factory=ColumnOverrides)

    def __post_init__(self) -> None:
        _choice("metric", self.metric, METRICS)
        _choice("validation", self.validation, VALIDATIONS)
        whole_number("seed", self.seed, 0, 2**32 - 1)
        check_level(self.level)
        if self.folds is not None:
            whole_number("folds", self.folds, 2, 1000)
        if self.validation != "auto" and (self.columns.time or self.columns.group):
            raise InputError("--time and --group set the folds themselves. Leave out --validation.")
        for name, methods in _TUNED_BY.items():
            value, flag = getattr(self, name), f"--{name.replace('_', '-')}"
            if value is None:
                continue
            number = isinstance(value, int | float | np.number) and value < np.inf
            if not number or not (value > 0 or (value == 0 and name == "penalty")):
                raise InputError(f"{flag} takes one positive number, not {value!r}.")
            if not set(methods) & set(self.methods):
                raise InputError(
                    f"{flag} applies only to {listing(methods)}. Add one to --methods."
                )

    def files(self, source: Any) -> list[str]:
        """The paths that a run on this source reads."""
        sources = source, self.target_file, self.test, self.test_target_file
        return [os.fspath(path) for path in sources if isinstance(path, str | os.PathLike)]

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "Options":
        """Keywords are the flags' names. None leaves an option at its default."""
        homes = {f.name: kind for kind in (cls, ReadOptions, ColumnOverrides) for f in fields(kind)}
        del homes["reading"], homes["columns"]
        sorted_by_home: dict[type, dict[str, Any]] = {kind: {} for kind in homes.values()}
        for name, value in keywords.items():
            if name not in homes:
                raise InputError(f"There is no option {name!r}.{_suggestion(name, list(homes))}")
            if value is not None:
                sorted_by_home[homes[name]][name] = _normalised(name, value)
        return cls(
            **sorted_by_home[cls],
            reading=ReadOptions(**sorted_by_home[ReadOptions]),
            columns=ColumnOverrides(**sorted_by_home[ColumnOverrides]),
        )


def _normalised(name: str, value: Any) -> Any:
    if name in ("numeric", "categorical", "dates", "ignore", "identifiers"):
        return (value,) if isinstance(value, str) else tuple(value)
    if name in ("metric", "validation") and isinstance(value, str):
        return value.strip().lower()
    if name not in ("methods", "features"):
        return value
    known = METHODS if name == "methods" else MAPS
    parts = [value] if isinstance(value, str) or not isinstance(value, Sequence) else value
    words = [
        word.strip().lower().replace("_", "-") for part in parts for word in str(part).split(",")
    ]
    chosen = {_choice(name, word, known) for word in words or [""]}
    return tuple(word for word in known if word in chosen)


def _choice(name: str, value: str, known: Sequence[str]) -> str:
    if value not in known:
        raise InputError(
            f"--{name} does not know {value!r}.{_suggestion(str(value), known)} "
            f"Choose from: {', '.join(known)}."
        )
    return value


def _suggestion(word: str, known: Sequence[str]) -> str:
    return "".join(f" Did you mean {near!r}?" for near in get_close_matches(word, known, 1))

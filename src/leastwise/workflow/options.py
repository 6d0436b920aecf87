"""What a comparison can be asked to do. The command's flags and `compare`'s keywords share it."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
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
        if self.log_target not in (None, True, False):
            raise InputError(f"log_target= takes True or False, not {self.log_target!r}.")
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
            _check_keyword(name, list(homes))
            if value is not None:
                sorted_by_home[homes[name]][name] = _normalised(name, value)
        return cls(
            **sorted_by_home[cls],
            reading=ReadOptions(**sorted_by_home[ReadOptions]),
            columns=ColumnOverrides(**sorted_by_home[ColumnOverrides]),
        )


def reading_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `load_dataset`, from the keywords that a model's methods take."""
    places = "target", "inputs", "target_file"
    for name in keywords:
        _check_keyword(name, [*places, "scheduler", *(f.name for f in fields(ReadOptions))])
    options = Options.from_keywords(keywords)
    return {name: getattr(options, name) for name in places} | {"options": options.reading}


def _check_keyword(name: str, known: Sequence[str]) -> None:
    if name not in known:
        raise InputError(f"There is no option {name!r}.{_suggestion(name, known)}")


def _name(option: str, value: Any) -> str:
    """A column's name. pandas also labels columns by whole numbers."""
    if isinstance(value, str | int | np.integer) and not isinstance(value, bool):
        return str(value)
    remedy = "Add them to the table as a column"
    if option.endswith("target"):
        remedy = f"Pass them as {option}_file="
    raise InputError(
        f"{option}= takes a name, not a {type(value).__name__}."
        + f" Are these its values? {remedy}." * hasattr(value, "shape")
    )


def _normalised(name: str, value: Any) -> Any:
    if name in ("target", "inputs", "test_target", "test_inputs", "time", "group", "weights"):
        return _name(name, value)
    if name in ("numeric", "categorical", "dates", "ignore", "identifiers"):
        many = isinstance(value, Iterable) and not isinstance(value, str)
        return tuple(_name(name, one) for one in (value if many else [value]))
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

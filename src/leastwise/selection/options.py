"""What a comparison can be asked to do. The command's flags and `compare`'s keywords share it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from leastwise.columns.roles import ColumnOverrides
from leastwise.errors import InputError
from leastwise.families import FAMILIES, GAUSSIAN
from leastwise.inputs import whole_number
from leastwise.io.keywords import check_keyword, column_name
from leastwise.io.table import ReadOptions
from leastwise.maps import MAPS, map_named
from leastwise.methods import BLEND, METHODS, ON_REQUEST, method_named
from leastwise.text import listing, suggestion
from leastwise.uncertainty.conformal import check_level

METRICS = ("rmse", "mae", "deviance")
PREFERENCES = ("accurate", "simple")
VALIDATIONS = ("auto", "shuffled", "contiguous")


@dataclass(frozen=True)
class Options:
    """The settings of one comparison."""

    target: str | None = None
    inputs: str | None = None
    target_file: Any = None
    test: Any = None
    test_inputs: str | None = None
    test_target: str | None = None
    test_target_file: Any = None
    methods: tuple[str, ...] = field(default_factory=lambda: (*_usual_methods(), BLEND))
    features: tuple[str, ...] = field(default_factory=lambda: tuple(MAPS))
    log_target: bool | None = None
    family: str | None = None
    power: float | None = None
    fixed: dict[str, float] = field(default_factory=dict)  # Hyperparameters, by name.
    keep_extremes: bool = False
    metric: str = "rmse"
    names_metric: bool = False  # If not, a rare outcome changes it.
    prefer: str = "accurate"
    folds: int | None = None
    validation: str = "auto"
    seed: int = 0
    level: float = 0.9
    scheduler: Any = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    columns: ColumnOverrides = field(default_factory=ColumnOverrides)

    def __post_init__(self) -> None:
        _choice("metric", self.metric, METRICS)
        _choice("prefer", self.prefer, PREFERENCES)
        for flag, left in ("--methods", self.members), ("--features", self.maps):
            if not left:
                raise InputError(
                    f"--prefer simple skips all that {flag} names, as they have no equation. "
                    "Leave out one of the two."
                )
        if self.family is not None:
            _choice("family", self.family, (GAUSSIAN, *FAMILIES))
        if self.power is not None and self.family != "tweedie":
            raise InputError("--power applies only to --family tweedie.")
        _choice("validation", self.validation, VALIDATIONS)
        whole_number("seed", self.seed, 0, 2**32 - 1)
        check_level(self.level)
        for name in "log_target", "keep_extremes":
            if getattr(self, name) not in (None, True, False):
                raise InputError(f"{name}= takes True or False, not {getattr(self, name)!r}.")
        if self.folds is not None:
            whole_number("folds", self.folds, 2, 1000)
        if self.validation != "auto" and (self.columns.time or self.columns.group):
            raise InputError("--time and --group set the folds themselves. Leave out --validation.")
        for name, value in self.fixed.items():
            methods, flag = _takers(name), f"--{name.replace('_', '-')}"
            number = isinstance(value, int | float | np.number) and value < np.inf
            if name == "l1_ratio" and not (number and 0 <= value <= 1):
                raise InputError(
                    f"{flag} takes a share from 0 (ridge) to 1 (LASSO), not {value!r}."
                )
            if not number or not (value > 0 or (value == 0 and name in ("penalty", "l1_ratio"))):
                raise InputError(f"{flag} takes one positive number, not {value!r}.")
            if not set(methods) & set(self.members):
                raise InputError(
                    f"{flag} applies only to {listing(methods)}. Add one to --methods."
                )

    @property
    def members(self) -> list[str]:
        """The methods to fit. A blend that is asked for alone draws on them all."""
        named = [name for name in self.methods if name != BLEND]
        if self.prefer == "simple":
            return [name for name in named if not method_named(name).nonparametric]
        return named or _usual_methods()

    def names(self, method: str) -> bool:
        """Whether the user asked for this method by name."""
        return method in self.methods and self.methods != (*_usual_methods(), BLEND)

    @property
    def maps(self) -> list[str]:
        return [n for n in self.features if self.prefer != "simple" or map_named(n).readable]

    @property
    def blends(self) -> bool:
        return BLEND in self.methods and self.prefer != "simple"

    @property
    def location(self) -> dict[str, Any]:
        """The keywords with which the training table is opened."""
        where = {"target": self.target, "inputs": self.inputs, "target_file": self.target_file}
        return where | {"options": self.reading}

    def files(self, source: Any) -> list[str]:
        """The paths that a run on this source reads."""
        sources = source, self.target_file, self.test, self.test_target_file
        return [os.fspath(path) for path in sources if isinstance(path, str | os.PathLike)]

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "Options":
        """Keywords are the flags' names. None leaves an option at its default."""
        homes = {f.name: kind for kind in (cls, ReadOptions, ColumnOverrides) for f in fields(kind)}
        del homes["reading"], homes["columns"], homes["fixed"], homes["names_metric"]
        hyperparameters = [n for method in METHODS for n in method_named(method).hyperparameters]
        sorted_by_home: dict[type, dict[str, Any]] = {kind: {} for kind in homes.values()}
        for name, value in keywords.items():
            check_keyword(name, [*homes, *hyperparameters])
            if value is not None and name in homes:
                sorted_by_home[homes[name]][name] = _normalised(name, value)
        return cls(
            **sorted_by_home[cls],
            fixed={n: keywords[n] for n in hyperparameters if keywords.get(n) is not None},
            names_metric=keywords.get("metric") is not None,
            reading=ReadOptions(**sorted_by_home[ReadOptions]),
            columns=ColumnOverrides(**sorted_by_home[ColumnOverrides]),
        )


def _usual_methods() -> list[str]:
    return [name for name in METHODS if name not in ON_REQUEST]


def _takers(hyperparameter: str) -> list[str]:
    return [name for name in METHODS if hyperparameter in method_named(name).hyperparameters]


def _normalised(name: str, value: Any) -> Any:
    if name in (
        "target",
        "inputs",
        "test_target",
        "test_inputs",
        "time",
        "group",
        "weights",
        "offset",
    ):
        return column_name(name, value)
    if name in ("numeric", "categorical", "dates", "ignore", "identifiers"):
        many = isinstance(value, Iterable) and not isinstance(value, str)
        return tuple(column_name(name, one) for one in (value if many else [value]))
    if name in ("metric", "validation", "prefer", "family") and isinstance(value, str):
        return value.strip().lower()
    if name not in ("methods", "features"):
        return value
    known = [*METHODS, BLEND] if name == "methods" else MAPS
    parts = [value] if isinstance(value, str) or not isinstance(value, Sequence) else value
    words = [
        word.strip().lower().replace("_", "-") for part in parts for word in str(part).split(",")
    ]
    chosen = {_choice(name, word, known) for word in words or [""]}
    return tuple(word for word in known if word in chosen)


def _choice(name: str, value: str, known: Sequence[str]) -> str:
    if value not in known:
        raise InputError(
            f"--{name} does not know {value!r}.{suggestion(str(value), known)} "
            f"Choose from: {', '.join(known)}."
        )
    return value

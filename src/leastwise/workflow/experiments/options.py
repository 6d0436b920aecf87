"""Checks on the options of an experiment."""

from numbers import Real
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.inputs import whole_number

MOST_TRIALS = 1_000_000


def read_seed(seed: Any) -> int:
    return whole_number("seed", seed, 0, 2**32 - 1)


def read_trials(trials: Any, fewest: int = 1) -> int:
    return whole_number("trials", trials, fewest, MOST_TRIALS)


def read_numbers(name: str, values: Any, wanted: str, allowed: Any) -> list[Any]:
    """One number or several, without repeats. Whole numbers stay whole."""
    listed = list(values) if np.iterable(values) else [values]
    for value in listed or [None]:
        if not _is_allowed(value, allowed):
            shown = value if listed and not isinstance(values, str) else values
            raise InputError(f"{name} cannot hold {_shown(shown)}. Give {wanted}.")
    return list(dict.fromkeys(np.asarray(value).item() for value in listed))


def read_number(name: str, value: Any, wanted: str, allowed: Any) -> float:
    if not _is_allowed(value, allowed):
        raise InputError(f"{name}={_shown(value)} is not allowed. Give {wanted}.")
    return float(value)


def read_variance(name: str, value: Any) -> float:
    return read_number(name, value, "a finite number of 0 or more", lambda v: 0 <= v < np.inf)


def _is_allowed(value: Any, allowed: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and allowed(value)


def _shown(value: Any) -> str:
    return repr(value.item() if isinstance(value, np.generic) else value)

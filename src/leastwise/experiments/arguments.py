"""The rows and options of an experiment, checked. Rows keep their form, for pipelines."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from leastwise.errors import InputError
from leastwise.inputs import read_groups, read_values, read_weights, whole_number
from leastwise.linalg.arrays import Floats, Indices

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


@dataclass(frozen=True)
class Data:
    X: Any
    y: Floats
    weights: Floats | None = None
    groups: Indices | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices) -> "Data":
        return Data(
            self.X.iloc[rows] if hasattr(self.X, "iloc") else self.X[rows],
            self.y[rows],
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else self.groups[rows],
        )

    def counted_rows(self) -> Indices:
        """The positions of the rows of positive weight."""
        return np.arange(len(self)) if self.weights is None else self.weights.nonzero()[0]

    def counted(self) -> "Data":
        rows = self.counted_rows()
        return self if len(rows) == len(self) else self.take(rows)

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.weights))


def read_data(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    names: tuple[str, str] = ("X", "y"),
) -> Data:
    if sparse.issparse(X):
        X = X.tocsr()
    elif not hasattr(X, "shape"):
        X = np.asarray(X)
    if len(X.shape) != 2 or not X.shape[0]:
        raise InputError(
            f"{names[0]} has shape {X.shape}. Give an array or a frame with a row for each "
            "sample; for one input, x[:, None]."
        )
    count = X.shape[0]
    return Data(
        X,
        read_values(y, names[1], count),
        None if sample_weight is None else read_weights(sample_weight, count),
        None if groups is None else read_groups(groups, count),
    )


def read_test(test: Any) -> Data:
    if not isinstance(test, tuple | list) or len(test) not in (2, 3):
        raise InputError("test is not a test set. Give (X, y) or (X, y, sample_weight).")
    weights = test[2] if len(test) == 3 else None
    return read_data(test[0], test[1], weights, names=("The test X", "The test y"))

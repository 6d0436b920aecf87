"""Folds from whatever `cv=` and `groups=` hold."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut

from leastwise.errors import InputError
from leastwise.linalg.arrays import Indices
from leastwise.linalg.rows import Rows
from leastwise.tuning.folds import DEFAULT_FOLDS, Folds, shuffled_folds


def make_folds(cv: Any, rows: Rows, groups: Any = None, seed: int = 0) -> Folds:
    """The folds that `cv=` asks for, among the rows of positive weight. One row has none."""
    size = len(rows)
    if size < 2:
        return Folds(size, [], [])
    kept = None if groups is None else groups[rows.positions()]
    if isinstance(cv, LeaveOneOut) or (isinstance(cv, str) and cv == "loo"):
        if groups is not None:
            return shuffled_folds(size, size, groups=kept)
        return Folds(size, list(np.arange(size)[:, None]))
    if cv is None or (isinstance(cv, Integral) and int(cv) >= 2):
        return shuffled_folds(size, int(cv or DEFAULT_FOLDS), seed, kept)
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise InputError(
            f'cv={cv!r} is not a way to split rows. Give a count of 2 or more, "loo", '
            "a scikit-learn splitter or a list of (train, test) pairs."
        )
    if not hasattr(cv, "split"):
        return _listed_folds(cv, rows)
    try:
        return _listed_folds(cv.split(rows.X, rows.y, groups), rows)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"cv={cv!r} cannot split these rows. {error}") from error


def _listed_folds(splits: Any, rows: Rows) -> Folds:
    place = np.full(len(rows.y), -1)
    place[rows.positions()] = np.arange(len(rows))
    trains, tests = [], []
    for number, split in enumerate(splits):
        try:
            train, test = (
                np.sort(place[np.asarray(part)]) if len(part) else place[:0] for part in split
            )
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(
                f"Split {number} of cv is not a (train, test) pair of positions among "
                f"{len(place)} rows: {error}"
            ) from error
        train, test = train[train >= 0], test[test >= 0]
        if len(train) and len(test):
            trains.append(train)
            tests.append(test)
    if not tests:
        raise InputError(
            "No split of cv has rows of positive weight on both sides. "
            "If cv is a generator, it is used up: give a list."
        )
    partition = _covers_once(tests, len(rows)) and all(
        _covers_once([train, test], len(rows)) for train, test in zip(trains, tests, strict=True)
    )
    return Folds(len(rows), tests, None if partition else trains)


def _covers_once(parts: list[Indices], size: int) -> bool:
    return sum(map(len, parts)) == size and bool(
        np.bincount(np.concatenate(parts), None, size).all()
    )

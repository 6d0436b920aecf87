"""Which rows each fold trains on and holds out."""

from dataclasses import dataclass

import numpy as np

from leastwise.errors import InputError
from leastwise.linalg.arrays import Indices

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Folds:
    """Held-out and training rows, as sorted positions among `size`.

    With no `trains`, the `tests` partition the rows.
    """

    size: int
    tests: list[Indices]
    trains: list[Indices] | None = None

    def __len__(self) -> int:
        return len(self.tests)

    def train(self, fold: int) -> Indices:
        if self.trains is not None:
            return self.trains[fold]
        others = np.ones(self.size, dtype=bool)
        others[self.tests[fold]] = False
        return others.nonzero()[0]

    @property
    def leaves_one_out(self) -> bool:
        return self.trains is None and len(self.tests) == self.size


def labelled_folds(labels: Indices) -> Folds:
    """One fold for each distinct label."""
    order = np.argsort(labels, kind="stable")
    return Folds(len(labels), np.split(order, np.flatnonzero(np.diff(labels[order])) + 1))


def shuffled_labels(size: int, count: int, seed: int = 0) -> Indices:
    """Each row's fold in scikit-learn's `KFold(count, shuffle=True, random_state=seed)`."""
    labels = np.empty(size, dtype=np.min_scalar_type(count))
    shuffled = np.random.RandomState(seed).permutation(size)
    for label, members in enumerate(np.array_split(shuffled, min(count, size))):
        labels[members] = label
    return labels


def shuffled_folds(size: int, count: int, seed: int = 0, groups: Indices | None = None) -> Folds:
    """Random folds, which keep the rows of each group together."""
    if groups is None:
        return labelled_folds(shuffled_labels(size, count, seed))
    codes = np.unique(groups, return_inverse=True)[1]
    check_groups(codes.max() + 1)
    return labelled_folds(shuffled_labels(codes.max() + 1, count, seed)[codes])


def check_groups(count: int) -> None:
    if count < 2:
        raise InputError(
            "All rows are in one group, so none can be held out. Give 2 or more groups."
        )


def thinned(tests: list[Indices], most: int) -> list[Indices]:
    """A seeded sample of each fold's held-out rows, so that about `most` are left in all."""
    share, random = most / max(sum(map(len, tests)), 1), np.random.default_rng(0)
    if share >= 1:
        return tests
    sizes = [int(np.ceil(share * len(test))) for test in tests]
    return [
        np.sort(random.choice(test, size, replace=False))
        for test, size in zip(tests, sizes, strict=True)
    ]

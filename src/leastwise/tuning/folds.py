"""Which rows each fold trains on and holds out."""

from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Indices


@dataclass(frozen=True)
class Folds:
    """Sorted positions among `size` rows. With no `trains`, the `tests` partition the rows."""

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


def shuffled_folds(size: int, count: int, seed: int = 0) -> Folds:
    """The folds of scikit-learn's `KFold(count, shuffle=True, random_state=seed)`."""
    labels = np.empty(size, dtype=np.min_scalar_type(count))
    shuffled = np.random.RandomState(seed).permutation(size)
    for label, members in enumerate(np.array_split(shuffled, min(count, size))):
        labels[members] = label
    return labelled_folds(labels)

"""Some columns of a wide matrix and their Gram matrix, computed as they are needed."""

import numpy as np

from leastwise.linalg.arrays import Floats, Indices
from leastwise.solvers.lasso.active_set import ActiveSet


class WorkingSet:
    """The first len(columns) `rows` are Z[:, columns]ᵀ, and `gram` leads with their products."""

    def __init__(self, Z: Floats) -> None:
        self._Z = Z
        self.columns = np.zeros(0, dtype=np.intp)
        self.rows = np.empty((0, len(Z)))
        self.gram = np.empty((0, 0))

    def extend(self, columns: Indices) -> None:
        old, new = len(self.columns), len(self.columns) + len(columns)
        if new > len(self.rows):
            self._reserve(min(2 * new, self._Z.shape[1]))
        self.columns = np.concatenate([self.columns, columns])
        self.rows[old:new] = self._Z.take(columns, axis=1).T
        np.matmul(self.rows[old:new], self.rows[:new].T, out=self.gram[old:new, :new])
        self.gram[:old, old:new] = self.gram[old:new, :old].T

    def shrink(self, scores: Floats, count: int, active: ActiveSet) -> None:
        keep = scores[self.columns] >= np.sort(scores[self.columns])[-count]
        keep[active.columns[: active.count]] = True
        kept = np.flatnonzero(keep)
        self.columns = self.columns[kept]
        self.rows[: len(kept)] = self.rows[kept]
        self.gram[: len(kept), : len(kept)] = self.gram[np.ix_(kept, kept)]
        active.columns[:] = np.searchsorted(kept, active.columns) % len(kept)

    def _reserve(self, room: int) -> None:
        count = len(self.columns)
        rows, gram = np.empty((room, len(self._Z))), np.empty((room, room))
        rows[:count], gram[:count, :count] = self.rows[:count], self.gram[:count, :count]
        self.rows, self.gram = rows, gram

"""Some columns of a wide matrix and their Gram matrix, computed as they are needed."""

import numpy as np

from leastwise.linalg.arrays import Floats, Indices


class WorkingSet:
    """The leading `rows` are Z[:, columns]ᵀ, and the leading block of `gram` is their products."""

    def __init__(self, Z: Floats, room: int, damping: float) -> None:
        self._Z, self._damping = Z, damping
        self.columns = np.zeros(0, dtype=np.intp)
        self.rows, self.gram = np.empty((0, len(Z))), np.empty((0, 0))
        self._reserve(room)

    def extend(self, columns: Indices) -> None:
        old, new = len(self.columns), len(self.columns) + len(columns)
        if new > len(self.rows):
            self._reserve(3 * new // 2)
        self.columns = np.concatenate([self.columns, columns])
        self.rows[old:new] = self._Z[:, columns].T
        np.matmul(self.rows[old:new], self.rows[:new].T, out=self.gram[old:new, :new])
        self.gram[:old, old:new] = self.gram[old:new, :old].T
        added = np.arange(old, new)
        self.gram[added, added] *= 1 + self._damping

    def keep(self, places: Indices) -> None:
        """Drop all but the columns at these ascending places."""
        count = len(places)
        self.columns = self.columns[places]
        self.rows[:count] = self.rows[places]
        self.gram[:count, :count] = self.gram[np.ix_(places, places)]

    def _reserve(self, room: int) -> None:
        count, room = len(self.columns), min(room, self._Z.shape[1])
        rows, gram = np.empty((room, len(self._Z))), np.empty((room, room))
        rows[:count], gram[:count, :count] = self.rows[:count], self.gram[:count, :count]
        self.rows, self.gram = rows, gram

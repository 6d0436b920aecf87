"""Which encoded columns a model reads, and on what scale."""

from collections.abc import Sequence

import msgspec
import numpy as np

from leastwise.columns.encoding import Term
from leastwise.linalg.arrays import Floats


class InputTransform(msgspec.Struct, frozen=True):
    """The encoded columns that a model reads. Those in `logged` become log(x + shift)."""

    logged: tuple[int, ...] = ()
    shifts: tuple[float, ...] = ()
    kept: tuple[int, ...] | None = None

    def apply(self, X: Floats) -> Floats:
        if self.logged:
            X = X.copy()
            for column, shift in zip(self.logged, self.shifts, strict=True):
                X[:, column] = np.log(X[:, column] + shift)
        return X if self.kept is None else X.take(self.kept, axis=1)

    def names(self, terms: Sequence[Term]) -> list[str]:
        names = [term.name for term in terms]
        for column, shift in zip(self.logged, self.shifts, strict=True):
            names[column] = f"log({names[column]}{f' + {shift:g}' if shift else ''})"
        return names if self.kept is None else [names[column] for column in self.kept]

"""Which encoded columns a model reads, and on what scale."""

from collections.abc import Sequence

import msgspec
import numpy as np

from leastwise.columns.encoding import Encoder, Term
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

    def categories(self, encoder: Encoder) -> list[tuple[int, ...]]:
        """The sets of columns, among those that it gives, of which a row has at most one."""
        kept = range(len(encoder.terms)) if self.kept is None else self.kept
        found: dict[str, list[int]] = {}
        for place, term in enumerate(map(encoder.terms.__getitem__, kept)):
            if term.kind == "indicator" and kept[place] >= len(encoder.quantities + encoder.gaps):
                found.setdefault(term.source, []).append(place)
        return [tuple(columns) for columns in found.values() if len(columns) > 1]

    def names(self, terms: Sequence[Term]) -> list[str]:
        names = [term.name for term in terms]
        for column, shift in zip(self.logged, self.shifts, strict=True):
            names[column] = f"log({names[column]}{f' + {shift:g}' if shift else ''})"
        return names if self.kept is None else [names[column] for column in self.kept]

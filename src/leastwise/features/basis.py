"""A fitted feature map as plain data."""

from collections.abc import Sequence
from typing import ClassVar

import msgspec
import numpy as np

from leastwise.linalg.arrays import Floats


class Basis(msgspec.Struct, frozen=True, tag="inputs"):
    """The columns that a model is fitted on. This base class passes the inputs through.

    A basis may differ from the raw one that `transform` gives, in being better conditioned or in
    where a penalty acts. `to_raw` then converts the coefficients.
    """

    works_by_block: ClassVar[bool] = True

    def expand(self, X: Floats) -> Floats:
        return X

    def names(self, inputs: Sequence[str]) -> list[str]:
        """The names of the raw terms."""
        return list(inputs)

    def size(self, inputs: int) -> int:
        return len(self.names([""] * inputs))

    def fitted_terms(self, inputs: Sequence[str]) -> tuple[list[str], Floats]:
        """The names of the terms as fitted, and what to divide each one's coefficient by."""
        names = self.names(inputs)
        return names, np.ones(len(names))

    def raw(self) -> "Basis":
        return self

    def scale(self) -> Floats | None:
        """What a penalty measures each term against, if not the term's own spread."""
        return None

    def rounding_errors(self, X: Floats, expanded: Floats) -> Floats | None:
        """What `expanded` lacks of its true values, where that is known."""
        return None

    def to_raw(self, pair: Floats, intercept: bool) -> None:
        """Convert, in place, the high and low parts of columns of [intercept, coef]."""

"""A fitted feature map as plain data."""

from collections.abc import Sequence
from typing import ClassVar

import msgspec
import numpy as np

from leastwise.linalg.arrays import Floats


class Basis:
    """The columns that a model is fitted on. A tagged struct that derives from it can be saved.

    A basis may differ from the raw one that `transform` gives, in being better conditioned or in
    where a penalty acts. `to_raw` then converts the coefficients.
    """

    __slots__ = ()
    works_by_block: ClassVar[bool] = True
    readable: ClassVar[bool] = False  # Whether its coefficients mean something one at a time.
    has_products: ClassVar[bool] = False  # Whether it has `rounding_errors`.
    reveals: ClassVar[str] = ""  # What a saved model then shows of the training rows.

    def expand(self, X: Floats) -> Floats:
        raise NotImplementedError

    def names(self, inputs: Sequence[str]) -> list[str]:
        """The names of the raw terms."""
        raise NotImplementedError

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

    def rounding_errors(self, X: Floats, expanded: Floats) -> Floats:
        """What `expanded` lacks of its true values."""
        raise NotImplementedError

    @property
    def far_from_zero(self) -> bool:
        """Whether converting to raw terms cancels, and so needs more digits than the fit does."""
        return False

    def to_raw(self, pair: Floats, intercept: bool) -> None:
        """Convert, in place, the high and low parts of columns of [intercept, coef]."""


class Identity(Basis, msgspec.Struct, frozen=True, tag="inputs"):
    """The inputs as they are."""

    readable: ClassVar[bool] = True

    def expand(self, X: Floats) -> Floats:
        return X

    def names(self, inputs: Sequence[str]) -> list[str]:
        return list(inputs)


IDENTITY = Identity()

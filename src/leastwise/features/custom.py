"""A user's own transformer or function, used as a feature map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from leastwise.errors import InputError
from leastwise.features.basis import Basis
from leastwise.features.design import Design
from leastwise.inputs import check_features
from leastwise.linalg.arrays import Floats, frozen
from leastwise.linalg.rows import Rows

Framing = Callable[[Floats], Any]
"""Turns an array back into the kind of frame that the user fitted on."""


@dataclass(frozen=True)
class CustomBasis(Basis):
    """A user's map, fitted.

    A function gets an array. A transformer gets a frame, if the estimator was given one.
    """

    # A user's map need not work row by row, or be safe on several threads.
    works_by_block: ClassVar[bool] = False

    source: Any
    framing: Framing | None
    width: int

    @classmethod
    def learn(cls, source: Any, framing: Framing | None, rows: Rows) -> tuple["CustomBasis", Rows]:
        """The basis, and its columns on the training rows."""
        if hasattr(source, "fit") and hasattr(source, "transform") and not isinstance(source, type):
            source = clone(source, safe=False)
            weighted = rows.weights is not None and has_fit_parameter(source, "sample_weight")
            options = {"sample_weight": rows.weights} if weighted else {}
            arguments = _framed(rows.X, framing), rows.y.copy()
            if hasattr(source, "fit_transform"):
                # A map that learns from the target may keep each row from seeing its own.
                expanded = _checked(source.fit_transform(*arguments, **options), len(rows), 0)
                return cls(source, framing, expanded.shape[1]), rows.with_columns(expanded)
            source.fit(*arguments, **options)
        elif not callable(source) or isinstance(source, type):
            raise InputError(
                f"features={source!r} is not a feature map. Give an instance such as "
                "Polynomial(2), a scikit-learn transformer, or a function of an array."
            )
        expanded = cls(source, framing, 0).expand(rows.X)
        return cls(source, framing, expanded.shape[1]), rows.with_columns(expanded)

    def expand(self, X: Floats) -> Floats:
        if not len(X):  # scikit-learn's transformers refuse to make no rows.
            return np.empty((0, self.width))
        if hasattr(self.source, "transform"):
            output = self.source.transform(_framed(X, self.framing))
        else:
            output = self.source(X.copy())
        return _checked(output, len(X), self.width)

    def size(self, inputs: int) -> int:
        return self.width

    def names(self, inputs: Sequence[str]) -> list[str]:
        try:
            return [str(name) for name in self.source.get_feature_names_out(list(inputs))]
        except AttributeError:  # Functions, and pipelines with a step that has no names.
            return [f"feature {k + 1}" for k in range(self.width)]


@dataclass(frozen=True)
class CustomDesign(Design):
    """A design whose `learn` gives the training rows' columns along with the basis."""

    learn: Any

    def expanded(self, inputs: Rows) -> tuple[Basis, Rows]:
        return self.learn(inputs)


def _framed(X: Floats, framing: Framing | None) -> Any:
    # A copy, since a transformer may work in place.
    return framing(X.copy()) if framing else X.copy()


def _checked(output: Any, count: int, width: int) -> Floats:
    """A map's output as an array. A `width` of 0 allows any."""
    expanded = np.asarray(output.toarray() if sparse.issparse(output) else output, np.float64)
    expanded = expanded[:, None] if expanded.ndim == 1 else expanded
    if expanded.ndim != 2 or expanded.shape != (
        count,
        width or max(expanded.shape[1], 1),
    ):
        raise InputError(
            f"The feature map returned shape {expanded.shape} for {count} rows. "
            "It must return one row for each, always with the same columns."
        )
    check_features(expanded)
    return frozen(expanded)

"""From inputs to the columns that a solver sees, and from its coefficients back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.features.basis import Basis, FeatureMap
from leastwise.features.custom import CustomBasis, Framing
from leastwise.features.polynomial import Monomials, Polynomial
from leastwise.linalg.arrays import Floats
from leastwise.linalg.compensated import eliminate
from leastwise.linalg.problem import Problem, Scaling
from leastwise.linalg.rows import Rows

_INPUTS = Basis()
_MOST_HELD_CELLS = 1 << 22


@dataclass(frozen=True)
class Prepared:
    """Training rows before (`inputs`) and after (`rows`) the feature map."""

    inputs: Rows
    rows: Rows
    basis: Basis
    intercept: bool
    standardize: bool

    @property
    def scaling(self) -> Scaling:
        fixed = self.basis.scale() if self.standardize else None
        return self.standardize if fixed is None else fixed

    def problem(self) -> Problem:
        return Problem(self.rows, self.intercept, self.scaling)

    def expand(self, others: Rows) -> Rows:
        """Other rows, in the same columns."""
        return _expanded(self.basis, others)

    def raw_rows(self) -> Rows:
        """The training rows in the raw terms, which `coef_` multiplies."""
        raw = self.basis.raw()
        return self.rows if raw is self.basis else _expanded(raw, self.inputs)

    @property
    def low_parts(self) -> Callable[[slice], Floats] | None:
        basis = self.basis
        if not isinstance(basis, Monomials):
            return None
        return lambda part: basis.rounding_errors(
            self.inputs.X[part], self.rows.take(part).dense().X
        )

    def raw_coefficients(self, centre: Floats, high: Floats, low: Floats | None = None) -> Floats:
        return raw_coefficients(self.basis, self.intercept, centre, high, low)


@dataclass(frozen=True)
class Design:
    """The options that shape the columns. Only a `penalised` fit depends on the basis."""

    features: Any = None
    intercept: bool = True
    standardize: bool = True
    penalised: bool = True
    framing: Framing | None = None

    def prepare(self, inputs: Rows) -> Prepared:
        if self.features is None:
            return Prepared(inputs, inputs, _INPUTS, self.intercept, self.standardize)
        inputs = inputs.dense()
        if isinstance(self.features, FeatureMap):
            basis = self.features.learn(inputs, raw=not self.changes_basis)
            rows = _expanded(basis, inputs)
        else:
            basis, expanded = CustomBasis.learn(self.features, inputs, self.framing)
            rows = Rows(expanded, inputs.y, inputs.weights)
        return Prepared(inputs, rows, basis, self.intercept, self.standardize)

    @property
    def changes_basis(self) -> bool:
        """Whether the fit may use centred powers or whitened bumps, and convert afterwards."""
        if self.penalised:
            return self.intercept and self.standardize
        # Centred powers span the raw ones only together with a constant.
        return self.intercept or (isinstance(self.features, Polynomial) and self.features.constant)


def raw_coefficients(
    basis: Basis, intercept: bool, centre: Floats, high: Floats, low: Floats | None = None
) -> Floats:
    """Columns of [level, coef] about `centre`, as [intercept, coef] of the raw terms."""
    pair = np.zeros((2, *high.shape))
    pair[0] = high
    if low is not None:
        pair[1] = low
    count = len(centre)
    eliminate(pair, np.zeros(count, dtype=np.intp), np.arange(1, count + 1), centre)
    basis.to_raw(pair, intercept)
    return pair[0] + pair[1]


def _expanded(basis: Basis, rows: Rows) -> Rows:
    if type(basis) is Basis:
        return rows
    terms = basis.size(rows.width)
    lazy = replace(rows, expand=basis.expand, terms=terms)
    # A user's map need not work row by row, or be safe on several threads.
    return (
        lazy
        if len(rows) * terms > _MOST_HELD_CELLS and not isinstance(basis, CustomBasis)
        else lazy.dense()
    )

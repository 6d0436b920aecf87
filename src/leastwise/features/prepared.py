"""The columns that a solver sees, and the way from its coefficients back to raw terms."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.features.basis import Basis, Identity
from leastwise.linalg.arrays import Floats
from leastwise.linalg.compensated import eliminate
from leastwise.linalg.problem import Problem, Scaling
from leastwise.linalg.rows import LowParts, Rows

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
        return expanded_rows(self.basis, others)

    def raw_rows(self) -> Rows:
        """The training rows in the raw terms, which `coef_` multiplies."""
        raw = self.basis.raw()
        return self.rows if raw is self.basis else expanded_rows(raw, self.inputs)

    @property
    def low_parts(self) -> LowParts | None:
        basis = self.basis
        if not basis.has_products:
            return None
        return lambda part: basis.rounding_errors(
            self.inputs.X[part], self.rows.take(part).dense().X
        )

    def raw_coefficients(self, centre: Floats, high: Floats, low: Floats | None = None) -> Floats:
        return raw_coefficients(self.basis, self.intercept, centre, high, low)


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


def expanded_rows(basis: Basis, rows: Rows) -> Rows:
    if isinstance(basis, Identity):
        return rows
    terms = basis.size(rows.width)
    lazy = replace(rows, expand=basis.expand, terms=terms)
    return lazy if len(rows) * terms > _MOST_HELD_CELLS and basis.works_by_block else lazy.dense()

"""The options that turn training rows into the columns of a fit."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from leastwise.errors import InputError
from leastwise.features.basis import IDENTITY, Basis
from leastwise.features.prepared import Prepared, expanded_rows
from leastwise.linalg.rows import Rows

MOST_TERMS, MOST_CELLS = 200_000, 500_000_000

Learner = Callable[..., Basis]
"""learn(rows, raw=...) is a feature map's basis for dense rows; with `raw`, its plain one."""


@dataclass(frozen=True)
class Design:
    """The options that shape the columns.

    With `changes_basis`, the fit may use centred powers or whitened bumps, and convert afterwards.
    """

    learn: Learner | None = None
    intercept: bool = True
    standardize: bool = True
    changes_basis: bool = True

    def prepare(self, inputs: Rows) -> Prepared:
        if self.learn is None:
            return Prepared(inputs, inputs, IDENTITY, self.intercept, self.standardize)
        inputs = inputs.dense()
        basis, rows = self.expanded(inputs)
        return Prepared(inputs, rows, basis, self.intercept, self.standardize)

    def expanded(self, inputs: Rows) -> tuple[Basis, Rows]:
        assert self.learn is not None
        basis = self.learn(inputs, raw=not self.changes_basis)
        return basis, expanded_rows(basis, inputs)


def check_size(feature_map: object, rows: int, terms: int) -> None:
    if terms > MOST_TERMS or rows * terms > MOST_CELLS:
        gigabytes = Decimal(8 * rows * terms) / 10**9
        count = f"{terms:,}" if terms < 10**15 else f"{Decimal(terms):.2e}"
        raise InputError(
            f"{feature_map!r} would make {count} terms: {gigabytes:,.3g} GB "
            f"for {rows:,} rows. The limits are {MOST_TERMS:,} terms and "
            f"{8 * MOST_CELLS // 10**9} GB. Use fewer inputs or a smaller map."
        )

"""The options that turn training rows into the columns of a fit."""

from dataclasses import dataclass
from typing import Any

from leastwise.features.basis import Basis
from leastwise.features.custom import CustomBasis, Framing
from leastwise.features.polynomial import Polynomial
from leastwise.features.prepared import Prepared, expanded_rows
from leastwise.features.transformer import FeatureMap
from leastwise.linalg.rows import Rows

_INPUTS = Basis()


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
            rows = expanded_rows(basis, inputs)
        else:
            basis, expanded = CustomBasis.learn(self.features, inputs, self.framing)
            rows = Rows(expanded, inputs.y, inputs.weights)
        return Prepared(inputs, rows, basis, self.intercept, self.standardize)

    def prepare_in(self, basis: Basis, inputs: Rows) -> Prepared:
        """As `prepare`, in a basis that is already learned."""
        if self.features is not None:
            inputs = inputs.dense()
        rows = expanded_rows(basis, inputs)
        return Prepared(inputs, rows, basis, self.intercept, self.standardize)

    @property
    def changes_basis(self) -> bool:
        """Whether the fit may use centred powers or whitened bumps, and convert afterwards."""
        if self.penalised:
            return self.intercept and self.standardize
        # Centred powers span the raw ones only together with a constant.
        return self.intercept or (isinstance(self.features, Polynomial) and self.features.constant)

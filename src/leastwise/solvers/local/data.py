"""The training rows of a local regression, and what is prepared from them on first use."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from leastwise.linalg.arrays import Floats
from leastwise.solvers.local.basis import LocalColumns, make_basis
from leastwise.solvers.local.dependence import Relations, find_dependence
from leastwise.solvers.local.neighbours import Neighbours, make_neighbours


@dataclass(frozen=True, eq=False)
class LocalData:
    """Finite float64 rows in the user's units. They must not change while this object is in use.

    Distances are measured between rows of `positions / position_scale`, and the penalty acts on
    the coefficients of `design / design_scale`. `weights` is None or strictly positive. With
    `intercept`, each local fit has an unpenalised constant besides the columns of `design`.
    """

    positions: Floats
    design: Floats
    y: Floats
    weights: Floats | None
    intercept: bool
    position_scale: Floats
    design_scale: Floats

    @cached_property
    def neighbours(self) -> Neighbours:
        return make_neighbours(self.positions, self.position_scale, self.weights)

    @cached_property
    def basis(self) -> LocalColumns:
        intercept = bool(self.intercept)  # A NumPy boolean cannot index.
        return make_basis(self.design, self.y, self.design_scale, intercept, self.neighbours)

    @cached_property
    def dependence(self) -> Relations:
        return find_dependence(self.basis)

    def __getstate__(self) -> dict[str, Any]:
        """Leave what was prepared out of pickles: it is larger than the rows."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

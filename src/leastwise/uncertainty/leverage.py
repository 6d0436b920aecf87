"""How far a row lies from the training data, as the leverage that it would have."""

import msgspec
import numpy as np
from msgspec.structs import replace

from leastwise.features.basis import IDENTITY, Basis
from leastwise.features.prepared import Prepared
from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.linalg.spectrum import quick_spectrum, spread_along
from leastwise.linalg.spread import Spread

# A saved model holds a square matrix of this side at most.
_MOST_COLUMNS = 300


class Leverage(msgspec.Struct, frozen=True):
    """Leverage, measured on the feature map's terms if `expanded`, and otherwise on the inputs."""

    spread: Spread
    expanded: bool

    def at(self, X: Floats, basis: Basis = IDENTITY) -> Floats:
        return self.spread.variance(basis.expand(X) if self.expanded else X)

    def among_more(self, share: float) -> "Leverage":
        """What it becomes where the rows that it was measured on are this share of all."""
        spread = self.spread
        outside = spread.outside and replace(
            spread.outside, variance=spread.outside.variance * share
        )
        return Leverage(Spread(spread.centre, spread.loadings * share**0.5, outside), self.expanded)


def shrinkage_of(problem: Problem, penalty: float) -> float:
    """A ridge penalty as a share of the largest column's sum of squares."""
    return penalty / (float(problem.diagonal.max()) or 1.0)


def fit_leverage(prepared: Prepared, shrinkage: float) -> Leverage:
    """`shrinkage` is `shrinkage_of` the fit's ridge penalty, or of one that shrinks as much."""
    expanded = prepared.rows.width <= _MOST_COLUMNS
    fixed = prepared.basis.scale() if expanded else None
    rows = prepared.rows if expanded else prepared.inputs
    problem = Problem(rows, prepared.intercept, True if fixed is None else fixed)
    row_weight = problem.weight / len(rows)
    vectors, values = np.empty((rows.width, 0)), np.empty(0)
    if rows.width <= _MOST_COLUMNS and not problem.wide:
        spectrum = quick_spectrum(problem)
        seen = spectrum.values > 1e-12 * spectrum.values.max(initial=0.0)
        vectors, values = spectrum.vectors()[:, seen], spectrum.values[seen]
    # However much a fit is shrunk, its interval should still widen away from the data.
    variances = row_weight / (values + min(shrinkage, 1.0) * problem.weight)
    # With more columns than rows, a typical new row is as far out as it can be, whatever the count.
    unseen = 1 / max(len(rows), rows.width)
    spread = spread_along(problem, vectors, variances, 1 / len(rows), unseen)
    if spread.outside:  # A column that never varied has no units to measure a distance in.
        scale = np.where(problem.varying, problem.scale, 1e150)
        outside = replace(spread.outside, scale=scale)
        spread = replace(spread, outside=outside)
    return Leverage(spread, expanded)

"""Separation: some rows at an end of the range can be fitted ever better at no cost to the rest.

The likelihood then has no maximum. Newton's method follows it until those rows are fitted to
rounding, and the coefficients that do not exist are those that the other rows leave undetermined.
"""

from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from leastwise.families import Family
from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.batches import derived_problem
from leastwise.linalg.rank import factorise
from leastwise.linalg.rows import Rows
from leastwise.linalg.sparse import SparseRows
from leastwise.solvers.likelihood.losses import LOGIT, Loss
from leastwise.solvers.likelihood.newton import FLAT
from leastwise.solvers.likelihood.sums import Frame
from leastwise.solvers.lines import Separation
from leastwise.solvers.penalised import MOST_SPARSE_FACTORED, by_columns

# A row's score, beside all the rows' and a usual one's.
_FITTED, _FITTED_AT_MOST = 100 * FLAT, 1e-4


@dataclass(frozen=True)
class Saturation:
    """The test of whether a row lies at an end of the range, and is fitted there to rounding."""

    frame: Frame
    loss: Loss
    theta: Floats
    curvature: float
    weight: float
    rows: int

    @classmethod
    def of(cls, rows: Rows, frame: Frame, family: Family, theta: Floats) -> "Saturation":
        weight, total = rows.total(_totals, add)
        curvature = weight * family.curvature(total / weight) or weight
        return cls(frame, Loss.of(family), theta, curvature, weight, len(rows))

    def __call__(self, rows: Rows) -> Mask:
        y, weights = rows.targets(), rows.row_weights()
        scores = np.abs(
            self.loss.at(self.frame.predictors(rows, self.theta)[None], y, weights)[1][0]
        )
        limits = self.curvature * np.minimum(_FITTED, _FITTED_AT_MOST * weights / self.weight)
        return ((y == 0) | ((y == 1) & (self.loss.kind == LOGIT))) & (scores <= limits)

    def sees_one_event(self, family: Family) -> bool:
        """Whether a count of 1 is well above the rounding of all the counts together."""
        return (
            family.has_dispersion
            or FLAT * self.curvature * self.rows < _FITTED_AT_MOST * self.weight
        )

    def others(self, rows: Rows) -> Rows:
        return rows.take(np.flatnonzero(~self(rows)))


def find_separation(
    rows: Rows, intercept: bool, free: Indices, saturation: Saturation | None
) -> Separation | None:
    """Among the `free` columns, which have neither a penalty nor a bound."""
    if saturation is None:
        return None
    whole = derived_problem(rows, partial(_with_columns, free, None), intercept, True)
    rest = derived_problem(rows, partial(_with_columns, free, saturation), intercept, True)
    assert whole
    centre, move = np.zeros(rows.width), np.zeros(rows.width + 1)
    random = np.random.default_rng(0)
    every = (
        whole.varying * random.uniform(1, 2, len(free)) / np.where(whole.varying, whole.norms, 1.0)
    )
    if rest is None:
        move[0], move[free + 1] = intercept, every
        return Separation(len(rows), centre, move) if move.any() else None
    own = every * ~rest.varying
    # Of very many sparse columns, only those that separate by themselves are found.
    if not by_columns(whole.rows, MOST_SPARSE_FACTORED):
        before, after = factorise(whole), factorise(rest)
        if len(after.kept) == len(before.kept):
            return None
        # Beside a full set of dummies, a level that has no rows left is the one to name.
        if len(after.dropped) != len(before.dropped):
            mix = random.uniform(1, 2, len(after.dropped))
            own[after.kept] = after.relations @ mix / rest.norms[after.kept]
            own[after.dropped] = -mix / rest.norms[after.dropped]
    centre[free], move[free + 1] = rest.centre, own
    return Separation(len(rows) - len(rest.rows), centre, move) if own.any() else None


def _totals(rows: Rows) -> Floats:
    return np.array([rows.row_weights().sum(), rows.row_weights() @ rows.targets()])


def _with_columns(free: Indices, saturation: Saturation | None, rows: Rows) -> Rows:
    rows = saturation.others(rows) if saturation else rows
    if len(free) == rows.width or not len(rows):
        return rows
    if isinstance(rows, SparseRows):
        return SparseRows(rows.X.columns(free), rows.y, rows.weights, rows.index)
    return rows.with_columns(np.vstack([block.dense().X[:, free] for block in rows.blocks()]))

"""Relations among the columns that hold on every row, such as duplicates or a dummy trap.

Without a penalty they make every local system singular. Penalising just the directions that no row
can see changes no fitted value, picks the slopes of least norm, and keeps the fast route open.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Mask
from leastwise.solvers.local.basis import ARITHMETIC_NOISE, LocalColumns
from leastwise.solvers.local.elimination import ABSENT, VANISHING, eliminate

_CLEARLY_INDEPENDENT = 1e-8  # The least eigenvalue of the scaled moments that needs no second look.


@dataclass(frozen=True)
class Relations:
    """Each line of `relations` is orthogonal to every centred row; `ridge` stands in for λ = 0."""

    rank: int
    relations: Floats
    ridge: Floats

    def broken_by(self, basis: LocalColumns, query_rows: Floats) -> Mask:
        """Which queries may not satisfy the relations."""
        rows = basis.shift(query_rows, basis.centre)[:, :-1]
        noise = basis.grain(basis.centre) + ARITHMETIC_NOISE * np.abs(rows)
        broken = np.abs(rows @ self.relations.T) > noise @ np.abs(self.relations.T)
        return np.asarray(broken.any(axis=1))


def _relations(basis: LocalColumns) -> Floats:
    terms, count = basis.terms, basis.columns.shape[1]
    lines = basis.centred[:-1]
    moments = lines @ lines.T
    sizes = np.sqrt(moments.diagonal())
    if (
        sizes.all()
        and np.linalg.eigvalsh(moments / sizes / sizes[:, None])[0] > _CLEARLY_INDEPENDENT
    ):
        return np.empty((0, terms))
    ties = EPS * np.abs(lines[basis.varying]).sum(axis=0)  # An outlier must not be the first pivot.
    decay = np.append(ties, np.where(basis.roots > 0, VANISHING, ABSENT))[None]
    rows, centre_row = np.arange(count)[None], np.zeros((1, terms + 1))
    if basis.level is not None:
        centre_row[0] = basis.centre
        centre_row[0, basis.level] = 1.0
    found = eliminate(basis, rows, basis.centre[None], centre_row, np.zeros_like(decay), decay)
    unseen = found.table[0, :-1][found.pivots[0] >= count]
    relations = unseen[:, count:-1]
    if basis.level is not None:  # The level's centred coefficient is the value at the centre.
        relations[:, basis.level] = unseen[:, -1]
    return relations


def find_dependence(basis: LocalColumns) -> Relations:
    relations = _relations(basis)
    # The penalty is least along a relation where its gradient is orthogonal to that relation.
    conditions = relations @ basis.penalty_moments[:-1]
    conditions /= np.abs(conditions[:, :-1]).max(axis=1, keepdims=True)
    return Relations(basis.terms - len(relations), relations, conditions.T @ conditions)

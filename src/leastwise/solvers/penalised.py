"""Penalised least squares, by whichever solver suits the penalty and the shape of the data."""

from typing import Literal

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.linalg.sparse import SparseRows
from leastwise.solvers.columns.krylov import krylov_path
from leastwise.solvers.columns.path import squares_path
from leastwise.solvers.lasso import gram_path, wide_path
from leastwise.solvers.lasso.repair import repaired, rounding_breaches
from leastwise.solvers.lines import Lines
from leastwise.solvers.penalty import L2, TOLERANCE, Penalty
from leastwise.solvers.ridge import ridge_path, weighted_ridge

Purpose = Literal["model", "fold", "search"]
"""A model is exact. So is a fold's fit, unless that is costly. A search needs five digits."""

_SEARCH_SLACK = 1e3  # Five digits of the usual eight.
_MOST_SPARSE_GRAM = 500  # Columns. On more, products with the sparse columns are the quicker.
MOST_SPARSE_FACTORED = 3000  # The same without a penalty, where the factor also gives errors.
MOST_WIDE_GRAM = 200
_KRYLOV_TOLERANCE = 1e-13
# A fold with more values than this is solved to the second figure, which keeps six digits of its
# held-out error.
_MOST_EXACT_VALUES, _FOLD_TOLERANCE = 1 << 19, 3e-5


def by_columns(rows: Rows, most: int = _MOST_SPARSE_GRAM) -> bool:
    """Whether they are sparse, and too wide for a Gram matrix."""
    return isinstance(rows, SparseRows) and rows.width > max(
        min(len(rows), most), _MOST_SPARSE_GRAM
    )


def tolerance_for(problem: Problem, purpose: Purpose) -> float:
    """That of a screened path."""
    rows = problem.rows
    values = rows.X.given.nnz if isinstance(rows, SparseRows) else len(rows) * rows.width
    costly = purpose == "search" or (purpose == "fold" and values > _MOST_EXACT_VALUES)
    return _FOLD_TOLERANCE if costly else TOLERANCE / 8


def solve_penalised(
    problem: Problem, penalty: Penalty, penalties: Floats, purpose: Purpose
) -> Lines:
    """At each of the falling penalties. The bounds are in the columns' own units."""
    scaled, weights = penalty.scaled(problem.scale), penalty.table[L2]
    if penalty.is_smooth and not by_columns(problem.rows):
        slack = _SEARCH_SLACK if purpose == "search" else 1.0
        if np.all(weights == 1):
            return Lines.of_scaled(problem, penalty, ridge_path(problem, penalties, slack))
        plain, restored = weighted_ridge(problem, weights)
        thetas = (
            ridge_path(plain, penalties, slack)
            if plain.rows.width
            else np.empty((len(penalties), 0))
        )
        return Lines.of_scaled(problem, penalty, restored(thetas))
    if penalty.is_smooth and weights.all():
        tolerance = (
            _KRYLOV_TOLERANCE * tolerance_for(problem, purpose) / tolerance_for(problem, "model")
        )
        thetas, violation = (
            krylov_path(problem, penalties, weights, tolerance),
            np.zeros(len(penalties)),
        )
        for k in range(len(penalties) * (purpose == "model")):
            gradient = problem.correlations(thetas[k]) - penalties[k] * weights * thetas[k]
            violation[k] = np.abs(gradient).max() / (np.abs(problem.cross).max() or 1.0)
        return Lines.of_scaled(problem, penalty, thetas, violation)
    if by_columns(problem.rows) or (
        problem.wide and problem.rows.width > MOST_WIDE_GRAM and not penalty.is_plain_lasso
    ):
        path = squares_path(problem, scaled, penalties / 2, tolerance_for(problem, purpose))
        lines = Lines.of_points(problem, penalty, len(penalties), path)
    else:
        if not problem.wide:
            found = gram_path(problem.gram, problem.cross, penalties, scaled)
        elif penalty.is_plain_lasso:
            found = wide_path(problem.matrix, problem.response, penalties)
        else:
            found = gram_path(problem.matrix.T @ problem.matrix, problem.cross, penalties, scaled)
        lines = Lines.of_scaled(problem, penalty, found.coefs, found.violation)
    if purpose == "model" and not by_columns(problem.rows):
        _repair(problem, penalty, penalties, lines)
    return lines


def _repair(problem: Problem, penalty: Penalty, penalties: Floats, lines: Lines) -> None:
    """Check on the rows, and mend in place, each fit that rounding leaves in doubt."""
    forced = np.sqrt(problem.diagonal.max(initial=0.0) * problem.diagonal) @ np.abs(
        penalty.rest * problem.scale
    )
    if not (top := max(float(np.abs(problem.cross).max(initial=0.0)), float(forced))):
        return
    doubts = lines.violation + rounding_breaches(problem, lines.coefs * problem.scale, top)
    for k in np.flatnonzero(~(doubts <= TOLERANCE / 2)):
        coef, lines.violation[k] = repaired(problem, penalty, penalties[k] / 2, lines.coefs[k], top)
        lines.coefs[k], lines.levels[k] = coef, problem.level - coef @ problem.centre_low

"""How often LASSO selects each term, over random halves of the rows."""

import numpy as np

from leastwise.features.prepared import Prepared
from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.moments import merge, moments_of_groups
from leastwise.linalg.problem import Problem
from leastwise.linalg.threads import parallel_map
from leastwise.tuning.folds import shuffled_folds
from leastwise.tuning.held_out import MOST_CELLS_OF_MOMENTS, Path
from leastwise.tuning.splitters import grouped_folds

RESAMPLES = 100
_CHUNKS = 40


def selection_shares(
    prepared: Prepared, path: Path, penalty: float, groups: Indices | None
) -> Floats:
    """Each half is drawn from 40 chunks of rows, and keeps the whole fit's penalty per row."""
    rows = prepared.rows
    if len(rows) < 4:
        return np.full(rows.width, np.nan)
    folds = shuffled_folds(len(rows), _CHUNKS) if groups is None else grouped_folds(groups, _CHUNKS)
    chunks, total = folds.tests, rows.row_weights().sum()
    tall = 2 * rows.width < len(rows) and len(chunks) * rows.width**2 <= MOST_CELLS_OF_MOMENTS
    parts = moments_of_groups(rows, chunks) if tall else None

    def selected(half: Indices) -> Mask:
        members = rows.take(np.concatenate([chunks[k] for k in half]))
        moments = merge([parts[k] for k in half]) if parts else None
        problem = Problem(members, prepared.intercept, prepared.scaling, moments)
        return path(problem, np.array([penalty * problem.weight / total]))[0] != 0

    random = np.random.default_rng(0)
    orders = [random.permutation(len(chunks)) for _ in range(RESAMPLES // 2)]
    halves = [half for order in orders for half in np.array_split(order, 2)]
    return np.mean(parallel_map(selected, halves), axis=0)

"""What folds cannot tell: a line's signal on few rows, and whether a curve has points to follow."""

import numpy as np
from scipy.special import fdtrc

from leastwise.linalg.arrays import Indices
from leastwise.linalg.batches import KeyedSums
from leastwise.linalg.rows import Rows

_MOST_UNITS = 200  # On more, held-out errors have all the power that is needed.
_FEW_POINTS = 10
_LEVEL = 0.05  # Of each of two tests, which together pass on about 7% of pure noise.


def has_few_points(rows: Rows) -> bool:
    """Whether the rows replicate a few settings, each of which a free curve would pass through."""
    first = np.unique(rows.X[: 20 * _FEW_POINTS], axis=0)
    return len(first) <= _FEW_POINTS and len(np.unique(rows.X, axis=0)) <= min(
        _FEW_POINTS, len(rows) / 2
    )


def has_linear_signal(rows: Rows, units: Indices) -> bool:
    """By the F test of all the terms, or by the best one alone, on the means of the units."""
    if len(np.unique(units)) > _MOST_UNITS:
        return False
    weights = rows.row_weights()[:, None]
    sums = KeyedSums(units, weights * np.column_stack([np.ones(len(rows)), rows.X, rows.y]))
    totals = sums.reduced().sums
    means, count = totals[:, 1:] / totals[:, :1], len(totals)
    means = means[:, np.ptp(means, axis=0) > 0] if np.ptp(means[:, -1]) else means[:, :0]
    if means.shape[1] < 2 or count < 4:
        return False
    # A unit of many rows may still have one error, so only the rows' own weights count.
    roots = np.sqrt(totals[:, :1] / np.unique_counts(units).counts[:, None])
    columns = roots * (means - np.average(means, axis=0, weights=roots[:, 0] ** 2))
    columns /= np.abs(columns).max(axis=0)
    columns /= np.linalg.norm(columns, axis=0)
    X, y = columns[:, :-1], columns[:, -1]
    coef, _, rank, _ = np.linalg.lstsq(X, y, rcond=1e-8)

    def p_value(explained: float, terms: int) -> float:
        if (freedom := count - 1 - terms) < 1:
            return 1.0
        return float(fdtrc(terms, freedom, explained / max(1 - explained, 1e-16) * freedom / terms))

    best = rank * p_value(float(np.max((y @ X) ** 2)), 1)
    return bool(min(best, p_value(float(y @ X @ coef), int(rank))) < _LEVEL)

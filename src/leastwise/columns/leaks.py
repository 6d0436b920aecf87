"""Warnings about inputs that seem to have been computed from the target."""

import numpy as np
import polars as pl

from leastwise.io.plan import ColumnPlan
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Floats
from leastwise.notes import Note

_SAMPLE_ROWS = 20_000
_FEWEST_ROWS = 10
_RANK_CORRELATION = 0.99
_LEAK = (
    "Column {column} {finding} the target {target:quoted}, so it may leak the answer. Unless it is "
    "known before the target is, pass --ignore {column}."
)


def rank_correlation(x: pl.Series, y: pl.Series) -> float | None:
    """Spearman's correlation over the rows that have both. None if either is constant there."""
    both = x.is_not_null() & y.is_not_null()
    a, b = (values.filter(both).rank().to_numpy() - (both.sum() + 1) / 2 for values in (x, y))
    size = np.sqrt((a @ a) * (b @ b))
    return float(a @ b / size) if size else None


def find_leaks(frame: pl.DataFrame, plan: ColumnPlan, y: Floats) -> list[Note]:
    """One warning for each input that is a copy, a monotone transform or a binning of y."""
    # Shuffling first puts tied targets in an order that owes nothing to the file's.
    rows = np.random.default_rng(0).choice(len(y), min(len(y), _SAMPLE_ROWS), replace=False)
    rows = rows[np.argsort(y[rows], kind="stable")]
    target = pl.Series(y[rows])
    warnings, alone = [], len(plan.inputs) == 1
    for name in plan.names("number", "category"):
        values = column_of(frame, name).gather(rows)
        if name == plan.time or values.count() < _FEWEST_ROWS or y[rows[0]] == y[rows[-1]]:
            continue
        finding = None
        is_number = values.dtype.is_numeric()
        if is_number and (values == target).sum() >= 0.95 * values.count():
            finding = (
                Note("is a copy of") if values.n_unique() > 2 or not values.has_nulls() else None
            )
        elif alone:
            continue  # a lone input that fits closely is a calibration curve
        elif is_number and abs(rho := rank_correlation(values, target) or 0) >= _RANK_CORRELATION:
            enough = values.count() >= 2 * _FEWEST_ROWS
            finding = Note("has a rank correlation of {rho:.3f} with", rho=rho) if enough else None
        elif _is_binning(values.drop_nulls()):
            finding = Note("sorts the rows into separate ranges of")
        if finding:
            warnings.append(Note(_LEAK, name, finding=finding, target=plan.target))
    return warnings


def _is_binning(values: pl.Series) -> bool:
    """Whether, in the target's order, k levels change hardly more than the k − 1 times they must.

    Unrelated levels with shares pⱼ would change about n (1 − Σ pⱼ²) times.
    """
    counts = values.unique_counts().to_numpy()
    n, k = len(values), len(counts)
    changes = (values.head(-1) != values.tail(-1)).sum()
    by_chance = n * (1 - np.sum((counts / n) ** 2))
    return bool(by_chance >= max(15, 3 * k) and changes - (k - 1) <= 0.03 * by_chance)

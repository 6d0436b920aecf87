"""The blend: a few candidates, with weights of 0 or more from their held-out errors.

Its score is flattered by those weights, as any candidate's is by its tuning. So for each fold, the
members and the weights are chosen again on the other folds, and the promise rests on those errors.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.optimize import nnls

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.threads import spans
from leastwise.selection.candidates import BLENDED
from leastwise.selection.cross_validation import CrossValidation

_MOST_MEMBERS, _LEAST_SHARE = 4, 0.08  # More members, or slighter ones, predict no better.
_PRIOR_ROWS = 5.0
_REWEIGHTINGS = 4  # Toward the least absolute error.


def with_blend(
    scores: CrossValidation, sizes: list[int], weights: Floats, metric: str
) -> CrossValidation:
    """`sizes` has each fold's count of rows, and `weights` an entry for each row."""
    judged = scores.steps() if scores.follows_drift else scores.errors
    folds = list(map(slice, (ends := np.cumsum([0, *sizes]))[:-1], ends[1:]))
    power = 2 if metric == "rmse" else 1
    totals = np.array([_totals(judged[fold], weights[fold], power) for fold in folds])
    errors = np.empty((len(weights), 1), np.float32)

    def learn(without: int | None) -> tuple[Indices, Floats]:
        rows, others = np.ones(len(weights), bool), np.arange(len(folds)) != without
        if without is not None and len(folds) > 1:
            rows[folds[without]] = False
        columns = _pool(scores, totals[others if others.any() else [0]].sum(axis=0))
        shares = _shares(judged[:, columns][rows].astype(np.float64), weights[rows], metric)
        order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        return columns[order], shares[order]

    for number, fold in enumerate(folds):
        columns, shares = learn(number)
        errors[fold, 0] = scores.errors[fold][:, columns] @ shares
    columns, shares = learn(None)
    return replace(
        scores,
        specifications=[*scores.specifications, BLENDED],
        errors=np.column_stack(
            [scores.errors, scores.errors[:, columns] @ shares.astype(np.float32)]
        ),
        blend=tuple(zip(columns.tolist(), shares.tolist(), strict=True)),
        crossed=errors,
    )


def _totals(errors: np.ndarray, weights: Floats, power: int) -> Floats:
    parts = spans(len(errors), 2048)
    return np.sum(
        [weights[p] @ np.abs(errors[p], dtype=np.float64) ** power for p in parts], axis=0
    )


def _pool(scores: CrossValidation, totals: Floats) -> Indices:
    """Each method's best candidate on each scale of the target."""
    best: dict[tuple, int] = {}
    for spec, (start, stop) in list(
        zip(scores.specifications, pairwise(scores.starts), strict=True)
    )[1:]:
        column = int(start + totals[start:stop].argmin())
        kind = spec.method.name, spec.log
        best[kind] = min(best.get(kind, column), column, key=totals.__getitem__)
    return np.array(list(best.values()))


def _shares(errors: Floats, weights: Floats, metric: str) -> Floats:
    """They sum to 1. The smallest is dropped until few are left, and none is slight."""
    sizes = np.sqrt(weights @ errors**2 / weights.sum())
    errors, kept = errors / (sizes.min() or 1.0), sizes <= 1e3 * sizes.min()
    rows, shares = weights, np.zeros(len(sizes))
    for _ in range(1 if metric == "rmse" else _REWEIGHTINGS):
        shares[kept] = _on_simplex(errors[:, kept], rows)
        if metric != "rmse":
            misses = np.abs(errors @ shares)
            rows = weights / (misses + 0.1 * misses.mean() + 1e-100)
    while (kept := shares > 0).sum() > _MOST_MEMBERS or shares[kept].min() < _LEAST_SHARE:
        kept[np.where(kept, shares, np.inf).argmin()] = False
        shares[~kept], shares[kept] = 0.0, _on_simplex(errors[:, kept], rows)
    return shares


def _on_simplex(errors: Floats, weights: Floats) -> Floats:
    """The shares with the least squared error, drawn toward equal ones as by a few more rows."""
    moments = errors.T @ (errors * weights[:, None])
    moments /= moments.diagonal().min() or 1.0
    moments += (_PRIOR_ROWS / len(errors) + 1e-9) * np.diag(np.maximum(moments.diagonal(), 1.0))
    # The error is homogeneous in the shares, so a soft constraint gives their right proportions.
    system = np.vstack([np.linalg.cholesky(moments).T, np.ones(len(moments))])
    shares = nnls(system, np.eye(len(system))[-1])[0]
    return shares / shares.sum()

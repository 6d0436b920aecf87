"""One row for each method's best candidate, and one for each baseline."""

from typing import Any

import numpy as np
import polars as pl

from leastwise import metrics
from leastwise.linalg.arrays import Floats
from leastwise.workflow.choice import Judge, Losses, Pick
from leastwise.workflow.contest import Contest
from leastwise.workflow.data import Labelled
from leastwise.workflow.methods import Family, Settings
from leastwise.workflow.schemes import Scheme

LAST_VALUE = "last-value"
_SCHEMA = {
    **dict.fromkeys(("method", "features"), pl.String),
    "log_target": pl.Boolean,
    **dict.fromkeys(("rmse", "mae", "r2", "std_error"), pl.Float64),
    **dict.fromkeys(("tied", "chosen"), pl.Boolean),
    "settings": pl.String,
}


def best_families(judge: Judge, pick: Pick) -> dict[str, int]:
    """Each method's family with the least error; the chosen family stands for its own method."""
    totals = judge.sums.sum(axis=0)[pick.best]
    best: dict[str, int] = {}
    for number in (pick.chosen, *np.argsort(totals, kind="stable").tolist()):
        best.setdefault(judge.families[number].method, number)
    return best


def make_ranking(
    data: Labelled, scheme: Scheme, contest: Contest, judge: Judge, pick: Pick
) -> pl.DataFrame:
    """The chosen model comes first, and the others follow in order of error."""
    y, weights = data.y[contest.rows], data.row_weights()[contest.rows]
    variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)

    def row(family: Family, settings: Settings, residuals: Floats, tied: bool) -> dict[str, Any]:
        zeros = np.zeros(len(residuals))
        rmse, mae = (measure(residuals, zeros, weights) for measure in (metrics.rmse, metrics.mae))
        losses = Losses.of(residuals[:, None] / contest.unit, scheme.units[contest.rows], weights)
        error = losses.standard_errors(judge.metric)[0] * contest.unit
        return {
            "method": family.method,
            "features": family.features,
            "log_target": family.log,
            "rmse": rmse,
            "mae": mae,
            "r2": 1 - rmse**2 / variance if np.ptp(y) else None,
            "std_error": error,
            "tied": tied,
            "chosen": family is contest.families[pick.chosen],
            "settings": describe_settings(settings),
        }

    rows = [
        row(*contest.candidate(pick.best[k]), contest.residuals(pick.best[k]), bool(pick.tied[k]))
        for k in best_families(judge, pick).values()
    ]
    if scheme.name == "forward":
        last = np.concatenate(
            [
                np.full(len(test), _last_value(data, scheme, k))
                for k, test in enumerate(scheme.folds.tests)
            ]
        )
        rows.append(row(Family(LAST_VALUE, "none", False), {}, y - last, False))
    return pl.DataFrame(rows, _SCHEMA).sort(~pl.col("chosen"), judge.metric, maintain_order=True)


def describe_settings(settings: Settings) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value:.3g}" for name, value in settings.items())


def _last_value(data: Labelled, scheme: Scheme, fold: int) -> float:
    """The target at the last time that the fold's models saw."""
    train, times = scheme.folds.train(fold), data.codes(data.plan.time)
    assert times is not None
    latest = train[times[train] == times[train[-1]]]
    return float(np.average(data.y[latest], weights=data.row_weights()[latest]))

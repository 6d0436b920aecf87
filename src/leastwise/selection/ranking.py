"""One row for each method's best candidate, and one for each baseline."""

import numpy as np
import polars as pl

from leastwise.columns.labelled import Labelled
from leastwise.linalg.arrays import Floats
from leastwise.methods import method_named
from leastwise.selection.candidates import BLENDED
from leastwise.selection.choice import Choice, Selector
from leastwise.selection.schemes import Scheme

LAST_VALUE = "last-value"
_SCHEMA = {
    **dict.fromkeys(("method", "features"), pl.String),
    "log_target": pl.Boolean,
    **dict.fromkeys(("rmse", "mae", "r2", "std_error"), pl.Float64),
    **dict.fromkeys(("tied", "chosen"), pl.Boolean),
    "settings": pl.String,
    "family": pl.String,
    "deviance": pl.Float64,
}


def label_of(method: str) -> str:
    """How a row's `method` reads within a sentence."""
    return "the last value" if method == LAST_VALUE else method_named(method).label


def metric_name(metric: str) -> str:
    return "mean deviance" if metric == "deviance" else metric.upper()


def make_ranking(
    data: Labelled, scheme: Scheme, selector: Selector, choice: Choice
) -> pl.DataFrame:
    """The chosen model comes first, and the others follow in order of error."""
    scores, rows = selector.scores, list[tuple]()
    y, weights = data.y[scores.rows], data.row_weights()[scores.rows]
    variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)

    def figures(residuals: Floats) -> tuple[float | None, ...]:
        mse, mae = (float(np.average(np.abs(residuals) ** k, weights=weights)) for k in (2, 1))
        losses = scores.losses(
            data, scheme.units, selector.metric, residuals[:, None] / scores.unit
        )
        error = losses.standard_errors(selector.metric)[0] * scores.unit
        return mse**0.5, mae, 1 - mse / variance if np.ptp(y) else None, error

    def deviance(residuals: Floats) -> float | None:
        if not data.plan.family and selector.metric != "deviance":
            return None
        return float(np.average(data.plan.deviance(y, y - residuals), weights=weights))

    for k in selector.each_methods_best(choice):
        spec, settings = scores.candidate(choice.best[k])
        text = ", ".join(f"{n.replace('_', ' ')} {value:.3g}" for n, value in settings.items())
        if spec is BLENDED:
            text = " + ".join(
                f"{s:.0%} {own.brief}" for own, _, s in scores.members(choice.best[k])
            )
        lone = spec is BLENDED and len(scores.blend) == 1  # It would be tied with itself.
        what, outcome = (
            (spec.method.name, spec.map.name, spec.log),
            (choice.tied[k] and not (lone and rows), not rows),
        )
        residuals, family = scores.residuals(choice.best[k]), spec.family and spec.family.name
        rows.append(
            (*what, *figures(residuals), *map(bool, outcome), text, family, deviance(residuals))
        )
    if scheme.rule.forward:
        folds = scheme.folds
        last = [_last_value(data.take(folds.train(k))) for k in range(len(folds))]
        residuals = y - np.repeat(last, [len(test) for test in folds.tests])
        rows.append(
            (
                LAST_VALUE,
                "none",
                False,
                *figures(residuals),
                False,
                False,
                "",
                None,
                deviance(residuals),
            )
        )
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    return table.sort(~pl.col("chosen"), selector.metric, maintain_order=True)


def _last_value(train: Labelled) -> float:
    """The target at the last time that a fold's models saw."""
    times = train.order()
    return train.take(np.flatnonzero(times == times[-1])).mean

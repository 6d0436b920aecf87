"""How the prediction moves with one input while the others keep their values."""

import numpy as np
import polars as pl

from leastwise.diagnostics.shared import quantity, some_folds, target_by_level
from leastwise.diagnostics.swapping import Input
from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import parallel_map
from leastwise.model.predictor import Predictor
from leastwise.model.random_effects import Drift
from leastwise.selection.outcome import Outcome

MOST_LEVELS = 10
_POINTS, _POINTS_ALONE = 17, 60
_TAIL = 0.02
_BUDGET = 1.5e8
_FEWEST_ROWS, _MOST_ROWS = 12, 100
_SCHEMA = {"input": pl.String, "level": pl.String} | dict.fromkeys(
    ("value", "effect", "lower", "upper"), pl.Float64
)


def effects(outcome: Outcome, names: list[str]) -> pl.DataFrame:
    """For each `value` or `level` v of each input: the mean of f(v, others), less its mean over v.

    This is partial dependence. A date moves its trend alone, in years. `lower` and `upper` lie two
    jackknife standard errors away, with se² = (K − 1) · var(the K folds' curves). Forward folds
    are nested, which a jackknife does not allow, so there they are the extremes of the curves.
    """
    predictors = [outcome.best.predictor]
    predictors += [outcome.fold_models[k].predictor for k in some_folds(outcome)]
    grids = {name: _grid(outcome, name) for name in names}
    grids = {name: grid for name, grid in grids.items() if len(grid[0]) > 1}
    points = len(predictors) * sum(len(values) for values, _ in grids.values())
    count = predictors[0].affordable_rows(_BUDGET / max(points, 1))
    frame = _typical_rows(outcome, int(np.clip(count, _FEWEST_ROWS, _MOST_ROWS)))

    def curves_of(predictor: Predictor) -> list[Floats]:
        X = predictor.encode(frame)
        return [_curve(predictor, frame, X, values) for values, _ in grids.values()]

    found, tables = parallel_map(curves_of, predictors), [pl.DataFrame(schema=_SCHEMA)]
    for (name, (values, shares)), *each in zip(grids.items(), *found, strict=True):
        curves = np.array(each) - np.average(each, axis=1, weights=shares)[:, None]
        if outcome.scheme.rule.forward:
            lower, upper = curves.min(axis=0), curves.max(axis=0)
        else:
            margin = 2 * np.sqrt(len(outcome.fold_models) - 1) * curves[1:].std(axis=0)
            lower, upper = curves[0] - margin, curves[0] + margin
        where = (values, None) if values.dtype == pl.String else (None, values)
        columns = dict(zip(_SCHEMA, (name, *where, curves[0], lower, upper), strict=True))
        tables.append(pl.DataFrame(columns).cast(pl.Schema(_SCHEMA)))
    return pl.concat(tables)


def _grid(outcome: Outcome, name: str) -> tuple[pl.Series, Floats]:
    """The values to try, and the weight of the rows at or near each."""
    sample = outcome.sample
    if name in sample.plan.names("category"):
        levels = target_by_level(sample, name).head(MOST_LEVELS)
        return levels["level"].alias(name), levels["weight"].to_numpy()
    x = quantity(sample, name)
    x, weights = x[~np.isnan(x)], sample.row_weights()[~np.isnan(x)]
    values = np.unique(x)
    if len(values) > _POINTS:
        low, high = np.quantile(x, [_TAIL, 1 - _TAIL])
        ends = (low, high) if low < high else (values[0], values[-1])
        # Quantiles follow a skewed input into its crowded end, and even steps fill its tail.
        count = (_POINTS_ALONE if len(sample.plan.inputs) == 1 else _POINTS) // 2 + 1
        crowded = np.quantile(x, np.linspace(_TAIL, 1 - _TAIL, count))
        values = np.union1d(crowded, np.linspace(*ends, count))
    nearest = np.searchsorted(values[1:] / 2 + values[:-1] / 2, x)
    return pl.Series(name, values), np.bincount(nearest, weights, len(values)).astype(np.float64)


def _typical_rows(outcome: Outcome, count: int) -> pl.DataFrame:
    """Rows at even steps of weight through the order of the target."""
    sample = outcome.sample
    if len(sample.plan.inputs) == 1 and not sample.plan.names("date"):
        count = 1
    order = np.argsort(sample.y, kind="stable")
    reached = np.cumsum(sample.row_weights()[order])
    return sample.frame[
        order[np.searchsorted(reached, (np.arange(count) + 0.5) / count * reached[-1])]
    ]


def _curve(predictor: Predictor, frame: pl.DataFrame, X: Floats, values: pl.Series) -> Floats:
    column = Input.of(predictor, values.name)
    old = np.tile(column.terms(frame), (len(values), 1))
    if values.dtype == pl.String:
        new = column.terms(values.to_frame()).repeat(len(X), axis=0)
    else:
        new = old.copy()
        new[:, 0] = values.to_numpy().repeat(len(X))
        new[:, 1 : 1 + len(column.encoder.gaps)] = 0.0
        for j, effect in enumerate(column.effects, len(column.encoder.terms)):
            if isinstance(effect, Drift):
                new[:, j] = effect.at_times(new[:, 0])[0]
    swapped = column.swapped(np.tile(X, (len(values), 1)), old, new)
    return predictor.predict(swapped).reshape(len(values), -1).mean(axis=1)

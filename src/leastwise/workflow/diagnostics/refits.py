"""Diagnostics that fit again: the winner on fewer rows, and every method on a lone input."""

from itertools import product

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.threads import parallel_map
from leastwise.tables.table import column_of
from leastwise.workflow.data import FEWEST_ROWS
from leastwise.workflow.diagnostics.effects import MOST_LEVELS
from leastwise.workflow.diagnostics.inputs import quantity, target_by_level
from leastwise.workflow.diagnostics.shared import (
    positions_of,
    refitting,
    scores_and_changes,
    some_folds,
    spaced,
)
from leastwise.workflow.encoded import Encoded, fit_predictor
from leastwise.workflow.outcome import Outcome
from leastwise.workflow.predictor import Predictor, encode
from leastwise.workflow.ranking import best_families

_SHARES = (1.0, 0.5, 0.25, 0.125)
_SCORED_TRAINING_ROWS = 2000
_CURVE_POINTS, _CURVE_DATES = 200, 600


def learning_curve(outcome: Outcome) -> pl.DataFrame:
    """The winner's error when each fold trains on a `share` of its rows, the largest share first.

    `rows` is their mean count. `held_out` and `training` are scores, `std_error` is that of
    `held_out`, and `change_error` that of its difference from the first row. A share that leaves
    too little to fit is left out.
    """
    folds = some_folds(outcome)
    parts = {(k, share): _part(outcome, k, share) for share, k in product(_SHARES, folds)}
    sizes = {share: [len(parts[k, share]) for k in folds] for share in _SHARES}
    # A few large groups may make two shares the same rows.
    distinct = {sum(sizes[share]): share for share in reversed(_SHARES)}.values()
    shares = [s for s in _SHARES if s in distinct and (s == 1 or min(sizes[s]) >= FEWEST_ROWS)]

    def errors_at(key: tuple[int, float]) -> tuple[Floats, Floats, Indices] | None:
        (k, share), train = key, parts[key]
        fold = outcome.fold_models[k]
        predictor, held_out = fold.predictor, fold.held_out.residuals
        if share < 1:
            encoded = Encoded.of(outcome.sample.take(train))
            if not encoded.X.shape[1]:
                return None
            part = len(train) / len(parts[k, 1])
            try:
                predictor = _refit(outcome, encoded, outcome.pick.chosen, part)
            except InputError:  # Such as rows that together weigh less than one.
                return None
            held_out = fold.rows.y - predictor.predict(encode(predictor.encoder, fold.rows.frame))
        seen = train[spaced(len(train), _SCORED_TRAINING_ROWS // len(folds))]
        fitted = predictor.predict(encode(predictor.encoder, outcome.sample.frame[seen]))
        return held_out, outcome.sample.y[seen] - fitted, seen

    keys = [(k, share) for share, k in product(shares, folds)]
    with refitting():
        found = dict(zip(keys, parallel_map(errors_at, keys), strict=True))
    pooled = {
        share: [np.concatenate(each) for each in zip(*results, strict=True)]
        for share in shares
        if len(results := [r for k in folds if (r := found[k, share])]) == len(folds)
    }
    positions = np.concatenate([positions_of(outcome, outcome.fold_models[k].rows) for k in folds])
    held_out = np.column_stack([errors for errors, _, _ in pooled.values()])
    scores, errors, changes = scores_and_changes(outcome, held_out, positions)
    training = [scores_and_changes(outcome, e[:, None], at)[0][0] for _, e, at in pooled.values()]
    return pl.DataFrame(
        {
            "share": list(pooled),
            "rows": [float(np.mean(sizes[share])) for share in pooled],
            "held_out": scores,
            "std_error": errors,
            "change_error": changes,
            "training": training,
        }
    )


def method_curves(outcome: Outcome) -> pl.DataFrame:
    """With one input, each method's `prediction` at each `value` or `level` of it.

    The winner comes first, and alone has `lower` and `upper`, the ends of its interval.
    """
    grid, where = _grid(outcome)
    encoded, best, tables = Encoded.of(outcome.sample), outcome.best, []
    with refitting():
        for method, number in best_families(outcome.judge, outcome.pick).items():
            chosen = number == outcome.pick.chosen
            if method == "mean" and not chosen:
                continue
            predictor = best.predictor if chosen else _refit(outcome, encoded, number, 1.0)
            X = encode(predictor.encoder, grid)
            values, ends = predictor.predict(X), np.full((len(X), 2), np.nan)
            if chosen:
                ends = best.bounds(X, values, predictor.leverage(X), outcome.options.level)
            columns = {"prediction": values, "lower": ends[:, 0], "upper": ends[:, 1]}
            tables.append(pl.DataFrame({"method": method, where.name: where, **columns}))
    return pl.concat(tables).fill_nan(None)


def _grid(outcome: Outcome) -> tuple[pl.DataFrame, pl.Series]:
    """Rows that span the only input, and their place along an axis."""
    sample, (name,) = outcome.sample, outcome.sample.plan.inputs
    if name in sample.plan.names("category"):
        levels = target_by_level(sample, name)["level"].head(MOST_LEVELS)
        return levels.alias(name).to_frame(), levels
    x = quantity(sample, name)
    values, first = np.unique(x[~np.isnan(x)], return_index=True)
    if name in sample.plan.names("date"):  # Between its dates lie hours and days never seen.
        rows = np.flatnonzero(~np.isnan(x))[first[spaced(len(first), _CURVE_DATES)]]
        return column_of(sample.frame, name)[rows].alias(name).to_frame(), pl.Series(
            "value", x[rows]
        )
    if len(values) > 2:
        values = np.linspace(values[0], values[-1], _CURVE_POINTS)
    return pl.Series(name, values).to_frame(), pl.Series("value", values)


def _refit(outcome: Outcome, encoded: Encoded, number: int, share: float) -> Predictor:
    """A family's best candidate, on a `share` of the rows that it was tuned on."""
    family, settings = outcome.contest.candidate(outcome.pick.best[number])
    if family.method == "lasso" and outcome.options.penalty is None:  # Its noise grows as √n.
        settings = {"penalty": settings["penalty"] * share**0.5}
    metric, local_rows = outcome.options.metric, outcome.field.local_rows
    return fit_predictor(encoded, family, settings, metric, local_rows)[0]


def _part(outcome: Outcome, fold: int, share: float) -> Indices:
    """The latest of a forward fold's training rows, or else whole groups or blocks at random."""
    train = outcome.scheme.folds.train(fold)
    if outcome.scheme.name == "forward":
        return train[int(len(train) * (1 - share)) :]
    labels, units = np.unique(outcome.scheme.units[train], return_inverse=True)
    ranks = np.random.default_rng([outcome.options.seed, fold]).permutation(len(labels))
    return train[ranks[units] < share * len(labels)]

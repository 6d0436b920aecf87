"""Diagnostics that fit again: the winner on fewer rows, and every method on a lone input."""

from itertools import product

import numpy as np
import polars as pl

from leastwise.columns.labelled import FEWEST_ROWS
from leastwise.diagnostics.effects import MOST_LEVELS
from leastwise.diagnostics.shared import (
    positions_of,
    quantity,
    refitting,
    scores_and_changes,
    some_folds,
    spaced,
    target_by_level,
)
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.threads import parallel_map
from leastwise.model.predictor import Predictor
from leastwise.selection.fitting import Encoded, fit_members
from leastwise.selection.outcome import Outcome
from leastwise.selection.search import FoldModel
from leastwise.selection.winner import rescaled

_SHARES = (1.0, 0.5, 0.25, 0.125)
_SCORED_TRAINING_ROWS = 2000
_COSTLY_HELD_OUT_ROWS = 2000  # A costly model is refitted in as few folds as hold so many.
_CURVE_POINTS, _CURVE_DATES = 200, 600


def learning_curve(outcome: Outcome) -> pl.DataFrame:
    """The winner's error when each fold trains on a `share` of its rows, the largest share first.

    `rows` is their mean count. `held_out` and `training` are scores, `std_error` is that of
    `held_out`, and `change_error` that of its difference from the first row. A share that leaves
    too little to fit is left out.
    """
    folds = some_folds(outcome)
    if not outcome.selection.specification.is_readable:
        enough = -(-_COSTLY_HELD_OUT_ROWS * len(outcome.fold_models) // len(outcome.sample))
        folds = [folds[k] for k in spaced(len(folds), enough)]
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
            # What a member learned belongs to the fold's columns.
            encoder = predictor.encoder if any(own is not None for own in fold.learned) else None
            encoded = outcome.selection.encoded(outcome.sample.take(train), k, encoder)
            if not encoded.X.shape[1] or encoded.data.row_weights().sum() <= 1:
                return None
            part = len(train) / len(parts[k, 1])
            predictor = _refit(outcome, encoded, outcome.selection.choice.chosen, part, fold)
            held_out = fold.rows.y - predictor.predict(predictor.encode(fold.rows.frame))
        seen = train[spaced(len(train), _SCORED_TRAINING_ROWS // len(folds))]
        fitted = predictor.predict(predictor.encode(outcome.sample.frame[seen]))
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
    columns = {"share": list(pooled), "rows": [float(np.mean(sizes[share])) for share in pooled]}
    figures = {"held_out": scores, "std_error": errors, "change_error": changes}
    return pl.DataFrame({**columns, **figures, "training": training})


def method_curves(outcome: Outcome) -> pl.DataFrame:
    """With one input, each method's `prediction` at each `value` or `level` of it.

    The winner comes first, and alone has `lower` and `upper`, the ends of its interval.
    """
    grid, where = _grid(outcome)
    encoded, best, tables = outcome.selection.encoded(outcome.sample, None), outcome.best, []
    with refitting():
        for number in outcome.selection.selector.each_methods_best(outcome.selection.choice):
            spec = outcome.selection.scores.specifications[number]
            chosen = number == outcome.selection.choice.chosen
            if spec.is_baseline and not chosen:
                continue
            predictor = best.predictor if chosen else _refit(outcome, encoded, number, 1.0)
            X = predictor.encode(grid)
            values, ends = predictor.predict(X), np.full((len(X), 2), np.nan)
            if chosen:
                ends = best.bounds(X, values, predictor.leverage_of(grid, X), outcome.options.level)
            columns = {"prediction": values, "lower": ends[:, 0], "upper": ends[:, 1]}
            tables.append(pl.DataFrame({"method": spec.method.name, where.name: where, **columns}))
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


def _refit(
    outcome: Outcome, encoded: Encoded, number: int, share: float, fold: FoldModel | None = None
) -> Predictor:
    """A specification's best candidate, on a `share` of the rows that it was tuned on."""
    members = outcome.selection.scores.members(outcome.selection.choice.best[number])
    learned = fold.learned if fold else []
    for k, (spec, settings, _) in enumerate(members):
        known = {"learned": learned[k]} if k < len(learned) and learned[k] is not None else {}
        settings = rescaled(spec.method, settings, share, outcome.options)
        members[k] = members[k]._replace(settings=settings | known)
    return fit_members(
        encoded, members, outcome.options.metric, like=fold.predictor if fold else None
    )[0]


def _part(outcome: Outcome, fold: int, share: float) -> Indices:
    """The latest of a forward fold's training rows, or else whole groups or blocks at random."""
    train = outcome.scheme.folds.train(fold)
    if outcome.scheme.rule.forward:
        return train[int(len(train) * (1 - share)) :]
    labels, units = np.unique(outcome.scheme.units[train], return_inverse=True)
    ranks = np.random.default_rng([outcome.options.seed, fold]).permutation(len(labels))
    return train[ranks[units] < share * len(labels)]

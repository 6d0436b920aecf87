"""How much the held-out error rises when an input takes the values of other rows."""

import numpy as np
import polars as pl

from leastwise.diagnostics.shared import positions_of, scores_and_changes, some_folds, spaced
from leastwise.diagnostics.swapping import Input, used_inputs
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.threads import parallel_map
from leastwise.selection.outcome import Outcome
from leastwise.selection.search import FoldModel

MOST_INPUTS = 100
_BUDGET = 2e8
_FEWEST_TRIALS, _MOST_TRIALS = 300, 5000


def importance(outcome: Outcome) -> pl.DataFrame:
    """A row for each input: the `rise` in the metric, its `std_error`, and the `rows` tried.

    All the terms of an input change together. The rise is 0 for an input that no fold's model
    uses, and null for those beyond the `MOST_INPUTS` that follow the predictions most closely.
    """
    sample, inputs = outcome.sample, outcome.sample.plan.inputs
    folds = [outcome.fold_models[k] for k in some_folds(outcome)]
    used = set().union(*(used_inputs(fold.predictor) for fold in folds))
    names = _shortlist(outcome, [name for name in inputs if name in used])
    trials = folds[0].predictor.affordable_rows(_BUDGET / max(len(names), 1))
    repeats = np.clip(trials, _FEWEST_TRIALS, _MOST_TRIALS) / sum(len(f.rows) for f in folds)
    shares = sample.row_weights() / sample.row_weights().sum()

    def try_fold(k: int) -> tuple[Floats, Indices]:
        fold, random = folds[k], np.random.default_rng([outcome.options.seed, k])
        count = int(np.ceil(repeats * len(fold.rows)))
        rows = np.resize(random.permutation(len(fold.rows)), count)
        donors = sample.frame[random.choice(len(sample), count, p=shares)]
        return _errors(fold, rows, donors, names), positions_of(outcome, fold.rows)[rows]

    errors, positions = map(
        np.concatenate, zip(*parallel_map(try_fold, range(len(folds))), strict=True)
    )
    scores, _, noise = scores_and_changes(outcome, errors, positions)
    found = dict(zip(names, zip(scores[1:] - scores[0], noise[1:], strict=True), strict=True))
    rows = [(n, *found.get(n, (None, None) if n in used else (0.0, 0.0))) for n in inputs]
    schema = {"input": pl.String, "rise": pl.Float64, "std_error": pl.Float64}
    table = pl.DataFrame(rows, schema, orient="row").with_columns(rows=len(np.unique(positions)))
    return table.sort("rise", descending=True, nulls_last=True, maintain_order=True)


def _errors(fold: FoldModel, rows: Indices, donors: pl.DataFrame, names: list[str]) -> Floats:
    """The errors as they are, then a column for each input taken from the donors."""
    predictor, held = fold.predictor, fold.rows.take(rows)
    X = predictor.encode(held.frame)
    errors = np.tile(fold.held_out.residuals[rows, None], 1 + len(names))
    for k, name in enumerate(names, 1):
        column = Input.of(predictor, name)
        old, new = column.terms(held.frame), column.terms(donors)
        if (moved := (old != new).any(axis=1)).any():
            swapped = column.swapped(X[moved], old[moved], new[moved])
            errors[moved, k] = held.y[moved] - predictor.predict(swapped)
    return errors


def _shortlist(outcome: Outcome, names: list[str]) -> list[str]:
    if len(names) <= MOST_INPUTS:
        return names
    predictor, sample = outcome.best.predictor, outcome.sample
    X = predictor.encode(sample.frame[spaced(len(sample), 1000)])
    predictions, spreads = predictor.predict(X), X.std(axis=0)
    follows = np.abs((predictions - predictions.mean()) @ (X - X.mean(axis=0)))
    order = np.argsort(-follows / np.where(spreads > 0, spreads, np.inf), kind="stable")
    sources = predictor.sources
    ranked = dict.fromkeys(sources[j] for j in order)
    wanted = set(names)
    return [name for name in ranked if name in wanted][:MOST_INPUTS]

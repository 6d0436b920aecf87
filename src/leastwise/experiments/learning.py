"""Error against the number of training rows."""

from itertools import product
from typing import Any

import numpy as np
import polars as pl

from leastwise.experiments.arguments import read_numbers, read_trials
from leastwise.experiments.models import named_models
from leastwise.experiments.result import Experiment, experiment, frame, over_trials
from leastwise.experiments.scoring import Score, read_splits
from leastwise.text import counted


@experiment
def learning_curve(
    estimators: Any,
    X: Any,
    y: Any,
    *,
    sizes: Any = None,
    trials: int | None = None,
    test: Any = None,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    metric: str = "mse",
    seed: int = 0,
) -> Experiment:
    """Fit on random subsets of the training rows, and measure the error at each size.

    In a trial, every method gets the same subsets, and each subset contains the smaller ones.
    `sizes` holds whole numbers of rows, or floats up to 1.0 for shares of the training rows.
    An estimator that refuses one of the smaller subsets gets a null there, and a note.
    """
    models = named_models(estimators, seed)
    splits = read_splits(X, y, sample_weight, test, cv, groups, seed)
    counts = _row_counts(sizes, splits.fewest_training_rows())
    trials = splits.default_trials() if trials is None else read_trials(trials)
    random = np.random.default_rng(seed)
    refusals: dict[str, str] = {}
    errors: dict[tuple[Any, ...], dict[str, float]] = {}
    for trial in range(trials):
        scores = {key: Score(metric) for key in product(models, counts)}
        for train, held_out in splits:
            order = random.permutation(len(train))
            for size in reversed(counts):
                # Rows keep their order, which an estimator's own contiguous folds rely on.
                subset = train.take(np.sort(order[:size]))
                for name in [name for name in models if (name, size) in scores]:
                    try:
                        scores[name, size].add(models[name], subset, held_out)
                    except ValueError as error:
                        if size == counts[-1]:
                            raise
                        refusals.setdefault(name, f"On {counted(size, 'row')}: {error}")
                        del scores[name, size]
        errors |= {(*key, trial): score.errors() for key, score in scores.items()}
    failed = {"train_error": np.nan, "test_error": np.nan}
    keys = product(models, counts, range(trials))
    every = frame([dict(method=k[0], size=k[1], trial=k[2], **errors.get(k, failed)) for k in keys])
    failures = every.filter(pl.col("test_error").is_null())["method"]
    notes = tuple(
        f"{name} failed in {counted(int((failures == name).sum()), 'trial')}, which the table "
        f"leaves out. {reason}"
        for name, reason in refusals.items()
    )
    return Experiment(over_trials(every, "size"), trials=every, metric=metric, notes=notes)


def _row_counts(sizes: Any, available: int) -> list[int]:
    if sizes is None:
        fewest = min(max(available // 50, 5), max(available // 3, 1))
        return np.unique(np.geomspace(fewest, available, 8).round().astype(int)).tolist()

    def is_count(size: Any) -> bool:
        return isinstance(size, int | np.integer)

    def allowed(size: Any) -> bool:
        return 1 <= size <= available if is_count(size) else 0 < size <= 1

    wanted = f"whole numbers from 1 to the {available:,} training rows, or shares up to 1.0"
    read_numbers("sizes", listed := list(sizes) if np.iterable(sizes) else [sizes], wanted, allowed)
    return sorted({int(s) if is_count(s) else max(int(s * available + 0.5), 1) for s in listed})

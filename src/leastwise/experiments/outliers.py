"""The damage that wrong targets do to each method."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.experiments.arguments import read_number, read_numbers, read_trials
from leastwise.experiments.models import named_models
from leastwise.experiments.result import Experiment, experiment, frame, over_trials
from leastwise.experiments.scoring import Score, read_splits

_SIGNS = {"both": (-1.0, 1.0), "up": (1.0,), "down": (-1.0,)}


@experiment
def outlier_sensitivity(
    estimators: Any,
    X: Any,
    y: Any,
    *,
    shares: Any = (0.02, 0.05, 0.1, 0.2, 0.3),
    magnitude: float = 5.0,
    direction: str = "both",
    trials: int | None = None,
    test: Any = None,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    metric: str = "mse",
    seed: int = 0,
) -> Experiment:
    """Move a share of the training targets by `magnitude` standard deviations of y, and refit.

    `direction` is "up", "down" or "both", for random signs. Held-out targets stay clean. The table
    begins at a share of 0, and `damage` is the mean held-out error over its value there.
    """
    models = named_models(estimators, seed)
    splits = read_splits(X, y, sample_weight, test, cv, groups, seed)
    shares = read_numbers("shares", shares, "shares from 0 to 1", lambda share: 0 <= share <= 1)
    shares = sorted({0.0, *map(float, shares)})
    magnitude = read_number("magnitude", magnitude, "a positive number", lambda m: 0 < m < np.inf)
    if not isinstance(direction, str) or direction not in _SIGNS:
        raise InputError(f'direction={direction!r} is not known. Give "both", "up" or "down".')
    trials = splits.default_trials() if trials is None else read_trials(trials)
    data = splits.data
    if not np.ptp(data.y):
        raise InputError("y is constant, so outliers have no scale. Give a target that varies.")
    shift = magnitude * data.mean((data.y - data.mean(data.y)) ** 2) ** 0.5

    random = np.random.default_rng(seed)
    errors: dict[tuple[Any, ...], dict[str, float]] = {}
    for trial in range(trials):
        changed = shares[1:] if trial else shares  # The clean fit is the same in every trial.
        scores = {key: Score(metric) for key in product(models, changed)}
        for train, held_out in splits:
            rank = random.permutation(len(train))
            shifts = shift * random.choice(_SIGNS[direction], len(train))
            for share in changed:
                count = max(int(share * len(train) + 0.5), share > 0)
                spoilt = replace(train, y=train.y + shifts * (rank < count))
                for name, model in models.items():
                    scores[name, share].add(model, spoilt, held_out)
        errors |= {(*key, trial): score.errors() for key, score in scores.items()}
    every = frame(
        [
            {"method": name, "share": share, "trial": trial}
            | errors[name, share, trial if share else 0]
            for name, share, trial in product(models, shares, range(trials))
        ]
    )
    clean = pl.col("test_error").first().over("method")
    damage = pl.when(clean > 0).then(pl.col("test_error") / clean)
    table = over_trials(every, "share").with_columns(damage=damage)
    return Experiment(table, trials=every, metric=metric)

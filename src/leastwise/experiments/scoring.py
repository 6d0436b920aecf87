"""Training and held-out error, on a test set or pooled over folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.experiments.arguments import Data, read_data, read_test
from leastwise.experiments.models import fitted, predictions
from leastwise.linalg.arrays import Floats
from leastwise.linalg.rows import Rows
from leastwise.text import listing
from leastwise.tuning.folds import Folds
from leastwise.tuning.splitters import make_folds

# Each metric is the root, of this order, of the weighted mean of |r| to this power.
_METRICS = {"mse": (1, 2), "rmse": (2, 2), "mae": (1, 1)}


@dataclass(frozen=True)
class Splits:
    """The rows of positive weight, and either a test set or folds among them."""

    data: Data
    held_out: Data | Folds

    def __len__(self) -> int:
        return 1 if isinstance(self.held_out, Data) else len(self.held_out)

    def __iter__(self) -> Iterator[tuple[Data, Data]]:
        if isinstance(self.held_out, Data):
            yield self.data, self.held_out
            return
        for fold, test in enumerate(self.held_out.tests):
            yield self.data.take(self.held_out.train(fold)), self.data.take(test)

    def fewest_training_rows(self) -> int:
        if isinstance(self.held_out, Data):
            return len(self.data)
        return min(len(self.held_out.train(fold)) for fold in range(len(self)))

    def default_trials(self) -> int:
        """About 30 fits for each setting."""
        return max(3, 30 // len(self))


def read_splits(
    X: Any, y: Any, sample_weight: Any, test: Any, cv: Any, groups: Any, seed: int
) -> Splits:
    given = read_data(X, y, sample_weight, groups)
    data = given.counted()
    if test is not None:
        if cv is not None:
            raise InputError("Both test= and cv= say which rows to hold out. Give one of them.")
        return Splits(data, read_test(test).counted())
    if len(data) < 2:
        raise InputError("One row cannot be split into folds. Give more rows, or a test set.")
    rows = Rows(given.X, given.y, given.weights, given.counted_rows())
    return Splits(data, make_folds(cv, rows, given.groups, seed))


class Score:
    """One method's errors at one setting, gathered split by split."""

    def __init__(self, metric: str) -> None:
        if not isinstance(metric, str) or metric not in _METRICS:
            raise InputError(
                f"metric={metric!r} is not known. Choose from {listing(list(_METRICS))}."
            )
        self._root, self._power = _METRICS[metric]
        self._losses: list[list[tuple[float, float]]] = []

    def add(self, model: Any, train: Data, test: Data) -> None:
        model = fitted(model, train)
        self._losses.append([self._loss(model, rows) for rows in (train, test)])

    def errors(self) -> dict[str, float]:
        losses, weights = np.moveaxis(np.array(self._losses), 2, 0)
        train, test = np.average(losses, axis=0, weights=weights) ** (1 / self._root)
        return {"train_error": float(train), "test_error": float(test)}

    def standard_error(self) -> float:
        """That of the held-out error, from its spread over folds. NaN for a single split."""
        if len(self._losses) < 2:
            return np.nan
        losses, weights = np.array(self._losses)[:, 1].T
        mean = np.average(losses, weights=weights)
        variance = np.average((losses - mean) ** 2, weights=weights) / (len(losses) - 1)
        slope = mean ** (1 / self._root - 1) / self._root if mean else 0.0
        return float(slope * np.sqrt(variance))

    def _loss(self, model: Any, rows: Data) -> tuple[float, float]:
        losses: Floats = np.abs(rows.y - predictions(model, rows.X)) ** self._power
        return rows.mean(losses), len(rows) if rows.weights is None else rows.weights.sum()


def score_all(models: list[Any], splits: Splits, metric: str) -> list[dict[str, float]]:
    """The errors of each model, all on the same splits."""
    scores = [Score(metric) for _ in models]
    for train, test in splits:
        for model, score in zip(models, scores, strict=True):
            score.add(model, train, test)
    return [score.errors() | {"test_std_error": score.standard_error()} for score in scores]

"""Measures of prediction error. Each takes weights, which count as copies of a row.

Pool the held-out predictions of all folds before scoring them: a mean of per-fold R² is biased,
and is undefined for folds of one row.
"""

from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.inputs import read_values, read_weights
from leastwise.linalg.arrays import Floats
from leastwise.linalg.moments import weighted_median


def mse(actual: Any, predicted: Any, sample_weight: Any = None) -> float:
    """Σ w r² / Σ w."""
    _, errors, weights = _read(actual, predicted, sample_weight)
    return float(np.average(errors**2, weights=weights))


def rmse(actual: Any, predicted: Any, sample_weight: Any = None) -> float:
    """The square root of `mse`."""
    return mse(actual, predicted, sample_weight) ** 0.5


def mae(actual: Any, predicted: Any, sample_weight: Any = None) -> float:
    """Σ w |r| / Σ w."""
    _, errors, weights = _read(actual, predicted, sample_weight)
    return float(np.average(np.abs(errors), weights=weights))


def median_absolute_error(actual: Any, predicted: Any, sample_weight: Any = None) -> float:
    """The weighted median of |r|; where the weight splits evenly, the mean of the middle two."""
    _, errors, weights = _read(actual, predicted, sample_weight)
    return weighted_median(np.abs(errors), weights, slack=2e-13)


def r2(actual: Any, predicted: Any, sample_weight: Any = None) -> float:
    """1 − Σ w r² / Σ w (y − ȳ)². NaN for a constant target, which has no variation to explain."""
    values, errors, weights = _read(actual, predicted, sample_weight)
    values = values - values[0 if weights is None else weights.argmax()]
    variance = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)
    return float(1 - np.average(errors**2, weights=weights) / variance) if variance else np.nan


def scores(actual: Any, predicted: Any, sample_weight: Any = None) -> dict[str, float]:
    """Every measure, by name."""
    measures = mse, rmse, mae, median_absolute_error, r2
    return {measure.__name__: measure(actual, predicted, sample_weight) for measure in measures}


def _read(actual: Any, predicted: Any, sample_weight: Any) -> tuple[Floats, Floats, Floats | None]:
    values = read_values(actual, "actual")
    if not len(values):
        raise InputError("There are no rows to score. Give at least one.")
    errors = values - read_values(predicted, "predicted", len(values))
    weights = None if sample_weight is None else read_weights(sample_weight, len(values))
    return values, errors, weights

"""Expected squared error, split into squared bias, variance and noise against a known truth.

With y = f(x) + ε at fixed inputs and Var ε = σ², a new target at x has

    E (y − ŷ)² = (E ŷ − f)² + Var ŷ + σ².

A linear smoother predicts ŷ = Hy, so that E ŷ = Hf and Var ŷᵢ = σ² Σⱼ Hᵢⱼ².
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.experiments.arguments import Data, read_data, read_test, read_trials, read_variance
from leastwise.experiments.models import fitted, named_models, predictions
from leastwise.experiments.result import Experiment, experiment, frame
from leastwise.linalg.arrays import Floats

MOST_EXACT_ROWS = 5000
_LINEAR_TO = 1e-6

Smoother = Callable[[Floats], Floats]
"""From training targets to predictions."""


@experiment
def bias_variance(
    estimators: Any,
    X: Any,
    truth: Any,
    *,
    noise_variance: float,
    exact: bool = False,
    trials: int = 200,
    test: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
) -> Experiment:
    """Squared bias, variance and noise, averaged over the rows of X or of `test=(X, truth)`.

    `truth` holds the noiseless targets. Each trial adds normal noise to them and refits, tuning
    included. `exact=True` uses the closed form, and refuses estimators that are not linear in y.
    """
    models = named_models(estimators, seed)
    given = read_data(X, truth, sample_weight, names=("X", "truth"))
    scored = given if test is None else read_test(test)
    train, queries = given.counted(), scored.counted()
    noise, trials = read_variance("noise_variance", noise_variance), read_trials(trials, 2)
    if exact and len(train) > MOST_EXACT_ROWS:
        raise InputError(
            f"exact=True fits once for each row, and takes at most {MOST_EXACT_ROWS:,} rows, not "
            f"{len(train):,}. Simulate with exact=False."
        )
    rows, points = [], []
    for name, model in models.items():
        smoother = partial(_refit, model, train, queries)
        random = np.random.default_rng(seed)  # Every method meets the same noise.
        if exact:
            mean, variance = _closed_form(name, smoother, train.y, noise, random)
            squared_bias, std_error = (mean - queries.y) ** 2, np.nan
        else:
            draws = (train.y + random.normal(0, noise**0.5, len(train)) for _ in range(trials))
            mean, variance, std_error = _simulate(map(smoother, draws), queries)
            # The mean of the trials is itself noisy, which would inflate the squared bias.
            squared_bias = (mean - queries.y) ** 2 - variance / trials
        parts = {"squared_bias": queries.mean(squared_bias), "variance": queries.mean(variance)}
        parts["noise"] = noise
        total = {"expected_error": sum(parts.values()), "std_error": std_error}
        rows.append({"method": name, **parts, **total})
        where = {"method": name, "row": scored.counted_rows(), "truth": queries.y}
        points.append(pl.DataFrame({**where, "bias": mean - queries.y, "variance": variance}))
    return Experiment(frame(rows), points=pl.concat(points))


def _refit(model: Any, train: Data, queries: Data, y: Floats) -> Floats:
    return predictions(fitted(model, replace(train, y=y)), queries.X)


def _simulate(fits: Any, queries: Data) -> tuple[Floats, Floats, float]:
    """The mean and variance of the predictions, and the standard error of their squared error."""
    mean, squares, errors = np.zeros(len(queries)), np.zeros(len(queries)), []
    for count, values in enumerate(fits, 1):  # Welford's update holds one trial at a time.
        step = values - mean
        mean += step / count
        squares += step * (values - mean)
        errors.append(queries.mean((values - queries.y) ** 2))
    return mean, squares / (len(errors) - 1), float(np.std(errors, ddof=1) / len(errors) ** 0.5)


def _closed_form(
    name: str, smoother: Smoother, truth: Floats, noise: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Hf and σ² Σⱼ Hᵢⱼ². Column j of H is the fit to a target that is 1 in row j, 0 elsewhere."""

    def require(targets: Floats, expected: Floats) -> Floats:
        found = smoother(targets)
        size = max(np.abs(targets).max(), np.abs(found).max())
        if np.abs(found - expected).max() > _LINEAR_TO * size:
            raise InputError(
                f"{name} is not linear in y, so its bias and variance have no closed form. LASSO "
                "and robust fits never are, and tuning makes any method non-linear. Fix its "
                "hyperparameters, or simulate with exact=False."
            )
        return found

    # A few cheap probes refuse most estimators; then H itself must reproduce the fits.
    first, second = random.normal(size=(2, len(truth)))
    response = smoother(first)
    require(first + second, response + smoother(second))
    for scale in (-1e12, 1e-12):
        require(scale * first, scale * response)
    probes = np.column_stack([first, truth])
    products, squares = np.zeros((len(response), 2)), np.zeros(len(response))
    for j, row in enumerate(probes):
        column = smoother(np.eye(1, len(truth), j)[0])
        products += np.outer(column, row)
        squares += column**2
    require(first, products[:, 0])
    return require(truth, products[:, 1]), noise * squares

"""The simplest trade of bias for variance: a sample mean, shrunk toward zero."""

from typing import Any

import numpy as np
import polars as pl

from leastwise.experiments.arguments import (
    read_number,
    read_numbers,
    read_seed,
    read_trials,
    read_variance,
)
from leastwise.experiments.result import Experiment, experiment, least
from leastwise.inputs import whole_number
from leastwise.linalg.threads import spans

_MOST_DRAWS = 10**9


@experiment
def regularised_mean(
    mean: float = 1.0,
    variance: float = 9.0,
    n: int = 10,
    *,
    penalties: Any = None,
    trials: int = 10_000,
    seed: int = 0,
) -> Experiment:
    """The error of m = argmin (1/n) Σ (yᵢ − m)² + λm² = ȳ / (1 + λ) as an estimate of μ.

    Its squared bias is (λμ / (1 + λ))² and its variance σ² / (n (1 + λ)²). Their sum is least at
    λ = σ² / (nμ²), which is among the default `penalties`. The simulation draws normal samples.
    """
    mean = read_number("mean", mean, "a finite number", np.isfinite)
    variance, trials = read_variance("variance", variance), read_trials(trials, 2)
    n = whole_number("n", n, 1, _MOST_DRAWS // max(trials, 100))
    if penalties is None:
        optimum = variance / (n * mean**2) if mean**2 and variance else 1.0
        penalties = optimum * (np.arange(61) / 12)
    wanted = "finite numbers of 0 or more"
    penalty = np.sort(read_numbers("penalties", penalties, wanted, lambda v: 0 <= v < np.inf)) + 0.0
    kept = 1 / (1 + penalty)
    squared_bias, spread = (penalty * kept * mean) ** 2, kept**2 * variance / n

    random = np.random.default_rng(read_seed(seed))
    sizes = (part.stop - part.start for part in spans(trials, (1 << 20) // n))
    means = np.concatenate([random.normal(mean, variance**0.5, (k, n)).mean(axis=1) for k in sizes])

    def simulate(factor: float) -> tuple[float, float, float, float]:
        errors = factor * means - mean
        scatter, squares = errors.var(ddof=1), errors**2
        return squares.mean() - scatter, scatter, squares.mean(), squares.std(ddof=1) / trials**0.5

    simulated = np.array([simulate(factor) for factor in kept]).T
    parts = "squared_bias", "variance", "expected_error"
    names = [*(f"simulated_{part}" for part in parts), "simulated_std_error"]
    exact = dict(zip(parts, (squared_bias, spread, squared_bias + spread), strict=True))
    columns = {"penalty": penalty, **exact, **dict(zip(names, simulated, strict=True))}
    return Experiment(pl.DataFrame({**columns, "best": least(list(squared_bias + spread))}))

"""The samples, the true curve and the five methods."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.polynomial.polynomial import polyval

import leastwise as lw
from leastwise import experiments
from studies.course import read_arrays

THETA = np.array([1.15, 1.49, 0.93, -1.11, 0.16, -0.62])
NOISE_VARIANCE = 5.0
SHARES = [0.1, 0.25, 0.5, 0.75]
TRIALS = 200


@dataclass(frozen=True)
class Samples:
    X: np.ndarray
    y: np.ndarray
    grid: np.ndarray
    curve: np.ndarray
    theta: np.ndarray

    @property
    def test(self) -> tuple[np.ndarray, np.ndarray]:
        return self.grid, self.curve

    def error(self, model: Any) -> float:
        return lw.metrics.mse(self.curve, model.predict(self.grid))

    def subset(self, rows: np.ndarray) -> "Samples":
        return replace(self, X=self.X[rows], y=self.y[rows])

    def fit(self, degree: int = 5) -> dict[str, Any]:
        return {name: model.fit(self.X, self.y) for name, model in methods(degree).items()}

    def bias_variance(self, models: Any, seed: int) -> dict[str, dict[str, float]]:
        truth = polyval(self.X[:, 0], self.theta)
        options: dict[str, Any] = {
            "noise_variance": NOISE_VARIANCE,
            "test": self.test,
            "trials": 5 * TRIALS,
        }
        table = experiments.bias_variance(models, self.X, truth, seed=seed, **options).table
        table = table.with_columns(error=pl.col("expected_error") - pl.col("noise"))
        return {row["method"]: row for row in table.iter_rows(named=True)}


def methods(degree: int, textbook: bool = True) -> dict[str, Any]:
    options: dict[str, Any] = {"features": lw.Polynomial(degree, constant=textbook)}
    if textbook:
        options |= {"fit_intercept": False, "standardize": False}
    return {
        "least-squares": lw.LeastSquares(**options),
        "ridge": lw.Ridge(**options),
        "lasso": lw.Lasso(**options),
        "robust": lw.QuantileRegression(**options),
        "bayesian": lw.BayesianRegression(noise_variance=NOISE_VARIANCE, **options),
    }


def load(folder: Path | None, seed: int) -> Samples:
    if folder is None:
        random = np.random.default_rng(seed)
        x, grid = random.uniform(-2, 2, 50), np.linspace(-2, 2, 100)
        y = polyval(x, THETA) + random.normal(0, NOISE_VARIANCE**0.5, len(x))
        return Samples(x[:, None], y, grid[:, None], polyval(grid, THETA), THETA)
    names = ["sampx", "sampy", "polyx", "polyy", "thtrue"]
    x, y, grid, curve, theta = map(
        np.ravel, read_arrays(folder, "poly_data.mat", "polydata_data", names)
    )
    return Samples(x[:, None], y, grid[:, None], curve, theta)

"""The Gaussian process beside scikit-learn's, local regression at scale, and what more rows bring.

uv run python -m benchmarks.curves
"""

import time
import warnings

import numpy as np
import polars as pl
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import leastwise as lw
from leastwise.metrics import rmse

TRUTHS = {
    "Friedman's": lambda X: (
        10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:5] @ [10, 5]
    ),
    "a wave in four inputs": lambda X: 5 * np.sin(3 * X[:, :4].sum(axis=1)) + 4 * X[:, 5] * X[:, 6],
    "a kink and a step": lambda X: 12 * np.abs(X[:, 0] - X[:, 1]) + 4 * (X[:, 2] > 0.6),
}


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def beside_scikit_learn(random: np.random.Generator) -> None:
    print(
        "| Truth, 1,000×8 | Seconds, ours / its | Speed-up | Test RMSE, ours / its |\n|"
        + " --- |" * 4
    )
    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(8)) + kernels.WhiteKernel()
    lw.GaussianProcess().fit(random.random((50, 8)), random.random(50))  # Compiled code loads here.
    for name, truth in TRUTHS.items():
        X = random.random((11_000, 8))
        y = truth(X) + random.normal(size=len(X))
        models = lw.GaussianProcess(), GaussianProcessRegressor(kernel, normalize_y=True)
        ours, theirs = (timed(model.fit, X[:1000], y[:1000])[1] for model in models)
        errors = " / ".join(f"{rmse(y[1000:], model.predict(X[1000:])):.3f}" for model in models)
        print(
            f"| {name} | {ours:.2f} / {theirs:.1f} | {theirs / ours:.0f}× | {errors} |", flush=True
        )


def surface(random: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    X = random.uniform(-2, 2, (rows, 4))
    truth = np.sin(2 * X[:, 0]) * np.cos(X[:, 1]) + X[:, 2] * X[:, 3] / 2
    return X, truth + 0.3 * random.normal(size=rows), truth


def local_at_scale(random: np.random.Generator) -> None:
    print("\n| Local, 200,000×4 | Tuning, s | 10,000 predictions, s | Error |\n|" + " --- |" * 4)
    (X, y, _), (queries, _, truth) = surface(random, 200_000), surface(random, 10_000)
    for name, cells in ("Exact", None), ("16,384 cells", 16_384):
        model, fitting = timed(lw.LocalRegression(cells=cells).fit, X, y)
        values, seconds = timed(model.predict, queries)
        print(f"| {name} | {fitting:.1f} | {seconds:.2f} | {rmse(truth, values):.3f} |", flush=True)


def more_rows(random: np.random.Generator) -> None:
    print("\n| Rows | Error of the saved `local` | And `gaussian-process` |\n|" + " --- |" * 3)
    queries, _, truth = surface(random, 5000)
    for rows in 2000, 8000, 20_000, 300_000:
        X, y, _ = surface(random, rows)
        table, errors = pl.DataFrame(X).with_columns(y=y), []
        for method in "local", "gaussian-process":
            model = lw.compare(table, "y", methods=method).best
            errors.append(rmse(truth, model.predict(pl.DataFrame(queries))["prediction"]))
        print(f"| {rows:,} | {errors[0]:.3f} | {errors[1]:.3f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for benchmark in beside_scikit_learn, local_at_scale, more_rows:
        benchmark(np.random.default_rng(7))

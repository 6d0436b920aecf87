"""The time of everything but the fits: predictions, intervals, summaries, maps and commands.

    uv run python -m benchmarks.product [library|commands]

ames.csv is included where LEASTWISE_REFERENCE_DATA names the folder of reference data.
"""

import os
import subprocess
import sys
import time
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

import leastwise as lw
from benchmarks.__main__ import duration
from benchmarks.cases import BOSTON
from leastwise.io.dataset import load_dataset

SIZES = 1000, 100_000, 1_000_000


def best(work) -> float:
    first = timeit.timeit(work, number=1)
    return min(timeit.repeat(work, number=1, repeat=int(np.clip(0.5 / first, 1, 200))))


def sample(rows: int, columns: int = 20):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    return X, X[:, :8].sum(axis=1) + X[:, 0] * X[:, 1] + random.normal(size=rows)


def write(path: Path, rows: int, columns: int = 20) -> Path:
    X, y = sample(rows, columns)
    pl.DataFrame(X.round(5), orient="row").with_columns(y=y).write_csv(path)
    return path


def library_work(rows: int, folder: Path) -> dict:
    """By name: our way, and the peer's with its name."""
    X, y = sample(rows)
    ours, theirs = lw.LeastSquares().fit(X, y), LinearRegression().fit(X, y)
    design, path, narrow = sm.add_constant(X), write(folder / "rows.csv", rows), X[:, :8].copy()
    classical = sm.OLS(y, design).fit()
    return {
        "`predict`": (lambda: ours.predict(X), "scikit-learn", lambda: theirs.predict(X)),
        "`predict`, one row": (
            lambda: ours.predict(X[:1]),
            "scikit-learn",
            lambda: theirs.predict(X[:1]),
        ),
        "Classical intervals": (
            lambda: ours.predict_interval(X, method="classical"),
            "statsmodels",
            lambda: classical.get_prediction(design).conf_int(obs=True),
        ),
        "Fit and HC3 summary": (
            lambda: lw.LeastSquares().fit(X, y).summary(),
            "statsmodels",
            lambda: sm.OLS(y, design).fit(cov_type="HC3").summary(),
        ),
        "Fit and calibrate": (lambda: lw.Ridge().fit(X, y).predict_interval(X[:1]),),
        "Conformal intervals": (lambda: ours.predict_interval(X),),
        "Cross terms of 8 inputs": (
            lambda: lw.Polynomial(2, interactions=True).fit_transform(narrow),
            "scikit-learn",
            lambda: PolynomialFeatures(2, include_bias=False).fit_transform(narrow),
        ),
        "Splines of 8 inputs": (
            lambda: lw.Splines(8).fit_transform(narrow),
            "scikit-learn",
            lambda: SplineTransformer(7, knots="quantile", include_bias=False).fit_transform(
                narrow
            ),
        ),
        "Radial features of 8 inputs": (lambda: lw.RadialBasis(50).fit_transform(narrow, y),),
        "Reading a CSV file": (lambda: load_dataset(path), "Polars", lambda: pl.read_csv(path)),
    }


def time_library(folder: Path) -> None:
    cells: dict[str, list[str]] = {}
    for rows in SIZES:
        for name, (ours, *peer) in library_work(rows, folder).items():
            seconds = best(ours)
            ratio = f" ({best(peer[1]) / seconds:.1f}×)" if peer else ""
            cells.setdefault(name, [peer[0] if peer else ""]).append(duration(seconds) + ratio)
    print(
        f"| Work, on 20 columns | Peer | {' | '.join(f'{n:,} rows' for n in SIZES)} "
        f"|\n|{' --- |' * 5}"
    )
    for name, row in cells.items():
        print(f"| {name} | {' | '.join(row)} |", flush=True)


def run_command(name: str, *arguments, **environment: str) -> None:
    # A small go-between starts the command, as a child of this process would inherit its peak.
    launcher = (
        "import resource as r, subprocess as s, sys; "
        "s.run(sys.argv[1:], check=True, capture_output=True); "
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, "-m", "leastwise", *arguments]
    start = time.perf_counter()
    kilobytes = int(subprocess.check_output(command, env=os.environ | environment))
    if name:
        print(
            f"| {name} | {duration(time.perf_counter() - start)} | {kilobytes / 1e3:,.0f} |",
            flush=True,
        )


def time_commands(folder: Path) -> None:
    print("\n| Command | Time | Peak MB |\n| --- | --- | --- |")
    model, output = folder / "model", folder / "predictions.csv"
    boston = "fit", BOSTON, "--target", "MEDV", "--out", model
    run_command("`--help`", "--help")
    run_command(
        "`fit`, Boston, first run after installing", *boston, NUMBA_CACHE_DIR=str(folder / "cache")
    )
    run_command("", *boston)
    run_command("`fit`, Boston", *boston)
    run_command("`predict`, Boston", "predict", model, BOSTON)
    run_command("`evaluate`, Boston", "evaluate", model, BOSTON)
    run_command("`describe`, Boston", "describe", BOSTON, "--target", "MEDV")
    if reference := os.environ.get("LEASTWISE_REFERENCE_DATA"):
        run_command(
            "`fit`, Ames",
            "fit",
            Path(reference, "tables/ames.csv"),
            "--target",
            "price",
            "--out",
            model,
        )
    for rows, columns in (5000, 800), (300, 20_000 - 1), (100_000, 20), (1_000_000, 20):
        path, shape = write(folder / "rows.csv", rows, columns), f"{rows:,}×{columns:,}"
        run_command(f"`fit`, {shape}", "fit", path, "--target", "y", "--out", model)
        if columns == 20:
            run_command(f"`predict`, {shape}", "predict", model, path, "--out", output)
            run_command(f"`evaluate`, {shape}", "evaluate", model, path)
            run_command(f"`describe`, {shape}", "describe", path, "--target", "y")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for part in (time_library, time_commands):
            if part.__name__.endswith("".join(sys.argv[1:])):
                part(Path(scratch))

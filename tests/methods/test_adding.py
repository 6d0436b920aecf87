"""A method and a map are added as the manual says: their files in `added/`, and a line each."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.io.limits import SAMPLE_ROWS

ADD = f"""
import importlib, json, sys
for name in "solvers", "methods", "estimators", "maps":
    package = importlib.import_module("leastwise." + name)
    package.__path__.append({str(Path(__file__).parent / "added")!r} + "/" + name)
sys.modules["leastwise.methods"].METHODS.append("marginal")
sys.modules["leastwise.maps"].MAPS.append("waves")
from leastwise.cli.main import main
main()
"""


def leastwise(*arguments):
    return subprocess.check_output([sys.executable, "-c", ADD, *map(str, arguments)], text=True)


def waves(path, rows):
    random = np.random.default_rng(0)
    a, b = random.uniform(-np.pi, np.pi, (2, rows))
    frame = pl.DataFrame({"a": a, "b": b, "y": np.cos(3 * a) + b + random.normal(size=rows) / 3})
    frame.write_csv(path)
    return frame


def test_they_reach_the_ranking_and_the_report(tmp_path):
    waves(table := tmp_path / "table.csv", 300)
    found = json.loads(leastwise("fit", table, "--target=y", "--json", "--out", tmp_path))
    (row,) = (row for row in found["ranking"] if row["method"] == "marginal")
    assert (row["features"], row["settings"]) == ("waves", "step 1")
    assert "on cosine waves" in found["verdict"]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Marginal regression: RMSE by step" in page
    assert "Cosine waves" in page


def test_they_are_fitted_in_batches_saved_and_loaded(tmp_path):
    frame = waves(table := tmp_path / "table.csv", SAMPLE_ROWS + 5000)
    flags = "--target=y", "--methods=marginal", "--features=linear,waves", "--folds=2"
    leastwise("fit", table, *flags, "--out", tmp_path)
    predicted = pl.read_csv(leastwise("predict", tmp_path, table).encode())["prediction"]
    X, y = frame["a", "b"].to_numpy(), frame["y"].to_numpy()
    terms = np.hstack([X, np.cos(3 * X)])
    slopes = [np.polyfit(term, y, 1)[0] for term in terms.T]
    assert_allclose(predicted, y.mean() + (terms - terms.mean(axis=0)) @ slopes, atol=1e-9)
    with np.testing.assert_raises_regex(lw.InputError, "'waves'.*Upgrade"):
        lw.load(tmp_path)


def test_the_estimator_runs_in_experiments(tmp_path):
    waves(table := tmp_path / "table.csv", 100)
    rows = json.loads(
        leastwise("experiment", "learning", table, "--target=y", "--methods=marginal", "--json")
    )
    assert {row["method"] for row in rows} == {"marginal"}
    assert rows[-1]["test_error"] < 1

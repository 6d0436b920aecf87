"""The studies run with few trials, and their pages hold what direct calculation gives."""

import ast
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from studies import crowd, housing, polynomial
from studies.__main__ import main
from studies.crowd import tuning
from studies.page import num
from tests.support import ROOT, with_ones


@pytest.fixture(autouse=True)
def _few_trials(monkeypatch):
    for module in (polynomial, polynomial.samples):
        monkeypatch.setattr(module, "TRIALS", 3)
    monkeypatch.setattr(housing, "RESAMPLES", 10)
    monkeypatch.setattr("studies.page.DOTS_PER_INCH", 30)
    for grid in ("RIDGE_PENALTIES", "LASSO_PENALTIES", "BANDWIDTHS"):
        monkeypatch.setattr(tuning, grid, getattr(tuning, grid)[::8])


def run(name, folder, *options):
    assert main([name, "--out", str(folder), *map(str, options)]) == 0
    page = (folder / f"{name}.md").read_text(encoding="utf-8")
    figures = re.findall(r"!\[.*?\]\((.*?)\)", page)
    assert figures
    assert all((folder / figure).read_bytes().startswith(b"\x89PNG") for figure in figures)
    assert not re.search(r"\b(nan|inf|None)\b", page)
    assert str(folder) not in page
    return page


def least_squares(X, y, queries):
    return with_ones(queries) @ np.linalg.lstsq(with_ones(X), y)[0]


def made_up_crowd():
    random = np.random.default_rng(0)
    X = random.normal(size=(3, 140)).cumsum(axis=1)
    counts = (30 + X[0] - X[1] / 2 + random.normal(size=140)).round()[:, None]
    mean = counts[:80].mean(keepdims=True)
    y = counts - mean
    return {"trainx": X[:, :80], "trainy": y[:80], "testx": X[:, 80:], "testy": y[80:], "ym": mean}


def test_polynomial_draws_its_own_samples(tmp_path):
    page, samples = run("polynomial", tmp_path, "--seed", 5), polynomial.load(None, 5)
    fit = np.polyval(np.polyfit(samples.X[:, 0], samples.y, 5), samples.grid[:, 0])
    assert f"| least-squares |  | {num(np.mean((fit - samples.curve) ** 2))} |" in page
    assert "Chan" not in page


def test_crowd_rounds_after_adding_the_mean_back(tmp_path):
    data = made_up_crowd()
    savemat(tmp_path / "count_data.mat", data)
    page = run("crowd", tmp_path, "--data", tmp_path)
    counts = (data["testy"] + data["ym"])[:, 0]
    fit = least_squares(data["trainx"].T, (data["trainy"] + data["ym"])[:, 0], data["testx"].T)
    errors = [np.mean(np.abs(p - counts) ** k) for p in (fit, fit.round()) for k in (1, 2)]
    assert f"| least-squares | {' | '.join(map(num, errors))} |" in page


def test_shrinkage(tmp_path):
    assert "| 0.9 | 0.224 | 0.249 | 0.474 |" in run("shrinkage", tmp_path)


def test_housing(tmp_path):
    page = run("housing", tmp_path, "--seed", 1)
    table = np.loadtxt(housing.TABLE, delimiter=",", skiprows=1)
    weights = np.linalg.lstsq(with_ones(table[:, :-1]), table[:, -1])[0]
    assert f"| `INDUS` | {num(weights[3])} |" in page
    limits = re.findall(r"is ([\d.]+) at τ = [\d.,]+, and [\w -]+ scores ([\d.]+)\.", page)
    assert len(limits) == 2
    assert_allclose(*np.array(limits, dtype=float).T, rtol=1e-3)


def test_text_files_give_what_the_matlab_file_gives(tmp_path):
    data = made_up_crowd()
    for name, array in data.items():
        np.savetxt(tmp_path / f"count_data_{name}.txt", array, delimiter="\t", newline="\t\r\n")
    frames = crowd.load(tmp_path)
    assert_allclose(frames.test_X, data["testx"].T)
    assert_allclose(frames.y + frames.mean, (data["trainy"] + data["ym"])[:, 0])


def test_both_forms_of_the_course_data_agree(reference_data, tmp_path):
    for text in (reference_data / "course").glob("*.txt"):
        (tmp_path / text.name).write_bytes(text.read_bytes())
    for load in (crowd.load, lambda folder: polynomial.load(folder, 0)):
        for key, array in vars(load(reference_data / "course")).items():
            assert_allclose(getattr(load(tmp_path), key), array, rtol=1e-12)


def test_missing_or_wrong_data_is_explained(tmp_path, capsys):
    assert main(["crowd", "--out", str(tmp_path)]) == 2
    assert "count_data.mat or with count_data_trainx.txt" in capsys.readouterr().err
    savemat(tmp_path / "poly_data.mat", {"sampx": np.ones(3)})
    assert main(["polynomial", "--data", str(tmp_path), "--out", str(tmp_path)]) == 2
    assert "sampy" in capsys.readouterr().err


def test_studies_use_the_public_interface_alone():
    nodes = [
        node
        for path in (ROOT / "studies").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    ]
    imported = {
        f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    ours = {name for name in imported if name.startswith("leastwise")}
    assert ours == {"leastwise", "leastwise.experiments", "leastwise.plots.style"}
    attributes = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self"
    }
    assert not [name for name in attributes if re.match("_[^_]", name)]

import html
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from typer.main import get_command

import leastwise as lw
from leastwise.cli.main import app
from leastwise.report import scales
from leastwise.report.command import reproduction
from leastwise.report.page import render_embedded, render_page
from leastwise.text import printable


def words(page):
    return html.unescape(re.sub(r"<[^>]*>", "", page.split("<body>")[1]))


def test_every_kind_of_run_gives_a_whole_page(each_run):
    page, outcome = each_run.page, each_run.result
    text = words(page)
    for sentence in (*outcome.verdict, *outcome.warnings, *outcome.notes):
        assert printable(sentence) in text
    order = [
        "warnings",
        "ranking",
        "equation",
        "drivers",
        "errors",
        "tuning",
        "data",
        "columns",
        "repeat",
    ]
    warned = outcome.warnings or "intervals held only" in text
    absent = {"warnings": not warned, "tuning": each_run.name == "constant"}
    absent["equation"] = not outcome.readable or outcome.best.method == "mean"
    assert re.findall(r'<section id="(\w+)"', page) == [n for n in order if not absent.get(n)]
    assert not re.search(r"\b(nan|inf|None|null)\b", page.split("<body>")[1])
    assert page.count('role="img"') == len(re.findall(r'role="img" aria-label="[^"]', page)) > 0
    assert len(page.encode()) < 3_000_000


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("plain", "leans most on ‘a’"),
        ("plain", "two standard errors for 2 of the 3 inputs"),
        ("noise", "No input does"),
        ("local", "has no one set of coefficients"),
        ("splines", "mean nothing one at a time"),
        ("log", "the natural log of ‘y’"),
        ("robust", "The 80% intervals hold"),
        ("robust", "of the absolute error"),
        ("time", "The last value"),
        ("weights", "weighted by ‘w’"),
        ("test", "On the test set they hold"),
        ("constant", "is always 7.1"),
        ("perfect", "exact, to rounding"),
        ("five rows", "These few rows also calibrated"),
        ("wide", "and 30 were not"),
    ],
)
def test_sentences_follow_the_results(run, name, sentence):
    assert sentence in words(run(name).page)


def test_intervals_that_fail_are_a_warning():
    x, noise = np.random.default_rng(0).normal(size=(2, 800))
    table = pl.DataFrame({"x": x, "y": 50 * x + noise * np.repeat([1, 10], 400)})
    options = {"methods": "ridge", "features": "linear", "validation": "contiguous", "folds": 2}
    assert "Treat them as too narrow" in words(
        render_page(lw.compare(table, "y", **options)._outcome)
    )


def test_a_fold_in_which_no_input_varies():
    table = pl.DataFrame({"kind": list("aaaaab"), "y": [1.0, 3, 2, 5, 4, 2]})
    outcome = lw.compare(table, "y", methods="ridge", features="linear")._outcome
    trains = map(outcome.scheme.folds.train, range(len(outcome.fold_models)))
    assert any(table[train]["kind"].n_unique() == 1 for train in trains)
    assert "No input does" in words(render_page(outcome))


def test_a_large_table_gives_a_small_page_that_says_it_was_sampled():
    X = np.random.default_rng(0).normal(size=(31_000, 4))
    table = pl.DataFrame(X, list("abcd")).with_columns(y=pl.col("a") + pl.col("d")).drop("d")
    page = render_page(lw.compare(table, "y", methods="ridge", features="linear")._outcome)
    assert page.count("random sample of 30,000 of the 31,000 rows") == 5
    assert len(page) < 300_000


def test_a_run_repeats_byte_for_byte_in_another_process(run, tmp_path):
    path = tmp_path / "mixed.parquet"
    run("mixed").table.write_parquet(path)
    flags = ["--target", "y", "--methods", "ridge", "--features", "linear", "--out", tmp_path]
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    command = [sys.executable, "-m", "leastwise", "fit", path, *flags]
    subprocess.run(command, check=True, capture_output=True, env=environment)
    page = render_page(lw.compare(path, "y", methods="ridge", features="linear")._outcome)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page


def test_the_notebook_form_is_one_sealed_frame(run):
    embedded = render_embedded(run("hostile").outcome)
    assert re.findall(r"<[^ >]*", embedded) == ["<iframe", "</iframe"]
    assert embedded.startswith("<iframe sandbox ")


@pytest.mark.skipif(not shutil.which("bash"), reason="there is no bash to read the command")
def test_the_command_gives_the_same_options_through_a_shell(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"y": "it's $HOME", "b": 'b, "two"', "c": "-c\u200b"}
    run("plain").table.rename(names).write_csv("my data.txt", separator="\t")
    options = {"ignore": [names["b"], names["c"]], "methods": ["ridge", "lasso"], "penalty": 0.0}
    options |= {"log_target": False, "day_first": False, "separator": "tab", "seed": np.int64(3)}
    options |= {"missing": ["-999", "n/a"], "test": tmp_path / "my data.txt", "header": True}
    outcome = lw.compare("my data.txt", names["y"], **options)._outcome
    echo = f"leastwise() {{ printf '%s\\0' \"$@\"; }}; {reproduction(outcome)}"
    arguments = subprocess.run(["bash", "-c", echo], capture_output=True, check=True).stdout
    get_command(app).main([*arguments.decode().split("\0")[:-1], "--out=."], standalone_mode=False)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == render_page(outcome)


def test_a_frame_gives_a_call_that_repeats_the_run(run):
    case = run("test")
    names = {"lw": lw, "table": case.table, "test": case.outcome.options.test}
    assert render_page(eval(reproduction(case.outcome), names)._outcome) == case.page


@pytest.mark.parametrize("size", [1e-100, 1e-6, 0.3, 7, 2500, 3e7, 1e13, 1e100])
@pytest.mark.parametrize("offset", [0, -0.5, 3, 1e6])
def test_tick_labels_state_their_values(size, offset):
    scale = scales.linear(size * np.array([offset, offset + 1]))
    assert scale.ticks
    for value, label in scale.ticks:
        spelt = label.replace("−", "-").replace("k", "e3").replace("M", "e6").replace("bn", "e9")
        assert abs(float(spelt) - value) < 1e-6 * size


def test_whole_numbers_get_whole_ticks():
    assert [label for _, label in scales.linear([2007, 2009]).ticks] == ["2007", "2008", "2009"]

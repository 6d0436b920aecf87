"""Predicting, scoring and describing in batches, against the same on a frame in memory."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import leastwise as lw
from leastwise.columns.describe import describe_columns
from leastwise.columns.roles import plan_columns, planned_frame
from leastwise.linalg.threads import thread_count
from leastwise.model import scoring
from tests.streaming.tables import QUICK, ROWS, awkward, write_parts
from tests.support import read_table


@pytest.fixture(scope="module")
def frame():
    return awkward()


@pytest.fixture(scope="module")
def model(frame):
    return lw.compare(frame[::20], "y", weights="w", **QUICK).best


@pytest.fixture
def folder(frame, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.write_csv("data.csv")
    model.save("model.json")
    return tmp_path


def read(source):
    return pl.read_csv(source).with_columns(pl.col("flags").fill_null(""))


def test_predictions_are_the_same_wherever_they_go(frame, model, folder, run):
    expected = model.predict(frame)
    write_parts(frame, folder / "input", "parquet")
    for source in "data.csv", "input", frame.lazy():
        assert_frame_equal(model.predict(source), expected, rel_tol=1e-12)
    status, out, messages = run("predict", "model.json", "data.csv")
    flagged = (expected["flags"] != "").sum()
    assert (status, f"{flagged:,} of 40,000 rows have flags" in messages) == (0, True)
    run("predict", "model.json", "input", "--out", "one.csv")
    run("predict", "model.json", "data.csv", "--out", "many/")
    for written in out.encode(), "one.csv", "many/*.csv":
        assert_frame_equal(read(written), expected, rel_tol=1e-12)
    assert len(list(Path("many").iterdir())) > 5
    assert not list(folder.glob(".*"))


def test_predictions_replace_no_input_and_no_folder(frame, folder, run):
    write_parts(frame, folder / "input", "csv")
    assert "is an input" in run("predict", "model.json", "input", "--out", "input/part-3.csv")[2]
    assert "not an empty folder" in run("predict", "model.json", "data.csv", "--out", "input")[2]


@pytest.mark.parametrize("out", [[], ["--out", "old.csv"], ["--out", "new/"]], ids=str)
def test_a_late_fault_leaves_no_predictions(folder, run, out):
    Path("old.csv").write_text("as it was")
    Path("data.csv").write_text(Path("data.csv").read_text() + "last,oops,1,1,1,red,1,1\n")
    status, printed, messages = run("predict", "model.json", "data.csv", *out)
    assert (status, printed) == (2, "")
    assert f"'oops' (line {ROWS + 2})" in messages
    assert {path.name for path in folder.iterdir()} == {"data.csv", "model.json", "old.csv"}
    assert Path("old.csv").read_text() == "as it was"


@pytest.mark.parametrize("out", ["new.csv", "new/"])
def test_an_interruption_leaves_no_predictions(model, folder, out):
    def interrupt(stage, done, total):
        if stage == "Predicting" and done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.write_predictions("data.csv", out, progress=interrupt)
    assert {path.name for path in folder.iterdir()} == {"data.csv", "model.json"}


@pytest.mark.parametrize(("out", "most"), [("new.csv", 2_000_000), ("new/", 100_000)])
def test_a_disk_that_takes_no_more_leaves_no_predictions(folder, run, out, most):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, limits[1]))
    try:
        status, _, messages = run("predict", "model.json", "data.csv", "--out", out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, messages.startswith("Error: Cannot write new")) == (2, True)
    assert {path.name for path in folder.iterdir()} == {"data.csv", "model.json"}


@pytest.mark.parametrize(("most", "tolerance"), [(ROWS, 1e-12), (100, 5e-4)])
def test_scores_are_those_in_memory(frame, model, folder, run, monkeypatch, most, tolerance):
    monkeypatch.setattr(scoring, "_MOST_EXACT_ROWS", most)
    _, out, messages = run("evaluate", "model.json", "data.csv", "--json")
    found, (expected, notes) = json.loads(out), model.score(frame, 0.9)
    median = "median_absolute_error"
    assert found.pop(median) == pytest.approx(expected.pop(median), rel=tolerance)
    assert ("histogram" in messages) == (most < ROWS)
    assert found == pytest.approx(expected, rel=1e-12)
    assert all(str(note) in messages for note in notes)
    tested = lw.compare(frame[::20], "y", weights="w", test="data.csv", **QUICK).test
    assert tested["rmse"] == pytest.approx(expected["rmse"], rel=1e-12)


def test_a_description_counts_every_row(frame, folder, run):
    extra = {"day": pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(ROWS) // 9), "same": 1}
    frame.with_columns(**extra).write_csv("data.csv")
    found = json.loads(run("describe", "data.csv", "--target", "y", "--json")[1])
    table = read_table("data.csv")
    plan = plan_columns(table, "y")
    expected = describe_columns(planned_frame(table, plan), plan)
    columns = pl.DataFrame(found["columns"], expected.schema)
    sampled = "median", "rank_correlation", "distinct"
    assert_frame_equal(columns.drop(sampled), expected.drop(sampled), rel_tol=1e-9, abs_tol=0)
    assert_frame_equal(columns[["rank_correlation"]], expected[["rank_correlation"]], abs_tol=0.02)
    assert columns["distinct"].to_list() == [*[None] * 5, 4, None, None, 4445, 1]
    assert (found["rows"], "random sample" in found["notes"][-1]) == (ROWS, True)


def test_fit_takes_a_folder_and_writes_its_report(frame, folder, run):
    write_parts(frame, folder / "input", "parquet")
    flags = "--methods=least-squares", "--features=linear", "--out=result", "--json"
    status, out, _ = run("fit", "input", "--target=y", *flags)
    assert (status, json.loads(out)["validation"]["rows"]) == (0, frame["y"].count())
    assert lw.load("result").training_rows == frame["y"].count()
    assert "random sample of 30,000" in Path("result/report.html").read_text()


def test_a_small_file_is_predicted_without_the_machinery_for_fitting(frame, folder):
    frame.head().write_csv("small.csv")
    code = "import sys, leastwise as lw; lw.load('.').predict('small.csv'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "leastwise.model.model" in modules
    assert not [name for name in modules if {"selection", "sklearn", "dask"} & {*name.split(".")}]


def test_without_dask_the_message_says_how_to_install_it(folder, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, messages = run("describe", "data.csv", "--scheduler", "tcp://127.0.0.1:8786")
    assert (status, 'pip install ".[dask]"' in messages) == (2, True)


def test_a_fault_in_one_long_partition_stops_the_others(model, folder):
    Path("input").mkdir()
    header, _, rows = Path("data.csv").read_bytes().partition(b"\n")
    for name, body in ("a", rows * 4), ("b", rows[:600_000].rpartition(b"\n")[0] + b"\nx,oops,1\n"):
        Path(f"input/{name}.csv.gz").write_bytes(gzip.compress(header + b"\n" + body, 0))
    read_so_far = []
    with pytest.raises(lw.InputError, match=r"b\.csv\.gz, column 'tiny'"):
        model.write_predictions(
            "input", "out.csv", progress=lambda *told: read_so_far.append(told[1])
        )
    assert max(read_so_far) < 3 * ROWS or thread_count() == 1

import io
import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from rich.console import Console

import leastwise as lw
from leastwise.cli.main import main
from leastwise.diagnostics.description import describe_table
from leastwise.report.progress import progress_bar
from leastwise.report.terminal import show_frame
from leastwise.selection.options import Options
from tests.support import ROOT

QUICK = "--target", "body_mass_g", "--methods", "ridge", "--features", "linear"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run the command in an empty folder that has the penguins; give its status and output."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/penguins.csv", tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["leastwise", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_fit_prints_the_ranking_and_never_overwrites_a_result(run, tmp_path):
    status, out, messages = run("fit", "penguins.csv", "--target", "Body_Mass_G")
    assert status == 0
    assert all(
        f"\n{name} " in out
        for name in ("least-squares", "ridge", "lasso", "robust", "bayesian", "local", "mean")
    )
    assert "Dropped 2 rows with no target" in messages
    first = (tmp_path / "leastwise-results/model.json").read_bytes()
    run("fit", "penguins.csv", *QUICK)
    assert (tmp_path / "leastwise-results/model.json").read_bytes() == first
    assert {path.name for path in (tmp_path / "leastwise-results-2").iterdir()} == {
        "model.json",
        "report.html",
    }


def test_fit_predict_and_evaluate_agree_with_the_library(run):
    printed = json.loads(
        run("fit", "penguins.csv", *QUICK, "--test", "penguins.csv", "--out", "m", "--json")[1]
    )
    result = lw.compare(
        "penguins.csv", "body_mass_g", methods="ridge", features="linear", test="penguins.csv"
    )
    assert printed == result.as_dict()
    assert (
        json.loads(run("evaluate", "m/model.json", "penguins.csv", "--json")[1]) == printed["test"]
    )
    assert "RMSE" in run("evaluate", "m", "penguins.csv")[1]
    written = pl.read_csv(io.StringIO(run("predict", "m", "penguins.csv", "--level", "0.5")[1]))
    assert written.fill_null("").equals(result.best.predict("penguins.csv", level=0.5))


def test_an_input_is_never_overwritten(run, tmp_path):
    run("fit", "penguins.csv", *QUICK, "--out", "m")
    shutil.copy("penguins.csv", "m/report.html")
    (tmp_path / "link.csv").symlink_to("penguins.csv")
    for arguments in (
        ["predict", "m", "penguins.csv", "--out", "link.csv"],
        ["predict", "m", "penguins.csv", "--out", "m/model.json"],
        ["fit", "m/report.html", *QUICK, "--out", "m"],
    ):
        status, _, messages = run(*arguments)
        assert (status, "is an input" in messages) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.csv", "--target", "y"], "absent.csv"),
        (["fit", "penguins.csv"], "--target"),
        (["fit", "penguins.csv", "--target", "mass"], "body_mass_g"),
        (["fit", "penguins.csv", "--target", "species"], "must hold numbers"),
        (["fit", "penguins.csv", *QUICK, "--out", "penguins.csv"], "is a file"),
        (["predict", "penguins.csv", "penguins.csv"], "not a leastwise model"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(run, tmp_path, arguments, message):
    status, out, messages = run(*arguments)
    assert (status, out) == (2, "")
    assert message in messages
    assert [path.name for path in tmp_path.iterdir()] == ["penguins.csv"]


def test_describe_shows_decisions_and_takes_overrides(run):
    assert "Adelie" in run("describe", "penguins.csv")[1]
    flags = "--ignore", "island,sex", "--categorical", "year", "--json"
    printed = json.loads(run("describe", "penguins.csv", "--target", "body_mass_g", *flags)[1])
    roles = {column["column"]: column["role"] for column in printed["columns"]}
    assert (roles["island"], roles["sex"], roles["year"]) == ("ignored", "ignored", "category")


def test_users_text_stays_text(run):
    name = "[bold]\x1b[2J:smile:"
    frame = pl.read_csv("penguins.csv").rename({"year": name})
    frame.with_columns(id=pl.format("=A{}", pl.int_range(pl.len()))).write_csv("odd.csv")
    for command in ["describe", "odd.csv"], ["fit", "odd.csv", *QUICK, "--out", "m"]:
        out = run(*command)[1]
        assert "[bold]\\x1b[2J:smile:" in out
        assert "\x1b" not in out
    assert run("predict", "m", "odd.csv")[1].splitlines()[1].startswith("'=A0,")


def test_help_imports_nothing_heavy():
    code = "import sys, leastwise.cli.main; print({'numpy', 'polars', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_predicting_does_not_import_scikit_learn():
    code = "import sys, leastwise.model.model; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_standard_input(tmp_path):
    command = [sys.executable, "-m", "leastwise", "describe", "-", "--json"]
    printed = subprocess.check_output(command, input=b"a;b\n1,5;2\n2,5;7\n")
    assert json.loads(printed)["columns"][0]["mean"] == 2


def test_both_forms_of_the_crowd_data(run, reference_data):
    def text(name):
        return reference_data / f"course/count_data_{name}.txt"

    arrays = "--inputs trainx --target trainy --test-inputs testx --test-target testy --json"
    matlab = json.loads(run("fit", reference_data / "course/count_data.mat", *arrays.split())[1])
    files = (
        "--target-file",
        text("trainy"),
        "--test",
        text("testx"),
        "--test-target-file",
        text("testy"),
    )
    plain = json.loads(run("fit", text("trainx"), *files, "--json")[1])
    assert plain["test"] == pytest.approx(matlab["test"])
    assert matlab["validation"]["scheme"] == "contiguous"
    assert matlab["test"]["mse"] <= 3.15
    assert matlab["validation"]["promised_rmse"] ** 2 == pytest.approx(
        matlab["test"]["mse"], rel=0.35
    )


@pytest.mark.parametrize(
    ("kind", "column"),
    [
        ("learning", "size"),
        ("outliers", "damage"),
        ("complexity", "degree"),
        ("tuning", "value"),
        ("evidence", "log_evidence"),
    ],
)
def test_experiments_run_on_a_raw_table(run, tmp_path, kind, column):
    flags = "--target", "body_mass_g", "--methods", "bayesian", "--folds", "2", "--plot", "plot.svg"
    status, out, _ = run("experiment", kind, "penguins.csv", *flags)
    assert status == 0
    assert pl.read_csv(io.StringIO(out))[column].n_unique() > 3
    assert "<svg" in (tmp_path / "plot.svg").read_text()


def test_a_folder_that_cannot_be_made_is_refused_before_the_data_are_read(run):
    status, _, messages = run("fit", "absent.csv", *QUICK, "--out", "penguins.csv/results")
    assert status == 2
    assert "penguins.csv is a file" in messages


def test_a_wide_table_fits_a_narrow_terminal_with_every_figure(run):
    statistics = describe_table("penguins.csv", Options(target="body_mass_g")).statistics
    statistics = statistics.with_columns(remark=pl.lit("long-enough-to-overflow"))
    words = []
    for width in 60, 300:
        out = Console(file=io.StringIO(), width=width, force_terminal=True, color_system=None)
        show_frame(out, statistics)
        assert max(map(len, out.file.getvalue().splitlines())) <= width
        words.append({word for word in out.file.getvalue().split() if "─" not in word})
    assert words[0] == words[1]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_behind_standard_output_is_one_line():
    command = [sys.executable, "-m", "leastwise", "describe", ROOT / "examples/penguins.csv"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "Error: [Errno 28] No space left on device.\n")


def test_ctrl_c_stops_other_threads_at_their_next_step():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with progress_bar() as progress, ThreadPoolExecutor(1) as pool:
            assert pool.submit(progress, "Comparing", 0, 2).exception() is None
            with pytest.raises(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
            stopped = pool.submit(progress, "Comparing", 1, 2).exception()
        assert isinstance(stopped, KeyboardInterrupt)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)

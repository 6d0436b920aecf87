"""The user's rows, files and terminal, through the command."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import leastwise as lw
from leastwise.io import writing

QUICK = ["--target", "y", "--methods", "ridge", "--features", "linear", "--folds", "2"]


def run(*arguments, prelude="", **environment):
    command = [sys.executable, "-c", f"{prelude}\nfrom leastwise.cli.main import main; main()"]
    options = {"capture_output": True, "text": True, "env": os.environ | environment}
    return subprocess.run([*command, *map(str, arguments)], **options)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    a, b = np.random.default_rng(0).normal(size=(2, 60))
    table = pl.DataFrame({"id": [f"r{k}" for k in range(60)], "a": a, "b": b, "y": a + b**2})
    table.write_csv(path := tmp_path_factory.mktemp("data") / "table.csv")
    return path


@pytest.fixture(scope="module")
def model(data):
    return lw.compare(data, "y", methods="ridge", features="linear").best


@pytest.mark.parametrize("repeats", [1, 150_000], ids=["small", "large"])
@pytest.mark.parametrize(
    "rows", [["-,-", "1.5,2", "3,4"], ["1.5,2", ",", "3,4", ",", ","], [",", "1.5,2"]], ids=str
)
def test_each_row_given_gets_a_row(model, rows, repeats, tmp_path):
    (path := tmp_path / "new.csv").write_text("a,b\n" + "\n".join(rows * repeats) + "\n")
    flags = model.predict(path)["flags"]
    assert (
        flags.str.contains("imputed").to_list() == [row in ("-,-", ",") for row in rows] * repeats
    )


def test_an_empty_row_of_a_sheet_gets_a_row(model, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "new.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in (0, ["a", "b"]), (1, [1, 1]), (3, [0, 1]):
            sheet.write_row(row, 0, cells)
    assert model.predict(path)["flags"].to_list() == ["", "imputed: a, b", ""]


@pytest.mark.parametrize("above", [1, 150_000], ids=["small", "large"])
@pytest.mark.parametrize("row", ['",1,2', '1,",2', '1,2,"', '",",2'])
def test_ditto_marks_merge_no_rows(model, row, above, tmp_path):
    (path := tmp_path / "new.csv").write_text(
        "id,a,b\n" + "r,1.5,2\n" * above + f"{row}\nr,1,2\n{row}\nr,1,2\n"
    )
    with pytest.raises(lw.InputError, match=f"line {above + 2}: a lone quotation mark"):
        model.predict(path)


def test_python_gets_the_commands_notes(model, tmp_path):
    (path := tmp_path / "new.csv").write_text("A title\n\na,b,y\n?,1,2\n1,1,\n")
    with pytest.warns(lw.NoteWarning) as caught:
        model.predict(path)
    assert [str(warning.message) for warning in caught] == model.write_predictions(
        path, tmp_path / "out.csv"
    )
    assert len(caught) == 3
    with pytest.warns(lw.NoteWarning) as caught:
        model.evaluate(path)
    assert "1 row with no target" in str(caught[-1].message)


def test_control_characters_reach_a_file_and_no_terminal(model, tmp_path, capsys):
    (path := tmp_path / "new.csv").write_text("id,a,b\n\x1b[2Jr\x9b,1,1\n", encoding="utf-8")
    model.write_predictions(path, None)
    assert "\\x1b[2Jr\\x9b" in capsys.readouterr().out
    model.write_predictions(path, tmp_path / "out.csv")
    assert "\x1b[2Jr\x9b" in (tmp_path / "out.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["report.html", "model.json"])
def test_out_replaces_no_one_elses_file(data, model, name, tmp_path):
    (tmp_path / name).write_text("{}")
    done = run("fit", data, *QUICK, "--out", tmp_path)
    assert (done.returncode, "is not a leastwise" in done.stderr) == (2, True)
    if name == "model.json":
        with pytest.raises(lw.InputError, match="is not a leastwise model"):
            model.save(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["{}"]


def test_out_replaces_our_own_whatever_backend_a_notebook_exports(data, tmp_path):
    backend = "module://matplotlib_inline.backend_inline"
    for _ in range(2):
        assert run("fit", data, *QUICK, "--out", tmp_path, MPLBACKEND=backend).returncode == 0


def test_a_full_disk_leaves_the_old_pair(tmp_path, monkeypatch):
    paths, synced = [tmp_path / "a", tmp_path / "b"], []
    writing.write_together(dict.fromkeys(paths, b"old"))

    def fill_up(descriptor):
        synced.append(descriptor)
        if len(synced) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(lw.InputError, match="No space left"):
        writing.write_together(dict.fromkeys(paths, b"new"))
    assert list(map(Path.read_bytes, tmp_path.iterdir())) == [b"old"] * 2


@pytest.mark.skipif(sys.platform == "win32", reason="SIGTERM cannot be caught there")
def test_sigterm_leaves_no_drafts(data, tmp_path):
    prelude = "import os, signal; os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)"
    done = run("fit", data, *QUICK, "--out", tmp_path, prelude=prelude)
    assert (done.returncode, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])


def test_letters_that_a_plots_font_lacks_get_one_note(data, tmp_path):
    pl.read_csv(data).rename({"a": "面積"}).write_csv(path := tmp_path / "t.csv")
    prelude = "from leastwise.experiments import figures; old = figures.learning_curve\n"
    prelude += "figures.learning_curve = lambda result: (f := old(result), f.suptitle('面積'))[0]"
    arguments = "experiment", "learning", path, "--target", "y", "--methods", "ridge"
    done = run(*arguments, "--plot", tmp_path / "p.png", prelude=prelude)
    assert (done.returncode, "Glyph" in done.stderr, done.stderr.count("font lacks")) == (
        0,
        False,
        1,
    )

import csv

import polars as pl
import pytest

from leastwise.errors import InputError
from leastwise.io.writing import atomic_file, csv_text, write_atomically


def test_formulas_are_neutralised_but_numbers_are_not(tmp_path):
    frame = pl.DataFrame({"=a": ["=1+1", " @x", "-5", "a,b"], "'=a": [-1.5, 0.1, None, 1e-300]})
    write_atomically(tmp_path / "new" / "out.csv", csv_text(frame))
    text = (tmp_path / "new" / "out.csv").read_text()
    assert text == csv_text(frame)
    assert list(csv.reader(text.splitlines())) == [
        ["'=a", "'=a"],
        ["'=1+1", "-1.5"],
        ["' @x", "0.1"],
        ["-5", ""],
        ["a,b", "1e-300"],
    ]


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.json"
    write_atomically(path, "old")

    def interrupted():
        with atomic_file(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.json", "old")]
    with pytest.raises(InputError, match="Cannot write"):
        write_atomically(path / "below", "text")

"""Reading in batches against reading whole."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from leastwise.columns.roles import plan_columns
from leastwise.errors import InputError
from leastwise.io.batches import text
from leastwise.io.batches.opening import open_partitions
from leastwise.io.passes import open_table
from leastwise.io.runners import Runner
from leastwise.io.table import ReadOptions
from tests.support import read_table

COUNT = 900
ROWS = [f"{k / 8 + 0.25},{'abc'[k % 3]},{k % 17}" for k in range(COUNT)]
PLAIN = "\n".join(["x,kind,y", *ROWS, ""])
TOTALS = f"{sum(k / 8 + 0.25 for k in range(COUNT))},Total,{sum(k % 17 for k in range(COUNT))}\n"


def edited(row, line):
    return "\n".join(["x,kind,y", *ROWS[:row], line, *ROWS[row:], ""])


FILES = {
    "plain": PLAIN,
    "no last line end": PLAIN[:-1],
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "aligned": PLAIN.replace(",", "    "),
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "title and units": "Survey of 2024\n\n" + PLAIN.replace("y\n", "y\n(m),,(kg)\n"),
    "footnote": PLAIN + "\nSource: the survey\n",
    "totals": PLAIN + TOTALS,
    "no header": PLAIN.partition("\n")[2],
    "blank lines": PLAIN.replace(",16\n", ",16\n\n") + "\n\n",
    "empty row": edited(700, ",,"),
    "short row": edited(700, "1.5,a"),
    "gap at the end": edited(700, "1.5,a,"),
    "late word for a gap": edited(700, "n/a,a,3"),
    "quoted newlines": PLAIN.replace(",b,", ',"one\n1.5,""b"",2\nthree",'),
    "one long cell": edited(700, '1.5,"' + "1.5,a,2\n" * 900 + '",3'),
    "stray quote": edited(300, '1.5,5" nail,3').replace(",c,", ',"c\nd",'),
    "utf-16": PLAIN.replace(",b,", ",été,").encode("utf-16"),
    "cp1252": PLAIN.replace(",b,", ",café crème,").encode("cp1252"),
}


@pytest.fixture(autouse=True)
def tiny_blocks(monkeypatch, small_batches):
    monkeypatch.setattr(text, "BLOCK_BYTES", 2500)


def saved(folder, content, pack=bytes):
    path = folder / "data.csv"
    path.write_bytes(pack(content if isinstance(content, bytes) else content.encode()))
    return path


def in_batches(path, like=None, **options):
    return open_table(path, Runner(), lambda *_: None, options=ReadOptions(**options), like=like)


def assert_reads_alike(path, like=None, **options):
    whole = read_table(path, ReadOptions(**options), like=like)
    batched = in_batches(path, like, **options).whole
    assert_frame_equal(batched.frame, whole.frame)
    assert batched.places["line"].to_list() == whole.lines.tolist()
    return whole, batched


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["bare", "gzip"])
@pytest.mark.parametrize("name", FILES)
def test_batches_hold_the_same_cells_lines_and_notes(tmp_path, name, pack):
    path = saved(tmp_path, FILES[name], pack)
    whole, batched = assert_reads_alike(path)
    assert sorted(map(str, batched.notes)) == sorted(map(str, whole.notes))
    parts = open_partitions(path, ReadOptions(), None, Runner().map)
    assert sum(1 for part in parts for _ in part.tables(None)) > 3


@pytest.mark.parametrize("name", ["plain", "windows", "quoted newlines", "stray quote"])
def test_rows_are_counted_without_being_parsed(tmp_path, name):
    for part in open_partitions(saved(tmp_path, FILES[name]), ReadOptions(), None, Runner().map):
        assert part.rows == sum(table.frame.height for table in part.tables(None))


def test_other_compressions(tmp_path):
    for pack in bz2.compress, lzma.compress:
        assert_reads_alike(saved(tmp_path, FILES["quoted newlines"], pack))
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("data.csv", PLAIN)
    assert_reads_alike(tmp_path / "data.zip")


def test_empty_rows_stay_when_predicting(tmp_path):
    plan = plan_columns(read_table(saved(tmp_path, PLAIN)), "y")
    content = PLAIN.replace(",16\n", ",16\n" + ",,\n" * 30) + ",,\n"
    assert len(assert_reads_alike(saved(tmp_path, content), plan)[0].frame) > 2 * COUNT


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.lists(st.text('ab ,"\n', max_size=8), min_size=1, max_size=6), st.integers(40, 400))
def test_any_quoted_text_survives_any_cut(tmp_path, monkeypatch, cells, size):
    monkeypatch.setattr(text, "BLOCK_BYTES", size)
    notes = [f"<{cells[k % len(cells)]}>" for k in range(150)]
    frame = pl.DataFrame({"x": np.arange(150) / 7, "note": notes, "y": np.arange(150) % 5})
    frame.write_csv(tmp_path / "data.csv")
    assert_frame_equal(in_batches(tmp_path / "data.csv", separator=",").whole.frame, frame)


@pytest.mark.parametrize(
    "content",
    [
        edited(800, "1.5,a,2,7"),
        edited(800, '1.5,"open,2'),
        PLAIN + TOTALS.replace("Total", ""),
    ],
    ids=["long row", "open quote", "unlabelled totals"],
)
def test_a_late_fault_gives_the_same_error(tmp_path, content):
    path = saved(tmp_path, content)
    with pytest.raises(InputError, match=r"line (802|902)") as whole:
        read_table(path)
    with pytest.raises(InputError) as batched:
        in_batches(path)
    assert str(batched.value) == str(whole.value)


def test_truncated_files_are_refused(tmp_path):
    with pytest.raises(InputError, match=f"line {COUNT + 1}: the file ends after 2 of 3 cells"):
        in_batches(saved(tmp_path, PLAIN[:-4]))
    with pytest.raises(InputError, match="ended before the end-of-stream"):
        in_batches(saved(tmp_path, gzip.compress(PLAIN.encode())[:-50]))
    pl.read_csv(PLAIN.encode()).write_parquet(path := tmp_path / "data.parquet")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"data\.parquet as Parquet"):
        in_batches(path)


def test_folders_and_globs_are_read_in_natural_order_with_their_named_folders(tmp_path):
    for year, part in (2023, 1), (2024, 2), (2024, 10):
        (folder := tmp_path / f"year={year}").mkdir(exist_ok=True)
        frame = pl.DataFrame({"x": [part + 0.5], "y": [part]})
        frame.select(sorted("xy", reverse=part == 2)).write_csv(folder / f"part-{part}.csv")
        (folder / ".part.crc").write_text("checksum")
    expected = pl.DataFrame({"x": [1.5, 2.5, 10.5], "y": [1, 2, 10], "year": [2023, 2024, 2024]})
    for source in tmp_path, tmp_path / "*/*.csv", tmp_path / "**":
        assert_frame_equal(in_batches(source).whole.frame, expected)
    with pytest.raises(InputError, match="no file in or matching"):
        in_batches(tmp_path / "*.parquet")


def test_a_partition_with_other_columns_is_named(tmp_path):
    (tmp_path / "a.csv").write_text(PLAIN)
    (tmp_path / "b.csv").write_text(PLAIN.replace("kind", "sort"))
    with pytest.raises(InputError, match=r"b\.csv has other .*a\.csv: it lacks 'kind' and adds"):
        in_batches(tmp_path)


def test_a_workbook_is_read_whole_alone_or_among_others(tmp_path):
    frame = pl.read_csv(PLAIN.encode())
    frame.write_excel(tmp_path / "a.xlsx")
    frame.write_parquet(tmp_path / "b.parquet")
    assert_frame_equal(in_batches(tmp_path / "a.xlsx").whole.frame, frame)
    assert_frame_equal(in_batches(tmp_path).whole.frame, pl.concat([frame, frame]))

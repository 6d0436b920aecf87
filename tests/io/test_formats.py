"""Workbooks, statistical packages' files, archives and folders."""

import csv
import json
import struct
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
import xlwt
from polars.testing import assert_frame_equal
from scipy import sparse
from scipy.io import savemat

import leastwise as lw
from leastwise.columns.roles import plan_columns
from leastwise.io.failures import zstd
from leastwise.io.folders import find_files
from tests.support import read_table

QUICK = {"methods": "ridge", "features": "linear", "folds": 2}
ROWS = [
    ["town", "day", "size", "y"],
    *([f"t{k % 2}", date(2024, 1, k + 1), k / 8 + 1e-12, 2 * k] for k in range(9)),
]


def test_older_and_open_workbooks_read_as_text_does(read, tmp_path):
    expected = read("".join(",".join(map(str, row)) + "\n" for row in ROWS)).frame
    pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_excel(tmp_path / "book.ods", index=False)
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for (i, j), cell in np.ndenumerate(np.array(ROWS, object)):
        sheet.write(i, j, cell, xlwt.easyxf(num_format_str="yyyy-mm-dd" if j == 1 else "General"))
    book.save(tmp_path / "book.xls")
    for name in "book.ods", "book.xls":
        assert_frame_equal(read_table(tmp_path / name).frame, expected, check_exact=True)


def test_a_workbooks_times_merges_errors_and_hidden_sheet(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        hidden, sheet = book.add_worksheet("lists"), book.add_worksheet("data")
        for row in range(5):
            hidden.write_row(row, 0, [row, row])
        sheet.activate()
        hidden.hide()
        sheet.write_row(0, 0, ["site", "took", "at", "y"])
        sheet.merge_range("A2:A3", "north")
        sheet.merge_range("A4:A5", "south")
        for column, form, values in (
            (1, "[h]:mm", [1.5, 0.25, 2, 0.5]),
            (2, "hh:mm", [0.75, 0.5, 0.25, 1.25]),
        ):
            sheet.write_column(1, column, values, book.add_format({"num_format": form}))
        sheet.write_column(1, 3, [1.5, 2.5, 3.5])
        sheet.write_formula(4, 3, "=1/0", None, "#DIV/0!")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "spilt.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#DIV/0!", b"#SPILL!"))
    for source, error in (path, "#DIV/0!"), (tmp_path / "spilt.xlsx", "#SPILL!"):
        table = read_table(source)
        assert table.frame.rows() == [
            ("north", 129_600, 64_800, 1.5),
            ("north", 21_600, 43_200, 2.5),
            ("south", 172_800, 21_600, 3.5),
            ("south", 43_200, 108_000, None),
        ]
        notes = " ".join(map(str, table.notes))
        assert f"'{error}' (row 5)" in notes
        assert "merged" in notes


def test_formulas_without_values_are_named(tmp_path):
    book = openpyxl.Workbook()
    for row in ["x", "y"], [1, 2], [2, "=A3*2"], [3, 6]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx")
    assert table.frame["y"].to_list() == [2, None, 6]
    assert "without their values are read as missing, in row 3" in str(table.notes[0])


@pytest.mark.parametrize("kind", ["dta", "old dta", "sav", "zsav"])
def test_value_labels_are_categories_and_missing_codes_are_missing(kind, tmp_path):
    frame = pd.DataFrame({"sex": [1, 2, 1, 2], "age": [20, 35, 90, 41], "pay": [1.5, 2.5, 3, -9]})
    labels = {"variable_value_labels": {"sex": {1: "man", 2: "woman"}, "age": {90: "90 or over"}}}
    frame["day"], path = [date(2024, 1, k) for k in range(1, 5)], tmp_path / "survey"
    if kind.endswith("sav"):
        options = {"missing_ranges": {"pay": [-9]}, "compress": kind == "zsav"}
        pyreadstat.write_sav(frame, path, **labels, **options)
    else:
        frame["pay"] = [1.5, 2.5, 3.0, "a"]
        options = {"missing_user_values": {"pay": ["a"]}, "version": 10 if "old" in kind else 15}
        pyreadstat.write_dta(frame, path, **labels, **options)
    table = read_table(path)
    assert table.frame["sex"].to_list() == ["man", "woman"] * 2
    assert table.frame["pay"].to_list() == [1.5, 2.5, 3, None]
    assert [c.role for c in plan_columns(table, None).columns] == [
        "category",
        "number",
        "number",
        "date",
    ]
    assert "90 or over" in str(table.notes[0])


def test_a_sas_transport_file(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"x": [1.5, None], "k": ["a", "b"]}), tmp_path / "t.xpt")
    assert read_table(tmp_path / "t.xpt").frame.rows() == [(1.5, "a"), (None, "b")]


def test_a_damaged_sas_file_is_known_for_one(saved):
    with pytest.raises(lw.InputError, match="as a SAS file"):
        read_table(saved(bytes(12) + b"\xc2\xea\x81\x60" + bytes(300)))


def numbers(rows, header="x,y"):
    x = np.random.default_rng(0).normal(size=rows)
    return f"{header}\n" + pl.DataFrame({"x": x, "y": 2 * x + 1}).write_csv(include_header=False)


@pytest.mark.parametrize("rows", [50, 150_000])
def test_zstd(saved, rows):
    path = saved(zstd.compress(numbers(rows).encode()))
    assert lw.compare(path, "y", **QUICK).best.training_rows == rows


def test_a_large_file_may_begin_as_compressed_data_does(read):
    assert read(numbers(40_000, "x^2,y")).frame.shape == (40_000, 2)


def test_a_very_long_cell_is_read_and_the_limit_left_alone(read):
    limit = csv.field_size_limit()
    assert len(read(f"a,b\n1,{'w' * 200_000}\n2,v\n").frame["b"][0]) == 200_000
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(("offset", "value"), [(8, 1), (10, 9)], ids=["encrypted", "Deflate64"])
def test_a_large_zip_that_cannot_be_unpacked(saved, tmp_path, offset, value):
    with zipfile.ZipFile(path := tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", numbers(80_000))
    content = bytearray(path.read_bytes())
    struct.pack_into("<H", content, content.rfind(b"PK\x01\x02") + offset, value)
    with pytest.raises(lw.InputError, match="as a zip archive"):
        lw.compare(saved(bytes(content), "bad.zip"), "y")


def test_an_unrelated_sparse_variable_is_left_alone(tmp_path):
    X, huge = np.arange(40.0).reshape(20, 2) ** 2, sparse.csc_array((10**7, 10**5))
    savemat(path := tmp_path / "t.mat", {"X": X, "y": X[:, 0], "graph": huge})
    assert lw.compare(path, "y", inputs="X", **QUICK).best.training_rows == 20
    with pytest.raises(lw.InputError, match="sparse 'graph'"):
        lw.compare(path, "y", inputs="graph")


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_linked_folders_are_read_once_and_temporary_ones_never(tmp_path):
    touch(tmp_path, "t/k=1/a.csv", "t/_temporary/0/b.csv", "elsewhere/c.csv")
    (tmp_path / "t/k=2").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "t/k=1/loop").symlink_to(tmp_path / "t")
    expected = [tmp_path / "t/k=1/a.csv", tmp_path / "t/k=2/c.csv"]
    assert find_files(tmp_path / "t") == expected
    assert find_files(tmp_path / "t/*/*.csv") == expected
    assert find_files(tmp_path / "t/**/*.csv") == expected


def test_a_delta_table_is_read_without_its_deleted_files(tmp_path):
    touch(
        tmp_path, "a.parquet", "k=x y/b.parquet", "c.parquet", "stray.parquet", "_delta_log/.keep"
    )

    def commit(version, *actions):
        (tmp_path / f"_delta_log/{version:020}.json").write_text(
            "\n".join(map(json.dumps, actions))
        )

    added = [{"add": {"path": name}} for name in ("a.parquet", "k=x%20y/b.parquet", "c.parquet")]
    pl.DataFrame(added[:2]).write_parquet(tmp_path / f"_delta_log/{10:020}.checkpoint.parquet")
    commit(9, {"add": {"path": "stray.parquet"}})
    commit(11, added[2], {"remove": {"path": "a.parquet"}})
    assert [file.name for file in find_files(tmp_path)] == ["c.parquet", "b.parquet"]
    assert [file.name for file in find_files(tmp_path / "*.parquet")] == ["c.parquet"]
    commit(12, {"add": {"path": "c.parquet", "deletionVector": {"cardinality": 1}}})
    with pytest.raises(lw.InputError, match="scan_delta"):
        find_files(tmp_path)

import bz2
import gzip
import io
import lzma
import sys
import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from leastwise.columns.labelled import usable_rows
from leastwise.columns.roles import plan_columns
from leastwise.errors import InputError
from leastwise.io import delimited
from leastwise.io.limits import MAX_COLUMNS
from leastwise.io.reading import typed_table
from leastwise.io.table import ReadOptions
from tests.support import read_table

HEADER = "zip,day,city,area,price\n"
ROWS = [
    "02134,2024-01-05,Zürich,1200.5,215000\n",
    "10001,2024-02-15,None,896.25,105000\n",
    "02134,2024-03-25,Zürich,,172000\n",
    "94110,2024-04-07,Köln,2110,244000\n",
]
CLEAN = HEADER + "".join(ROWS)
EXPECTED = pl.DataFrame(
    {
        "zip": ["02134", "10001", "02134", "94110"],
        "day": [datetime(2024, *day) for day in [(1, 5), (2, 15), (3, 25), (4, 7)]],
        "city": ["Zürich", "None", "Zürich", "Köln"],
        "area": [1200.5, 896.25, None, 2110.0],
        "price": [215000, 105000, 172000, 244000],
    }
)


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", content)
    return buffer.getvalue()


SAVINGS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "european": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "aligned": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "pipes": CLEAN.replace(",", "|"),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Sales of 2024, by city\n\n" + CLEAN,
    "padded title": "Sales,,,,\n,,,,\n" + CLEAN,
    "comments": "# exported 2024-05-07\n# by the shop\n" + CLEAN,
    "groups above": "Place,,,Sale,\n" + CLEAN,
    "units below": HEADER + ",,,m²,$\n" + "".join(ROWS),
    "blank lines": HEADER + ROWS[0] + "\n  \n" + "".join(ROWS[1:]) + "\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,,,4206.75,736000\n",
    "footnote": CLEAN + "\nSource: the registry\n",
    "currency": CLEAN.replace("215000", '"$215,000"').replace("105000", "$105000.00"),
    "error cell": CLEAN.replace(",,", ",#DIV/0!,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_gives_the_clean_table(read, saving):
    assert_frame_equal(read(SAVINGS[saving]).frame, EXPECTED)
    plan = plan_columns(read(CLEAN), "price")
    again = read(SAVINGS[saving], like=plan)
    assert_frame_equal(again.frame, EXPECTED)


@pytest.mark.parametrize("saving", SAVINGS)
def test_the_route_for_large_files_agrees(read, saving, monkeypatch):
    monkeypatch.setattr(delimited, "SMALL_FILE", 150)
    assert_frame_equal(read(SAVINGS[saving]).frame, EXPECTED)


def test_a_large_file_is_judged_on_all_its_rows(saved):
    x = np.random.default_rng(0).normal(size=40_000) * 10.0 ** np.arange(-20, 20).repeat(1000)
    rows = [f"{value!r},{90000 + i % 7},{i},a\n" for i, value in enumerate(x.tolist())]
    rows[-1] = f'{float(x[-1])!r},02134,0.5,"two\nlines"\n'
    rows[30_000] += "\n"
    table = read_table(saved("x,zip,count,note\n" + "".join(rows) + "NA,90001,3,\n"))
    assert table.frame["x"].to_list() == [*x, None]
    assert (table.frame["zip"][-2], table.frame["count"][-2]) == ("02134", 0.5)
    assert table.line(40_000) == "line 40004"


@pytest.mark.parametrize("text", ["São Tomé", "Crème brûlée", "°C"])
def test_western_windows_text(read, text):
    assert read(CLEAN.replace("Zürich", text).encode("cp1252")).frame["city"][0] == text


@pytest.mark.parametrize("text", ["Łódź", "£", "Feë Tüfâ-Roçmägö", "✅℃µ㎡№", "東京"])
def test_valid_utf8_is_never_taken_for_another_encoding(read, text):
    assert read("x,y\n" + f"{text},1\n" * 9).frame["x"][0] == text


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "0,25", "1.000"], [1234.5, 0.25, 1000]),
        (["1\xa0234,5", "7"], [1234.5, 7]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["(1,200.5)", "−3", "2.5-", "-$4", "$-5"], [-1200.5, -3, -2.5, -4, -5]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["7.1%", "0.7 %"], [0.071, 0.007]),
        (["12.5 kg", "3 kg"], [12.5, 3]),
        (["1,5E+3", "2,5e-1"], [1500, 0.25]),
        (["１２", "-", "None", "n/a", "3"], [12, None, None, None, 3]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
    ],
)
def test_spellings_of_numbers(read, cells, values):
    table = read("x\tk\n" + "".join(f"{cell}\ta\n" for cell in cells))
    assert table.frame["x"].to_list() == values


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_floats_are_correctly_rounded_in_any_spelling(values):
    cells = [f"{value:.17e} €".replace(".", ",") for value in values]
    assert read_table(pl.DataFrame({"x": cells})).frame["x"].to_list() == values


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31 17:30", "2024/1/31 5:30 PM", "31.01.2024 17:30:00", "31/01/24 17:30"),
        *("1/31/2024 17:30", "31-Jan-24 17:30", "Wednesday, January 31st, 2024 5:30pm"),
        *("2024-01-31T17:30:00.000Z", "2024-01-31T17:30:00+01:30", "2024-01-31 17:30:00-0500"),
    ],
)
def test_spellings_of_a_moment(read, cell):
    assert read(f"when;y\n{cell};1\n").frame["when"][0] == datetime(2024, 1, 31, 17, 30)


@pytest.mark.parametrize(
    "cell", ["2024-04", "Apr 2024", "April 2024", "2024 Q2", "Q2 2024", "2024M04"]
)
def test_spellings_of_a_month(read, cell):
    assert read(f"when;y\n{cell};1\n").frame["when"][0] == datetime(2024, 4, 1)


@pytest.mark.parametrize(
    "cells",
    [
        ["1Story", "2Story", "1.5Fin", "SLvl"],
        ["1.2.10", "1.3.11", "2.0.10"],
        ["1st", "2nd", "3rd"],
        ["18-25", "26-35", "36-45"],
        ["2010-11", "2011-12", "2012-13", "2013-14", "2009-10"],
        ["1", "2", "3+"],
    ],
)
def test_labels_with_digits_stay_text(read, cells):
    table = read("x,y\n" + "".join(f"{cell},{y}\n" for y, cell in enumerate(cells * 5)))
    assert table.frame["x"].to_list() == cells * 5
    assert not table.problems


@pytest.mark.parametrize(
    ("content", "message", "remedy", "first"),
    [
        (
            "x,y\n01/02/2024,1\n03/04/2024,2\n",
            "line 2.*--day-first",
            {"day_first": True},
            datetime(2024, 2, 1),
        ),
        ("x;y\n1.234;1\n2.500;2\n", "'1.234' .line 2.*--decimal", {"decimal": ","}, 1234),
        ("x\ty\n1,234\t1\n2,500\t2\n", "--decimal", {"decimal": ","}, 1.234),
        ("x,y\n1,1\n2,2\n\nlow,3\n4,4\n", "'low' .line 5.*--missing", {"missing": ("low",)}, 1),
        ("x,y\n1,1\n-inf,2\n3,3\n", "line 3.*--missing=-inf", {"missing": ("-inf",)}, 1),
        ("x,y\n1,1\n2,3\n3,5\n4,2\n10,11\n", "line 6.*--totals", {"totals": "drop"}, 1),
        ("k,x,y\na,1,1\nb,2,3\nTotal,9,9\n", "labelled 'Total'", {"totals": "keep"}, 1),
    ],
)
def test_an_ambiguity_names_its_place_and_a_remedy_that_works(
    read, content, message, remedy, first
):
    with pytest.raises(InputError, match=message):
        plan_columns(read(content), "y")
    table = read(content, **remedy)
    assert usable_rows(table, plan_columns(table, "y"))[0].frame["x"][0] == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells"),
        ('x,y\n1,2\n3,"4\n5,6', "line 3.*never closed"),
        ("x,y\n1 kg,1\n300 g,2\n2 kg,3\n", "different units"),
        ("x,y\n5%,1\n0.2,2\n7%,3\n", "but not '0.2'"),
        ("x;y\n1,5;1\n2.5;2\n3,5;3\n", "'2.5' .line 3"),
        ("x,y\n2024-01-01,1\n2024-02-30,2\n2024-03-01,3\n", "not a date: '2024-02-30'"),
        ('{"x": [1, 2]}', "JSON"),
        (gzip.compress(CLEAN.encode())[:-20], "Cannot read"),
        (b"PAR1\x15 and then nothing", "Parquet"),
        (bytes(range(256)) * 4, "not text"),
        ("1," * MAX_COLUMNS + "1\n", "the limit"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        plan_columns(read(content), "y")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,2\n3,4\n", {"x1": [1, 3], "x2": [2, 4]}),
        ("1,,\n3,4,a\n5,6,b\n", {"x1": [1, 3, 5], "x2": [None, 4, 6], "x3": [None, "a", "b"]}),
        ("1,5;2,5\n3,5;4,5\n", {"x1": [1.5, 3.5], "x2": [2.5, 4.5]}),
        ("a b\n1,5 2,5\n3,5 4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ("my value\n1,5\n2,5\n", {"my value": [1.5, 2.5]}),
        ("city\nNew York\nLos Angeles\n", {"city": ["New York", "Los Angeles"]}),
        ("# a b\n1 2\n3 4\n", {"a": [1, 3], "b": [2, 4]}),
        ('"a"\t"b"\n"r"\t1\t2\n"s"\t3\t4\n', {"rownames": ["r", "s"], "a": [1, 3], "b": [2, 4]}),
        (",a\n0,5\n1,6\n", {"column1": [0, 1], "a": [5, 6]}),
        ("0,1,2\n.5,.6,.7\n", {"0": [0.5], "1": [0.6], "2": [0.7]}),
        ("a,a,^b$,*\n1,2,x,4\n", {"a": [1], "a_2": [2], "^b$": ["x"], "*": [4]}),
        ('a,b\n5" pipe,1\n"x, y",2\n', {"a": ['5" pipe', "x, y"], "b": [1, 2]}),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n", {"a": [1], "b": [2]}),
    ],
)
def test_layouts(read, content, expected):
    assert read(content).frame.to_dict(as_series=False) == expected


def test_standard_input_and_parquet(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_frame_equal(read_table("-").frame, EXPECTED)
    EXPECTED.write_parquet(tmp_path / "copy [1].parquet")
    assert_frame_equal(read_table(tmp_path / "copy [1].parquet").frame, EXPECTED)
    assert_frame_equal(read_table(EXPECTED.lazy()).frame, EXPECTED)


def test_a_workbook_keeps_every_digit(tmp_path):
    expected = EXPECTED.with_columns(tiny=pl.Series([1.25e-12, 0.123456789012345, 1.125, 2.0]))
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "d/m/yy"}) as book:
        book.add_worksheet("Cover").write(0, 0, "Sales")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "A title")
        for row, cells in enumerate([expected.columns, *expected.rows()], 3):
            sheet.write_row(row, 1, cells)
    for options in (ReadOptions(), ReadOptions(sheet="data"), ReadOptions(sheet=2)):
        table = read_table(tmp_path / "t.xlsx", options)
        assert_frame_equal(table.frame, expected, check_exact=True)
    assert table.line(0) == "row 5"
    with pytest.raises(InputError, match="'Cover' and 'Data'"):
        read_table(tmp_path / "t.xlsx", ReadOptions(sheet="Other"))


def test_text_in_a_workbook_may_be_ambiguous_but_its_numbers_are_not(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([("typed", "true"), ("1.007", 1.007), ("2.125", 2.125)]):
            sheet.write_row(row, 0, cells)
    table = read_table(tmp_path / "t.xlsx")
    assert "--decimal" in str(table.problems["typed"])
    table = read_table(tmp_path / "t.xlsx", ReadOptions(decimal=","))
    assert table.frame.row(0) == (1007, 1.007)


def test_pandas_types():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], dtype="Int64"),
            "text": ["None", None],
            "level": pd.Categorical([3, None]),
            "flag": [True, False],
            "money": [Decimal("1.5"), None],
            "when": pd.to_datetime(["2024-01-01 01:00+01:00", None]),
            "wait": pd.to_timedelta(["1min", None]),
            7: np.array([0.5, np.nan], dtype=np.float32),
        },
        index=pd.Index(["a", "b"], name="who"),
    )
    table = read_table(frame)
    assert table.frame.rows() == [
        ("a", 1, "None", "3", "true", 1.5, datetime(2024, 1, 1, 1), 60, 0.5),
        ("b", None, None, None, "false", None, None, None, None),
    ]
    assert plan_columns(table, "7").names("category") == ["text", "level"]


@given(st.text(alphabet='01259.,;-/ \t\n"ab%#e', max_size=60))
def test_any_text_gives_a_table_or_a_clear_error(text):
    try:
        table = typed_table(
            delimited.read_delimited(text.encode(), "t", ReadOptions(), None, False), None
        )
    except InputError as error:
        message = str(error)
    else:
        assert len(plan_columns(table, None).columns) == table.frame.width
        return
    assert message.startswith("t")


@pytest.mark.parametrize("rows", [1, 5, 60])
@pytest.mark.parametrize(
    "form", ["£{}", "€{}", "{} €", "{}°C", "{} µg", "{} m²", "CAD {}", "kr. {}"]
)
def test_windows_signs_beside_numbers_are_not_taken_for_another_script(read, form, rows):
    values = [37 * row + 5 for row in range(rows + 1)]
    text = "cost,y\n" + "".join(f"{form.format(value)},0.{value}\n" for value in values)
    assert read(text.encode("cp1252")).frame["cost"].to_list() == values


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1252", ["Orléans", "Besançon", "Genève", "Coruña", "Tromsø"]),
        ("cp1250", ["Plzeň", "Děčín", "Třebíč", "Příbram", "Ústí"]),
        ("cp1251", ["Москва", "Казань", "Омск"]),
        ("cp932", ["東京", "大阪", "札幌"]),
    ],
)
def test_windows_encodings(read, encoding, towns):
    text = "town,y\n" + "".join(f"{town},{row}.5\n" for row, town in enumerate(towns * 10))
    table = read(text.encode(encoding))
    assert table.frame["town"].to_list() == towns * 10
    assert encoding in str(table.notes[0])


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("£", "cp1252"), ("Genève", "cp1252"), ("Århus", "cp1252"), ("Plzeň Děčín Třebíč", "cp1250")],
)
def test_a_code_page_that_few_letters_leave_open_is_shown_and_can_be_named(read, word, encoding):
    content = CLEAN.replace("Zürich", word).encode(encoding)
    guessed = read(content)
    assert repr(guessed.frame["city"][0].split()[0]) in str(guessed.notes[0])
    assert read(content, encoding=encoding).frame["city"][0] == word


def test_times_with_several_offsets_are_put_on_the_commonest(read):
    cells = "2024-01-31T17:30+01:00", "2024-01-31T17:30+01:00", "2024-01-31T11:30-05:00"
    table = read("when;y\n" + "".join(f"{cell};1\n" for cell in cells))
    assert set(table.frame["when"]) == {datetime(2024, 1, 31, 17, 30)}


def test_last_rows_of_bare_separators_are_no_training_rows(read):
    assert read(CLEAN + ",,,,\n" * 3).frame.equals(read(CLEAN).frame)


def test_years_of_two_digits_lie_between_1950_and_2049(read):
    table = read("born,y\n25/1/55,1\n3/2/75,2\n29 Feb 68,3\n25/1/31,4\n")
    assert table.frame["born"].dt.year().to_list() == [1955, 1975, 1968, 2031]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["25/1/48", "25/1/52", "25/1/75"], "century is unclear in '25/1/48'"),
        (["24-01-31", "24-01-15", "24-02-03"], "year may come first"),
        (["$1.2M", "$900K", "$3M"], "different units"),
    ],
)
def test_cells_that_would_be_misread_are_named(read, cells, message):
    assert message in str(read("x,y\n" + "".join(f"{cell},1\n" for cell in cells)).problems["x"])


def test_an_option_settles_that_the_year_comes_last(read):
    table = read("x,y\n24-01-31,1\n24-01-15,2\n24-02-03,3\n", day_first=True)
    assert table.frame["x"].dt.year().to_list() == [2031, 2015, 2003]

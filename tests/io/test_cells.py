"""Cells as real files hold them, in training and in later files."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import leastwise as lw
from leastwise.columns.roles import plan_columns

QUICK = {"methods": "least-squares", "features": "linear", "log_target": False, "folds": 3}
RANDOM = np.random.default_rng(0)
AMOUNTS, NOISE = RANDOM.integers(500, 3000, 200), RANDOM.normal(size=200)


def column(*cells):
    return "v;y\n" + "".join(f"{cell};{k}.5\n" for k, cell in enumerate(cells))


def fitted(values, y, **options):
    return lw.compare(
        pl.DataFrame({"v": values, "x": NOISE[::-1], "y": y}), "y", **QUICK, **options
    )


def predicted(model, values):
    return model.predict(pl.DataFrame({"v": values}).with_columns(x=0.0))["prediction"].to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0:27:42", "1:02:03.5", "-0:00:07", "0"], [1662, 3723.5, -7, 0]),
        (["59:10", "58:00", "1:02:03"], [3550, 3480, 3723]),
        (["17:30", "08:05", "17:30:15"], [63000, 29100, 63015]),
        (["17:30", "08:05", "23:59"], [63000, 29100, 86340]),
        (["27:42", "19:05", "31:00"], [1662, 1145, 1860]),
        (["3:42.5", "3:50.1", "4:00"], [222.5, 230.1, 240]),
        (["5:30 pm", "12:10 AM", "9am"], [63000, 600, 32400]),
        (["2 days 01:00:00", "0 days 00:00:01", "-1 days +23:00:00"], [176400, 1, -3600]),
        (["1230 sq ft", "980 Sq. Ft.", "1500 sqft"], [1230, 980, 1500]),
        (["31 miles per gallon", "28.5 miles per gallon", "0"], [31, 28.5, 0]),
        (["1 year", "2 years", "15 Years"], [1, 2, 15]),
        (["116.5 bhp", "0", "68.7 bhp", "0.0"], [116.5, 0, 68.7, 0]),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_amounts_are_read(read, cells, values):
    assert read(column(*cells)).frame["v"].to_list() == values


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5 kg", "6 kg", "7", "8 kg"], r"but not '7' \(line 4\)"),
        (["5", "6", "7 kg", "8"], r"have 'kg': '7 kg' \(line 4\)"),
        (["5 mW", "6 mW", "7 MW", "8 mW"], r"different units.*: '7 MW' \(line 4\)\."),
    ],
)
def test_a_mixture_of_units_names_the_rarer_form(read, cells, message):
    with pytest.raises(lw.InputError, match=message):
        plan_columns(read(column(*cells)), "y")


def test_a_later_time_of_two_parts_is_read_as_in_training(read):
    def later(training):
        return read(column("17:30"), like=plan_columns(read(column(*training)), "y")).frame["v"][0]

    assert later(["27:42", "19:05", "31:00"]) == 1050
    assert later(["08:00", "19:05", "21:00"]) == 63000
    with pytest.raises(lw.InputError, match="all three parts"):
        later(["0:27:42", "0:19:05", "1:01:00"])


@pytest.mark.parametrize(
    "form",
    [
        lambda n: f"{n // 300}'{n % 12}\" {n % 7}/8",
        lambda n: f"{n}-{n + 50}",
        lambda n: "<2000" if n < 2000 else str(n),
        lambda n: f"{n // 10}Nm@ {n}rpm",
        lambda n: f"{n // 60}h {n % 60}m",
        lambda n: f"ca. {n}",
        lambda n: f"{n / 1000}M" if n > 1000 else f"{n}K",
    ],
)
def test_numbers_in_another_form_stop_the_fit_and_are_named(form):
    with pytest.raises(lw.InputError, match=r"column 'v'.*\(row \d+\).*--ignore"):
        fitted([form(n) for n in AMOUNTS], AMOUNTS / 100 + NOISE)


@pytest.mark.parametrize(
    "form",
    [
        lambda k, n: f"555-{n:04}",
        lambda k, n: f"INV{k}",
        lambda k, n: f"2024/{k + 100 * (k > 12)}-{k}",
        lambda k, n: f"10.0.{n % 255}.{k}",
        lambda k, n: f"{n} {['High', 'Mill', 'Park', 'Elm', 'Oak', 'New', 'Old'][k % 7]} Road",
    ],
)
def test_keys_and_addresses_do_not(form):
    result = fitted([form(k, n) for k, n in enumerate(AMOUNTS)], np.arange(200) + NOISE)
    assert result.columns["role"][0] == "identifier"


@pytest.mark.parametrize(
    "levels",
    [["2. Middle Atlantic"], ["1. Industrial", "2. Information"], ["1 Bed Flat", "2 Bed House"]],
)
def test_numbered_labels_are_text(read, levels):
    table = read(column(*levels * 9))
    assert (table.frame["v"].to_list(), table.notes) == (levels * 9, ())


def test_every_bad_column_is_in_one_error(read):
    table = read(
        "a,b,c,y\n" + "".join(f"{k},{k} kg,{k},4\n" for k in range(30)) + "x1,2 lb,oops,4\n"
    )
    with pytest.raises(lw.InputError, match=r"3 columns.*'a'.*'b'.*'c'"):
        plan_columns(table, "y")
    plan = plan_columns(read("a,b,y\n1.5,2,3\n2,3.5,5\n"), "y")
    with pytest.raises(lw.InputError, match=r"2 columns.*'a'.*'b'"):
        read("a,b\nx,y\n", like=plan)


@pytest.mark.parametrize("labels", [["Country Name", "Code", "Indicator"], ["Country"]])
@pytest.mark.parametrize("years", [range(2000, 2016), range(1990, 2030, 10)])
def test_years_after_labels_are_names(read, labels, years):
    rows = [[*labels, *years]]
    rows += [[*(f"w{chr(97 + k)}" for _ in labels), *(60.5 + k for _ in years)] for k in range(9)]
    table = read("".join(",".join(map(str, row)) + "\n" for row in rows))
    assert table.frame.columns == list(map(str, rows[0]))


@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize("keys", [True, False])
def test_a_surveys_questions_and_keys_are_skipped(read, rows, keys):
    names = ["Start", "Q1", "Q2", "Q3"]
    quoted = (json.dumps({"ImportId": n}, separators=(",", ":")).replace('"', '""') for n in names)
    text = "Start,Q1,Q2,Q3\nStart date,How warm?,How windy?,Your rating\n"
    text += (",".join(f'"{key}"' for key in quoted) + "\n") * keys
    table = read(text + "2024-03-01 01:37:00,19.9,1.3,5\n" * (rows + 2))
    assert (table.frame.columns, table.frame["Q1"].to_list()) == (names, [19.9] * (rows + 2))
    assert "How warm?" in str(table.notes[0]) or "Start date" in str(table.notes[0])


def test_na_is_a_level_among_codes_and_missing_among_words():
    regions = np.resize(["EU", "NA", "APAC", ""], 200)
    model = fitted(regions, 10 * (regions == "NA") + NOISE / 100).best
    assert predicted(model, ["NA", None]) == pytest.approx([10, 0], abs=0.1)
    towns = np.resize(["Leeds", "NA", "York", ""], 200)
    first, second = predicted(fitted(towns, 10 * (towns == "York") + NOISE).best, ["NA", None])
    assert first == second


@pytest.mark.parametrize("trained", [(False, True), ("No", "Yes"), ("F", "T"), (0, 1)], ids=str)
@pytest.mark.parametrize(
    "later", [(0, 1), ("FALSE", "TRUE"), ("no", "yes"), (False, True), (0.0, 1.0)], ids=str
)
def test_truth_values_match_however_they_are_written(trained, later):
    member = np.arange(200) % 2
    model = fitted([trained[k] for k in member], 10 * member + NOISE / 100).best
    assert predicted(model, list(later)) == pytest.approx([0, 10], abs=0.1)


@pytest.mark.parametrize("kind", ["zone", "pandas", "offset"])
def test_times_without_a_zone_are_on_the_training_clock(kind):
    local = pl.Series([datetime(2024, 3, 1) + timedelta(hours=5 * k) for k in range(200)])
    y = 10 * np.sin(local.dt.hour().to_numpy() * np.pi / 12) + NOISE / 100
    aware = local.dt.replace_time_zone("Asia/Tokyo")
    given = aware.dt.to_string("%F %T%:z") if kind == "offset" else aware
    table = pl.DataFrame({"v": given, "x": NOISE[::-1], "y": y})
    model = lw.compare(table.to_pandas() if kind == "pandas" else table, "y", **QUICK).best
    for later in (
        local,
        aware.dt.convert_time_zone("UTC"),
        aware.dt.convert_time_zone("CET").dt.to_string("%F %T%:z"),
    ):
        assert predicted(model, later) == pytest.approx(y, abs=0.1)


TOWNS = {
    "cp1250": [
        "Łódź Kraków Gdańsk Poznań",
        "Győr Pécs Gödöllő Kőszeg",
        "Šibenik Čakovec Varaždin Đakovo",
    ],
    "cp1253": ["Αθήνα Πάτρα Λάρισα Βόλος"],
    "cp1254": ["İstanbul Eskişehir Muğla Diyarbakır"],
    "gb18030": ["北京 上海 广州 深圳"],
    "cp949": ["서울 부산 인천 대구"],
}


@pytest.mark.parametrize(
    ("encoding", "towns"), [(e, t.split()) for e, own in TOWNS.items() for t in own]
)
def test_code_pages_are_told_apart_and_remembered(read, encoding, towns):
    table = read(column(*towns * 3).encode(encoding))
    assert table.frame["v"].to_list() == towns * 3
    assert repr(towns[0]) in str(table.notes[0])
    later = read(column(towns[1]).encode(encoding), like=plan_columns(table, "y"))
    assert later.frame["v"][0] == towns[1]

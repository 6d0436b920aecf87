import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

from leastwise.columns.describe import describe_columns
from leastwise.columns.labelled import usable_rows
from leastwise.columns.leaks import find_leaks
from leastwise.columns.roles import (
    ColumnOverrides,
    plan_columns,
    planned_frame,
)
from leastwise.errors import InputError
from leastwise.io.limits import MAX_LEVELS
from tests.support import read_table

N = 120
COUNT = np.arange(1, N + 1)
X, NOISE = np.random.default_rng(0).normal(size=(2, N))
Y = X + 0.3 * NOISE


def planned(columns, target="y", **overrides):
    table = read_table(pl.DataFrame(columns))
    return table, plan_columns(table, target, ColumnOverrides(**overrides))


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("rownames", COUNT, "identifier"),
        ("Order", COUNT * 2, "identifier"),
        ("customerID", COUNT * 977, "identifier"),
        ("nummer", COUNT, "identifier"),
        ("name", [f"Person {i}" for i in COUNT], "identifier"),
        ("year", COUNT + 1900, "number"),
        ("day", COUNT, "number"),
        ("x", COUNT, "number"),
        ("pop", COUNT * 977, "number"),
        ("price_index", COUNT + 50, "number"),
        ("paid", COUNT * 3, "number"),
        ("class_size", COUNT % 9, "number"),
        ("rooms", COUNT % 5, "number"),
        ("mpg_city", COUNT % 9, "number"),
        ("subject", [f"{i % 20}{'a' * int(i > 110)}" for i in COUNT], "category"),
        ("store_id", COUNT % 9, "category"),
        ("region", COUNT % 9 * 10, "category"),
        ("flag", COUNT % 2 == 0, "category"),
        ("sale_date", 20240101 + COUNT % 28, "date"),
        ("review", [f"it was {i} times too long" for i in COUNT], "ignored"),
        ("same", [3] * N, "ignored"),
        ("nothing", [None] * N, "ignored"),
        ("lists", [[1]] * N, "ignored"),
    ],
)
def test_guessed_roles(name, values, role):
    table, plan = planned({name: values, "other": X, "y": Y})
    assert plan.columns[0].role == role
    assert describe_columns(planned_frame(table, plan), plan)["role"][0] == role


def test_a_counter_that_is_the_only_input_is_used():
    assert planned({"index": COUNT, "y": Y})[1].inputs == ["index"]
    with pytest.raises(InputError, match="'id': named as one"):
        planned({"id": COUNT, "y": Y})


def test_overrides_retype_columns():
    columns = {"code": ["01", "02"], "k": [1, 2], "d": [2020, 2021], "t": [5, 6], "g": ["a", "b"]}
    table, plan = planned(
        columns | {"w": [1, 3], "y": [0, 1]},
        **{"numeric": ("CODE",), "categorical": ("k",), "dates": ("d",)},
        **{"time": "t", "group": "g", "weights": "w"},
    )
    data = usable_rows(table, plan)[0]
    frame, weights = data.frame, data.weights
    assert (plan.inputs, plan.time, plan.group) == (["code", "k", "d", "t"], "t", "g")
    assert (frame["code"][0], frame["k"][0], frame["d"][0].year) == (1, "1", 2020)
    assert weights.tolist() == [1, 3]


def test_an_unreadable_column_matters_only_if_used():
    columns = {"odd": ["1", "2", "many"], "x": [1, 2, 4], "y": [1, None, 3]}
    data, dropped, _ = usable_rows(*planned(columns, ignore=("odd",)))
    y, weights = data.y, data.weights
    assert (y.tolist(), weights, dropped) == ([1, 3], None, 1)
    assert "'many' (row 3)" in str(planned(columns, None)[1].columns[0].reason)


@pytest.mark.parametrize(
    ("columns", "overrides", "message"),
    [
        ({"y": ["a", "b", "c"]}, {}, "target must hold numbers"),
        ({"y": [1.0, np.inf, 3.0]}, {}, "infinite.*row 2"),
        ({"y": [None] * 3}, {}, "no values"),
        ({"w": [1, -1, 1]}, {"weights": "w"}, "row 2.*negative"),
        ({"w": [1, 1, None]}, {"weights": "w"}, "row 3.*missing"),
        ({"w": [0, 0, 0]}, {"weights": "w"}, "zero"),
        ({"t": ["a", "b", "c"]}, {"time": "t"}, "not a date"),
        ({"area": [1, 2, 3]}, {"ignore": ("aera",)}, "Did you mean 'area'"),
        ({}, {"ignore": ("y",)}, "both --target and --ignore"),
    ],
)
def test_refusals(columns, overrides, message):
    with pytest.raises(InputError, match=message):
        usable_rows(*planned({"x": [1.5, 2, 4], "y": [1, 2, 3]} | columns, **overrides))


def test_the_limit_on_levels():
    many = np.arange(MAX_LEVELS + 1)
    with pytest.raises(InputError, match="the limit"):
        planned({"k": many, "y": many % 2}, categorical=("k",))


def leaks(table, plan):
    data = usable_rows(table, plan)[0]
    frame, y = data.frame, data.y
    return find_leaks(frame, plan, y)


@pytest.mark.parametrize(
    "leak",
    [Y, -np.exp(Y), Y + 0.01 * X, np.floor(Y), np.where(Y > 0, "high", "low")],
    ids=["copy", "monotone", "noisy", "bins", "labels"],
)
def test_leaks_are_found(leak):
    (warning,) = leaks(*planned({"x": X, "leak": leak, "y": Y}))
    assert "--ignore 'leak'" in str(warning)


def test_strong_or_sorted_inputs_are_not_leaks():
    columns = {"x": X, "sign": X > 0, "top": Y.max() == Y, "y": Y}
    assert leaks(*planned(columns)) == []
    assert leaks(*planned({"x": X, "half": COUNT > 60, "y": (COUNT > 110) * 1.0})) == []


def test_describe_agrees_with_numpy():
    table, plan = planned({"x": X, "k": ["a", "b", "b", None] * 30, "y": Y})
    x, k, _ = describe_columns(table.frame, plan).rows(named=True)
    assert [x["median"], x["sd"], x["rank_correlation"]] == pytest.approx(
        [np.median(X), X.std(ddof=1), spearmanr(X, Y).statistic]
    )
    assert (k["missing"], k["distinct"], k["commonest"]) == (30, 2, "b")


@pytest.mark.parametrize(
    ("name", "target", "identifiers", "coded"),
    [
        ("ames", "price", ["rownames", "Order", "PID"], ["MS.SubClass"]),
        ("boston", "MEDV", [], []),
        ("chickweight", "weight", ["rownames"], []),
        ("economics", "unemploy", ["rownames"], []),
        ("engel", "foodexp", ["rownames"], []),
        ("hitters", "Salary", ["rownames"], []),
        ("mcycle", "accel", ["rownames"], []),
    ],
)
def test_reference_tables(reference_data, name, target, identifiers, coded):
    table = read_table(reference_data / "tables" / f"{name}.csv")
    plan = plan_columns(table, target)
    assert plan.identifiers == identifiers
    assert [n for n in plan.names("category") if table.frame[n].dtype.is_numeric()] == coded
    assert (plan.names("ignored"), leaks(table, plan)) == ([], [])

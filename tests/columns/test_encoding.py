from datetime import datetime, timedelta

import msgspec
import numpy as np
import polars as pl
import pytest

from leastwise.columns.encoding import Encoder
from leastwise.io.plan import Column, ColumnPlan
from leastwise.model.flags import flag_text


def fitted(weights=None, **columns):
    frame = pl.DataFrame(columns)
    roles = {pl.String: "category", pl.Datetime: "date"}
    kinds = [Column(c.name, roles.get(c.dtype.base_type(), "number"), "") for c in frame]
    encoder = Encoder.fit(frame, ColumnPlan(None, tuple(kinds)), weights)
    assert msgspec.json.decode(msgspec.json.encode(encoder), type=Encoder) == encoder
    return encoder


def names(encoder):
    return [term.name for term in encoder.terms]


def encoded(encoder, **columns):
    return encoder.transform(pl.DataFrame(columns)).tolist()


def test_medians_fill_gaps_and_identical_indicators_merge():
    encoder = fitted(a=[1, None, 3, 10], b=[5, None, 6, 7], c=[0, 1, 1, 0])
    assert names(encoder) == ["a", "b", "c", "a, b missing"]
    assert [term.kind for term in encoder.terms] == ["number"] * 2 + ["indicator"] * 2
    assert (encoder.terms[0].low, encoder.terms[0].high) == (1, 10)
    rows = encoded(encoder, a=[None, 2], b=[None, None], c=[None, 1])
    assert rows == [[3, 6, 0.5, 1], [2, 6, 1, 0.5]]


@pytest.mark.parametrize("n", [1, 6, 7, 30_000])
def test_whole_weights_equal_repeated_rows(n):
    rng = np.random.default_rng(n)
    x, weights = rng.normal(size=n), rng.integers(0, 4, n) + (np.arange(n) == 0)
    (quantity,) = fitted(weights.astype(float), x=x).quantities
    repeated = x.repeat(weights)
    assert quantity.median == np.median(repeated)
    assert (quantity.low, quantity.high) == (repeated.min(), repeated.max())


def test_rare_levels_pool_and_take_in_unseen_ones():
    encoder = fitted(k=["a"] * 9 + ["b"] * 6 + [None] * 3 + ["x", "y"])
    assert names(encoder) == ["k=(missing)", "k=a", "k=b", "k=(other)"]
    rows = encoded(encoder, k=[None, " A", "x", "new"])
    assert rows == [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 1]]


def test_without_a_pool_an_unseen_level_gets_the_frequencies():
    encoder = fitted(k=["no"] * 6 + ["yes"] * 2)
    assert names(encoder) == ["k=yes"]
    assert encoded(encoder, k=["no", "YES", "maybe", None]) == [[0], [1], [0.25], [0.25]]


def test_common_spellings_stay_apart_and_rare_ones_join():
    encoder = fitted(k=["AA"] * 4 + ["Aa"] * 4 + ["b"] * 7 + ["B"])
    assert names(encoder) == ["k=AA", "k=Aa", "k=b"]
    assert encoded(encoder, k=["Aa", "B", "aa"]) == [[0, 1, 0], [0, 0, 1], [0.25, 0.25, 0.5]]


def test_many_rows_encode_as_few_do():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"k": rng.integers(150, size=70_000).astype(str), "x": rng.random(70_000)})
    frame = frame.with_columns(pl.when(pl.col("x") > 0.1).then(pl.all()))
    encoder = fitted(**frame.to_dict())
    matrix = encoder.transform(frame)
    assert matrix.shape == (70_000, 2 + 150 + 1)
    assert matrix.flags.c_contiguous
    assert (matrix[:, 2:].sum(axis=1) == 1).all()
    np.testing.assert_array_equal(matrix[::700], encoder.transform(frame[::700]))


@pytest.mark.parametrize(
    ("hours", "count", "season", "time_of_day", "weekdays"),
    [
        (24 * 365, 20, False, False, False),
        (24 * 30, 60, True, False, False),
        (24 * 7, 30, False, False, False),
        (24, 60, False, False, True),
        (24, 800, True, False, True),
        (1, 100, False, True, False),
        (1, 20, False, False, False),
    ],
)
def test_dates_give_only_the_cycles_they_cover(hours, count, season, time_of_day, weekdays):
    dates = [datetime(2001, 1, 20) + timedelta(hours=hours * i) for i in range(count)]
    found = names(fitted(d=dates))
    cycles = ["d: season sin", "d: time of day cos", "d: Monday"]
    assert [name in found for name in cycles] == [season, time_of_day, weekdays]


def test_the_values_of_date_terms():
    encoder = fitted(d=[datetime(2022, 1, 1) + timedelta(hours=5 * i) for i in range(4000)])
    rows = encoded(encoder, d=[datetime(2024, 7, 2, 6), None])
    row = dict(zip(names(encoder), rows[0], strict=True))
    assert row["d: year"] == pytest.approx(2024.5, abs=0.01)
    assert row["d: season cos"] == pytest.approx(-1, abs=0.01)
    assert (row["d: time of day sin"], row["d: Tuesday"], row["d: Monday"]) == (1, 1, 0)
    assert np.isfinite(rows[1]).all()


def test_flags():
    encoder = fitted(area=[0, 5, 10, 7], age=[1, 2, 3, 4], city=["a", "a", "b", "b"])
    new = pl.DataFrame({"area": [10.5, 12, -9], "age": [1, None, 99], "city": ["A", "c", None]})
    assert flag_text(encoder.doubts(new), 3).to_list() == [
        "",
        "outside range: area; unseen category: city; imputed: age",
        "outside range: area, age; imputed: city",
    ]
    assert flag_text(encoder.doubts(new[:1]), 1).to_list() == [""]

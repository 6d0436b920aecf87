"""Every type of column, through `compare` and `predict`, as an input, a category and the target."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import leastwise as lw

QUICK = {"methods": "ridge", "features": "linear", "log_target": False, "folds": 2}
RANDOM = np.random.default_rng(0)
K = RANDOM.integers(1, 5, 80)
X, Y = RANDOM.normal(size=80), 10.0 * K + RANDOM.normal(0, 0.1, 80)
WHOLE, TENTHS = pl.Series(K), pl.Series(K / 10)
DAYS = pl.Series([date(2020, 1, 1) + timedelta(61 * int(k)) for k in K])
SPANS = pl.Series([timedelta(minutes=7 * int(k), milliseconds=100) for k in K])
WORDS = pl.Series([" abcd"[k] * 2 for k in K])
INTEGERS = [getattr(pl, f"{sign}Int{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64, 128)]

POLARS = [
    *(WHOLE.cast(kind) for kind in INTEGERS),
    pl.Series(2**63 + K.astype(np.uint64)),
    *(TENTHS.cast(kind) for kind in (pl.Float16, pl.Float32, pl.Float64, pl.Decimal(9, 3))),
    DAYS,
    *(DAYS.cast(pl.Datetime(unit)) for unit in ("ms", "us", "ns")),
    DAYS.cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo"),
    *(SPANS.cast(pl.Duration(unit)) for unit in ("ms", "us", "ns")),
    pl.Series([time(int(k), 30) for k in K]),
    *(WORDS.cast(kind) for kind in (pl.String, pl.Categorical, pl.Enum(WORDS.unique().sort()))),
]
PANDAS = [
    *(
        pd.Series(K).astype(kind)
        for kind in ("int8", "UInt16", "Int64", "int64[pyarrow]", "category", "Sparse[int]", object)
    ),
    *(
        pd.Series(K / 10).astype(kind)
        for kind in ("float16", "float32", "Float32", "double[pyarrow]")
    ),
    pd.Series(K / 10, dtype="float32").astype("category"),
    pd.Series([Decimal(int(k)) / 10 for k in K]),
    *(
        DAYS.to_pandas().astype(kind)
        for kind in ("datetime64[s]", "date32[pyarrow]", "timestamp[ms][pyarrow]")
    ),
    *(
        DAYS.to_pandas().dt.tz_localize(zone)
        for zone in ("Europe/Paris", "+05:30", "dateutil/Asia/Tokyo")
    ),
    *(DAYS.to_pandas().dt.to_period(unit) for unit in ("M", "W", "D", "h")),
    pd.Series(DAYS.to_list()),
    *(
        SPANS.to_pandas().astype(kind)
        for kind in ("timedelta64[ms]", "duration[us][pyarrow]", "category")
    ),
    pd.Series([time(int(k), 30) for k in K]),
    *(WORDS.to_pandas().astype(kind) for kind in ("string", "string[pyarrow]", "category", object)),
    pd.cut(pd.Series(K), [0, 1, 2, 3, 4]),
    pd.Series(pd.arrays.IntervalArray.from_arrays(K, K + 1)),
]
UNUSABLE = [
    WORDS.cast(pl.Binary),
    WHOLE.reshape((80, 1)),
    pl.Series([[k] for k in K]),
    pl.Series([{"k": k} for k in K]),
    pl.Series([object()] * 80, dtype=pl.Object),
    pl.Series([None] * 80),
]


def table_of(values):
    kind = pd.DataFrame if isinstance(values, pd.Series) else pl.DataFrame
    return kind({"v": values, "x": X, "y": Y})


each_type = pytest.mark.parametrize("values", POLARS + PANDAS, ids=lambda values: str(values.dtype))


@each_type
@pytest.mark.parametrize("categorical", [None, "v"], ids=["input", "category"])
def test_a_column_predicts_on_its_own_table_and_from_a_file(values, categorical, tmp_path):
    table = table_of(values)
    lw.compare(table, "y", categorical=categorical, **QUICK).best.save(tmp_path)
    sources = [table]
    try:
        table.to_parquet(tmp_path / "t") if hasattr(table, "iloc") else table.write_parquet(
            tmp_path / "t"
        )
        sources.append(tmp_path / "t")
    except (pa.ArrowException, TypeError):
        assert str(values.dtype).startswith(("Sparse", "category"))
    if "+05:30" in str(values.dtype):
        with pytest.raises(lw.InputError, match="time zone is an offset"):
            lw.load(tmp_path).predict(sources.pop())
    for source in sources:
        found = lw.load(tmp_path).predict(source)
        assert lw.metrics.rmse(Y, found["prediction"]) < 0.5
        assert not any(found["flags"])


@each_type
def test_a_target_is_predicted_or_refused_as_not_numbers(values):
    try:
        scores = lw.compare(table := table_of(values), "v", **QUICK).best.evaluate(table)
    except lw.InputError as error:
        message = str(error)
    else:
        assert scores["r2"] > 0.99 or values.dtype == pl.UInt64
        return
    assert "must hold numbers" in message


@pytest.mark.parametrize("values", UNUSABLE, ids=lambda values: str(values.dtype))
def test_other_types_are_ignored_unless_they_are_asked_for(values):
    table = table_of(values).with_columns(k=K)
    assert lw.compare(table, "y", **QUICK).columns["role"][0] == "ignored"
    with pytest.raises(lw.InputError, match="'v'"):
        lw.compare(table, "v", **QUICK)
    if values.dtype != pl.Null:
        with pytest.raises(lw.InputError, match="'v'"):
            lw.compare(table, "y", categorical="v", **QUICK)


def test_levels_match_across_types():
    model = lw.compare(table_of(TENTHS.cast(pl.Float32)), "y", categorical="v", **QUICK).best
    for values in TENTHS, TENTHS.cast(pl.Decimal(9, 3)), TENTHS.cast(pl.String):
        assert model.evaluate(table_of(values))["rmse"] < 0.5


def test_a_missing_code_matches_in_single_precision():
    values = TENTHS.cast(pl.Float32).scatter([3, 9], -999.9)
    for options in {"missing": "-999.9", "keep_extremes": True}, {}:
        model = lw.compare(table_of(values), "y", **options, **QUICK).best
        for later in values, values.cast(pl.String):
            assert model.predict(table_of(later))["flags"][3] == "imputed: v"


def test_a_saved_pandas_index_is_no_input(tmp_path):
    table_of(pd.Series(K)).sample(frac=1, random_state=0).to_parquet(tmp_path / "t")
    assert lw.compare(tmp_path / "t", "y", **QUICK).columns["name"].to_list() == ["v", "x", "y"]


def test_durations_may_have_two_units_in_a_folder(tmp_path):
    for k, unit in enumerate(("ms", "ns")):
        table_of(SPANS.cast(pl.Duration(unit)))[40 * k : 40 * k + 40].write_parquet(
            tmp_path / f"{k}"
        )
    assert lw.compare(tmp_path, "y", **QUICK).best.evaluate(table_of(SPANS))["rmse"] < 0.5


def test_arrays_and_arrow_of_other_kinds(tmp_path):
    records = np.zeros(80, [("v", "datetime64[s]"), ("y", ">f4")])
    records["v"], records["y"] = DAYS.to_numpy(), Y
    np.save(tmp_path / "records.npy", records)
    (table := table_of(DAYS)).write_ipc_stream(tmp_path / "stream")
    for source in tmp_path / "records.npy", tmp_path / "stream", table.to_arrow():
        assert lw.compare(source, "y", **QUICK).best.promised_rmse < 0.5
    assert lw.compare(np.asmatrix(np.c_[K, Y]), "x2", **QUICK).best.promised_rmse < 0.5


def test_a_time_of_day_is_seconds_in_a_frame_and_in_text():
    moments = pl.Series([datetime(2020, 1, 1, int(k), 30) for k in K])
    model = lw.compare(table_of(moments.dt.time()), "y", **QUICK).best
    assert model.evaluate(table_of(moments.dt.to_string("%T")))["rmse"] < 0.5

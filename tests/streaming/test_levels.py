"""Random effects of tables in batches, against the best linear unbiased prediction."""

import numpy as np
import pytest

import leastwise as lw
from benchmarks.situations import frame, many_levels, mixed
from leastwise.io.batches import partitions

QUICK = {"methods": "ridge", "features": "linear", "folds": 5}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(partitions, "BATCH_CELLS", 100_000)


@pytest.mark.parametrize("count", [2000, 60_000], ids=["common", "seldom in the sample"])
def test_every_row_counts_toward_the_effects_and_the_promise(count, tmp_path):
    draw = many_levels(np.random.default_rng(0), 240_000, count)
    draw.table.write_parquet(path := tmp_path / "table.parquet", row_group_size=50_000)
    result = lw.compare(path, "y", test=draw.fresh, **QUICK)
    assert result.test["rmse"] < 1.01 * lw.metrics.rmse(draw.fresh["y"], draw.informed)
    assert result.best.promised_rmse == pytest.approx(result.test["rmse"], rel=0.12)
    assert 0.87 < result.test["coverage"] < 0.93


def test_an_input_that_goes_with_the_levels_gets_its_own_slope():
    random = np.random.default_rng(0)
    levels, effects = random.integers(40_000, size=302_000), random.normal(0, 3, 40_000)
    X = (effects[levels] + random.normal(size=len(levels)))[:, None]
    y = X[:, 0] + effects[levels] + random.normal(0, 0.3, len(levels))
    table = frame(X, y, firm=levels)
    result = lw.compare(table[2000:], "y", test=table[:2000], **QUICK)
    informed = mixed(X[2000:], y[2000:], levels[2000:], 100, X[:2000], levels[:2000])
    assert result.test["rmse"] < 1.05 * lw.metrics.rmse(y[:2000], informed)


def test_two_crossed_factors_and_a_drift():
    random = np.random.default_rng(0)
    shops, items = random.integers(500, size=(2, 60_000))
    days, x = random.integers(400, size=60_000), random.normal(size=60_000)
    effects, walk = random.normal(0, 2, (2, 500)), np.cumsum(random.normal(0, 0.3, 400))
    truth = x + effects[0, shops] + effects[1, items] + walk[days]
    labels = {"shop": np.char.mod("s%d", shops), "item": np.char.mod("i%d", items)}
    table = frame(
        x[:, None],
        truth + random.normal(size=60_000),
        **labels,
        day=np.datetime64("2020-01-01") + days,
    )
    result = lw.compare(table, "y", **QUICK)
    assert result.validation["scheme"] == "forward"
    assert lw.metrics.rmse(truth, result.best.predict(table)["prediction"]) < 0.2

"""Codes for a missing value, and wild values."""

import numpy as np
import polars as pl
import pytest

import leastwise as lw
from benchmarks.situations import frame, heavy_tailed
from benchmarks.untidy import loses_rows
from leastwise.experiments.tables import set_up
from leastwise.selection.options import Options

QUICK = {"methods": "least-squares", "features": "linear", "log_target": False, "folds": 3}


def plain(rows=300, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(20, 4, (rows, 2)).round(2)
    return X, (X @ [2.0, 1.0] + random.normal(0, 2, rows)).round(2)


def codes_of(values):
    y = np.random.default_rng(0).normal(size=len(values))
    return lw.compare(pl.DataFrame({"v": values, "y": y}), "y", **QUICK).best.plan.columns[0].codes


SCALE, AGES = list(range(1, 6)) * 30, list(range(18, 90)) * 2


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (SCALE + [99] * 4, (99,)),
        (SCALE + [9] * 4, (9,)),
        ([*SCALE, -9, -9, 98, 99, 99], (-9, 98, 99)),
        (AGES + [-1] * 5, (-1,)),
        (AGES + [999] * 5, (999,)),
        ([*np.linspace(0.1, 2000, 150), *[-200.0] * 9], (-200,)),
        ([*np.linspace(990, 1030, 150), *[0.0] * 9], (0,)),
        (AGES + [99] * 5, ()),
        ([1, 3, 9] * 40, ()),
        ([4.99, 9.99, 14.99, 19.99, 29.99, 99.99] * 20, ()),
        ([-80, 4, 25, 37] * 30, ()),
        ([0, 1, 2, 5, 100] * 20, ()),
        ([-1, 0, 1, 2] * 30, ()),
        ([*range(40)] * 3 + [-1] * 3, ()),
        ([0.0] * 80 + [*np.linspace(1000, 2000, 70)], ()),
    ],
    ids=lambda value: str(value[-2:]),
)
def test_a_code_is_told_from_a_value(values, codes):
    assert codes_of(pl.Series(values, dtype=pl.Float64)) == codes


def test_real_targets_that_look_like_codes_are_kept():
    X, y = plain(600)
    prices = np.resize([199.0, 249, 299, 349, 399, 499, 999], 600)
    stakes = np.where(X[:, 0] > 20, 5 * y - 150, -100).clip(-100, 200)
    stakes[stakes > -100] = np.maximum(stakes[stakes > -100], 50)
    for target in prices, stakes, np.where(X[:, 0] > 25, 10_000, y):
        assert not loses_rows(frame(X, target))


def test_an_experiment_reads_codes_as_a_comparison_does():
    X, y = plain()
    y[:9] = -999
    setup = set_up(frame(X, y), Options(target="y"))
    assert (len(setup.y), "-999" in str(setup.notes[0])) == (291, True)


def test_a_code_is_missing_in_later_files_and_in_columns_that_lacked_it(tmp_path):
    X, y = plain()
    X[:9, 0] = -999
    result = lw.compare(frame(X, y), "y", **QUICK)
    assert "'x0': -999" in result.warnings[0]
    result.best.save(tmp_path)
    (tmp_path / "new.csv").write_text("x0,x1\n-999,20\n,20\n20,-999.0\n20,\n")
    found = lw.load(tmp_path).predict(tmp_path / "new.csv")
    assert found.row(0) == found.row(1)
    assert found.row(2) == found.row(3)
    assert found["flags"][0] == "imputed: x0"


@pytest.mark.parametrize("rows", [300, 70_000], ids=["memory", "batches"])
def test_wild_rows_are_named_and_leave_the_fit_of_the_others(rows, tmp_path):
    X, y = plain(rows)
    others = np.setdiff1d(np.arange(rows), [17, 100, rows - 2])
    expected = lw.LeastSquares().fit(X[others], y[others])
    y[[17, 100]] *= 100
    X[rows - 2, 1] = 999_999
    frame(X, y).write_csv(path := tmp_path / "table.csv")
    result = lw.compare(path, "y", **QUICK)
    np.testing.assert_allclose(result.estimator.coef_, expected.coef_, rtol=1e-9)
    result.report(tmp_path / "report.html")
    for text in repr(result), (tmp_path / "report.html").read_text():
        assert all(f"(line {n})" in " ".join(text.split()) for n in (19, 102, rows))
    assert lw.compare(path, "y", keep_extremes=True, **QUICK).best.training_rows == rows


def test_a_code_that_the_sample_lacks_is_found():
    X, y = plain(200_000)
    y[[5, 150_000]] = -9999
    result = lw.compare(frame(X, y), "y", **QUICK)
    assert result.best.training_rows == 199_998
    assert result.best.plan.columns[-1].codes == (-9999,)


def test_a_far_value_that_other_columns_explain_is_kept():
    X, y = plain()
    X[0], y[0] = [2000, 20], 4020
    assert not loses_rows(frame(X, y))
    X, y = plain()
    y[:3] *= 100
    assert not loses_rows(frame(X, y, plan=["enterprise"] * 3 + ["home", "shop", "free"] * 99))
    assert loses_rows(frame(X, y))


@pytest.mark.parametrize("kind", ["log-normal", "Pareto", "mostly zero"])
def test_heavy_tails_lose_nothing(kind):
    tables = (heavy_tailed(np.random.default_rng(seed), kind) for seed in range(100))
    assert sum(map(loses_rows, tables)) <= 2


@pytest.mark.parametrize(("name", "target"), [("ames", "price"), ("engel", "foodexp")])
def test_real_tables_lose_nothing(name, target, reference_data):
    assert not loses_rows(reference_data / f"tables/{name}.csv", target)

"""Fits in passes, against the estimators on the same rows in memory."""

import gzip
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit

import leastwise as lw
from leastwise.columns.encoding import Encoder
from leastwise.columns.training_table import read_labelled
from leastwise.selection.compare import run_comparison
from leastwise.selection.options import Options
from tests.streaming.tables import QUICK, ROWS, assert_same_result, awkward, write_parts
from tests.support import read_table


@pytest.fixture(scope="module")
def frame():
    return awkward()


@pytest.fixture(scope="module")
def path(frame, tmp_path_factory):
    frame.write_csv(path := tmp_path_factory.mktemp("large") / "data.csv")
    return path


def usable(table, result):
    return read_labelled(read_table(table), "y", result._outcome.options.columns)[0]


def all_rows(result, frame):
    """The usable rows, and the winner's columns on them."""
    data, predictor = usable(frame, result), result.best.predictor
    return data, predictor.inputs.apply(predictor.encoder.transform(data.frame))


def assert_same_fit(result, oracle):
    assert_allclose(result.estimator.coef_, oracle.coef_, rtol=1e-9)
    assert_allclose(result.estimator.intercept_, oracle.intercept_, rtol=1e-9)


def numbers(X, y, **more):
    return pl.DataFrame(X, orient="row").with_columns(y=y, **more)


def test_every_kind_of_source_gives_the_same_result(frame, path, tmp_path):
    options = QUICK | {"weights": "w", "validation": "auto"}
    expected = lw.compare(frame, "y", **options)
    frame.write_parquet(tmp_path / "data.parquet", row_group_size=7000)
    frame.write_ipc(tmp_path / "data.arrow")
    german = frame.write_csv(separator=";", decimal_comma=True).replace("\n", "\n\n", 9000)
    (tmp_path / "data.csv.gz").write_bytes(gzip.compress(f"A title\n{german}".encode(), 1))
    (tmp_path / "blanks.csv").write_text(german)
    for source in (
        path,
        *tmp_path.iterdir(),
        write_parts(frame, tmp_path / "text", "csv") / "part-*",
        write_parts(frame, tmp_path / "columns", "parquet"),
        pl.scan_csv(path),
        frame.to_pandas(),
    ):
        found = lw.compare(source, "y", **options)
        assert_same_result(found, expected, frame)
        assert found.columns.equals(expected.columns)
        assert found.validation == pytest.approx(expected.validation)
        assert found.notes[-3:] == expected.notes[-3:]
    assert "random sample of 30,000 of 38," in expected.notes[-1]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("method", "oracle", "options", "most_passes"),
    [
        ("least-squares", lw.LeastSquares(), {}, 6),
        ("ridge", lw.Ridge(3), {"penalty": 3}, 2),
        ("lasso", lw.Lasso(3), {"penalty": 3}, 2),
        ("bayesian", lw.BayesianRegression(), {}, 2),
    ],
)
def test_the_fit_is_that_of_all_rows_in_memory(
    frame, path, stages, method, oracle, options, most_passes, weights
):
    result = lw.compare(path, "y", **QUICK | options | {"methods": method, "weights": weights})
    assert len(stages) <= most_passes
    data, X = all_rows(result, frame)
    assert_same_fit(result, oracle.fit(X, data.y, data.weights))
    assert result.validation["rows"] == len(data)
    assert "kind=latecomer" in result.summary().table["term"]
    if method in ("least-squares", "bayesian"):
        ours, theirs = result.summary().table, oracle.summary().table
        for column in "std_error", "upper", "standardized_effect":
            assert_allclose(ours[column], theirs[column], rtol=1e-7)


@pytest.mark.parametrize("weights", [None, "w"])
def test_quantile_regression_is_exact(frame, path, stages, weights):
    result = lw.compare(path, "y", **QUICK | {"methods": "robust", "weights": weights})
    assert len(stages) <= 9
    data, X = all_rows(result, frame)
    oracle = lw.QuantileRegression().fit(X, data.y, data.weights)
    loss = data.row_weights() @ abs(data.y - result.estimator.predict(X)) / 2
    assert loss == pytest.approx(oracle.objective_, rel=1e-12)
    assert not result.warnings
    errors = (fit.summary().table["std_error"][1:5] for fit in (result, oracle))
    assert_allclose(*errors, rtol=0.05)


@pytest.mark.parametrize("method", ["least-squares", "ridge", "bayesian"])
def test_almost_dependent_columns_and_a_close_fit_keep_their_digits(method, stages):
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, 4))
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    y = X @ [1, 2, 3, 4] + 10 + 1e-7 * random.normal(size=ROWS)
    options = {"methods": method, "penalty": 1e-9 if method == "ridge" else None}
    result = lw.compare(numbers(X, y), "y", **QUICK | options)
    oracles = {"ridge": lw.Ridge(1e-9), "bayesian": lw.BayesianRegression()}
    assert_same_fit(result, oracles.get(method, lw.LeastSquares()).fit(X, y))
    assert len(stages) <= 8


@pytest.mark.parametrize(("method", "kind"), [("ridge", lw.Ridge), ("lasso", lw.Lasso)])
@pytest.mark.parametrize("group", [None, "shop"])
def test_penalties_are_tuned_on_folds_of_all_rows_in_two_passes(method, kind, group, stages):
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, 12))
    y = X[:, :3] @ [0.3, 0.02, 0.01] + random.normal(size=ROWS)
    table = numbers(X, y, **{"shop": random.integers(40, size=ROWS)} if group else {})
    options = {"methods": method, "group": group, "validation": "auto"}
    result = lw.compare(table, "y", **QUICK | options)
    assert len(stages) == 2
    data = usable(table, result)
    if group:
        data = replace(data, frame=data.frame.cast({group: pl.String}))
    labels = result._outcome.scheme.rule.labels(data)
    assert_allclose(np.bincount(labels), ROWS / 5, rtol=0.05)
    assert not group or table.select(group, label=labels).n_unique() == 40
    oracle = kind(cv=[(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(5)])
    assert result.best.settings["penalty"] == pytest.approx(oracle.fit(X, y).penalty_)
    assert_same_fit(result, oracle)


def test_a_wide_table_in_memory_is_tuned_on_all_rows_too():
    random = np.random.default_rng(0)
    X = random.normal(size=(3500, 600))
    y = X[:, :5].sum(axis=1) + random.normal(size=3500)
    result = lw.compare(numbers(X, y), "y", **QUICK | {"methods": "lasso"})
    assert result.validation["rows_searched"] == 3000
    labels = result._outcome.scheme.rule.labels(usable(numbers(X, y), result))
    assert_same_fit(result, lw.Lasso(cv=PredefinedSplit(labels)).fit(X, y))


def test_forward_folds_of_all_rows_never_see_the_future():
    random = np.random.default_rng(0)
    x, day = random.normal(size=ROWS), random.integers(1000, size=ROWS)
    table = pl.DataFrame({"x": x, "day": day, "y": x + random.normal(size=ROWS)})
    result = lw.compare(table, "y", **QUICK | {"time": "day", "validation": "auto"})
    data = usable(table, result)
    rule = result._outcome.scheme.rule
    labels, days = rule.labels(data), data.frame["day"].to_numpy()
    splits = rule.splits(np.unique(labels).tolist())
    assert len(splits) == result._outcome.winner.folds == 5
    assert all(days[np.isin(labels, train)].max() < days[labels == k].min() for train, k in splits)


def test_dependent_neighbours_are_found_and_their_errors_allowed_for():
    random = np.random.default_rng(0)
    x, noise = (np.convolve(random.normal(size=ROWS + 19), np.ones(20), "valid") for _ in range(2))
    options = {"methods": "least-squares", "validation": "auto"}
    result = lw.compare(pl.DataFrame({"x": x, "y": x + noise}), "y", **QUICK | options)
    assert result.validation["scheme"] == "contiguous"
    serial = lw.LeastSquares().fit(x[:, None], x + noise).summary("serial").table["std_error"]
    assert_allclose(result.summary().table["std_error"], serial, rtol=0.2)


def test_errors_are_clustered_by_group():
    random = np.random.default_rng(0)
    shop = random.integers(60, size=ROWS)
    x = random.normal(size=60)[shop] + random.normal(size=ROWS)
    y = x + random.normal(size=60)[shop]
    options = {"methods": "least-squares", "validation": "auto", "group": "shop"}
    result = lw.compare(pl.DataFrame({"x": x, "y": y, "shop": shop}), "y", **QUICK | options)
    expected = lw.LeastSquares().fit(x[:, None], y, groups=shop).summary()
    assert result.summary().title == expected.title
    assert_allclose(result.summary().table["std_error"], expected.table["std_error"], rtol=1e-9)


@pytest.mark.parametrize("features", ["squares", "splines", "radial"])
def test_a_feature_map_is_learned_on_the_sample_and_fitted_on_all_rows(features):
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (ROWS, 2))
    y = np.exp(X[:, 0] ** 2 / 3 + X[:, 1] / 2 + random.normal(size=ROWS) / 5)
    options = {"penalty": 2, "features": features, "log_target": True, "folds": 2}
    result = lw.compare(numbers(X, y), "y", **QUICK | options)
    curve = result.best.predictor.curve
    terms, scale = curve.basis.expand(X), curve.basis.scale()
    terms /= terms.std(axis=0) if scale is None else scale
    expected = lw.Ridge(2, standardize=False).fit(terms, np.log(y)).predict(terms)
    assert_allclose(np.exp(curve.predict(X)), np.exp(expected), rtol=1e-9)
    assert result.best.predictor.target.floor == 0.01 * y.min()
    assert np.mean(result.best.predictor.target.log_limits) == pytest.approx(
        np.log(y.min() * y.max()) / 2
    )
    assert result.summary().effects["input"].to_list() == ["column_1", "column_0"]


def test_the_encoding_knows_what_only_the_last_rows_show(tmp_path):
    random = np.random.default_rng(0)
    rows = 10 * ROWS
    x, last = random.normal(size=rows).round(3), np.arange(rows) >= rows - 5
    table = pl.DataFrame(
        {
            "first": np.arange(rows),
            "x": np.where(last, 99.0, x),
            "switch": last * 1,
            "empty": np.where(last, np.arange(rows) % 5 + 0.5, np.nan),
            "twin": np.where(last, x, np.nan),
            "gap": np.where(np.arange(rows) == rows - 1, np.nan, x[::-1]),
            "type": np.where(last, 7, np.arange(rows) % 2),
            "town": np.where(last, "Lyon", "Oslo"),
            "same": 3,
            "y": x + last + random.normal(size=rows).round(3),
        }
    ).fill_nan(None)
    start = datetime(2020, 1, 1)
    when = pl.datetime_range(start, start + timedelta(minutes=3 * rows), "3m", eager=True)
    table = table.with_columns(when=when[:rows])
    table.write_csv(tmp_path / "data.csv", datetime_format="%F %T")
    result = lw.compare(tmp_path / "data.csv", "y", keep_extremes=True, **QUICK)
    data = usable(table, result)
    whole, found = Encoder.fit(data.frame, data.plan), result.best.predictor.encoder
    assert result.columns.rows() == [(c.name, c.role, str(c.reason)) for c in data.plan.columns]
    assert (found.terms, found.gaps) == (whole.terms, whole.gaps)
    assert (found.cycles, found.categories) == (whole.cycles, whole.categories)


def test_a_table_with_few_targets_still_fills_its_sample():
    random = np.random.default_rng(0)
    x = random.normal(size=10 * ROWS)
    for step, searched in (10, 30_000), (100, 4000):
        y = np.where(np.arange(len(x)) % step, np.nan, x + random.normal(size=len(x)))
        result = lw.compare(pl.DataFrame({"x": x, "y": y}), "y", **QUICK)
        assert (result.validation["rows_searched"], result.validation["rows"]) == (
            searched,
            len(x) // step,
        )


def test_the_mean_is_that_of_all_rows():
    X = np.random.default_rng(0).normal(size=(ROWS, 3))
    best = lw.compare(numbers(X[:, :2], X[:, 2]), "y", **QUICK).best
    assert best.method == "mean"
    assert_allclose(best.predict(numbers(X[:9, :2], 0))["prediction"], X[:, 2].mean())


def test_local_regression_learns_from_every_row():
    x = np.random.default_rng(0).uniform(0, 6, ROWS)
    options = {"methods": "local", "bandwidth": 0.05, "penalty": 1e-5, "folds": 2}
    result = lw.compare(pl.DataFrame({"x": x, "y": np.sin(x)}), "y", **QUICK | options)
    assert "fitted on all rows" in " ".join(result.notes)
    assert result.best.predictor.curve.weights.sum() == ROWS
    assert result.best.evaluate(pl.DataFrame({"x": x, "y": np.sin(x)})[:500])["r2"] > 0.999


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("noise", "oops", r"column 'noise': not a number: 'oops' \(line 39992\).*--categorical"),
        ("y", "inf", r"column 'y': infinite: 'inf' \(line 39992\)"),
        ("w", "-1", r"line 39992: 'w' is a negative weight"),
    ],
)
def test_a_late_bad_cell_is_named_by_its_line(frame, tmp_path, column, cell, message):
    cells = frame[column].cast(pl.String).scatter(39_990, cell)
    frame.with_columns(cells).write_csv(tmp_path / "bad.csv")
    with pytest.raises(lw.InputError, match=message):
        lw.compare(tmp_path / "bad.csv", "y", weights="w", **QUICK)


def test_a_misspelt_name_is_refused_before_any_pass(path, stages):
    for options in {"target": "why"}, {"target": "y", "group": "shop"}, {}:
        with pytest.raises(lw.InputError, match=r"--target|--group"):
            lw.compare(path, **options)
    assert not stages


def test_a_file_that_changes_between_passes_is_refused(frame, tmp_path):
    frame.write_csv(path := tmp_path / "data.csv")

    def grow(stage, done, total):
        if stage == "Fitting the winner":
            path.write_text(path.read_text() + "a,1,1,1,1,red,1,1\n")

    with pytest.raises(lw.InputError, match="changed while it was being read"):
        run_comparison(path, Options.from_keywords({"target": "y", **QUICK}), grow)

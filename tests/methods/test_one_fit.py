"""The estimator, the search and the batched fit agree for every method, at any number of rows."""

import pickle
import re
from pkgutil import resolve_name

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import leastwise as lw
from leastwise.io.batches import partitions
from leastwise.io.limits import SAMPLE_ROWS
from leastwise.methods import METHODS, gaussian_process, local, method_named
from tests.support import linear_data

METHODS = [name for name in METHODS if name != "glm"]  # It needs a target with a family.
FIXED = {"l1_ratio": 0.5, "penalty": 0.5, "bandwidth": 1.5, "prior_variance": 2.0}
QUICK = {"features": "linear", "log_target": False, "validation": "shuffled", "folds": 2}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(partitions, "BATCH_CELLS", 40_000)
    # Fewer centres and cells take the same steps, in less time.
    monkeypatch.setattr(gaussian_process, "ROUGH", gaussian_process.Effort(600, 900, (500, 500), 0))
    monkeypatch.setattr(local, "_FINAL_CELLS", 4096)
    monkeypatch.setattr(local, "_TUNING_MULTIPLY_ADDS", 3e8)


def settings_and_estimator(name, **options):
    method = method_named(name)
    settings = {key: value for key, value in FIXED.items() if key in method.hyperparameters}
    return settings, resolve_name(method.estimator)(**settings, **options)


def weighted_table(rows):
    X, y = linear_data(rows, 3)
    weights = np.random.default_rng(0).uniform(1, 3, rows)
    frame = pl.DataFrame(X, ["x0", "x1", "x2"], orient="row").with_columns(y=y, w=weights)
    return frame, X, y, weights / weights.mean()


@pytest.mark.parametrize("name", METHODS)
def test_the_search_scores_what_the_estimator_predicts(name):
    frame, X, y, weights = weighted_table(101)
    X = np.clip(X, -1, 1)  # No held-out row is then outside the range of the others.
    frame = frame.with_columns(pl.selectors.starts_with("x").clip(-1, 1))
    settings, model = settings_and_estimator(name)
    result = lw.compare(frame, "y", methods=name, features="linear", weights="w", **settings)
    held_out, folds = np.empty(101), result._outcome.scheme.folds
    for fold, test in enumerate(folds.tests):
        train = folds.train(fold)
        held_out[test] = model.fit(X[train], y[train], weights[train]).predict(X[test])
    expected = [lw.metrics.rmse(y, held_out, weights), lw.metrics.mae(y, held_out, weights)]
    assert_allclose(result.ranking.select("rmse", "mae").row(0), expected, rtol=1e-6)
    assert_allclose(result.best.predict(frame)["prediction"], model.fit(X, y, weights).predict(X))


@pytest.mark.parametrize("rows", [300, SAMPLE_ROWS + 5000], ids=["memory", "batches"])
@pytest.mark.parametrize("name", METHODS)
def test_the_winner_is_the_estimator_on_the_same_rows(name, rows):
    frame, X, y, weights = weighted_table(rows)
    settings, model = settings_and_estimator(name)
    result = lw.compare(frame, "y", methods=name, weights="w", **QUICK, **settings)
    if method_named(name).nonparametric and rows > SAMPLE_ROWS:
        # Its centres or cells come from the sample, so it is another fit to the same rows.
        model.fit(X, y, weights)
        found = result.best.predict(frame[:200])["prediction"]
        assert lw.metrics.rmse(found, model.predict(X[:200])) < 0.02  # The noise is 1.
        assert_allclose(found, result.estimator.predict(X[:200]), rtol=1e-9)
        return
    model.fit(X, y, weights)
    assert type(result.estimator) is type(model)
    assert_allclose(result.estimator.predict(X[:200]), model.predict(X[:200]), rtol=1e-9)
    assert_allclose(
        result.best.predict(frame[:200])["prediction"], model.predict(X[:200]), rtol=1e-9
    )
    ours, theirs = result.summary(), model.summary()
    own_notes = tuple(note for note in ours.notes if not note.startswith("A search chose"))
    assert (ours.title, own_notes) == (theirs.title, theirs.notes)
    assert ours.statistics == pytest.approx(theirs.statistics, rel=1e-8)
    # A quantile's density is estimated with a width from the sample, and shares from other halves.
    tolerance = {"robust": 0.02, "lasso": 0.3}.get(name, 1e-8)
    exact = ["term", "estimate", "standardized_effect"]
    assert_frame_equal(ours.table[exact], theirs.table[exact], rel_tol=1e-8)
    assert_frame_equal(ours.table, theirs.table, rel_tol=tolerance, abs_tol=tolerance)


def untidy(rows):
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, SAMPLE_ROWS + 1))
    kind = random.choice(["ash", "elm", "oak"], len(a))
    sales = {
        f"sales {year}": pl.Series(x.round(3)).cast(pl.String).scatter([year, 10 * year], "?")
        for year, x in ((2019, 50 + a), (2020, 20 + b))
    }
    y = a + a**2 + (kind == "oak") + noise
    return pl.DataFrame(
        {**sales, "kind": kind, "shop": random.integers(3000, size=len(a)), "y": y}
    )[:rows]


@pytest.mark.parametrize("name", METHODS)
def test_one_more_row_leaves_the_results_in_the_same_form(name, tmp_path):
    results = []
    for rows in SAMPLE_ROWS, SAMPLE_ROWS + 1:
        untidy(rows).write_csv(path := tmp_path / "table.csv")
        options = QUICK | {"features": "squares", "validation": "auto", "group": "shop"}
        results.append(lw.compare(path, "y", methods=name, **options))
        path.unlink()
    small, large = (result.summary() for result in results)
    assert small.title == large.title
    assert small.table.schema == large.table.schema
    assert small.table.null_count().equals(large.table.null_count())
    terms = [s.table["term"].str.replace_all(r" [-+] [\d.e-]+\)", ")") for s in (small, large)]
    assert terms[0].equals(terms[1])
    assert list(small.statistics) == list(large.statistics)
    counts = r"\d[\d,]+ (centres|training rows)"
    assert [re.sub(counts, "", n) for n in small.notes] == [
        re.sub(counts, "", n) for n in large.notes
    ]
    for part in "rows", "path":
        assert repr(getattr(small, part))[:20] == repr(getattr(large, part))[:20]
    assert results[0].notes == [note for note in results[1].notes if "30,001 rows" not in note]
    assert sum("read as missing" in note for note in results[1].notes) == 2
    assert results[0].columns.equals(results[1].columns)
    if name in ("least-squares", "bayesian"):
        assert_frame_equal(small.table, large.table, rel_tol=0.02, abs_tol=1e-3)


@pytest.mark.parametrize("name", METHODS)
def test_a_large_tables_estimator_has_intervals_and_pickles(name):
    frame, X, y, _ = weighted_table(SAMPLE_ROWS + 5000)
    result = lw.compare(frame.drop("w"), "y", methods=name, **QUICK)
    ends = result.estimator.predict_interval(X[:4000])
    assert 0.88 < np.mean((ends[:, 0] <= y[:4000]) & (y[:4000] <= ends[:, 1])) < 0.92
    copy = pickle.loads(pickle.dumps(result))
    assert_allclose(copy.estimator.predict_interval(X[:9]), ends[:9])
    assert copy.summary().table.equals(result.summary().table)


def test_other_errors_and_the_most_influential_rows_come_from_all_rows():
    frame, X, y, _ = weighted_table(SAMPLE_ROWS + 5000)
    result = lw.compare(frame.drop("w"), "y", methods="least-squares", **QUICK)
    model = lw.LeastSquares().fit(X, y)
    for errors in "classical", "robust":
        ours, theirs = (fit.summary(errors) for fit in (result.estimator, model))
        assert_frame_equal(ours.table, theirs.table, rel_tol=1e-8)
    strongest = theirs.rows.top_k(SAMPLE_ROWS, by="cooks_distance").sort("row")
    assert_frame_equal(ours.rows, strongest, rel_tol=1e-7)


def test_a_comparison_shows_only_what_the_manual_names():
    result = lw.compare(weighted_table(50)[0], "y", methods="ridge", **QUICK)
    tables = {"ranking", "best", "verdict", "warnings", "notes", "validation", "columns", "test"}
    public = {name for name in dir(result) if name[0] != "_"}
    assert public == tables | {"readable", "estimator", "report", "summary", "as_dict"}

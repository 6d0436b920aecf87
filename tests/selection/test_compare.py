import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leastwise as lw
from leastwise.methods import METHODS, ON_REQUEST
from tests.support import ROOT, linear_data

QUICK = {"methods": "ridge", "features": "linear"}


def table(X, y, **more):
    return pl.DataFrame(X, orient="row").with_columns(y=y, **more)


def curved(n, random, signal=1):
    X = random.normal(size=(n, 4))
    return table(X, signal * (X[:, 0] + 0.5 * X[:, 1] ** 2 + 0.3 * X[:, 2]) + random.normal(size=n))


@pytest.mark.parametrize(("name", "target"), [("penguins", "body_mass_g"), ("boston", "MEDV")])
def test_all_methods_are_ranked_beside_the_mean(name, target):
    result = lw.compare(ROOT / f"examples/{name}.csv", target=target, folds=4)
    ranking = result.ranking
    assert set(ranking["method"][:-1]) == {*set(METHODS) - {*ON_REQUEST}, "blend"}
    assert ranking["method"][-1] == "mean"
    assert ranking["method"][0] == result.best.method
    assert ranking["rmse"][1:].is_sorted()
    assert ranking["rmse"].min() <= result.validation["promised_rmse"] < ranking["rmse"][-1] / 2


def test_the_promise_is_kept_on_average_and_the_winners_own_score_is_not():
    promised, own, true = [], [], []
    for seed in range(20):
        random = np.random.default_rng(seed)
        result = lw.compare(curved(60, random, 2), "y", test=curved(3000, random, 2))
        promised.append(result.validation["promised_rmse"])
        own.append(result.ranking["rmse"].min())
        true.append(result.test["rmse"])
    assert np.mean(promised) == pytest.approx(np.mean(true), rel=0.1)
    assert np.mean(own) < 0.97 * np.mean(promised)
    assert abs(np.mean(promised) - np.mean(true)) < abs(np.mean(own) - np.mean(true))


@pytest.mark.parametrize(("n", "p"), [(30, 3), (100, 10), (60, 90), (400, 4)])
def test_nothing_beats_the_mean_on_noise(n, p):
    for seed in range(3):
        random = np.random.default_rng(seed)
        frame = table(random.normal(size=(n, p)), random.normal(size=n))
        result = lw.compare(frame, "y", folds=5)
        assert result.ranking["method"][0] == "mean"
        assert result.verdict[0].startswith("Nothing beats the mean")
        assert_allclose(result.best.predict(frame)["prediction"], frame["y"].mean())


def test_a_clear_line_is_found_in_a_few_rows():
    frame = pl.DataFrame(
        {"dose": [1.0, 2, 4, 5, 7, 9, 12], "y": [2.1, 3.9, 8.2, 9.9, 14.1, 17.8, 24.2]}
    )
    result = lw.compare(frame, "y")
    assert result.best.features == "linear"
    assert "With 7 rows" in result.warnings[0]


def test_among_ties_the_simplest_wins():
    result = lw.compare(table(*linear_data(300)), "y", folds=5)
    assert (result.best.features, result.best.log_target) == ("linear", False)
    assert result.ranking["tied"].sum() > 3


def test_a_log_target_and_category_slopes_are_found():
    random = np.random.default_rng(0)
    x, kind = random.uniform(-1, 1, 400), random.choice(["up", "down", "flat"], 400)
    slope = np.select([kind == "up", kind == "down"], [2, -2])
    frame = pl.DataFrame(
        {"x": x, "kind": kind, "y": np.exp(slope * x + random.normal(size=400) / 20)}
    )
    best = lw.compare(frame, "y", folds=5).best
    assert (best.features, best.log_target) == ("categories", True)


def test_the_metric_governs_the_choice():
    random = np.random.default_rng(0)
    X, y = linear_data(400)
    frame = table(X, y + 30 * (random.random(400) < 0.1))
    assert lw.compare(frame, "y", metric="mae", features="linear").best.method == "robust"
    assert lw.compare(frame, "y", features="linear").best.method != "robust"


def test_a_run_repeats_and_the_test_set_plays_no_part():
    random = np.random.default_rng(0)
    frame = curved(100, random)
    first, second = (
        lw.compare(frame, "y"),
        lw.compare(pd.DataFrame(frame.to_dict(as_series=False)), "y", test=curved(50, random)),
    )
    assert first.ranking.equals(second.ranking)
    assert first.best.predict(frame).equals(second.best.predict(frame))
    assert not first.ranking.equals(lw.compare(frame, "y", seed=1).ranking)


def test_forward_folds_never_see_the_future():
    random = np.random.default_rng(0)
    day = random.permutation(np.arange(200) // 2)
    level = np.cumsum(random.normal(size=100))[day]
    result = lw.compare(
        table(random.normal(size=(200, 2)), level, day=day), "y", time="day", **QUICK
    )
    days, y, folds = (
        result._outcome.sample.frame["day"].to_numpy(),
        result._outcome.sample.y,
        result._outcome.scheme.folds,
    )
    errors = []
    for fold, test in enumerate(folds.tests):
        assert days[folds.train(fold)].max() < days[test].min()
        errors += list(y[test] - y[folds.train(fold)][-1])
    assert_allclose(result.ranking.filter(method="last-value")["mae"], np.abs(errors).mean())


@pytest.mark.parametrize("time", [None, "visit"])
def test_groups_stay_together_in_scores_and_errors(time):
    random = np.random.default_rng(0)
    person = np.arange(300) % 30
    x = random.normal(size=30)[person]
    y = 3 * x + random.normal(size=30)[person] + random.normal(size=300) / 10
    frame = pl.DataFrame({"x": x, "y": y, "person": person, "visit": np.arange(300) // 30})
    result = lw.compare(
        frame, "y", group="person", time=time, methods="least-squares", features="linear"
    )
    people, folds = result._outcome.sample.frame["person"].to_numpy(), result._outcome.scheme.folds
    assert not any(
        set(people[folds.train(k)]) & set(people[test]) for k, test in enumerate(folds.tests)
    )
    assert "clustered in 30 groups" in result.summary().title


def series(random, n=300):
    return np.convolve(random.normal(size=n + 19), np.ones(20) / 20**0.5, "valid")


def test_dependent_neighbours_get_contiguous_folds():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    result = lw.compare(table(x[:, None], x + series(random)), "y", **QUICK)
    assert result.validation["scheme"] == "contiguous"
    assert "contiguous folds" in result.warnings[0]
    assert all(np.all(np.diff(test) == 1) for test in result._outcome.scheme.folds.tests)


@pytest.mark.parametrize("order", [["y"], ["column_0"], ["side", "y"]], ids=str)
def test_sorting_is_not_dependence(order):
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, 300)
    frame = table(
        x[:, None], np.sin(3 * x) + random.normal(size=300), side=random.random(300) < 0.5
    )
    assert lw.compare(frame.sort(order), "y", **QUICK).validation["scheme"] == "shuffled"


def test_a_leak_is_named():
    X, y = linear_data()
    assert "'double'" in lw.compare(table(X, y, double=2 * y), "y", **QUICK).warnings[0]


def test_a_large_table_is_searched_on_a_sample_and_fitted_whole():
    X, y = linear_data(40_000)
    result = lw.compare(table(X, y), "y", methods="least-squares", features="linear")
    assert "30,000 of 40,000" in result.notes[0]
    assert_allclose(
        result.best.predict(table(X, y))["prediction"], lw.LeastSquares().fit(X, y).predict(X)
    )


def test_a_constant_target():
    result = lw.compare(table(linear_data()[0], np.full(80, 0.1)), "y")
    assert result.best.method == "mean"
    assert_allclose(
        result.best.predict(table(*linear_data())).select("prediction", "lower", "upper"), 0.1
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "laso"}, "Did you mean 'lasso'"),
        ({"method": "lasso"}, "Did you mean 'methods'"),
        ({"folds": 1}, "folds=1"),
        ({"penalty": -1}, "--penalty"),
        ({"bandwidth": 1, "methods": "ridge"}, "only to local"),
        ({"log_target": True}, "positive target"),
        ({"group": "nobody"}, "nobody"),
        ({"test_target": "y"}, "--test"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.compare(table(*linear_data()), "y", **options)


def peer_error(train, test, target):
    """The better test RMSE of scikit-learn's tuned ridge and its untuned boosting."""
    both = pd.get_dummies(pl.concat([train, test]).to_pandas().drop(columns=[target, "rownames"]))
    X, later, y = both[: len(train)], both[len(train) :], train[target].to_numpy()
    ridge = make_pipeline(SimpleImputer(), StandardScaler(), RidgeCV(np.logspace(-3, 4, 30)))
    peers = ridge, HistGradientBoostingRegressor(random_state=0)
    return min(lw.metrics.rmse(test[target], peer.fit(X, y).predict(later)) for peer in peers)


def test_held_out_error_on_the_reference_tables(reference_data):
    targets = {"ames": "price", "hitters": "Salary", "mcycle": "accel", "engel": "foodexp"}
    ratios = []
    for name, target in (targets | {"chickweight": "weight"}).items():
        frame = pl.read_csv(reference_data / f"tables/{name}.csv", infer_schema_length=None)
        held = pl.Series(np.arange(len(frame)) % 5 == 4)
        train, test = (frame.filter(rows).drop_nulls(target) for rows in (~held, held))
        result = lw.compare(train, target, test=test, folds=3 if name == "ames" else None)
        low, high = frame[target].min(), frame[target].max()
        absent = {*ON_REQUEST, *["glm"] * (low < 0)}
        assert set(result.ranking["method"]) == {*set(METHODS) - absent, "blend", "mean"}
        ends = result.best.predict(test).select("lower", "upper").to_numpy()
        assert low - (high - low) < ends.min() < ends.max() < high + (high - low)
        ratios.append(result.test["rmse"] / peer_error(train, test, target))
    assert np.exp(np.log(ratios).mean()) <= 1
    assert max(ratios) < 1.2


def test_a_single_later_time_still_gives_a_promise():
    frame = pl.DataFrame(
        {"x": [1.0, 4, 2, 8, 5, 7], "t": [0, 0, 0, 1, 1, 1], "y": [1.0, 3, 2, 5, 4, 2]}
    )
    assert 0 < lw.compare(frame, "y", time="t").validation["promised_rmse"] < 5


def test_a_fold_in_which_no_input_varies_predicts_the_mean():
    frame = pl.DataFrame({"kind": list("aaaabbbb"), "y": [1.0, 2, 1, 2, 7, 8, 7, 8]})
    ranking = lw.compare(frame, "y", validation="contiguous", folds=2).ranking
    assert_allclose(ranking["mae"], 6)


def test_intervals_allow_for_a_drifting_series():
    covered = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        x = random.normal(size=480)
        frame = table(x[:, None], 3 * x + series(random, 480), t=np.arange(480))
        covered.append(
            lw.compare(frame[:400], "y", time="t", test=frame[400:], **QUICK).test["coverage"]
        )
    assert 0.87 <= np.mean(covered) <= 0.96


def test_any_small_table_gets_a_result_or_a_clear_error():
    fitted = [fits_or_is_refused(seed) for seed in range(40)]
    assert np.mean(fitted) > 0.5


def fits_or_is_refused(seed):
    random = np.random.default_rng(seed)
    n = random.choice([5, 6, 9, 15, 40])

    def column(numbers=False):
        z = random.normal(size=n)
        dates = np.datetime64("2020-01-01", "us") + (z * 10.0 ** random.integers(4, 16)).astype(int)
        kinds = [
            z,
            np.exp(3 * z),
            z > 0,
            z.round(),
            z.round().astype(int).astype(str).astype(object) + "a",
            dates,
        ]
        kinds += [(z > 1.5) * 5.0, z * 10.0 ** random.integers(-70, 70), z + 1e12]
        kinds = [kind for kind in kinds if kind.dtype == float or not numbers]
        gaps = random.random(n) < random.choice([0, 0, 0.2, 0.8])
        return np.where(gaps, None, kinds[random.integers(len(kinds))].astype(object)).tolist()

    frame = pl.DataFrame({name: column() for name in "abcd"[: random.integers(1, 5)]})
    frame = frame.with_columns(y=pl.Series(column(numbers=True), strict=False))
    frame = frame.with_columns(
        t=random.integers(4, size=n), g=random.integers(3, size=n), w=random.lognormal(0, 3, n)
    )
    roles = {
        role: name
        for role, name in [("time", "t"), ("group", "g"), ("weights", "w")]
        if random.random() < 0.3
    }
    unused = list(set("tgw") - set(roles.values()))
    try:
        result = lw.compare(frame.drop(unused), "y", folds=3, **roles)
    except lw.InputError:
        return False
    assert "nan" not in " ".join(result.verdict)
    assert np.isfinite(
        result.best.predict(frame).select("prediction", "lower", "upper").to_numpy()
    ).all()
    assert "<h1" in result._repr_html_().replace("&lt;", "<")
    return True

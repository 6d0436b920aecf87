import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import leastwise as lw
from leastwise.diagnostics.coefficients import coefficients
from leastwise.diagnostics.effects import effects
from leastwise.diagnostics.held_out import coverage, held_out_rows, worst_rows
from leastwise.diagnostics.importance import MOST_INPUTS, importance
from leastwise.diagnostics.refits import _part, learning_curve, method_curves
from leastwise.diagnostics.search import tuning_curves
from leastwise.diagnostics.swapping import Input


def least_squares(table):
    return sm.OLS(table["y"].to_numpy(), sm.add_constant(table["a", "b", "c"].to_numpy()))


@pytest.mark.parametrize("name", ["a", "b", "c", "kind", "day"])
def test_swapping_an_input_equals_encoding_the_changed_table(run, name):
    outcome = run("mixed").outcome
    encoder, frame = outcome.best.predictor.encoder, outcome.sample.frame
    assert (1, 2) in encoder.gaps
    changed = frame.with_columns(frame[name].reverse())
    column = Input.of(outcome.best.predictor, name)
    swapped = column.swapped(encoder.transform(frame), column.terms(frame), column.terms(changed))
    np.testing.assert_array_equal(swapped, encoder.transform(changed))


def test_importance_matches_theory(run):
    """Scrambling an independent input adds 2 β² var(x) to the mean squared error."""
    case = run("plain")
    table, error = importance(case.outcome), case.outcome.ranking["rmse"][0]
    assert table["input"].to_list() == ["a", "b", "c"]
    for name, slope in zip("ab", least_squares(case.table).fit().params[1:], strict=False):
        expected = np.sqrt(error**2 + 2 * slope**2 * case.table[name].var()) - error
        assert table.filter(input=name)["rise"][0] == pytest.approx(expected, rel=0.06)
    assert table["rise"][2] < 2 * table["std_error"][2]


def test_importance_of_a_wide_table_keeps_the_input_that_matters(run):
    table = importance(run("wide").outcome)
    assert table["input"][0] == "v129"
    assert table["rise"].count() == MOST_INPUTS


def test_effect_of_a_line_is_its_slope_and_the_band_its_standard_error(run):
    table = run("plain").table
    outcome = lw.compare(table, "y", methods="least-squares", features="linear", folds=40)._outcome
    curve, fit = effects(outcome, ["a"]), least_squares(table).fit()
    slope, level = np.polyfit(curve["value"], curve["effect"], 1)
    assert slope == pytest.approx(fit.params[1], rel=1e-3)
    widening = (curve["upper"] - curve["effect"])[-1] / (curve["value"][-1] + level / slope)
    assert 0.5 < widening / (2 * fit.bse[1]) < 1.6


def test_effect_of_a_category_is_the_gap_between_predictions(run):
    case = run("mixed")
    found = dict(effects(case.outcome, ["kind"]).select("level", "effect").iter_rows())
    x, z = (
        case.outcome.best.predict(case.table.with_columns(kind=pl.lit(level)))["prediction"].mean()
        for level in "xz"
    )
    assert found["z"] - found["x"] == pytest.approx(z - x, rel=1e-9)


def test_coefficients_and_intervals_match_a_peer(run):
    case = run("plain")
    table, fit = coefficients(case.outcome), least_squares(case.table).fit()
    assert table["term"].to_list() == ["(intercept)", "a", "b", "c"]
    np.testing.assert_allclose(table["estimate"], fit.params, rtol=1e-9)
    np.testing.assert_allclose(table["lower", "upper"].mean_horizontal(), fit.params, rtol=1e-9)
    np.testing.assert_allclose(table["upper"] - table["lower"], 4 * fit.bse, rtol=0.25)


def test_products_as_printed_rebuild_the_predictions(run):
    case = run("cross")
    columns, total = {name: case.table[name].to_numpy() for name in "ab"}, 0
    for term, estimate in coefficients(case.outcome).select("term", "estimate").iter_rows():
        formula = term.replace("^", "**").replace(") (", ") * (")
        total += estimate * eval(formula, {"intercept": 1, **columns})
    expected = case.outcome.best.predict(case.table)["prediction"].to_numpy()
    assert np.abs(total - expected).max() < 1e-5 * expected.std()


@pytest.mark.parametrize("name", ["noise", "local", "splines"])
def test_unreadable_models_have_no_coefficients(run, name):
    assert coefficients(run(name).outcome) is None


@pytest.mark.parametrize("name", ["plain", "weights", "time", "group", "robust", "log", "local"])
def test_curves_pass_through_the_ranking(run, name):
    outcome = run(name).outcome
    metric = outcome.options.metric
    first = learning_curve(outcome).row(0, named=True)
    assert first["held_out"] == pytest.approx(outcome.ranking[metric][0], rel=1e-4)
    assert first["std_error"] == pytest.approx(outcome.ranking["std_error"][0], rel=1e-3)
    for row in tuning_curves(outcome).filter("chosen").iter_rows(named=True):
        expected = outcome.ranking.filter(method=row["method"])[metric][0]
        assert row["score"] == pytest.approx(expected, rel=1e-6)


def test_learning_curve_respects_order_and_groups(run):
    outcome = run("time").outcome
    train, part = outcome.scheme.folds.train(1), _part(outcome, 1, 0.5)
    np.testing.assert_array_equal(part, train[len(train) // 2 :])
    outcome = run("group").outcome
    part = _part(outcome, 0, 0.5)
    assert set(part) < set(outcome.scheme.folds.train(0))
    assert set(np.unique(part // 40, return_counts=True)[1]) == {40}


def test_learning_curve_leaves_out_shares_too_light_to_fit(run):
    table = run("plain").table.with_columns(
        t=np.arange(160), w=np.r_[[1.0] * 60, [1e-9] * 20, [1.0] * 80]
    )
    options = {"methods": "bayesian", "features": "linear", "time": "t", "weights": "w"}
    assert learning_curve(lw.compare(table, "y", **options)._outcome)["share"].to_list() == [1, 0.5]


def test_worst_row_is_named_by_its_place_in_the_table(run):
    y = run("mixed").table["y"].scatter(100, 500.0).scatter([3, 4], None)
    table = run("mixed").table.with_columns(y).reverse()
    options = {"methods": "ridge", "features": "linear", "keep_extremes": True}
    outcome = lw.compare(table, "y", time="day", **options)._outcome
    worst = worst_rows(held_out_rows(outcome), 1).row(0, named=True)
    assert (worst["row"], worst["actual"]) == (60, 500.0)


def test_no_row_calibrates_its_own_interval():
    """Noise that is only in one fold must show as missed rows, and not widen their intervals."""
    random = np.random.default_rng(1)
    x = random.normal(size=600)
    table = pl.DataFrame(
        {"x": x, "y": 20 * x + random.normal(size=600) * np.repeat([1, 1, 8], 200)}
    )
    options = {"methods": "least-squares", "features": "linear", "folds": 3}
    outcome = lw.compare(table, "y", validation="contiguous", **options)._outcome
    rows = held_out_rows(outcome)
    inside = rows["actual"].is_between(rows["lower"], rows["upper"])
    assert inside[400:].mean() < 0.35
    found = coverage(outcome, rows)
    assert found["covered"][0] == pytest.approx(inside.mean())
    assert found["rows"].to_list() == [600, *[120] * 5]


def test_the_winners_curve_is_what_the_model_predicts(run):
    outcome = run("one number").outcome
    curves = method_curves(outcome)
    assert set(curves["method"]) == set(outcome.ranking["method"]) - {"mean"}
    own = curves.filter(method=outcome.best.method)
    expected = outcome.best.predict(own.select(a="value"))
    names = "prediction", "lower", "upper"
    np.testing.assert_allclose(own.select(names), expected.select(names), rtol=1e-12)

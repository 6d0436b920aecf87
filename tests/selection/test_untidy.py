"""Quick, seeded runs of the situations that `benchmarks.untidy` measures."""

import numpy as np
import polars as pl
import pytest

import leastwise as lw
from benchmarks.situations import (
    CLEAN,
    DRIFTING,
    UNTIDY,
    copies,
    frame,
    many_levels,
    random_walk,
    subjects,
)
from benchmarks.untidy import measure, misses, summarise

QUICK = {"methods": "least-squares,ridge,local", "features": "linear,cross", "folds": 5}
# One table of these says little: its few subjects, rows or stretches of time may be lucky.
NOISY = {"random walk": 8, "30 rows": 8, "40 rows, 300 inputs": 5, "growth past the range": 4}


def drawn(situation, seed=0, **options):
    return situation(np.random.default_rng(seed), **options)


@pytest.mark.parametrize("name", [*CLEAN, *UNTIDY, *DRIFTING])
def test_the_promise_the_error_and_the_coverage_are_right(name):
    runs = [measure(name, seed, **QUICK) for seed in range(NOISY.get(name, 3))]
    assert not misses(name, summarise(runs)), summarise(runs)
    assert name not in CLEAN or not any(run["alarm"] for run in runs)


def test_copies_are_found_beside_a_number_that_tells_them_apart():
    table = drawn(copies, signal=0.0).table.drop("id", strict=False)
    stamps = np.random.default_rng(0).permutation(len(table)) * 7
    result = lw.compare(table.with_columns(stamp=stamps), "y", **QUICK)
    assert result.best.method == "mean"
    assert any("copies" in note for note in result.notes)


def test_both_errors_are_stated_and_each_row_gets_its_own_model(tmp_path):
    known, new = (drawn(subjects, key="patient", known=seen) for seen in (True, False))
    result = lw.compare(known.table, "y", **QUICK)
    assert "on new subjects" in result.verdict[1]
    assert "subjects that it has seen" in result.verdict[-1]
    assert "clustered" in result.summary().title
    result.best.save(tmp_path)
    rows = pl.concat([new.fresh[:3], known.fresh[:3], new.fresh[3:6]])
    found = lw.load(tmp_path).predict(rows)
    assert found["patient"].equals(rows["patient"])
    widths = (found["upper"] - found["lower"]).to_numpy()
    assert 2 * widths[3:6].max() < np.delete(widths, [3, 4, 5]).min()
    keyless = result.best.predict(rows.drop("patient"))
    assert (keyless["upper"] - keyless["lower"]).min() > 2 * widths[3:6].max()


@pytest.mark.parametrize("rows", [3, 4, 5, 7, 8])
def test_the_folds_and_the_final_fit_encode_levels_alike(rows):
    random, levels = np.random.default_rng(rows), np.arange(120).repeat(rows)
    effects, noise = random.normal(0, 3, 120), random.normal(size=(3, len(levels)))
    table, fresh = (frame(noise[:1].T, effects[levels] + own, store=levels) for own in noise[1:])
    result = lw.compare(table, "y", test=fresh, **QUICK)
    assert result.best.promised_rmse == pytest.approx(result.test["rmse"], rel=0.12)
    assert result.test["rmse"] < 1.1 * (1 + 1 / rows) ** 0.5


@pytest.mark.parametrize("count", [200, 1500])
def test_whole_attributes_that_subjects_may_share_are_not_taken_for_known_ones(count):
    random = np.random.default_rng(1)

    def visits(count):
        who = np.arange(count).repeat(5)
        own = np.c_[
            random.integers(20, 80, count), random.normal(170, 9, count).round(int(count > 200))
        ]
        X = np.c_[own[who], random.normal(size=len(who))]
        return frame(X, 4 * random.normal(size=count)[who] + X[:, 2] + random.normal(size=len(who)))

    result = lw.compare(
        visits(count).sample(fraction=1, shuffle=True, seed=0), "y", test=visits(1000), **QUICK
    )
    assert set(result.columns["role"]) == {"number", "target"}
    assert result.best.promised_rmse == pytest.approx(result.test["rmse"], rel=0.12)
    assert 0.86 < result.test["coverage"] < 0.94


def test_recurring_values_of_one_input_still_predict_their_own_rows():
    random = np.random.default_rng(0)
    values, effects = random.choice(1500, 200, replace=False) / 100, random.normal(size=200)

    def rows(count):
        who, x = random.integers(200, size=count), random.normal(size=count)
        return frame(np.c_[values[who], x], effects[who] + x + 1.1 * random.normal(size=count))

    result = lw.compare(rows(2400), "y", test=rows(3000), **QUICK)
    assert result.validation["promised_rmse_known_subjects"] == pytest.approx(
        result.test["rmse"], rel=0.08
    )
    assert result.test["rmse"] < 0.85 * result.best.promised_rmse
    assert 0.88 < result.test["coverage"] < 0.95


def test_a_row_without_its_key_is_a_new_subjects():
    draw = drawn(subjects, key="patient")
    blank = pl.when(pl.int_range(pl.len()) % 6 > 0).then("patient")
    result = lw.compare(draw.table.with_columns(blank), "y", **QUICK)
    assert result.validation["scheme"] == "grouped"
    keyless = draw.fresh.with_columns(patient=pl.lit(None, pl.String))
    assert result.best.evaluate(keyless) == result.best.evaluate(draw.fresh)


def test_an_option_overrules_what_was_found():
    for situation in copies, subjects, random_walk:
        result = lw.compare(drawn(situation).table, "y", validation="shuffled", **QUICK)
        assert result.validation["scheme"] == "shuffled"
        assert not result.best.predictor.effects.parts


def test_a_forecast_starts_from_the_last_level_and_widens_with_the_horizon():
    draw = drawn(random_walk, 1)
    result = lw.compare(draw.table, "y")
    assert result.validation["scheme"] == "forward"
    found = result.best.predict(draw.fresh)
    widths = (found["upper"] - found["lower"]).to_numpy()
    assert widths[-5:].mean() > 1.5 * widths[:5].mean()
    assert np.abs(found["prediction"].to_numpy() - draw.informed).max() < 0.25 * widths[0]


def test_a_series_may_have_a_few_rows_without_a_date():
    table = drawn(random_walk, 1).table
    table = table.with_columns(table["when"].scatter([5, 50], None))
    result = lw.compare(table, "y", test=table, **QUICK)
    assert result.validation["scheme"] == "forward"
    assert result.test["n"] == len(table)


def test_dates_of_birth_are_no_series():
    random = np.random.default_rng(0)
    days, x = random.integers(20_000, size=600), random.normal(size=600)
    y = x + ((days - 9000) / 4000) ** 2 + random.normal(size=600)
    table = pl.DataFrame({"born": np.datetime64("1950-01-01") + days, "x": x, "y": y})
    assert lw.compare(table, "y", **QUICK).validation["scheme"] == "shuffled"


def test_levels_may_be_the_only_input_and_be_spelt_loosely(tmp_path):
    draw = drawn(many_levels)
    result = lw.compare(draw.table.select("outlet", "y"), "y", **QUICK)
    seen = draw.table["outlet"][0]
    found = result.best.predict(pl.DataFrame({"outlet": [seen, f" {seen.lower()}", "elsewhere"]}))
    assert found["prediction"][0] == found["prediction"][1] != found["prediction"][2]
    assert found["flags"].to_list() == ["", "", "unseen category: outlet"]
    result.report(tmp_path / "report.html")


def test_levels_without_effects_stay_out_of_the_model(tmp_path):
    random = np.random.default_rng(0)
    x, who = random.normal(size=900), random.integers(300, size=900)
    table = frame(x[:, None], x + random.normal(size=900), mail=[f"user{k}@x.org" for k in who])
    lw.compare(table, "y", **QUICK).best.save(tmp_path)
    assert "@" not in (tmp_path / "model.json").read_text()


def test_rare_levels_among_common_ones_get_their_own_effects():
    random = np.random.default_rng(0)
    levels = np.r_[random.integers(5, size=1000), np.arange(5, 15).repeat(4)]
    effects, x = random.normal(0, 5, 15), random.normal(size=len(levels))
    y = x + effects[levels] + random.normal(size=len(x))
    table = frame(x[:, None], y, kind=[f"k{level}" for level in levels])
    found = lw.compare(table, "y", **QUICK).best.predict(table[1000:])["prediction"]
    assert lw.metrics.rmse((x + effects[levels])[1000:], found) < 0.8


def test_a_weak_line_beats_the_mean_on_few_rows_and_noise_does_not():
    def means_win(slope):
        random = np.random.default_rng(1)
        draws = (random.normal(size=(2, 30)) for _ in range(20))
        tables = (frame(x[:, None], slope * x + noise) for x, noise in draws)
        results = [lw.compare(table, "y", **QUICK) for table in tables]
        for result in results:
            baseline = result.ranking.filter(method="mean")["rmse"][0]
            assert result.best.promised_rmse <= baseline * (1 + 1e-6)
        return sum(result.best.method == "mean" for result in results)

    assert means_win(0.8) <= 2
    assert means_win(0.0) >= 18


def test_replicated_standards_get_a_straight_line():
    random, standards = np.random.default_rng(0), np.arange(6).repeat(4)
    y = (0.1 * np.arange(6) + random.normal(0, 0.005, 6))[standards] + random.normal(0, 0.008, 24)
    best = lw.compare(frame(2.0 * standards[:, None], y), "y").best
    assert (best.method, best.features) == ("least-squares", "linear")


def test_engel_gets_a_line_and_a_steady_promise(reference_data):
    models = [
        lw.compare(reference_data / "tables/engel.csv", "foodexp", seed=s).best for s in range(6)
    ]
    assert {(best.method, best.features) for best in models} == {("least-squares", "linear")}
    promises = [best.promised_rmse for best in models]
    assert max(promises) < 1.25 * min(promises)


def test_the_inputs_that_give_the_target_away_are_named():
    X = np.random.default_rng(0).integers(50, 200, (200, 4))
    (warning,) = lw.compare(frame(X, X[:, 1] + X[:, 3]), "y", **QUICK).warnings
    assert "'x1' and 'x3'" in warning


def test_a_safeguard_that_acts_is_flagged_and_its_interval_allows_for_both_answers():
    random = np.random.default_rng(0)
    x = random.uniform(3, 6, 300)
    table = frame(x[:, None], 2 * x - 3 + random.normal(0, 0.7, 300))
    options = {"methods": "least-squares", "features": "linear", "log_target": False}
    row = lw.compare(table, "y", **options).best.predict(pl.DataFrame({"x0": [-2.0]})).row(0)
    prediction, lower, upper, flags = row
    assert lower < -7 < 0 < prediction < upper
    assert flags == "outside range: x0; held at the floor"


def test_a_design_without_noise_has_no_cap_at_its_largest_value():
    x = np.arange(1.0, 11).repeat(8)
    best = lw.compare(frame(x[:, None], 2 * x), "y", **QUICK).best
    assert best.predict(pl.DataFrame({"x0": [12.0]}))["prediction"][0] == pytest.approx(24)


def test_every_view_shows_the_same_coefficients_from_a_reference_level(tmp_path):
    random = np.random.default_rng(0)
    kind, x = random.integers(3, size=150), random.normal(size=150)
    y = np.exp(x / 2 + kind + random.normal(0, 0.1, 150))
    table = frame(x[:, None], y, k=np.array(list("abc"))[kind])
    result = lw.compare(table, "y", methods="least-squares", features="linear")
    expected = lw.LeastSquares().fit(np.c_[x, kind == 1, kind == 2], np.log(y)).summary().table
    summary = result.summary()
    assert summary.table["term"].to_list() == ["(intercept)", "x0", "k=b", "k=c"]
    np.testing.assert_allclose(summary.table["std_error"], expected["std_error"])
    result.report(tmp_path / "report.html")
    for text in repr(result), (tmp_path / "report.html").read_text(), " ".join(summary.notes):
        assert "natural log" in (text := " ".join(text.split()))
        assert "A search chose" in text
    for estimate in expected["estimate"][1:]:
        assert f"{estimate:.4g}" in repr(result)
        assert f"{estimate:.4g}" in (tmp_path / "report.html").read_text()

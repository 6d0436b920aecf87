"""The blend, and the choice between an accurate model and a simple one."""

import re
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import leastwise as lw
from leastwise.diagnostics.refits import learning_curve
from leastwise.model.predictor import Predictor
from leastwise.selection import blend
from leastwise.selection.candidates import BLENDED


def houses(rows, seed=0):
    random = np.random.default_rng(seed)
    a, b, c = random.uniform(-2, 2, (3, rows))
    town = random.integers(70, size=rows)
    y = (
        20
        + 4 * np.sin(2 * a * b)
        + 3 * c
        + 2 * np.sin(town)
        + np.exp(c / 2) * random.normal(size=rows)
    )
    return pl.DataFrame({"a": a, "b": b, "c": c, "town": np.char.mod("T%d", town), "y": y})


@cache
def compared(**options):
    return lw.compare(houses(400), "y", test=houses(3000, 1), folds=5, **options)


def test_the_blend_is_the_weighted_mean_of_its_members_on_either_scale(tmp_path):
    result, queries = compared(methods="blend"), houses(200, 2)
    members, winners = result.best.members, result._outcome.search.winners
    shares = [member.share for member in members]
    assert result.best.method == "blend"
    assert {member.log_target for member in members} == {False, True}
    assert shares == sorted(shares, reverse=True)
    assert min(shares) > 0
    assert sum(shares) == pytest.approx(1)
    each = [w.predictor.predict(w.predictor.encode(queries)) for w in winners]
    assert_allclose(result.best.predict(queries)["prediction"], np.dot(shares, each))
    result.best.save(tmp_path)
    assert lw.load(tmp_path).predict(queries).equals(result.best.predict(queries))
    assert lw.load(tmp_path).members == members
    assert result.best.promised_rmse == pytest.approx(result.test["rmse"], rel=0.15)
    assert 0.87 < result.test["coverage"] < 0.95


def test_one_member_that_runs_away_does_not_carry_the_blend():
    random = np.random.default_rng(0)
    x = random.uniform(1, 2, 200)
    frame = pl.DataFrame({"x": x, "y": np.exp(3 * x + random.normal(size=200) / 20)})
    line, growth = (
        lw.compare(frame, "y", methods="ridge", features="linear", log_target=log).best.predictor
        for log in (False, True)
    )
    low, high = frame["y"].min(), frame["y"].max()
    X = np.array([[1.5], [5.0]])
    values, free = Predictor.blended([line, growth], [0.9, 0.1], (low, high)).answers(X, True)
    mean = 0.9 * line.predict(X) + 0.1 * growth.predict(X)
    assert values[0] == pytest.approx(mean[0])
    assert values[1] == pytest.approx(line.predict(X)[1] + 0.1 * (high - low))
    assert values[1] < mean[1] <= free[1]


def test_a_blend_is_explained(tmp_path):
    result = compared(methods="blend")
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    for member in result.best.members:
        assert f"({member.share:.0%})" in result.verdict[0]
        assert f"{member.share:.0%} {member.method}" in result.ranking["settings"][0]
    assert "The blend" in page
    assert "leans most on" in page
    assert "largest member" in result.summary().notes[0]


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_the_weights_are_those_of_a_general_optimiser(metric):
    random = np.random.default_rng(0)
    errors = random.standard_t(5, (20_000, 4)) * [1, 1.3, 1.6, 0.1] + random.normal(
        size=(20_000, 1)
    )
    errors[:, 3] += 2 * errors[:, 0]
    weights, power = random.uniform(1, 3, 20_000), 2 if metric == "rmse" else 1
    best = minimize(
        lambda shares: np.average(np.abs(errors @ shares) ** power, weights=weights),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
    )
    assert_allclose(blend._shares(errors, weights, metric), best.x, atol=0.02)


def test_a_folds_blend_does_not_depend_on_that_folds_errors():
    outcome = compared(methods="blend")._outcome
    scores, sizes = outcome.selection.scores, [*map(len, outcome.scheme.folds.tests)]
    errors = scores.errors[:, :-1].copy()
    errors[1 : sizes[0]] = np.random.default_rng(0).normal(size=errors[1 : sizes[0]].shape)
    plain = type(scores)(
        scores.specifications[:-1], scores.rows, errors, scores.unit, scores.effects, {}
    )
    changed = blend.with_blend(plain, sizes, np.ones(400), "rmse")
    assert changed.specifications[-1] is BLENDED
    assert changed.blend != scores.blend
    assert changed.crossed[0] == pytest.approx(scores.crossed[0], rel=1e-5)
    assert np.sum(scores.crossed**2) > np.sum(scores.errors[:, -1] ** 2)


def test_the_readable_model_is_the_one_that_prefer_simple_saves(tmp_path):
    accurate, simple = compared(), compared(prefer="simple")
    assert accurate.test["rmse"] < 0.8 * simple.test["rmse"]
    assert accurate.readable | {"cost": 0.0} == simple.readable
    assert accurate.readable["cost"] == pytest.approx(
        simple.best.promised_rmse / accurate.best.promised_rmse - 1
    )
    assert "--prefer simple saves that one" in " ".join(accurate.verdict)
    assert not {"local", "gaussian-process", "blend"} & set(simple.ranking["method"])
    assert "radial" not in simple.ranking["features"]
    for result, holds in (accurate, True), (simple, False):
        result.best.save(tmp_path)
        text = (tmp_path / "model.json").read_text()
        assert any("holds training rows" in note for note in result.notes) == holds
        assert any(f"{a!r},{b!r}" in text for a, b in houses(400)["a", "b"].rows()) == holds


def evaluate(side, **columns):
    code = side.translate(str.maketrans({"×": "*", "·": "*", "^": "**", ",": ""}))
    return eval(re.sub(r"f\((\w|log\(\w\))\)", "0", code), {**columns, "log": np.log})


@pytest.mark.parametrize(
    ("features", "log", "floor"),
    [("cross", False, 0), ("logs", True, 0), ("splines", False, 0), ("squares", False, 30)],
)
def test_the_equation_gives_the_predictions(features, log, floor):
    random = np.random.default_rng(0)
    a, b, on = random.lognormal(size=200), random.normal(2010, 1, 200), random.integers(2, size=200)
    y = np.maximum(30 + a + (b - 2010) ** 2 - 3 * on + random.normal(size=200), floor)
    frame = pl.DataFrame({"a": a, "b": b, "on": on, "y": y})
    result = lw.compare(frame, "y", methods="ridge", features=features, log_target=log)
    equation, _, bound = result.readable["equation"].partition(" (y is held to ")
    assert bound == ("at least 30)" if floor else "")
    if features == "splines":  # Each curve is 0 at its median.
        a, b = np.full(200, np.exp(np.median(np.log(a)))), np.full(200, np.median(b))
    found = result.best.predict(frame.with_columns(a=a, b=b))["prediction"].to_numpy()
    left, right = (evaluate(side, a=a, b=b, on=on, y=found) for side in equation.split(" = "))
    assert_allclose(left[found > floor], right[found > floor], rtol=1e-4)


def test_the_equation_names_the_effects_that_are_added():
    assert compared(prefer="simple").readable["equation"].endswith("+ the effect of town")


@pytest.mark.parametrize(("method", "width"), [("gaussian-process", 85), ("local", 25)])
def test_a_learning_curve_keeps_the_columns_that_a_kernel_was_learned_on(method, width):
    random = np.random.default_rng(1)
    X = random.normal(size=(240, width))
    frame = pl.DataFrame(X).with_columns(
        kind=random.choice(list("abcd"), 240),
        y=X[:, -5] ** 2 + X[:, -2] + random.normal(size=240) / 10,
    )
    curve = learning_curve(lw.compare(frame, "y", methods=method, folds=3)._outcome)
    assert curve["held_out"][1] < 0.3 * frame["y"].std()


def test_linear_data_get_a_line():
    chosen = []
    for seed in range(14):
        random = np.random.default_rng(seed)
        X = random.normal(size=(80, 3))
        frame = pl.DataFrame(X).with_columns(y=X @ [1, -1, 0.5] + random.normal(size=80))
        chosen.append(lw.compare(frame, "y").readable)
    assert sum(own["features"] == "linear" and own["cost"] == 0 for own in chosen) >= 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prefer": "simpel"}, "Did you mean 'simple'"),
        ({"prefer": "simple", "methods": "local,blend"}, "skips all that --methods names"),
        ({"prefer": "simple", "features": "radial"}, "skips all that --features names"),
        ({"prefer": "simple", "bandwidth": 1.0}, "applies only to"),
    ],
)
def test_options_that_conflict_are_named(options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.compare(houses(30), "y", **options)

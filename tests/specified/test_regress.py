"""Formulas, their rows, their effects and their saved models."""

import json
import pickle
import sys
from fractions import Fraction

import docx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import leastwise as lw
from leastwise.cli.main import main
from leastwise.io.batches import partitions
from leastwise.io.limits import SAMPLE_ROWS
from leastwise.methods import METHODS
from tests.specified.tables import panel


def draw(rows=300, seed=0):
    random = np.random.default_rng(seed)
    x, z, noise = random.normal(size=(3, rows))
    g, h = random.choice(["a", "b", "c"], rows), random.choice(["u", "v"], rows)
    y, k = x + z * (g == "b") + x**2 / 2 + noise, random.poisson(np.exp(x / 2 + (g == "c")))
    columns = {"y": y, "k": k, "x": x, "z": z, "g": g, "h": h, "w": random.uniform(1, 2, rows)}
    return pd.DataFrame(columns | {"t": random.integers(40, size=rows)})


@pytest.mark.parametrize(
    "side",
    [
        *("1", "x + g", "0 + g + x", "g*h - 1", "x*g", "x:g", "g/x", "g:h", "(x + z + g)**2"),
        *("x*z*h - x:z:h", "I(x**2) + np.log(w)", "C(t) + h", "C(g, Treatment('b')):z + z"),
    ],
)
def test_a_formula_spans_what_patsy_makes_of_it(side, recwarn):
    ours = lw.regress(f"y ~ {side}", table := draw(), weights="w")
    its = smf.wls(f"y ~ {side}", table, weights=table.w).fit()
    assert len(ours.table) == len(its.params)
    assert_allclose(ours.residuals()["fitted"], its.fittedvalues, atol=1e-11)
    assert_allclose(ours.predict(table)["prediction"], its.fittedvalues, atol=1e-11)


def test_names_references_and_the_dot():
    table = draw()[["y", "x", "g"]].rename(columns={"x": "floor area"})
    written = lw.regress("y ~ `floor area` + C(g, ref='b')", table)
    assert written.table["term"].to_list() == ["(intercept)", "floor area", "g[a]", "g[c]"]
    gap = lw.regress("y ~ .", table).contrast("g[c] - g[b], `floor area`")
    assert_allclose(gap[:, 1:], written.table[[3, 1], 1:])
    table["g"] = pd.Categorical(table.g, ["c", "b", "a"])
    assert lw.regress("y ~ g", table).table["term"].to_list()[1:] == ["g[b]", "g[a]"]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + zz", {}, "Did you mean 'z'"),
        ("y ~ logg(w)", {}, "Did you mean 'log'"),
        ("y ~ __import__('os')", {}, "no function"),
        ("y ~ x +", {}, "ends too soon"),
        ("y ~ x^2", {}, r"I\(x\^2\)"),
        ("log(y) ~ x", {}, r"row \d+: 'log\(y\)' has no finite value"),
        ("y ~ x", {"family": "poisson"}, "needs a target of 0 or more"),
        ("y ~ x", {"weights": "z"}, "negative weight"),
        ("y ~ x", {"penalty": 1}, "takes no penalty"),
        ("y ~ x", {"errors": "CR1"}, "cluster="),
        ("y ~ x | t", {"method": "lasso"}, "after a bar"),
        ("y ~ C(g, ref='d')", {}, "no level 'd'"),
    ],
)
def test_a_slip_is_named(formula, options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.regress(formula, draw(), **options)


@pytest.mark.parametrize("text", ["x*z = 0", "x = 0, x = 1", "xx = 0", "g + x", "1 = 1"])
def test_a_hypothesis_that_cannot_be_tested_is_refused(text):
    with pytest.raises(lw.InputError):
        lw.regress("y ~ x + z + g", draw()).test(text)


def test_incomplete_rows_are_dropped_and_a_code_is_fitted_but_named():
    table = draw()
    table.loc[:4, "x"], table.loc[3:6, "g"], table.loc[10:14, "z"], table.loc[20, "w"] = (
        None,
        None,
        -999,
        None,
    )
    with pytest.warns(lw.LeastwiseWarning, match="'z' holds -999"):
        model = lw.regress("y ~ x + g + z", table)
    assert (model.statistics["n"], model.statistics["dropped"]) == (293, 7)
    assert "7 incomplete rows" in model.notes[0]
    assert_allclose(
        np.sort(model.table["estimate"]), np.sort(smf.ols("y ~ x + g + z", table).fit().params)
    )


def test_dependent_terms_are_dropped_in_order():
    with pytest.warns(lw.RankWarning):
        model = lw.regress("y ~ I(x + z) + x + z + I(0*w) + w", draw())
    assert model.dropped_terms == ["z", "I(0*w)"]
    assert_frame_equal(model.table, lw.regress("y ~ I(x + z) + x + w", draw()).table)


def test_powers_far_from_zero_keep_their_digits():
    x = np.arange(1990, 2021)
    exact = np.poly1d([Fraction(1)])
    for root in 1993, 2001, 2008, 2017, 2030:
        exact *= np.poly1d([Fraction(1), Fraction(-root)])
    table = pl.DataFrame({"x": x, "y": [float(exact(int(own))) for own in x]})
    assert_allclose(
        lw.regress("y ~ poly(x, 5)", table).table["estimate"], np.array(exact.c[::-1], float), 1e-13
    )


@pytest.mark.filterwarnings("ignore::leastwise.errors.LeastwiseWarning")
@pytest.mark.parametrize("method", METHODS)
def test_every_method_saves_and_predicts_with_intervals(method, tmp_path):
    formula = f"{'k' if method == 'glm' else 'y'} ~ ns(x, 3) + z*g"
    model = lw.regress(formula, draw(), "poisson" if method == "glm" else "gaussian", method)
    model.save(tmp_path / "model.json")
    loaded, later = lw.load(tmp_path / "model.json"), draw(1000, 1)
    assert_frame_equal(loaded.predict(later), model.predict(later))
    assert 0.84 < loaded.evaluate(later)["coverage"] < 0.97
    assert_allclose(model.predict(later[:1])["prediction"], loaded.predict(later)["prediction"][0])


def test_a_penalty_acts_on_the_written_terms():
    table = draw()
    model = lw.regress("y ~ poly(x, 3)", table, method="ridge", penalty=50)
    ridge = lw.Ridge(50).fit(table.x.to_numpy()[:, None] ** [1, 2, 3], table.y)
    assert_allclose(model.table["estimate"], [ridge.intercept_, *ridge.coef_])


@pytest.mark.filterwarnings("ignore::leastwise.errors.NoteWarning")
def test_a_row_without_an_answer_says_why():
    new = pl.DataFrame({"x": [0.0, None, 0.0, 99.0], "g": ["a", "a", "new", "b"]})
    found = lw.regress("y ~ x + g", draw()).predict(new)
    assert found["flags"].to_list() == ["", "missing: x", "unseen category: g", "outside range: x"]
    assert found["prediction"].is_null().to_list() == [False, True, True, False]


def test_average_slopes_are_those_of_statsmodels():
    table = draw()
    ours = lw.regress("k ~ x + z + h", table, "poisson", errors="classical").slopes()
    its = smf.poisson("k ~ x + z + h", table).fit(disp=0, tol=1e-12).get_margeff(dummy=True)
    assert_allclose(ours["estimate"], its.margeff[[1, 2, 0]], 1e-8)
    assert_allclose(ours["std_error"], its.margeff_se[[1, 2, 0]], 1e-7)


@pytest.mark.filterwarnings("ignore::leastwise.errors.NoteWarning")
@pytest.mark.parametrize(("target", "family"), [("y", "gaussian"), ("k", "poisson")])
def test_absorbed_effects_predict_as_indicators_do(target, family, tmp_path):
    table = draw(1000)
    absorbed = lw.regress(f"{target} ~ x*z | t + g:h", table, family, weights="w")
    written = lw.regress(f"{target} ~ x*z + C(t) + g*h", table, family, weights="w")
    absorbed.save(tmp_path / "model.json")
    found = lw.load(tmp_path / "model.json").predict(table)
    assert_allclose(found["prediction"], written.predict(table)["prediction"], 1e-8, 1e-9)
    assert absorbed.statistics["log_likelihood"] == pytest.approx(
        written.statistics["log_likelihood"]
    )
    assert 0.85 < absorbed.evaluate(draw(1000, 1))["coverage"] < 0.98


@pytest.mark.filterwarnings("ignore::leastwise.errors.NoteWarning")
def test_levels_that_no_row_links_are_not_compared():
    model = lw.regress("y ~ x | a + b", table := panel())
    assert model.statistics["components"] == 2
    assert model.statistics["singletons"] == (table.a.value_counts() == 1).sum()
    assert model.predict(table.assign(b=(table.b + 10) % 20))["prediction"].is_null().all()


def test_a_long_chain_of_levels_is_solved_exactly():
    random = np.random.default_rng(0)
    worker = np.arange(12_000) // 4
    firm = worker // 5 + (random.random(len(worker)) < 0.3)
    x = random.normal(size=len(worker)) + firm / 50
    table = pl.DataFrame(
        {"y": 2 * x + np.sin(worker) + firm**2 / 1e3, "x": x, "worker": worker, "firm": firm}
    )
    model = lw.regress("y ~ x | worker + firm", table)
    assert model.table["estimate"][0] == pytest.approx(2, abs=1e-9)
    assert model.statistics["residual_sd"] < 1e-6


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ x + z | g"])
def test_the_bootstrap_is_near_the_sandwich(formula):
    errors = [
        lw.regress(formula, draw(), errors=e).table["std_error"] for e in ("bootstrap", "HC1")
    ]
    assert_allclose(*errors, 0.12)


def test_an_estimator_has_the_same_covariance_and_plots():
    table = draw()
    model = lw.LeastSquares().fit(X := table[["x", "z"]], table.y)
    for kind in "HC1", "bootstrap":
        assert_allclose(
            model.covariance(kind), lw.regress("y ~ x + z", table, errors=kind).covariance
        )
        assert_allclose(
            model.summary(kind).table["std_error"] ** 2, model.covariance(kind).diagonal()
        )
    assert_allclose(model.summary().rows["fitted"], model.predict(X))
    assert len(model.plot().axes) == len(lw.Lasso(1.0).fit(X, table.y).plot().axes) == 4


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 2) + z*g", {"weights": "w", "cluster": "t"}),
        ("y ~ 0 + g + x", {"method": "robust", "quantile": 0.371}),
        ("y ~ x + g", {"method": "lasso", "penalty": 100}),
        ("k ~ x + g", {"family": "poisson", "offset": "log(w)"}),
        ("y ~ x | t + g", {"cluster": "t"}),
    ],
)
def test_a_table_in_batches_gives_the_same_fit(formula, options, monkeypatch):
    monkeypatch.setattr(partitions, "batch_rows", lambda columns: 9000)
    table = pl.from_pandas(draw(2 * SAMPLE_ROWS))
    table = table.with_columns(pl.when(pl.col("w") > 1.01).then("x"))
    whole, batched = (lw.regress(formula, own, **options) for own in (table, table.lazy()))
    assert batched.statistics["dropped"] == table["x"].null_count()
    assert_allclose(batched.table["estimate"], whole.table["estimate"], 1e-8)
    assert_allclose(
        batched.covariance,
        whole.covariance,
        0.1 if "method" in options else 1e-7,
        1e-5 * ("method" in options),
    )
    assert batched.predict(table.drop_nulls()[:5])["upper"].is_finite().all()


def test_names_stay_text_in_every_format(tmp_path):
    name = r"<b>a|b</b> 5% \x_1 & $"
    table = lw.table({"A & B": lw.regress(f"y ~ `{name}`", draw().rename(columns={"x": name}))})
    for suffix in "tex", "md", "html", "docx":
        table.save(tmp_path / f"t.{suffix}")
    assert r"5\% \textbackslash{}x\_1 \& \$" in (tmp_path / "t.tex").read_text("utf-8")
    assert r"\<b\>a\|b" in (tmp_path / "t.md").read_text("utf-8")
    assert "&lt;b&gt;a|b" in (tmp_path / "t.html").read_text("utf-8")
    assert docx.Document(tmp_path / "t.docx").tables[0].cell(3, 0).text == name


def test_the_command(tmp_path, monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["leastwise", *words])
        with pytest.raises(SystemExit, match="0"):
            main()
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    draw().to_csv("a.csv", index=False, sep=";", decimal=",")
    found = json.loads(
        run("regress", "a.csv", "y ~ x + g", "--json", "--test", "a.csv", "--out", "o")
    )
    assert_frame_equal(pl.DataFrame(found["table"]), lw.regress("y ~ x + g", draw()).table)
    assert found["test"]["r2"] == pytest.approx(found["statistics"]["r2"])
    assert "What each input does" in (tmp_path / "o/report.html").read_text("utf-8")
    assert len(run("predict", "o", "a.csv").splitlines()) == 301
    assert "× x^2" in run(
        "regress", "a.csv", "y ~ poly(x, 2)", "--method", "ridge", "--penalty", "0.5"
    )


def test_a_term_that_singles_out_zero_counts_has_no_estimate():
    table = draw(600)
    table["s"] = (table.k == 0) & (table.z > 1)
    with pytest.warns(lw.SeparationWarning), pytest.warns(lw.RankWarning, match="s.true"):
        model = lw.regress("k ~ x + s | t", table, "poisson")
    assert_frame_equal(model.table, lw.regress("k ~ x | t", table[~table.s], "poisson").table)


def test_a_wild_value_is_named_among_many_rows():
    table = draw(30_000)
    table.loc[12_345, "x"] = 4321.5
    with pytest.warns(lw.LeastwiseWarning, match=r"4321.5 \(row 12346\)"):
        lw.regress("y ~ x + z", table)


def test_a_no_break_space_makes_no_new_level():
    table = draw().assign(g=lambda own: "New " + own.g)
    typed = table.assign(g=table.g.where(table.index % 7 > 0, table.g.str.replace(" ", "\xa0")))
    assert_frame_equal(lw.regress("y ~ g", typed).table, lw.regress("y ~ g", table).table)


def test_a_pickled_fit_still_knows_that_it_has_no_errors():
    model = lw.regress("y ~ x + g", draw(), method="ridge", penalty=5)
    copy = pickle.loads(pickle.dumps(model))
    assert_frame_equal(copy.slopes(), model.slopes())
    assert repr(copy) == repr(model)

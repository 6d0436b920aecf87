"""Linear and locally weighted regression on the Boston housing table."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import KFold, ShuffleSplit

import leastwise as lw
from leastwise import experiments
from leastwise.plots import style
from studies.housing.local import local_regression, weighted_least_squares
from studies.page import Page, command, listed, num, rising, with_values

TABLE = Path(__file__).parents[2] / "examples" / "boston.csv"
MEANINGS = {
    "CRIM": "crimes per person",
    "ZN": "% of residential land zoned for large lots",
    "INDUS": "% of land in non-retail business",
    "CHAS": "1 if the tract borders the Charles River",
    "NOX": "nitrogen oxides, parts per 10 million",
    "RM": "mean rooms per dwelling",
    "AGE": "% of owner-occupied homes built before 1940",
    "DIS": "weighted distance to five employment centres",
    "RAD": "index of access to radial highways",
    "TAX": "property tax per 10,000 dollars",
    "PTRATIO": "pupils per teacher",
    "B": "see the note above",
    "LSTAT": '% of people classed as "lower status"',
    "MEDV": "median home value, thousands of dollars",
}
RESAMPLES = 500


def study(data: Path | None, seed: int) -> Page:
    table = pl.read_csv(TABLE, infer_schema_length=None).cast(pl.Float64)
    X, y = table.drop("MEDV"), table["MEDV"].to_numpy()
    folds = KFold(5, shuffle=True, random_state=seed)
    page = Page("House prices in Boston")
    page.say(f"""
        The table is from Harrison and Rubinfeld (1978), by way of the R package MASS, and is
        shipped as `examples/boston.csv`. {command("housing", None, seed)}

        **A note on `B`.** This column is a function of the share of Black residents, built on the
        original study's racial assumption about prices. It is kept so that the numbers can be
        compared with other work on this table. Nothing here supports that assumption, or is a basis
        for claims about housing or people.
    """)
    describe(page, table)
    weights(page, X, y, seed)
    unseen_tracts(page, X, y, seed)
    significance(page, X, y, folds)
    weighted_least_squares(page, X, y, seed)
    local_regression(page, X, y, folds)
    return page


def describe(page: Page, table: pl.DataFrame) -> None:
    y = table["MEDV"].to_numpy()
    links = {column.name: np.corrcoef(column, y)[0, 1] for column in table}
    page.section("(a) The data")
    page.say(f"""
        There are {len(table)} census tracts, {table.width - 1} features and the target `MEDV`, with
        {sum(table.null_count().row(0)) or "no"} missing values.
    """)
    page.table(
        ["Column", "Meaning", "Mean", "SD", "Least", "Most", "Correlation with `MEDV`"],
        [
            [
                f"`{c.name}`",
                MEANINGS[c.name],
                c.mean(),
                c.std(),
                num(c.min()).removesuffix(".00"),
                num(c.max()).removesuffix(".00"),
                two(links[c.name]),
            ]
            for c in table
        ],
        labels=2,
    )
    figure, panels = style.new_figure(table.width - 1, 5, (2.05, 2.0), sharey=True)
    bends = {}
    for panel, column in zip(panels, table.drop("MEDV"), strict=True):
        x = column.to_numpy()[:, None]
        line, curve = lw.LeastSquares().fit(x, y), lw.Ridge(features=lw.Splines()).fit(x, y)
        bends[f"`{column.name}`"] = curve.score(x, y) - line.score(x, y)
        grid = np.linspace(x.min(), x.max(), 100)[:, None]
        (tracts,) = panel.plot(x, y, ".", color=style.POINTS, markersize=2.5, alpha=0.7)
        (straight,) = panel.plot(grid, line.predict(grid), color=style.BLUE)
        panel.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
        style.label(panel, column.name, y="MEDV" * (panel in panels[::5]))
    panels[0].set_ylim(0, 1.05 * y.max())
    style.legend(figure, {"tracts": tracts, "least-squares line on this feature alone": straight})
    page.figure("features", figure, "Each feature against the price")
    strongest = rising({name: -abs(link) for name, link in links.items() if name != "MEDV"})[:3]
    page.say(f"""
        The strongest straight-line links with price are
        {listed(f"`{name}` ({two(links[name])})" for name in strongest)}. A line misses the most
        for {listed(rising(bends)[:-4:-1])}, where a
        spline adds up to {max(bends.values()):.2f} to R². The value {y.max():g} is the highest, and
        {np.sum(y == y.max())} tracts have exactly that: the prices were capped, so those are only
        lower bounds.
    """)


def weights(page: Page, X: pl.DataFrame, y: np.ndarray, seed: int) -> None:
    table = lw.LeastSquares().fit(X, y).summary().table
    page.section("(b) Linear regression")
    page.say("""
        Least squares with an intercept, on all the tracts. A weight is in thousands of dollars per
        unit of its feature. The intervals use standard errors that allow uneven noise (HC3).
    """)
    page.table(
        ["Term", "Weight", "95% interval", "t"],
        [
            [
                f"`{r['term']}`",
                r["estimate"],
                f"{num(r['lower'])} to {num(r['upper'])}",
                two(r["t"]),
            ]
            for r in table.iter_rows(named=True)
        ],
    )
    row, industry = table.filter(term="INDUS").row(0, named=True), X.select("INDUS")

    def slope(values: Any) -> float:
        return lw.LeastSquares().fit(industry, values).coef_[0]

    borrowed = {
        f"`{term}`": weight * slope(X[term])
        for term, weight in table[1:].select("term", "estimate").iter_rows()
        if term != "INDUS"
    }
    largest = rising({term: -abs(value) for term, value in borrowed.items()})[:4]
    draws = np.random.default_rng(seed).integers(len(y), size=(RESAMPLES, len(y)))
    signs = [lw.LeastSquares().fit(X[d], y[d]).coef_[X.get_column_index("INDUS")] for d in draws]
    flips = np.mean(np.sign(signs) != np.sign(row["estimate"]))
    direction, alone = "higher" if row["estimate"] > 0 else "lower", slope(y)
    page.say(f"""
        **What the sign of `INDUS` means.** Its weight is {num(row["estimate"])}. Of two tracts that
        agree in *every other feature*, the one with a percentage point more industry is priced
        {abs(1000 * row["estimate"]):.0f} dollars {direction}. It does not mean:
    """)
    page.points(
        f"""**That industrial tracts have {direction} prices.** That is a different question, which
        a line on `INDUS` alone answers with a slope of {num(alone)}. The gap,
        {num(sum(borrowed.values()))}, is exactly the sum of each other feature's weight times its
        own slope on `INDUS`. The largest parts come from
        {with_values({term: borrowed[term] for term in largest})}. The other features explain
        {1 - 1 / row["vif"]:.0%} of the variance of `INDUS`, and the weight rests on what is
        left.""",
        f"""**That the sign is certain.** The interval
        {"includes" if row["lower"] < 0 < row["upper"] else "excludes"} zero
        (p = {row["p_value"]:.2f}), and the sign flips in {flips:.0%} of {RESAMPLES} bootstrap
        resamples.""",
        """**That building a factory would change prices by this much.** The tracts were observed,
        not experimented on, and a factory would not leave the air or the taxes as they were.""",
    )


def unseen_tracts(page: Page, X: pl.DataFrame, y: np.ndarray, seed: int) -> None:
    splits = list(ShuffleSplit(RESAMPLES, test_size=0.2, random_state=seed).split(y))
    predictions = [lw.LeastSquares().fit(X[a], y[a]).predict(X[b]) for a, b in splits]
    scores = pl.DataFrame(
        [lw.metrics.scores(y[b], p) for (_, b), p in zip(splits, predictions, strict=True)]
    )
    train, test = splits[0]
    baseline = lw.metrics.scores(y[test], np.full(len(test), y[train].mean()))
    squares = np.sort((y[test] - predictions[0]) ** 2)

    page.section("(c) Error on unseen tracts")
    page.say(f"A seeded random split trains on {len(train)} tracts and tests on {len(test)}.")
    page.table(
        ["Metric", "Least squares", "Training mean", f"Middle 90% of {RESAMPLES} splits"],
        [
            [
                name,
                scores[key][0],
                baseline[key],
                " to ".join(map(num, np.quantile(scores[key], [0.05, 0.95]))),
            ]
            for key, name in {"mse": "MSE", "mae": "MAE", "r2": "R²"}.items()
        ],
    )
    page.points(
        f"""**MSE** is what the fit minimises, but it is in squared units and a few tracts can
        decide it: the worst five make up {squares[-5:].sum() / squares.sum():.0%} of it here.""",
        f"""**MAE** is in the units of price and gives a large miss no extra weight. It says that a
        prediction is off by about {round(1000 * scores["mae"][0], -2):,.0f} dollars on average.""",
        f"""**R²** has no units, and says whether the model was worth fitting: it removes
        {scores["r2"][0]:.0%} of the squared error of the best constant.""",
    )
    page.say(f"""
        The last column shows how much one split is worth. This one has a higher MSE than
        {(scores["mse"] < scores["mse"][0]).mean():.0%} of the splits, by the luck of the draw
        alone. So the comparisons below use cross-validation, with the same folds for every model.
    """)


def significance(page: Page, X: pl.DataFrame, y: np.ndarray, folds: KFold) -> None:
    def held_out_mse(columns: pl.DataFrame) -> float:
        predicted = np.empty(len(y))
        for train, test in folds.split(y):
            predicted[test] = lw.LeastSquares().fit(columns[train], y[train]).predict(columns[test])
        return lw.metrics.mse(y, predicted)

    whole = held_out_mse(X)
    losses = [held_out_mse(X.drop(name)) - whole for name in X.columns]
    table = lw.LeastSquares().fit(X, y).summary().table[1:].with_columns(loss=pl.Series(losses))
    table = table.sort("loss", descending=True)
    page.section("(d) Which features matter most")
    page.say("""
        Raw weights cannot be compared, since each has its own unit. Three measures can: the
        *effect*, in standard deviations of price per standard deviation of the feature; t, the
        weight over its standard error; and the rise in cross-validated MSE when the model is
        refitted without the feature.
    """)
    measures = {
        "standardized_effect": "Effect",
        "t": "t",
        "loss": "Rise in held-out MSE",
    }
    page.table(
        ["Feature", *measures.values(), "Variance inflation"],
        [
            [f"`{row['term']}`", *(two(row[key]) for key in measures), f"{row['vif']:.1f}"]
            for row in table.iter_rows(named=True)
        ],
    )
    tops = {
        key: [f"`{t}`" for t in table.sort(pl.col(key).abs(), descending=True)["term"][:4]]
        for key in measures
    }
    agreed = [term for term in tops["loss"] if all(term in top for top in tops.values())]
    idle = table.filter(pl.col("p_value") > 0.05)["term"]
    tangled = table.sort("vif", descending=True)["term"][:2]
    page.say(f"""
        For prediction the leaders are {listed(tops["loss"])}, in that order. By effect they are
        {listed(tops["standardized_effect"])}, and by t, {listed(tops["t"])}. **In the top four by
        all three measures: {listed(agreed)}.** The weights of {listed(f"`{t}`" for t in idle)}
        cannot be told from zero at the 5% level.

        The measures ask different questions. A feature can have a large effect and still be easy
        to drop, if another can stand in for it. Variance inflation measures that overlap, and is
        highest for `{tangled[0]}` and `{tangled[1]}`, whose correlation is
        {two(np.corrcoef(X[tangled[0]], X[tangled[1]])[0, 1])}. Neighbouring tracts also tend to be
        alike, which t ignores, so read its size as generous.
    """)
    found = experiments.tuning_curves(lw.Lasso(), X, y, values=np.geomspace(3, 7000, 60), cv=folds)
    assert found.coefficients is not None
    alive = found.coefficients.filter(pl.col("coefficient") != 0)
    last = alive.group_by("term").agg(pl.col("value").max()).sort("value", "term", descending=True)
    page.say(f"""
        LASSO gives a fourth view. As its penalty grows, the last features to be dropped are
        {listed(f"`{term}`" for term in last["term"][:3])}.
    """)
    page.figure("lasso", found.plot(), "LASSO's error and coefficients against its penalty")


def two(value: float) -> str:
    return f"{round(value, 2) + 0:.2f}".replace("-", "−")

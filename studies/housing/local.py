"""Parts (e) and (f): weighted least squares, and local regression built on it."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.model_selection import KFold

import leastwise as lw
from leastwise import experiments
from leastwise.plots import style
from studies.page import Page, num, rising

PENALTY = 1e-5
TEXTBOOK: dict[str, Any] = {"fit_intercept": False, "standardize": False}


def weighted_least_squares(page: Page, X: pl.DataFrame, y: np.ndarray, seed: int) -> None:
    page.section("(e) Weighted least squares")
    page.say(r"""
        Give row $i$ a weight $a_i > 0$, and let $A$ be the diagonal matrix of the weights. The rows
        of $X$ are the $x_i^\top$, each with a 1 for the intercept. The loss is
    """)
    page.formula(r"""
        L(w) = \frac{1}{2} \sum_i a_i (y_i - x_i^\top w)^2 + \frac{\lambda}{2} w^\top w
        = \frac{1}{2} (y - X w)^\top A (y - X w) + \frac{\lambda}{2} w^\top w .
    """)
    page.say("Multiply out, use the symmetry of $A$, and set the gradient to zero:")
    page.formula(r"""
        L(w) = \frac{1}{2} y^\top A y - w^\top X^\top A y
        + \frac{1}{2} w^\top (X^\top A X + \lambda I) w ,
    """)
    page.formula(r"""
        \nabla L = (X^\top A X + \lambda I) w - X^\top A y = 0
        \quad \Longrightarrow \quad w^\ast = (X^\top A X + \lambda I)^{-1} X^\top A y .
    """)
    design, a = with_ones(X), np.random.default_rng(seed).uniform(0.1, 2, len(y))
    gram = design.T * a @ design + PENALTY * np.eye(design.shape[1])
    formula = np.linalg.solve(gram, design.T * a @ y)
    library = lw.Ridge(PENALTY, **TEXTBOOK).fit(design, y, sample_weight=a).coef_
    gap = max(np.abs(library / formula - 1).max(), 1e-16)
    page.say(rf"""
        The Hessian is $X^\top A X + \lambda I$. For any $v \ne 0$ it gives
        $\sum_i a_i (x_i^\top v)^2 + \lambda v^\top v$, which is positive if $\lambda > 0$ or the
        columns of $X$ are independent. So $w^\ast$ is the only minimum. With $\lambda = 0$ this is
        ordinary least squares after multiplying each row by $\sqrt{{a_i}}$. As a check, with random
        weights on this table the formula and `lw.Ridge` agree to {int(-np.log10(gap))} digits in
        every coefficient.
    """)


def local_regression(page: Page, X: pl.DataFrame, y: np.ndarray, folds: KFold) -> None:
    design = with_ones(X)

    def losses(model: Any, inputs: Any, bandwidths: Any) -> pl.DataFrame:
        return experiments.tuning_curves(model, inputs, y, values=bandwidths, cv=folds).table

    textbook = lw.LocalRegression(penalty=PENALTY, **TEXTBOOK)
    asked = losses(textbook, design, np.geomspace(10, 1000, 41))
    wide = losses(textbook, design, np.geomspace(1e-2, 1e5, 57))
    scaled = losses(lw.LocalRegression(penalty=PENALTY), X, np.geomspace(0.5, 30, 25))
    best, scaled_best = (t.filter("best").row(0, named=True) for t in (asked, scaled))

    # Both limits, and the number of tracts that count, worked out directly on the same folds.
    linear, nearest, distances = np.empty(len(y)), np.empty(len(y)), []
    for train, test in folds.split(y):
        ridge = lw.Ridge(PENALTY * len(train), **TEXTBOOK).fit(design[train], y[train])
        linear[test] = ridge.predict(design[test])
        distances.append(cdist(design[test], design[train], "sqeuclidean"))
        j = train[distances[-1].argmin(axis=1)]
        nearest[test] = y[j] * np.sum(design[test] * design[j], axis=1)
        nearest[test] /= np.sum(design[j] ** 2, axis=1) + PENALTY
    limits = {"nearest tract": lw.metrics.mse(y, nearest), "linear": lw.metrics.mse(y, linear)}

    def neighbours(bandwidth: float) -> np.ndarray:
        shares = (softmax(-d / (2 * bandwidth**2), axis=1) for d in distances)
        return np.concatenate([1 / np.sum(a**2, axis=1) for a in shares])

    page.section("(f) Locally weighted regression")
    page.say("For each query $x$, solve part (e) afresh with weights that favour nearby tracts:")
    page.formula(r"""
        a_i = \frac{\exp(-\lVert x - x_i \rVert^2 / 2 \tau^2)}
        {\sum_j \exp(-\lVert x - x_j \rVert^2 / 2 \tau^2)}, \qquad \hat y = x^\top w^\ast .
    """)
    page.say(rf"""
        The features are unscaled, λ = {PENALTY:.5f}, and the loss is the MSE over
        {folds.n_splits} shuffled folds. *Tracts that count* is the median of $1 / \sum_i a_i^2$
        over the queries; each local fit has {design.shape[1]} coefficients to find from them.
    """)
    shown = pl.concat([asked[::5], asked.filter("best")]).unique("value").sort("value")
    page.table(
        ["τ", "Held-out MSE", "Standard error", "Training MSE", "Tracts that count"],
        [
            [
                f"**{num(row['value'])}**" if row["best"] else row["value"],
                *(row[key] for key in ("test_error", "test_std_error", "train_error")),
                np.median(neighbours(row["value"])),
            ]
            for row in shown.iter_rows(named=True)
        ],
    )
    page.figure("local", bandwidth_figure(asked, wide, limits), "Loss against the bandwidth")
    peak = wide.sort("test_error").row(-1, named=True)
    close = asked.filter(pl.col("test_error") <= best["test_error"] + best["test_std_error"])
    page.say(f"""
        The least loss from 10 to 1000 is {num(best["test_error"])}, at τ = {num(best["value"])}.
        Bandwidths from {num(close["value"][0])} to {num(close["value"][-1])} are within one
        standard error of it. A narrower kernel leaves too few tracts for each fit (variance); a
        wider one forces one plane on tracts that differ (bias).
    """)
    page.points(
        rf"""**As $\tau \to \infty$** every weight tends to $1/n$, and the fit becomes one global
        ridge regression with the tiny penalty $n \lambda$. The loss levels off: it is
        {num(wide["test_error"][-1], 4)} at τ = {num(wide["value"][-1])}, and that ridge model
        scores {num(limits["linear"], 4)}.""",
        rf"""**As $\tau \to 0$** all the weight goes to the nearest tract $j$, and the prediction
        tends to $y_j x^\top x_j / (x_j^\top x_j + \lambda)$: nearly that tract's own price. The
        training error vanishes, but the held-out loss stays finite. It is
        {num(wide["test_error"][0], 4)} at τ = {wide["value"][0]:g}, and the nearest-tract formula
        scores {num(limits["nearest tract"], 4)}. (Computed naively, every exponential would
        underflow to zero; subtracting the largest exponent first avoids that.)""",
        f"""**The worst loss** in the right-hand panel is {num(peak["test_error"])}, at
        τ = {num(peak["value"], 2)}, where {num(np.median(neighbours(peak["value"])), 2)} tracts
        count in the median query. A plane through fewer points than it has coefficients
        can tilt wildly.""",
    )
    variances = {column.name: np.var(column.to_numpy()) for column in X}
    loudest = rising(variances)[:-3:-1]
    page.say("Against linear regression, it has two advantages:")
    page.points(
        f"""**It follows curves and interactions without being told their form.** Its best loss is
        {num(best["test_error"])}, against {num(limits["linear"])}. Choosing τ on the same folds
        flatters it a little.""",
        """**A bad region does only local harm.** A strange tract, or the cap on prices, tilts the
        fits near it and leaves the others alone. One number, τ, moves the model all the way from
        nearest neighbour to linear.""",
    )
    page.say("And two drawbacks:")
    page.points(
        f"""**There is no compact model.** It keeps all {len(y)} rows and solves a new system for
        every query, at a cost of order $n d^2 + d^3$ for $d$ coefficients, where a linear model
        needs $d$ multiplications. Nor is there one table of weights to read.""",
        f"""**It depends on what "near" means, and on having neighbours.** Unscaled,
        `{loudest[0]}` and `{loudest[1]}` make up
        {sum(variances[name] for name in loudest) / sum(variances.values()):.0%} of the mean squared
        distance, purely through their units. With leastwise's default, standardised features, the
        best loss is {num(scaled_best["test_error"])}, at τ = {num(scaled_best["value"])}. And at
        τ = {num(best["value"])}, {np.mean(neighbours(best["value"]) < design.shape[1]):.0%} of the
        queries have fewer tracts that count than coefficients.""",
    )


def bandwidth_figure(asked: pl.DataFrame, wide: pl.DataFrame, limits: dict[str, float]) -> Figure:
    figure, (near, far) = style.new_figure(2, size=(4.9, 3.6))
    look = style.METHOD_LOOKS["local"]
    entries: dict[str, Any] = {}
    for axes, table in ((near, asked), (far, wide)):
        x, loss = table["value"], table["test_error"]
        (entries["held out"],) = axes.plot(x, loss, color=look.colour, linewidth=2.2)
        line: dict[str, Any] = style.METHOD_LOOKS["least-squares"].line() | {
            "linewidth": 1,
            "linestyle": "--",
        }
        entries["limit as τ → ∞"] = axes.axhline(limits["linear"], **line)
        style.log_scale(axes, "x")
    margin = asked["test_std_error"]
    entries["± one standard error"] = near.fill_between(
        asked["value"], asked["test_error"] - margin, asked["test_error"] + margin, **look.band()
    )
    (entries["training"],) = near.plot(asked["value"], asked["train_error"], color=style.POINTS)
    entries["limit as τ → 0"] = far.axhline(limits["nearest tract"], color=style.INK, ls=":", lw=1)
    near.set_ylim(bottom=0)
    style.log_scale(far, "y")
    style.label(near, "From 10 to 1000", "Bandwidth τ", "MSE")
    style.label(far, "Out to both limits", "Bandwidth τ", "MSE")
    style.legend(figure, entries)
    return figure


def with_ones(X: pl.DataFrame) -> np.ndarray:
    return np.column_stack([np.ones(len(X)), X.to_numpy()])

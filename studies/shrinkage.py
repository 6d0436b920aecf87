"""Why a biased estimate of a mean can beat the sample mean."""

from pathlib import Path
from typing import Any

import numpy as np

import leastwise as lw
from leastwise import experiments
from leastwise.plots import style
from studies.page import Page, command, num

MEAN, VARIANCE, ROWS = 1.0, 9.0, 10
TRIALS = 100_000
PLAIN_ERROR = VARIANCE / ROWS
BEST_PENALTY = PLAIN_ERROR / MEAN**2


def study(data: Path | None, seed: int) -> Page:
    page = Page("Shrinking a mean")
    page.say(rf"""
        The smallest regression has no inputs: estimate $\mu$ from $n$ independent samples
        $y_1, \dots, y_n$ with mean $\mu$ and variance $\sigma^2$. It already holds the whole trade
        between bias and variance that ridge regression makes. {command("shrinkage", None, seed)}
    """)
    derive(page, seed)
    trade_off(page, seed)
    unknown_mean(page, seed)
    return page


def derive(page: Page, seed: int) -> None:
    page.section("The sample mean is a least-squares fit")
    page.say("Fit a constant $m$ by its mean squared error, and set the slope to zero:")
    page.formula(r"""
        \frac{d}{dm} \frac{1}{n} \sum_{i=1}^n (y_i - m)^2 = 2 (m - \bar y) = 0
        \quad \Longrightarrow \quad m = \bar y = \frac{1}{n} \sum_{i=1}^n y_i .
    """)
    page.say(r"""
        The second derivative is 2, so this is the only minimum. Expectations add, and so do the
        variances of independent samples:
    """)
    page.formula(r"""
        \mathrm{E}[\bar y] = \frac{n \mu}{n} = \mu, \qquad
        \mathrm{Var}[\bar y] = \frac{n \sigma^2}{n^2} = \frac{\sigma^2}{n} .
    """)
    page.say("The sample mean has no bias, so all of its error is variance.")

    page.section("The regularised mean")
    page.say(r"Now charge $\lambda m^2$ for the size of the estimate, with $\lambda \ge 0$:")
    page.formula(r"""
        \frac{d}{dm} \left[ \frac{1}{n} \sum_{i=1}^n (y_i - m)^2 + \lambda m^2 \right]
        = 2 (m - \bar y) + 2 \lambda m = 0
        \quad \Longrightarrow \quad m_\lambda = \frac{\bar y}{1 + \lambda} .
    """)
    page.say(r"""
        This is $\bar y$ times a constant, which scales its expectation once and its variance twice:
    """)
    page.formula(r"""
        \mathrm{bias} = \frac{\mu}{1 + \lambda} - \mu = -\frac{\lambda \mu}{1 + \lambda}, \qquad
        \mathrm{Var}[m_\lambda] = \frac{\sigma^2}{n (1 + \lambda)^2} .
    """)
    page.say(r"""
        Write $m_\lambda - \mu$ as the bias plus a deviation of mean zero. The cross term vanishes
        in expectation, which leaves
    """)
    page.formula(r"""
        R(\lambda) = \mathrm{E}[(m_\lambda - \mu)^2]
        = \left( \frac{\lambda \mu}{1 + \lambda} \right)^2 + \frac{\sigma^2}{n (1 + \lambda)^2} .
    """)
    y = np.random.default_rng(seed).normal(MEAN, VARIANCE**0.5, ROWS)
    ridge = lw.Ridge(ROWS * BEST_PENALTY, fit_intercept=False, standardize=False)
    ridge.fit(np.ones((ROWS, 1)), y)
    page.say(rf"""
        Predicting a new sample instead of $\mu$ adds $\sigma^2$ to this, whatever $\lambda$ is.

        The estimate is ridge regression on a column of ones. `lw.Ridge` penalises a sum of squares
        rather than a mean, so its penalty is $n \lambda$. On one sample with mean
        {num(y.mean(), 6)} and $\lambda = {BEST_PENALTY:g}$, it gives {num(ridge.coef_[0], 6)}, and
        the formula gives {num(y.mean() / (1 + BEST_PENALTY), 6)}.
    """)


def trade_off(page: Page, seed: int) -> None:
    found = experiments.regularised_mean(MEAN, VARIANCE, ROWS, trials=TRIALS, seed=seed)
    table = found.table
    plain, best = table.row(0, named=True), table.filter("best").row(0, named=True)
    gaps = (table["simulated_expected_error"] - table["expected_error"]).abs()

    page.section("The best penalty")
    page.say(rf"""
        Take $\mu = {MEAN:g}$, $\sigma^2 = {VARIANCE:g}$ and $n = {ROWS}$. The lines are the
        formulas. The dots come from {TRIALS:,} simulated samples, and their expected error is never
        more than {num((gaps / table["simulated_std_error"]).max(), 2)} standard errors from the
        line.
    """)
    page.figure("trade-off", found.plot(), "Expected error, squared bias and variance against λ")
    columns = "squared_bias", "variance", "expected_error", "simulated_expected_error"
    page.table(
        ["λ", "Squared bias", "Variance", "Expected error", "Simulated error"],
        [
            [f"{row['penalty']:g}", *(row[column] for column in columns)]
            for row in table[[0, 4, 12, 24, 60]].iter_rows(named=True)
        ],
    )
    page.say("The slope of the error has a single sign change:")
    page.formula(r"""
        R'(\lambda) = \frac{2 (\lambda \mu^2 - \sigma^2 / n)}{(1 + \lambda)^3},
        \qquad \lambda^\ast = \frac{\sigma^2}{n \mu^2},
        \qquad R(\lambda^\ast) = \frac{\sigma^2 / n}{1 + \lambda^\ast} .
    """)
    page.points(
        rf"""**The minimum is at $\lambda = {best["penalty"]:g}$.** There the error is
        {num(best["expected_error"])}, against {num(plain["expected_error"])} for the sample mean:
        {1 - best["expected_error"] / plain["expected_error"]:.0%} less. Accepting
        {num(best["squared_bias"])} of squared bias removes
        {num(plain["variance"] - best["variance"])} of variance.""",
        r"""**A little shrinkage always helps.** Near zero the variance falls in proportion to
        $\lambda$, while the squared bias grows only as $\lambda^2$. So $R'(0) = -2 \sigma^2 / n$ is
        negative for every $\mu$.""",
        r"""**The best penalty is a ratio of noise to signal:** the variance of $\bar y$ over
        $\mu^2$. More samples, less noise or a mean farther from zero all call for less of it.""",
        rf"""**The minimum is where the slopes cancel,** which in general is not where the two
        curves cross. They cross at $\lambda = {num(BEST_PENALTY**0.5)}$, the square root of
        $\lambda^\ast$.""",
        rf"""**Too much shrinkage ends at zero.** As $\lambda \to \infty$ the variance vanishes and
        the error rises to $\mu^2 = {MEAN**2:g}$.""",
    )


def unknown_mean(page: Page, seed: int) -> None:
    means = np.linspace(0, 5, 51)
    noise = np.random.default_rng(seed).normal(0, PLAIN_ERROR**0.5, TRIALS)

    def plug_in_error(mean: float) -> float:
        sample_means = mean + noise
        return float(np.mean((sample_means / (1 + PLAIN_ERROR / sample_means**2) - mean) ** 2))

    fixed = [
        experiments.regularised_mean(mean, VARIANCE, ROWS, penalties=BEST_PENALTY, trials=2).table
        for mean in means
    ]
    curves: dict[str, Any] = {
        "sample mean": np.full(len(means), PLAIN_ERROR),
        f"λ fixed at {BEST_PENALTY:g}": [table["expected_error"].item() for table in fixed],
        "λ estimated from the sample": [plug_in_error(mean) for mean in means],
        "best λ, which needs μ": PLAIN_ERROR * means**2 / (PLAIN_ERROR + means**2),
    }
    figure, (axes,) = style.new_figure(size=(6.8, 4.0))
    lines = {
        name: axes.plot(means, curves[name], **look.line())[0]
        for name, look in style.looks(curves).items()
    }
    axes.set_ylim(0, 2 * PLAIN_ERROR)
    style.label(axes, "Shrinkage is a bet that μ is small", "True mean μ", "Expected squared error")
    style.legend(figure, lines, ncols=2)

    estimated = np.array(curves["λ estimated from the sample"])
    page.section("The catch")
    page.say(rf"""
        The best penalty depends on $\mu$, the very thing being estimated. A fixed $\lambda$ beats
        the sample mean only while $\mu^2 < (1 + 2 / \lambda) \sigma^2 / n$: for
        $\lambda = {BEST_PENALTY:g}$, while $\mu$ is within
        {num(((1 + 2 / BEST_PENALTY) * PLAIN_ERROR) ** 0.5)} of zero. Beyond that its error grows
        without limit.

        Putting $\bar y$ in place of $\mu$ in $\lambda^\ast$ bounds the loss, but is no free gain.
        For normal samples its simulated error is {num(plug_in_error(MEAN))} at $\mu = {MEAN:g}$.
        Its worst in the figure is {num(estimated.max())}, at
        $\mu = {means[estimated.argmax()]:.1f}$, where the sample mean has {num(PLAIN_ERROR)}.
        Tuning a ridge penalty on the training data pays the same kind of price.
    """)
    page.figure("unknown-mean", figure, "Expected error against the true mean, for four estimates")

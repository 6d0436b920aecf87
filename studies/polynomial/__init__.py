"""Five methods in their textbook form, on noisy samples of a known quintic."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import leastwise as lw
from leastwise import experiments
from studies.course import CREDIT
from studies.page import Page, command, listed, num, rising, with_values
from studies.polynomial.figures import fits_figure, subsets_figure
from studies.polynomial.samples import NOISE_VARIANCE, SHARES, TRIALS, Samples, load, methods

MAGNITUDE = 5.0


def study(data: Path | None, seed: int) -> Page:
    samples = load(data, seed)
    page = Page("Five ways to fit a polynomial")
    source = f"The data are {CREDIT}." if data else "The samples are drawn for this run."
    page.say(rf"""
        We have {len(samples.y)} samples of a quintic, with normal noise of variance
        $\sigma^2 = {NOISE_VARIANCE:g}$. The true curve is known, so the error of a fit is its mean
        squared distance (MSE) from that curve at {len(samples.grid)} points: a perfect fit scores
        0. {source} {command("polynomial", data, seed)}

        Every method predicts $\phi(x)^\top \theta$ with $\phi(x) = (1, x, \dots, x^d)$, in its
        textbook form: the powers are not scaled, and the constant is penalised like any other term.
        The residuals are $r_i = y_i - \phi(x_i)^\top \theta$.
    """)
    page.table(
        ["Method", "Estimate", "Tuning"],
        [
            ["least-squares", r"minimises $\sum r_i^2$", "none"],
            ["ridge", r"minimises $\sum r_i^2 + \lambda \sum \theta_j^2$", "λ by 5-fold CV"],
            [
                "lasso",
                r"minimises $\sum r_i^2 + \lambda \sum \lvert \theta_j \rvert$",
                "λ by 5-fold CV",
            ],
            ["robust", r"minimises $\sum \lvert r_i \rvert$", "none"],
            [
                "bayesian",
                r"posterior mean for the prior $\theta \sim N(0, \alpha I)$",
                "α by marginal likelihood; σ² known",
            ],
        ],
        labels=3,
    )
    page.say("""
        Tuning sees only the samples being fitted, and is repeated for every fit below. The Bayesian
        model alone is told the noise variance, which is an advantage when samples are few.
    """)
    quintics = samples.bias_variance(methods(5), seed)
    all_samples(page, samples, quintics)
    fewer_samples(page, samples, seed)
    outliers(page, samples, seed)
    degree_ten(page, samples, quintics, seed)
    return page


def all_samples(page: Page, samples: Samples, repeated: dict[str, dict[str, float]]) -> None:
    models = samples.fit()
    errors = {name: samples.error(model) for name, model in models.items()}
    page.section("(a) Quintic fits to all the samples")
    page.figure("fits", fits_figure(samples, models), "Each method's quintic over the samples")
    page.table(
        ["Method", "Chosen", "MSE", *power_names(5)],
        [
            ["truth", "", "", *fixed(samples.theta)],
            *([name, chosen(m), errors[name], *fixed(m.coef_)] for name, m in models.items()),
        ],
        labels=2,
    )
    bayesian = models["bayesian"]
    mean, band = bayesian.predict(samples.grid, return_std=True, noise=False)
    order, expected = rising(errors), {name: row["error"] for name, row in repeated.items()}
    odd = np.corrcoef(samples.X[:, 0] ** 3, samples.X[:, 0] ** 5)[0, 1]
    page.say(rf"""
        The closest fit is {order[0]} ({num(errors[order[0]])}) and the farthest is {order[-1]}
        ({num(errors[order[-1]])}), against a noise variance of {NOISE_VARIANCE:g} in each sample.
        A curve can be right while its coefficients are wrong: $x^3$ and $x^5$ have a correlation
        of {odd:.2f} in these samples, so one can stand in for the other.

        The Bayesian band is $\pm \sqrt{{\phi^\top \Sigma \phi}}$, where $\Sigma$ is the posterior
        covariance of $\theta$. It is the doubt about the *curve* and leaves out the noise, so it
        is not meant to hold the samples. The last panel magnifies it. Its half-width
        runs from {num(band.min(), 2)} to
        {num(band.max(), 2)} (at x = {num(samples.grid[band.argmax(), 0], 2)}), and it holds the
        true curve at {np.mean(np.abs(mean - samples.curve) <= band):.0%} of the points; over
        curves drawn from the prior it would hold 68%. The posterior mean is the ridge fit with
        $\lambda = \sigma^2 / \alpha$ = {num(bayesian.penalty_)}, so those two rows differ only in
        how they chose the penalty.

        One set of samples is one draw of the noise, which is thin ground for a ranking. Redrawing
        the noise {5 * TRIALS:,} times at the same inputs gives each method's expected error, and
        splits it into squared bias and variance:
    """)
    page.table(
        ["Method", "Squared bias", "Variance", "Expected MSE", "Standard error"],
        [
            [name, *fixed([row[k] for k in ("squared_bias", "variance", "error", "std_error")])]
            for name, row in repeated.items()
        ],
    )
    winner = rising(expected)[0]
    page.say(f"""
        On average the closest is {winner},
        {"as on these samples" if winner == order[0] else f"although {order[0]} won this draw"}.
        Least squares is unbiased, because the model is right; a penalty pays only if it removes
        more variance than it adds in squared bias. Robust regression has
        {num(repeated["robust"]["variance"] / repeated["least-squares"]["variance"])} times the
        variance of least squares. That is its price under normal noise, and it tends to
        π/2 ≈ {np.pi / 2:.2f} in large samples.
    """)


def fewer_samples(page: Page, samples: Samples, seed: int) -> None:
    options: dict[str, Any] = {
        "sizes": [*SHARES, 1.0],
        "trials": TRIALS,
        "test": samples.test,
        "seed": seed,
    }
    found = experiments.learning_curve(methods(5), samples.X, samples.y, **options)
    sizes = found.table["size"].unique().sort().to_list()

    def at(size: int, column: str) -> dict[str, float]:
        return dict(found.table.filter(size=size).select("method", column).iter_rows())

    page.section("(b) Fewer samples")
    page.say("""
        Each row fits a random subset. The bold curve belongs to the samples shown, and the faint
        ones to other subsets of the same size: the wider they fan out, the higher the variance.
    """)
    page.figure("subsets", subsets_figure(samples, sizes[:-1], seed), "Fits to random subsets")
    page.say(f"Over {TRIALS} subsets of each size, the median MSE (and the mean) is:")
    page.table(
        ["Method", *(f"{size} samples" for size in sizes)],
        [
            [name]
            + [
                f"{num(at(n, 'test_median')[name])} ({num(at(n, 'test_error')[name])})"
                for n in sizes
            ]
            for name in methods(5)
        ],
    )
    page.figure("learning", found.plot(), "Error against the number of samples")
    verdicts = []
    for size in sizes[:-1]:
        error, training = at(size, "test_median"), at(size, "train_error")
        best = rising(error)[0]
        overfit = {
            name: error[name] / error[best]
            for name in error
            if error[name] > 1.5 * error[best] and training[name] < training[best]
        }
        verdicts.append(f"**{size} samples.** Best: {best}. Overfit: {with_values(overfit, '×')}.")
    page.say("""
        Call a method *overfit* if it follows its own samples more closely than the best method
        does, yet its median error against the curve is over 1.5 times as large. That
        ratio is in brackets.
    """)
    page.points(*verdicts)
    small = sizes[1]
    skew = at(small, "test_error")["least-squares"] / at(small, "test_median")["least-squares"]
    page.say(f"""
        Least squares and robust regression have nothing to hold their six coefficients back. With
        six samples or fewer they pass through every one, noise and all; with fewer than six, many
        quintics do so, and leastwise returns the one of least norm. A penalty or a prior keeps the
        curve tame where there are no samples. That matters most when a subset misses an end of the
        range and the quintic must extrapolate. A few bad subsets can decide a mean:
        at {small} samples
        the mean error of least squares is {num(skew)} times its median.
    """)


def outliers(page: Page, samples: Samples, seed: int) -> None:
    count, shift = round(0.1 * len(samples.y)), MAGNITUDE * samples.y.std()
    rows = np.random.default_rng(seed).choice(len(samples.y), count, replace=False)

    def spoilt(rows: Any, by: float) -> Samples:
        return replace(samples, y=samples.y + by * np.isin(np.arange(len(samples.y)), rows))

    clean, models = samples.fit(), spoilt(rows, shift).fit()
    larger = spoilt(rows, 100 * shift).fit()
    options: dict[str, Any] = {
        "magnitude": MAGNITUDE,
        "direction": "up",
        "trials": TRIALS,
        "seed": seed,
    }
    found = experiments.outlier_sensitivity(
        methods(5), samples.X, samples.y, test=samples.test, **options
    )
    typical = dict(found.table.filter(share=0.1).select("method", "test_median").iter_rows())
    growth = {name: typical[name] / samples.error(clean[name]) for name in typical}

    page.section("(c) Outliers")
    page.say(f"""
        Add {num(shift)}, or {MAGNITUDE:g} standard deviations of y, to {count} random samples.
    """)
    figure = fits_figure(spoilt(rows, shift), models, marked=rows)
    page.figure("outliers", figure, "The fits after some targets are spoilt")
    page.table(
        ["MSE", "Clean", "These outliers", "100 times larger", f"Median of {TRIALS} placements"],
        [
            [name, *(samples.error(fits[name]) for fits in (clean, models, larger)), typical[name]]
            for name in models
        ],
    )
    resisting = {name: value for name, value in growth.items() if value < 5}
    others = {name: growth[name] for name in rising(growth) if name not in resisting}
    moved = np.abs(larger["robust"].predict(samples.grid) - models["robust"].predict(samples.grid))
    effect = (
        "does not move the robust fit at all"
        if moved.max() < 1e-9 * shift
        else f"moves the robust fit by up to {num(moved.max())}, since it had passed through one"
    )
    page.say(f"""
        In the median placement, the error grows less than fivefold for
        {with_values(resisting, "×", "no method")}. It grows more for
        {with_values(others, "×", "no method")}.

        The reason is the loss. Under a squared loss a sample pulls on the fit in proportion to its
        residual, so one wild sample can outvote the rest. Ridge, LASSO and the Bayesian model all
        keep that loss: they restrain the coefficients, and can blunt an outlier only by flattening
        the whole curve. Under an absolute loss every sample off the curve pulls equally hard, and
        only its side counts. Making these outliers 100 times larger {effect}.

        Nor can tuning be relied on to help. Cross-validation scores each penalty on targets that
        are themselves spoilt, so its choice may move either way: here ridge's λ goes from
        {num(clean["ridge"].penalty_)} to {num(models["ridge"].penalty_)}, and LASSO's from
        {num(clean["lasso"].penalty_)} to {num(models["lasso"].penalty_)}.
        The Bayesian model was told that σ² is
        {NOISE_VARIANCE:g}, so it must read the outliers as signal. Its σ²/α goes from
        {num(clean["bayesian"].penalty_)} to {num(models["bayesian"].penalty_)}, and its band takes
        no account of the misfit.
    """)
    page.figure("damage", found.plot(), "Error against the share of spoilt targets")

    leverage = clean["least-squares"].summary().rows["leverage"].to_numpy()
    alone = [
        samples.error(methods(5)["robust"].fit(samples.X, spoilt([row], shift).y))
        for row in range(len(leverage))
    ]
    worst = int(np.argmax(alone))
    page.say(f"""
        Robust regression has a weak spot: a sample with few neighbours to outvote it, that is, one
        of high leverage. Spoiling each sample alone gives a median MSE of {num(np.median(alone))}.
        The worst, at x = {num(samples.X[worst, 0])}, gives {num(alone[worst])}; its leverage is
        {leverage[worst]:.2f}, against a mean of {leverage.mean():.2f}. Such placements
        hardly show in the medians on the left, but count fully in the means on the right.
    """)


def degree_ten(
    page: Page, samples: Samples, quintics: dict[str, dict[str, float]], seed: int
) -> None:
    models = samples.fit(10)
    repeated = samples.bias_variance(methods(10), seed)
    scaled = samples.bias_variance(methods(10, textbook=False), seed)
    truth = np.pad(samples.theta, (0, 11 - len(samples.theta)))
    sizes = {name: np.linalg.norm(m.coef_) / np.linalg.norm(truth) for name, m in models.items()}

    inside = (samples.grid[:, 0] >= samples.X.min()) & (samples.grid[:, 0] <= samples.X.max())
    squares = [(model.predict(samples.grid) - samples.curve) ** 2 for model in models.values()]
    beyond = [errors[~inside].sum() / errors.sum() for errors in squares]

    page.section("(d) Degree 10")
    page.say("Five more powers add nothing true, so whatever a method does with them is noise.")
    page.figure("degree-10", fits_figure(samples, models), "Each method's fit of degree 10")
    columns = [fixed(coefs) for coefs in (truth, *(model.coef_ for model in models.values()))]
    page.table(
        ["Term", "truth", *models],
        [
            *zip(power_names(10), *columns, strict=True),
            ["**‖θ‖**", np.linalg.norm(truth), *(np.linalg.norm(m.coef_) for m in models.values())],
            ["**MSE**", "", *(samples.error(model) for model in models.values())],
            ["**MSE between the samples**", "", *(errors[inside].mean() for errors in squares)],
        ],
    )
    inflated = {name: size for name, size in sizes.items() if size > 3}
    zeros = [t for t, c in zip(power_names(10), models["lasso"].coef_, strict=True) if c == 0]
    page.say(f"""
        Overfitting shows as large coefficients of opposite signs, which cancel at the samples and
        stop cancelling away from them. ‖θ‖ is over three times its true size for
        {with_values(inflated, "×", "no method")}. LASSO, the one method that can remove a term,
        sets {listed(zeros, "no term")} to exactly zero.

        The samples run from x = {num(samples.X.min())} to {num(samples.X.max())}. The
        {np.mean(~inside):.0%} of the curve beyond them holds from {min(beyond):.0%} to
        {max(beyond):.0%} of each method's error. Which way a polynomial swings out there is mostly
        luck, so a method with wild coefficients can score well on one draw. The expected errors
        over redrawn noise are a fairer test:
    """)
    page.table(
        ["Expected MSE", "Degree 5", "Degree 10", "of which variance", "Degree 10, standardised"],
        [
            [
                name,
                quintics[name]["error"],
                row["error"],
                f"{row['variance'] / row['error']:.0%}",
                scaled[name]["error"],
            ]
            for name, row in repeated.items()
        ],
    )
    growth = {name: row["error"] / quintics[name]["error"] for name, row in repeated.items()}
    gains = {
        name: repeated[name]["error"] / scaled[name]["error"]
        for name in ("ridge", "lasso", "bayesian")
    }
    order = rising({name: row["error"] for name, row in repeated.items()})
    page.say(f"""
        The extra powers multiply the expected error by {num(min(growth.values()))} to
        {num(max(growth.values()))}. At degree 10 the order from worst to best is
        {listed(reversed(order))}.

        Small coefficients are no proof of a good fit, though. Here x¹⁰ reaches
        {num(np.abs(samples.grid).max() ** 10)}, so a tiny coefficient on it bends the ends of the
        curve and costs almost no penalty. The textbook penalty thus bears hardest on the low
        powers, which are the real ones. The last column uses leastwise's defaults, which free the
        constant and put every power on the same scale. That divides the expected error of
        {listed(f"{name} by {num(gain)}" for name, gain in gains.items())}.
    """)
    found = experiments.complexity(
        methods(5), samples.X, samples.y, degrees=range(1, 11), test=samples.test
    )
    best = dict(found.table.filter("best").select("method", "degree").iter_rows())
    page.figure("complexity", found.plot(), "Errors and coefficients against the degree")
    page.say(f"""
        The training error of least squares can only fall as the degree grows, so it cannot choose
        the degree. Against the true curve, the best degree on these samples is
        {listed(f"{degree} for {name}" for name, degree in best.items())}.
    """)


def chosen(model: Any) -> str:
    if isinstance(model, lw.BayesianRegression):
        return f"α = {num(model.prior_variance_)}"
    return f"λ = {num(model.penalty_)}" if hasattr(model, "penalty_") else ""


def fixed(values: Any) -> list[str]:
    return [f"{round(v, 2) + 0:.2f}".replace("-", "−") if v else "0" for v in values]


def power_names(degree: int) -> list[str]:
    raised = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
    return ["1", "x", *(f"x{str(power).translate(raised)}" for power in range(2, degree + 1))]

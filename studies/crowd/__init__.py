"""Counting the people in video frames from nine image features."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import leastwise as lw
from leastwise.plots import style
from studies.course import CREDIT
from studies.crowd.frames import CONTIGUOUS, MAPS, RAW, RICHEST, Frames, load
from studies.crowd.tuning import hyperparameters
from studies.page import Page, command, listed, num, rising

BLOCKS = 10


def linear_methods(features: Any) -> dict[str, Any]:
    return {
        "least-squares": lw.LeastSquares(features=features),
        "ridge": lw.Ridge(features=features, cv=CONTIGUOUS),
        "lasso": lw.Lasso(features=features, cv=CONTIGUOUS),
        "robust": lw.QuantileRegression(features=features),
        "bayesian": lw.BayesianRegression(features=features),
    }


def study(data: Path | None, seed: int) -> Page:
    frames = load(data)
    page = Page("Counting people in a crowd")
    likeness = np.median([lag_one(column) for column in frames.X.T])
    page.say(f"""
        Each video frame has {frames.X.shape[1]} image features and a count of the people in it.
        We train on {len(frames.y)} frames and test on {len(frames.test_y)} others. The data are
        {CREDIT}. {command("crowd", data, seed)}

        The rows are in time order. A feature's correlation with its value one frame earlier is
        typically {likeness:.3f}, and the count's is {lag_one(frames.y):.3f}. So parts (a) and (b)
        tune on five *contiguous* folds of the training set, and part (c) tests that decision. The
        Bayesian model uses its marginal likelihood. Every model has an intercept and standardised
        terms, as by default.
    """)
    raw_features(page, frames)
    feature_maps(page, frames)
    hyperparameters(page, frames, seed)
    return page


def raw_features(page: Page, frames: Frames) -> None:
    models = linear_methods(None) | {"local": lw.LocalRegression(cv=CONTIGUOUS)}
    counts = frames.test_y + frames.mean
    predicted = {
        name: model.fit(frames.X, frames.y).predict(frames.test_X) + frames.mean
        for name, model in models.items()
    }
    mse = {name: lw.metrics.mse(counts, values) for name, values in predicted.items()}
    mae = {name: lw.metrics.mae(counts, values) for name, values in predicted.items()}
    rounding = [lw.metrics.mse(counts, predicted[name].round()) - mse[name] for name in models]
    shifts = [lw.metrics.mae(counts, predicted[name].round()) - mae[name] for name in models]
    gaps = {name: np.abs(p - predicted["least-squares"]).max() for name, p in predicted.items()}
    twins = [name for name in ("ridge", "lasso", "bayesian", "local") if gaps[name] < 0.05]
    alike = f"""Tuning leaves {listed(twins)} within 0.05 people of least squares in every
        frame: a vanishing penalty, with a very wide kernel for a local fit, is least squares."""

    page.section("(a) The raw features")
    page.table(
        ["Method", "MAE", "MSE", "MAE, rounded", "MSE, rounded", "Exactly right", "Mean error"],
        [
            [
                name,
                *(f(counts, v) for v in (p, p.round()) for f in (lw.metrics.mae, lw.metrics.mse)),
                f"{np.mean(p.round() == counts.round()):.0%}",
                num(np.mean(p - counts), 2),
            ]
            for name, p in (predicted | {"mean": np.full(len(counts), frames.mean)}).items()
        ],
    )
    best = rising(mse)[0]
    rival = "least-squares" if best != "least-squares" else rising(mse)[1]
    errors = predicted[best] - counts
    gain, doubt = block_gain(predicted[rival] - counts, errors)
    page.say(f"""
        The least test MSE is that of {best}, which is off by {num(mae[best])} people in the
        average frame, in crowds of {counts.min():.0f} to {counts.max():.0f}. It leads {rival} by
        {num(gain, 2)} in MSE. The standard error of that lead, from {BLOCKS} blocks of consecutive
        frames, is {num(doubt, 2)}, so it is
        {"more than luck" if gain > 2 * doubt else "within what luck could give"}. LASSO keeps
        {np.count_nonzero(models["lasso"].coef_)} of the {frames.X.shape[1]} features. They overlap:
        one principal component holds {leading_share(frames.X):.0%} of their variance.
        {alike if twins else ""}

        The targets are counts less their training mean, {frames.mean:g}, which must be added back
        before rounding. Rounding changes the MSE by {num(min(rounding), 2)} to
        {num(max(rounding), 2)}; a rounding error spread evenly over ±½ would add
        1/12 ≈ {1 / 12:.3f}. It changes the MAE by {num(min(shifts), 2)} to {num(max(shifts), 2)}.
        Rounding repairs errors of under half a person, but scatters the larger ones, which are
        those that the MSE weighs most.
    """)
    page.figure("counts", counts_figure(counts, predicted, best), "Counts over the test frames")
    runs = np.array_split(np.arange(len(errors)), BLOCKS)
    worst = max(runs, key=lambda run: np.mean(errors[run] ** 2))
    others = [values - counts for name, values in predicted.items() if name != best]
    agreement = min(np.corrcoef(errors, other)[0, 1] for other in others)
    page.say(f"""
        The errors of {best} have a correlation of {lag_one(errors):.2f} from one frame to the next;
        independent errors would have about 0. Frames {worst[0] + 1} to {worst[-1] + 1}, a tenth of
        the test set, hold {np.sum(errors[worst] ** 2) / np.sum(errors**2):.0%} of its squared
        error, and there it counts {num(abs(errors[worst].mean()), 2)} people too
        {"many" if errors[worst].mean() > 0 else "few"} on average. Its errors correlate with those
        of every other method by {agreement:.2f} or more. What the methods get wrong together is a
        limit of the features or of the training frames, which no choice among them can remove.
    """)


def feature_maps(page: Page, frames: Frames) -> None:
    fits = {
        kind: {name: m.fit(frames.X, frames.y) for name, m in linear_methods(features).items()}
        for kind, features in MAPS.items()
    }
    mse = {kind: {name: frames.mse(m) for name, m in row.items()} for kind, row in fits.items()}
    terms = {kind: len(row["ridge"].coef_) for kind, row in fits.items()}
    training = {
        kind: lw.metrics.mse(frames.y, row["least-squares"].predict(frames.X))
        for kind, row in fits.items()
    }
    names = list(mse[RAW])
    best = {name: rising({kind: mse[kind][name] for kind in MAPS})[0] for name in names}

    page.section("(b) Non-linear features")
    page.say("The test MSE with each map; every method's best is in bold.")
    page.table(
        ["Features", "Terms", "Training MSE of least squares", *names],
        [
            [kind, terms[kind], training[kind]]
            + [f"**{num(v)}**" if best[name] == kind else v for name, v in mse[kind].items()]
            for kind in MAPS
        ],
    )
    page.figure("maps", maps_figure(mse, terms), "Test MSE for each feature map and method")
    verdicts, clear_gains = [], 0
    for kind in list(MAPS)[1:]:
        gains = {
            name: block_gain(frames.errors(fits[RAW][name]), frames.errors(fits[kind][name]))
            for name in names
        }
        better = [name for name, (gain, _) in gains.items() if gain > 0]
        clear = {
            word: [name for name, (gain, doubt) in gains.items() if sign * gain > 2 * doubt]
            for word, sign in (("better", 1), ("worse", -1))
        }
        clear_gains += len(clear["better"])
        found = [f"Clearly {word} for {listed(who)}." for word, who in clear.items() if who]
        verdicts.append(
            f"**{kind.capitalize()}:** lower error for {listed(better, 'no method')}. "
            + " ".join(found)
        )
    page.say(f"""
        Compare each map with the raw features, and call a difference *clear* if it is over two
        block standard errors. Of {len(verdicts) * len(names)} comparisons, {clear_gains or "none"}
        {"shows" if clear_gains < 2 else "show"} a clear gain.
    """)
    page.points(*verdicts)
    spread = {name: np.ptp([mse[kind][name] for kind in MAPS]) for name in names}
    steady, winner = rising(spread)[0], rising({n: mse[best[n]][n] for n in names})[0]
    outside = (frames.test_X < frames.X.min(axis=0)) | (frames.test_X > frames.X.max(axis=0))
    page.say(f"""
        The best pair is {winner} on {best[winner]}, at {num(mse[best[winner]][winner])}, though
        picking it by its test error flatters it. The map matters least to {steady}, whose errors
        span {num(spread[steady], 2)}.

        More terms always let least squares fit the training frames at least as well: from
        {terms[RAW]} terms to {terms[RICHEST]}, its training MSE goes from {num(training[RAW])} to
        {num(training[RICHEST])}, while its test MSE goes from {num(mse[RAW]["least-squares"])} to
        {num(mse[RICHEST]["least-squares"])}. Powers of single features add a few terms each; cross
        terms multiply their number. Frames that resemble their neighbours are weak evidence
        for so many, and in {outside.any(axis=1).mean():.0%} of the test frames some feature is
        outside its training range, where products of features grow fastest. Of the
        {terms[RICHEST]} terms, LASSO keeps {kept_terms(fits[RICHEST]["lasso"])}.
    """)


def lag_one(series: np.ndarray) -> float:
    return np.corrcoef(series[:-1], series[1:])[0, 1]


def leading_share(X: np.ndarray) -> float:
    variances = np.linalg.eigvalsh(np.corrcoef(X.T))
    return variances[-1] / variances.sum()


def kept_terms(lasso: Any) -> int:
    """The summary shows the zeros in the centred terms, on which the penalty acted."""
    return int(np.count_nonzero(lasso.summary().table["estimate"][1:]))


def block_gain(before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
    """The fall in MSE, with a standard error that allows for runs of similar frames."""
    gains = before**2 - after**2
    blocks = [block.mean() for block in np.array_split(gains, BLOCKS)]
    return gains.mean(), np.std(blocks, ddof=1) / BLOCKS**0.5


def counts_figure(counts: np.ndarray, predicted: dict[str, np.ndarray], best: str) -> Figure:
    figure, panels = style.new_figure(len(predicted), 2, (5.0, 2.2), sharex=True, sharey=True)
    frames = np.arange(1, len(counts) + 1)
    for panel, (name, values) in zip(panels, predicted.items(), strict=True):
        (truth,) = panel.step(frames, counts, where="mid", color=style.INK, linewidth=0.9)
        panel.plot(frames, values, color=style.METHOD_LOOKS[name].colour, linewidth=1)
        title = f"{name}: MSE {num(lw.metrics.mse(counts, values))}{' (least)' * (name == best)}"
        style.label(
            panel, title, "Test frame" * (panel in panels[-2:]), "People" * (panel in panels[::2])
        )
    style.legend(figure, {"true count (predictions in colour)": truth})
    return figure


def maps_figure(mse: dict[str, dict[str, float]], terms: dict[str, int]) -> Figure:
    figure, (axes,) = style.new_figure(size=(7.6, 4.2))
    kinds, entries = rising(terms), {}
    for offset, (name, look) in enumerate(style.looks(mse[RAW]).items()):
        places = np.arange(len(kinds)) + 0.11 * (offset - 2)
        (entries[name],) = axes.plot([mse[kind][name] for kind in kinds], places, **look.points())
    axes.set_yticks(range(len(kinds)), [f"{kind} ({terms[kind]})" for kind in kinds])
    axes.invert_yaxis()
    style.log_scale(axes, "x")
    style.label(axes, "Feature maps, by their number of terms", "Test MSE")
    style.legend(figure, entries)
    return figure

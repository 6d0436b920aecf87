"""Part (c): hyperparameters chosen with and without the test set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.model_selection import KFold

import leastwise as lw
from leastwise import experiments
from leastwise.plots import style
from studies.crowd.frames import CONTIGUOUS, MAPS, RAW, RICHEST, Frames
from studies.page import Page, num, rising, with_values

RIDGE_PENALTIES = np.logspace(-6, 4, 81)
LASSO_PENALTIES = np.logspace(-3, 4, 57)
BANDWIDTHS = np.logspace(-1, 2, 25)


@dataclass(frozen=True)
class Search:
    """Errors over one hyperparameter: by two kinds of folds, and on the test set."""

    values: np.ndarray
    curves: dict[str, np.ndarray]
    by_evidence: Any = None

    def choices(self) -> dict[str, int]:
        found = {rule: int(np.argmin(curve)) for rule, curve in self.curves.items()}
        if self.by_evidence is not None:
            found["evidence"] = int(np.searchsorted(self.values, self.by_evidence.penalty_))
        return found

    def cost(self, rule: str) -> float:
        return self.curves["test"][self.choices()[rule]] / self.curves["test"].min() - 1


def search(frames: Frames, kind: type, values: np.ndarray, seed: int, **options: Any) -> Search:
    by_evidence = None
    if kind is lw.Ridge:
        by_evidence = lw.BayesianRegression(**options).fit(frames.X, frames.y)
        values = np.unique([*values, by_evidence.penalty_])
    folds = {"shuffled": KFold(5, shuffle=True, random_state=seed), "contiguous": CONTIGUOUS}
    curves = {
        rule: kind(values, cv=cv, **options).fit(frames.X, frames.y).cv_error_
        for rule, cv in folds.items()
    }
    on_test = experiments.tuning_curves(
        kind(**options), frames.X, frames.y, values=values, test=(frames.test_X, frames.test_y)
    )
    return Search(values, curves | {"test": on_test.table["test_error"].to_numpy()}, by_evidence)


def hyperparameters(page: Page, frames: Frames, seed: int) -> None:
    maps = {kind: features for kind, features in MAPS.items() if kind != "radial bumps"}
    ridges = {
        k: search(frames, lw.Ridge, RIDGE_PENALTIES, seed, features=f) for k, f in maps.items()
    }
    shown = RAW, "squares", RICHEST
    searches = {f"ridge, {kind}": ridges[kind] for kind in shown}
    for kind in (RAW, RICHEST):
        searches[f"lasso, {kind}"] = search(
            frames, lw.Lasso, LASSO_PENALTIES, seed, features=MAPS[kind]
        )
    searches[f"local, {RAW}"] = search(frames, lw.LocalRegression, BANDWIDTHS, seed, penalty=1e-3)
    rules = {
        "shuffled": "shuffled folds",
        "contiguous": "contiguous folds",
        "evidence": "marginal likelihood",
        "test": "the test set",
    }

    page.section("(c) Choosing hyperparameters without the test set")
    page.say(r"""
        Three rules use the training set alone: cross-validation on shuffled folds, the same on
        contiguous folds, and the marginal likelihood (evidence) of the Bayesian model, whose
        $\alpha$ and $\sigma^2$ amount to a ridge penalty $\lambda = \sigma^2 / \alpha$. Choosing
        on the test set is cheating, but it shows the best that any rule could have done. Each cell
        gives the chosen λ (or, for local regression with λ = 0.001, the bandwidth τ), then the
        test MSE it leads to.
    """)

    def cell(found: Search, rule: str) -> str:
        at = found.choices().get(rule)
        if at is None:
            return "–"
        end = "†" if at in (0, len(found.values) - 1) else ""
        return f"{num(found.values[at], 2)}{end} → {num(found.curves['test'][at])}"

    rows = [[name, *(cell(found, rule) for rule in rules)] for name, found in searches.items()]
    page.table(["Model", *(f"By {rule}" for rule in rules.values())], rows)
    if any("†" in text for row in rows for text in row):
        page.say("† At an end of the values tried.")
    page.say("In the figure, a marker shows where each curve is least.")
    page.figure("tuning", searches_figure(searches, rules), "Validation and test error curves")

    verdicts = []
    for rule in ("shuffled", "contiguous", "evidence"):
        able = [found for found in searches.values() if rule in found.choices()]
        ratios = [f.values[f.choices()[rule]] / f.values[f.choices()["test"]] for f in able]
        costs = [found.cost(rule) for found in able]
        verdict = f"""
            **{rules[rule].capitalize()}:** the choice smooths less than the test set would in
            {sum(ratio < 1 for ratio in ratios)} of {len(able)} cases. It is typically off
            by a factor of {num(np.exp(np.median(np.abs(np.log(ratios)))), 2)}, and costs
            {min(costs):.0%} to {max(costs):.0%} more test MSE (median {np.median(costs):.0%})."""
        if rule != "evidence":
            kept = [f.curves["test"][f.choices()[rule]] / f.curves[rule].min() for f in able]
            verdict += f""" The test MSE is {num(min(kept), 2)} to {num(max(kept), 2)} times what
            the folds promised."""
        verdicts.append(verdict)
    page.points(*verdicts)
    page.say("""
        Where a curve is flat, a choice can be off by a large factor and cost little.

        A shuffled fold leaves the neighbours of each held-out frame in training, so it rewards a
        model for remembering them. A contiguous fold asks the question that the test set asks: how
        well does the model count in a stretch of video that it has not seen? But five stretches
        are a small sample, so its choice is noisy. The marginal likelihood needs one fit and no
        folds, but it takes the errors to be independent, and so counts similar frames as separate
        evidence, as shuffling does.

        A rule can also pick the features. For ridge over the polynomial and
        spline maps of part (b):
    """)

    def standing(found: Search, rule: str) -> float:
        return -found.by_evidence.log_evidence_ if rule == "evidence" else found.curves[rule].min()

    picks = {rule: rising({k: standing(f, rule) for k, f in ridges.items()})[0] for rule in rules}
    places = {rule: ridges[kind].choices()[rule] for rule, kind in picks.items()}
    tested = {rule: ridges[kind].curves["test"][places[rule]] for rule, kind in picks.items()}
    page.table(
        ["Chosen by", "Features", "λ", "Promised MSE", "Test MSE"],
        [
            [
                rules[rule],
                kind,
                num(ridges[kind].values[places[rule]], 2),
                standing(ridges[kind], rule) if rule in ("shuffled", "contiguous") else "–",
                tested[rule],
            ]
            for rule, kind in picks.items()
        ],
        labels=2,
    )
    excess = {rules[r]: 100 * (tested[r] / tested["test"] - 1) for r in rules if r != "test"}
    page.say(f"""
        From the cheapest rule to the dearest, the cost in test MSE of not seeing the test set is:
        {with_values({rule: round(excess[rule]) for rule in rising(excess)}, "%")}.

        The surface below shows how sure the marginal likelihood is on the raw features. Its best α
        is {num(ridges[RAW].by_evidence.prior_variance_)}, and its σ² of
        {num(ridges[RAW].by_evidence.noise_variance_)} is the error that it expects of a perfect
        model, beside a test MSE of {num(frames.mse(ridges[RAW].by_evidence))}. Every frame informs
        σ², but only the {frames.X.shape[1]} coefficients inform α: compare the spans of the axes.
    """)
    surface = experiments.evidence_surface(lw.BayesianRegression(), frames.X, frames.y)
    page.figure("evidence", surface.plot(), "The marginal likelihood over α and σ²")


def searches_figure(searches: dict[str, Search], rules: dict[str, str]) -> Figure:
    figure, panels = style.new_figure(len(searches), 3, (3.4, 2.8), sharey=True)
    looks, entries = style.looks(rules), {}
    looks["test"] = style.Look(style.INK, "o", ())
    looks["shuffled"] = style.Look(style.BLUE, "v", (1, 1.3))
    for panel, (name, found) in zip(panels, searches.items(), strict=True):
        for rule, at in found.choices().items():
            look = looks[rule]
            if rule == "evidence":
                entries[rules[rule]] = panel.axvline(found.values[at], **look.line())
            else:
                line: dict[str, Any] = look.line(markers=True) | {
                    "markevery": [at],
                    "markersize": 7,
                }
                (entries[rules[rule]],) = panel.plot(found.values, found.curves[rule], **line)
        parameter = "Bandwidth τ" if name.startswith("local") else "Penalty λ"
        style.label(panel, name, parameter, "MSE" * (panel in panels[::3]))
        style.log_scale(panel, "xy")
    least = min(curve.min() for found in searches.values() for curve in found.curves.values())
    panels[0].set_ylim(0.8 * least, 25 * least)
    style.legend(figure, entries)
    return figure

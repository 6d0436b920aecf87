"""The head of the page, the warnings, the ranking, and how to repeat the run."""

import polars as pl

from leastwise.diagnostics.search import map_scores
from leastwise.methods import BLEND
from leastwise.plots.style import BLUE, RULE, SKY
from leastwise.report.blocks import (
    Aside,
    Bar,
    Block,
    Bullets,
    Cell,
    Code,
    Folded,
    Section,
    TableBlock,
)
from leastwise.report.command import reproduction
from leastwise.report.sections.readable import members
from leastwise.report.sections.wording import figure, method_name, percentage, sample_note, variant
from leastwise.selection import findings
from leastwise.selection.candidates import MEAN
from leastwise.selection.choice import FOR_A_LINE, FOR_A_PENALTY
from leastwise.selection.outcome import Outcome
from leastwise.selection.ranking import metric_name
from leastwise.text import capital, counted
from leastwise.tuning.losses import TIE_ERRORS, TIE_MARGIN, WIDEST_MARGIN

_METRICS = {
    "rmse": "RMSE is the root mean squared error on held-out rows, in the target's units",
    "mae": "MAE is the mean absolute error on held-out rows, in the target's units",
    "deviance": "The deviance is twice the log likelihood by which a held-out row falls short",
}
_BY_STEPS = (
    "Most of these errors are the series' drift, which no method foresees. So the ties and the "
    "choice were judged by how each error changes from one row to the next."
)


def key_figures(outcome: Outcome) -> list[Cell]:
    metric, test = outcome.options.metric, outcome.test
    name, r2 = metric_name(metric), outcome.ranking["r2"][0]
    baseline = outcome.selection.score_of(MEAN.method.name)
    rows = "subjects" if outcome.dependence.subjects else "rows"
    figures = [
        Cell(figure(outcome.selection.promised[metric], 3), f"{name} to expect on new {rows}"),
        Cell(figure(baseline, 3), f"{name} of predicting the mean"),
    ]
    if outcome.known:
        known = figure(outcome.known.promised[metric], 3)
        figures.insert(1, Cell(known, f"{name} to expect on known subjects"))
    if test:
        figures += [
            Cell(figure(outcome.test_score, 3), f"{name} on {counted(int(test['n']), 'test row')}")
        ]
    if r2 is not None:
        figures += [Cell(_r2(r2), "R² on held-out rows")]
    inputs = counted(len(outcome.sample.plan.inputs), "input")
    return [*figures, Cell(f"{outcome.table.rows:,}", f"rows, with {inputs}")]


def warnings(found: list[str]) -> Section:
    return Section(
        "Warnings", "Before you rely on it", [Bullets(found, warning=True)] if found else []
    )


def ranking(outcome: Outcome) -> Section:
    metric, weights = outcome.options.metric, outcome.sample.plan.weights
    validation = outcome.validation
    blocks: list[Block] = [
        f"{counted(validation['candidates'], 'candidate')} competed on "
        f"{validation['description']}. Here is the best of each method; shorter is better.",
        _ranking_table(outcome),
        *_allowance(outcome),
        Aside(
            f"{_METRICS[metric]}"
            f"{f', weighted by ‘{weights}’' if weights else ''}. Whiskers are ± one standard "
            f"error. A method is tied when it is within {TIE_ERRORS:g} standard errors of the "
            f"least error on the same rows, and {_tie_margin(outcome)}. The mean is tied unless it "
            "is clearly beaten."
        ),
        *[Aside(_BY_STEPS)] * bool(outcome.selection.selector.steps),
        *sample_note(outcome),
        *members(outcome),
    ]
    scores = map_scores(outcome)
    if len(scores) > scores["method"].n_unique():
        title = f"The {metric_name(metric)} of every method on every feature map"
        blocks.append(Folded(title, [_maps_table(scores)]))
    return Section("Ranking", "How the methods rank", blocks)


def repeating(outcome: Outcome) -> Section:
    blocks: list[Block] = [Code(reproduction(outcome))]
    if notes := [str(note) for note in findings.notes(outcome)]:
        blocks += ["What this run assumed, sampled or skipped:", Bullets(notes)]
    return Section("Repeat", "To repeat this run", blocks)


def _tie_margin(outcome: Outcome) -> str:
    selector, few = outcome.selection.selector, "where few rows make the difference"
    if selector.cautious:
        return f"within {percentage(TIE_MARGIN)} of it ({percentage(FOR_A_PENALTY)} with a penalty)"
    if selector.ordered:
        return f"within {percentage(TIE_MARGIN)} of it"
    if selector.simple:
        return f"within {percentage(TIE_MARGIN)} of it (up to {percentage(WIDEST_MARGIN)} {few})"
    return (
        f"within {percentage(float(FOR_A_LINE.least))} of it (up to "
        f"{percentage(float(FOR_A_LINE.most))} for a straight line, {few})"
    )


def _allowance(outcome: Outcome) -> list[Block]:
    """Why the page has two figures for the winner's error."""
    metric = outcome.options.metric
    own, promised = (
        figure(outcome.ranking[metric][0], 3),
        figure(outcome.selection.promised[metric], 3),
    )
    text = (
        f"The chosen model scored {own} here, but the {metric_name(metric)} to expect is "
        f"{promised}, which allows for the luck of picking a winner among many."
    )
    higher = outcome.selection.promised[metric] > outcome.ranking[metric][0] > 0
    return [text] if own != promised and higher else []


def _ranking_table(outcome: Outcome) -> TableBlock:
    metric, table = outcome.options.metric, outcome.ranking
    other = "mae" if metric == "rmse" else "rmse"
    tops = (table[metric] + table["std_error"]).to_numpy()
    # One wild method must not flatten all the others, so its bar runs off the end.
    reach = min(
        tops.max(),
        2 * tops[(table["chosen"] | (table["method"] == MEAN.method.name)).to_numpy()].max(),
    )
    rows: list[list[str | Cell | Bar]] = []
    for row in table.iter_rows(named=True):
        score, error = row[metric], row["std_error"] if row[metric] else 0.0
        tag = "chosen" if row["chosen"] else "tied" if row["tied"] else ""
        kind = "" if row["method"] == BLEND else variant(row["features"], row["log_target"])
        detail = "; ".join(filter(None, [kind, row["settings"]]))
        bar = Bar(
            f"{figure(score)} plus or minus {figure(error, 2)}",
            score / (reach or 1.0),
            ((score - error) / reach, (score + error) / reach) if error else None,
            {"chosen": BLUE, "tied": SKY, "": RULE}[tag],
        )
        numbers = [figure(score), figure(error, 2), figure(row[other]), _r2(row["r2"])]
        rows.append([Cell(method_name(row["method"], row["family"]), detail, tag), bar, *numbers])
    name = metric_name(metric)
    return TableBlock(
        ["Method", f"Held-out {name}", name, "±", other.upper(), "R²"], "tbnnnn", rows
    )


def _maps_table(scores: pl.DataFrame) -> TableBlock:
    methods = scores["method"].unique(maintain_order=True).to_list()
    rows = []
    for (features, log), part in scores.group_by("features", "log_target", maintain_order=True):
        cells = {
            method: Cell(figure(score), tag="chosen" * chosen)
            for method, score, chosen in part.select("method", "score", "chosen").iter_rows()
        }
        rows.append([capital(variant(features, log)), *(cells.get(m, "") for m in methods)])
    names = [method_name(method).removesuffix(" regression") for method in methods]
    return TableBlock(["Feature map", *names], "t" + "n" * len(methods), rows)


def _r2(value: float | None) -> str:
    return figure(value, 3) if value is None or value < -10 else f"{value:z.3f}".replace("-", "−")

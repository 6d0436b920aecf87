"""How the error depends on each method's settings, and on the number of rows."""

import numpy as np
import polars as pl

from leastwise.diagnostics.refits import learning_curve
from leastwise.diagnostics.search import tuning_curves
from leastwise.plots.style import BLUE, INK, ORANGE
from leastwise.report import scales
from leastwise.report.blocks import Aside, Block, Gallery, Heading, Section
from leastwise.report.charts import Chart
from leastwise.report.sections.wording import (
    figure,
    method_colour,
    method_name,
    sample_note,
    variant,
)
from leastwise.selection.outcome import Outcome
from leastwise.selection.ranking import metric_name
from leastwise.text import listing
from leastwise.tuning.losses import TIE_MARGIN

_SUBSETS = {
    "forward": "the latest of its training rows",
    "grouped": "some of its groups",
    "contiguous": "some of its blocks of neighbouring rows",
    "shuffled": "a random part of its rows",
}


def section(outcome: Outcome) -> Section:
    blocks = [*_tuning(outcome), *_learning(outcome)] if np.ptp(outcome.sample.y) else []
    return Section("Tuning", "Tuning and learning", blocks and blocks + sample_note(outcome))


def _tuning(outcome: Outcome) -> list[Block]:
    table, name = tuning_curves(outcome), metric_name(outcome.options.metric)
    if table.is_empty():
        return []
    chosen = table.filter("chosen")
    best = (chosen["score"] + chosen["std_error"]).to_numpy().max()
    score, error = table["score"].to_numpy(), table["std_error"].to_numpy()
    # The bottom of each curve is what matters, so its steep sides may leave the frame.
    lowest = max(score.min() - error[score.argmin()], 0)
    shared = scales.linear(np.clip([score - error, score + error], lowest, 1.8 * best))
    curves = table.partition_by("method", "setting", maintain_order=True)
    own = [_sensitivity(curve) for curve in curves if curve["method"][0] == outcome.best.method]
    text = f"The held-out {name} along each setting that was searched."
    if own:
        text += (
            f" For the chosen model, it stays within {TIE_MARGIN:.0%} of its least {listing(own)}."
        )
    note = "Bands are ± one standard error."
    if outcome.selection.selector.cautious:
        note += (
            " As the rows are in order and may drift, the smoothest setting that ties is chosen."
        )
    charts = [_tuning_chart(curve, shared, name) for curve in curves]
    size = "small" if len(charts) > 3 else "medium"
    return [Heading("Settings"), text, Gallery(charts, size), Aside(note)]


def _sensitivity(curve: pl.DataFrame) -> str:
    """The unbroken run of values around the best that are nearly as good."""
    curve, setting = curve.sort("value"), curve["setting"][0]
    scores, values = curve["score"].to_numpy(), curve["value"].to_numpy()
    worse = scores > (1 + TIE_MARGIN) * scores.min()
    near = values[~worse & (worse.cumsum() == worse.cumsum()[scores.argmin()])]
    if len(near) == len(values):
        return f"at every {setting} tried"
    if len(near) == 1:
        return f"only at a {setting} of {figure(near[0], 2)}"
    return f"for a {setting} from {figure(near[0], 2)} to {figure(near[-1], 2)}"


def _tuning_chart(curve: pl.DataFrame, shared: scales.Scale, metric: str) -> Chart:
    (chosen,) = curve.filter("chosen").iter_rows(named=True)
    x, score, error = curve["value"], curve["score"], curve["std_error"]
    title, colour = method_name(chosen["method"]), method_colour(chosen["method"])
    choice = f"{chosen['setting']} {figure(chosen['value'], 3)}"
    alt = f"{title}: {metric} by {chosen['setting']}, {figure(chosen['score'])} at {choice}."
    note = variant(chosen["features"], chosen["log_target"])
    chart = Chart(title, alt, scales.logarithmic(x), shared, chosen["setting"], metric, note)
    chart.band(x, score - error, score + error, colour).line(x, score, colour)
    return chart.dots([chosen["value"]], [chosen["score"]], INK, choice)


def _learning(outcome: Outcome) -> list[Block]:
    table, name = learning_curve(outcome), metric_name(outcome.options.metric)
    if len(table) < 2:
        return [Heading("More rows"), "There are too few rows to fit the model on fewer still."]
    full, fewer = table.row(0, named=True), table.row(1, named=True)
    gain = fewer["held_out"] - full["held_out"]
    text = (
        f"Going from about {fewer['rows']:,.0f} training rows to {full['rows']:,.0f} takes the "
        f"held-out {name} from {figure(fewer['held_out'])} to {figure(full['held_out'])}. "
    )
    if abs(gain) <= 2 * fewer["change_error"]:
        text += "That change is within chance, so it is not clear that more rows would help."
    elif gain < 0:
        older = outcome.scheme.rule.forward
        text += "The older rows do harm." if older else "The extra rows did not help."
    elif gain < 0.02 * full["held_out"]:
        text += "The curve is nearly flat, so more rows would do little for this model."
    else:
        text += "It was still falling, so more rows may help."
    x, held_out, error = table["rows"], table["held_out"], table["std_error"]
    top = min((held_out + error).to_numpy().max(), 4 * max(full["held_out"], fewer["held_out"]))
    y = scales.linear(0, top, table["training"], floor=True)
    chart = Chart("Learning curve", text, scales.linear(0, x, floor=True), y, "training rows", name)
    chart.band(x, held_out - error, held_out + error)
    chart.line(x, table["training"], ORANGE, "on its training rows", "dashed")
    chart.line(x, held_out, BLUE, "on held-out rows").dots(x, held_out)
    note = (
        f"Each fold refits the chosen model on {_SUBSETS[outcome.scheme.name]}, without tuning it "
        "again. The band is ± one standard error. A wide gap between the lines means that the "
        "model fits the noise of its rows, or that the held-out ones differ from them."
    )
    return [Heading("More rows"), text, Gallery([chart], "large"), Aside(note)]

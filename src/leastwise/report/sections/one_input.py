"""With one input, each method's curve over the data."""

from typing import Any

import numpy as np
import polars as pl

from leastwise.diagnostics.refits import method_curves
from leastwise.diagnostics.shared import levels_of, spaced
from leastwise.report import scales
from leastwise.report.blocks import Block, Gallery, Heading
from leastwise.report.charts import Chart
from leastwise.report.sections.data import known_points, scale_of
from leastwise.report.sections.wording import (
    figure,
    level_name,
    method_colour,
    method_name,
    percentage,
    quoted,
    short,
    variant,
)
from leastwise.selection.outcome import Outcome
from leastwise.selection.ranking import metric_name

_MOST_POINTS = 1500


def method_blocks(outcome: Outcome) -> list[Block]:
    sample, table = outcome.sample, method_curves(outcome)
    if table.is_empty():
        return []
    ranking = {row["method"]: row for row in outcome.ranking.iter_rows(named=True)}
    ends = table.select("lower", "upper").to_numpy()
    reach = np.ptp(sample.y) / 2
    target = scales.linear(sample.y, np.clip(ends, sample.y.min() - reach, sample.y.max() + reach))
    charts = [
        _chart(outcome, curve, ranking[curve["method"][0]], target)
        for curve in table.partition_by("method", maintain_order=True)
    ]
    text = (
        f"The chosen model's predictions from {quoted(sample.plan.inputs)}, over the rows"
        + (f" ({_MOST_POINTS:,} of them)" if len(sample) > _MOST_POINTS else "")
        + (", and then the best of each other method." if charts[1:] else ".")
    )
    return [Heading("The fits"), text, Gallery(charts[:1], "large"), Gallery(charts[1:])]


def _chart(
    outcome: Outcome, curve: pl.DataFrame, row: dict[str, Any], target: scales.Scale
) -> Chart:
    sample, metric, (name,) = outcome.sample, outcome.options.metric, outcome.sample.plan.inputs
    title, colour = method_name(row["method"], row["family"]), method_colour(row["method"])
    score = f"{metric_name(metric)} {figure(row[metric])}"
    note = f"{variant(row['features'], row['log_target'])}; {score}"
    predictions, label = curve["prediction"].to_numpy(), short(sample.plan.target)
    alt = (
        f"{title}: predictions of {label} from {short(name)}, between "
        f"{figure(predictions.min())} and {figure(predictions.max())}."
    )
    interval = f"{percentage(outcome.options.level)} interval for a new row"
    if "level" in curve.columns:
        levels, rows = curve["level"].to_list(), np.arange(len(curve))
        chart = Chart(title, alt, target, scales.named([*map(level_name, levels)]), label, "", note)
        shown = sample.take(spaced(len(sample), _MOST_POINTS))
        places = levels_of(shown, name).replace_strict(levels, rows, default=-1).to_numpy()
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(places))
        chart.cloud(shown.y[places >= 0], (places + jitter)[places >= 0])
        if row["chosen"]:
            chart.ranges(curve["lower"], curve["upper"], rows, colour, interval)
        return chart.dots(predictions, rows, colour)
    x = curve["value"]
    chart = Chart(title, alt, scale_of(sample, name, x), target, short(name), label, note)
    if row["chosen"]:
        chart.band(x, curve["lower"], curve["upper"], colour, interval)
    return chart.cloud(*known_points(sample, name, _MOST_POINTS)).line(x, predictions, colour)

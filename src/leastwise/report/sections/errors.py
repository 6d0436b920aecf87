"""How the winner errs on held-out rows: residuals, interval coverage and the worst rows."""

import numpy as np
import polars as pl

from leastwise import metrics
from leastwise.diagnostics.held_out import coverage, cross_fitted, is_exact, reliability, worst_rows
from leastwise.diagnostics.shared import running_mean, spaced
from leastwise.io.column_types import as_text
from leastwise.io.table import column_of
from leastwise.plots.style import BLUE, ORANGE, SKY, VERMILION
from leastwise.report import scales
from leastwise.report.blocks import Aside, Bar, Block, Cell, Gallery, Heading, Section, TableBlock
from leastwise.report.charts import Chart, histogram
from leastwise.report.sections.wording import figure, measured, percentage, sample_note, short
from leastwise.selection.outcome import Outcome
from leastwise.text import counted

_MOST_POINTS, _WORST, _CONTEXT = 2000, 10, 3
_SURE_ERRORS = 2.5  # Several parts are looked at, so two would often flag one by chance.


def section(outcome: Outcome, rows: pl.DataFrame, inputs: list[str]) -> Section:
    """`rows` are the held-out ones, and `inputs` has the most important first."""
    if is_exact(rows):
        blocks: list[Block] = [f"All {len(rows):,} held-out predictions are exact, to rounding."]
    else:
        worst = worst_rows(rows, min(_WORST, max(len(rows) // 3, 1)))
        support = outcome.best.calibration.support
        if support and support.two_valued:
            blocks = _chances(outcome, rows)
        else:
            blocks = _residuals(outcome, rows, worst) + _coverage(outcome, rows)
        blocks += _worst(outcome, rows, worst, inputs)
    return Section("Errors", "Where it goes wrong", [*blocks, *sample_note(outcome)])


def warnings(outcome: Outcome, rows: pl.DataFrame) -> list[str]:
    """Intervals that fail as a whole belong at the top of the page."""
    level, overall = outcome.options.level, coverage(outcome, rows).row(0, named=True)
    if is_exact(rows) or not _falls_short(overall, level):
        return []
    return [
        f"The {percentage(level)} intervals held only {overall['covered']:.0%} of the held-out "
        "rows. Treat them as too narrow, and check them on new rows with --test."
    ]


def _falls_short(part: dict[str, float], level: float) -> bool:
    return part["covered"] < level - _SURE_ERRORS * part["chance"]


def _residuals(outcome: Outcome, rows: pl.DataFrame, worst: pl.DataFrame) -> list[Block]:
    weights, actual, predicted, residuals = (
        rows[name].to_numpy() for name in ("weight", "actual", "predicted", "residual")
    )
    bias = np.average(residuals, weights=weights)
    typical = metrics.median_absolute_error(actual, predicted, weights)
    text = (
        f"Each of {len(rows):,} rows was predicted by a model that had not seen it. Half the "
        f"errors are within {figure(typical, 3)}, and the largest is "
        f"{figure(abs(worst['residual'][0]), 3)}. On average the predictions are "
        f"{figure(abs(bias), 2)} too {'low' if bias > 0 else 'high'}."
    )
    shown, target = rows[spaced(len(rows), _MOST_POINTS)], short(outcome.sample.plan.target)
    both, errors = scales.linear(actual, predicted), scales.linear(residuals, 0)
    label = "actual − predicted"
    alt = f"Predicted against actual {target}. Half the errors are within {figure(typical, 3)}."
    agreement = Chart("Predicted against actual", alt, both, both, f"actual {target}", "predicted")
    agreement.cloud(shown["actual"], shown["predicted"], BLUE)
    agreement.guide([both.low, both.high], [both.low, both.high], "perfect")
    charts = [agreement.dots(worst["actual"], worst["predicted"], VERMILION, "worst rows")]
    span = f"from {figure(residuals.min(), 3)} to {figure(residuals.max(), 3)}"

    def residuals_along(column: str, title: str, x_label: str) -> Chart:
        x = rows[column].to_numpy().astype(np.float64)
        trend = running_mean(x, residuals, weights)
        chart = Chart(title, f"{title}. They run {span}.", scales.linear(x), errors, x_label, label)
        chart.cloud(shown[column], shown["residual"]).level(0)
        return chart.line(trend["x"], trend["y"], BLUE, "running mean")

    if outcome.beats_the_mean:
        charts.append(
            residuals_along("predicted", "Residuals by prediction", f"predicted {target}")
        )
    if outcome.scheme.ordered:
        time = outcome.sample.plan.time
        order = f"rows in order of {short(time)}" if time else "row"
        charts.append(residuals_along("position" if time else "row", "Residuals in order", order))
    alt = f"A histogram of the residuals, which run {span}."
    charts.append(histogram("Spread of the residuals", residuals, errors, label, alt))
    blocks: list[Block] = [text, Gallery(charts, "medium" if len(charts) == 3 else "large")]
    if len(shown) < len(rows):
        blocks.append(Aside(f"The clouds show {len(shown):,} of these rows."))
    return blocks


def _chances(outcome: Outcome, rows: pl.DataFrame) -> list[Block]:
    """For a 0/1 outcome, whether the predicted chances come true."""
    table, target = reliability(outcome, rows), short(outcome.sample.plan.target)
    weights, actual, predicted = (
        rows[name].to_numpy() for name in ("weight", "actual", "predicted")
    )
    off = len(table.filter(~pl.col("observed").is_between("lower", "upper")))
    right = np.average((predicted > 0.5) == actual, weights=weights)
    share = np.average(actual, weights=weights)
    text = (
        f"Each of {len(rows):,} rows was given a chance by a model that had not seen it. The "
        f"chances average {np.average(predicted, weights=weights):.1%}, and {share:.1%} of the "
        f"outcomes are 1. Taking the likelier outcome is right for {right:.1%} of the rows, and "
        f"always taking the commoner one for {max(share, 1 - share):.1%}. In {len(table) - off} of "
        f"{counted(len(table), 'part')}, the share of 1s is within chance of the prediction."
    )
    both = scales.linear(0, table["predicted"], table["observed"], table["upper"], floor=True)
    chart = Chart(
        "Calibration", text, both, both, f"predicted chance of {target}", "share that came true"
    )
    chart.band(table["predicted"], table["lower"], table["upper"], SKY, "95% of shares, if right")
    chart.guide([both.low, both.high], [both.low, both.high], "perfect")
    charts = [chart.dots(table["predicted"], table["observed"], BLUE, "a part of the rows")]
    for value in (0, 1):
        if len(own := predicted[actual == value]):
            alt = (
                f"Rows whose outcome is {value} were given a chance of {own.mean():.0%} on average."
            )
            scale = scales.linear(0, predicted, floor=True)
            charts.append(
                histogram(f"Where the outcome is {value}", own, scale, "predicted chance", alt)
            )
    note = (
        "The rows are sorted by their predicted chance and cut into equal parts. A dot above the "
        "line means that the model was too cautious there. An interval for a 0/1 outcome reaches "
        f"both ends unless one has a chance of {percentage(outcome.options.level)} or more."
    )
    return [text, Gallery(charts, "medium"), Aside(note)]


def _coverage(outcome: Outcome, rows: pl.DataFrame) -> list[Block]:
    table, level = coverage(outcome, rows), outcome.options.level
    spread = outcome.selection.scores.unit
    lines: list[list[str | Cell | Bar]] = []
    low = []
    for place, row in enumerate(table.iter_rows(named=True)):
        ends = dict.fromkeys(measured(row[end], spread) for end in ("from", "to"))
        name = " to ".join(ends) if place else "All rows"
        covered, chance = row["covered"], row["chance"]
        if falls_short := _falls_short(row, level):
            low.append(f"for predictions of {name}" if place else "over all rows")
        shown = f"{covered:.0%}"
        colour = ORANGE if falls_short else SKY if place else BLUE
        bar = Bar(
            f"{shown} covered", covered, (covered - chance, covered + chance), colour, guide=level
        )
        numbers = [shown, f"{row['rows']:,}", figure(row["width"], 3)]
        lines.append([Cell(name, tag="low" * falls_short), bar, *numbers])
    text = f"The {percentage(level)} intervals hold {table['covered'][0]:.0%} of the held-out rows"
    if len(parts := table["covered"].to_numpy()[1:]):
        text += f", and {parts.min():.0%} to {parts.max():.0%} by size of prediction"
    text += f". That is lower than chance explains {' and '.join(low)}." if low else "."
    if outcome.test:
        text += f" On the test set they hold {outcome.test['coverage']:.0%}."
    note = (
        "Each row's interval was calibrated on other folds. "
        if cross_fitted(outcome)
        else "These few rows also calibrated the intervals. "
    ) + (
        f"Calibration aims at {percentage(level)} over rows like these, so a total near it proves "
        f"little: {'the parts, or a test set, say' if len(parts) else 'a test set says'} more. The "
        "dotted line is the aim, and whiskers are ± one standard error."
    )
    header = ["Prediction", "Share inside the interval", "Covered", "Rows", "Mean width"]
    return [Heading("Intervals"), text, TableBlock(header, "tbnnn", lines), Aside(note)]


def _worst(
    outcome: Outcome, rows: pl.DataFrame, worst: pl.DataFrame, inputs: list[str]
) -> list[Block]:
    sample, plan, spread = outcome.sample, outcome.sample.plan, outcome.selection.scores.unit
    squared = outcome.options.metric != "mae"
    part, whole = (
        table["weight"].to_numpy() @ np.abs(table["residual"].to_numpy() / spread) ** (1 + squared)
        for table in (worst, rows)
    )
    subject = "row makes" if len(worst) == 1 else f"{len(worst)} rows make"
    text = (
        f"Of {len(rows):,}, the worst {subject} up {part / whole:.0%} of the "
        f"{'squared' if squared else 'absolute'} error."
    )
    labels = [name for name in (*plan.identifiers[:1], plan.group, plan.time) if name]
    names = [*dict.fromkeys([*labels, *inputs])][: max(_CONTEXT, len(labels) + 2)]
    frame = sample.frame[worst["position"].to_numpy()]
    cells = [_texts(column_of(frame, name), name in plan.names("number")) for name in names]
    lines: list[list[str | Cell]] = []
    for row, *context in zip(worst.iter_rows(named=True), *cells, strict=True):
        actual, predicted, lower, upper = (
            measured(row[name], spread) for name in ("actual", "predicted", "lower", "upper")
        )
        detail = " · ".join(
            f"{short(n, 40)}: {text}" for n, text in zip(names, context, strict=True)
        )
        error = ("+" if row["residual"] > 0 else "") + figure(row["residual"], 3)
        lines.append(
            [Cell(f"Row {row['row']:,}", detail), actual, predicted, error, f"{lower} to {upper}"]
        )
    interval = f"{percentage(outcome.options.level)} interval"
    header = ["Row", "Actual", "Predicted", "Residual", interval]
    note = "Row 1 is the first row of data, below any header."
    return [Heading("The worst rows"), text, TableBlock(header, "tnnnn", lines), Aside(note)]


def _texts(values: pl.Series, numbers: bool) -> list[str]:
    if numbers:
        cells = [
            None if x is None else f"{x:.{15 if x.is_integer() else 7}g}"
            for x in values.cast(pl.Float64)
        ]
    else:
        cells = (values if values.dtype.is_nested() else as_text(values)).to_list()
    return ["missing" if cell is None else short(cell, 40) for cell in cells]

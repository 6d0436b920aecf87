"""What drives the prediction: coefficients, importance, effects, and curves over a lone input."""

import numpy as np
import polars as pl

from leastwise.diagnostics.coefficients import coefficients
from leastwise.diagnostics.effects import MOST_LEVELS, effects
from leastwise.diagnostics.importance import MOST_INPUTS
from leastwise.plots.style import BLUE, ORANGE, RULE
from leastwise.report import scales
from leastwise.report.blocks import (
    Aside,
    Bar,
    Block,
    Gallery,
    Heading,
    Section,
    TableBlock,
    folded_after,
)
from leastwise.report.charts import Chart
from leastwise.report.sections.data import known_points, scale_of
from leastwise.report.sections.one_input import method_blocks
from leastwise.report.sections.wording import figure, level_name, quoted, sample_note, short
from leastwise.selection.outcome import Outcome
from leastwise.selection.ranking import metric_name
from leastwise.text import capital, counted

_SHOWN, _MOST_TERMS, _MOST_EFFECTS = 12, 200, 9


def section(outcome: Outcome, reliance: pl.DataFrame) -> Section:
    """`reliance` is the table of importance."""
    inputs = outcome.sample.plan.inputs
    blocks = method_blocks(outcome) if len(inputs) == 1 else []
    if not outcome.beats_the_mean:
        value = outcome.best.predictor.predict(outcome.best.predictor.box.low[None])[0]
        before = ", before its offset" * bool(outcome.best.predictor.offset)
        blocks.insert(
            0, f"No input does: the model predicts {figure(value, 6)} for every row{before}."
        )
    else:
        leaned_on = reliance.filter(pl.col("rise") > 0)["input"].to_list()
        blocks += _coefficients(outcome)
        blocks += _importance(outcome, reliance) if len(inputs) > 1 else []
        blocks += _effects(outcome, inputs if len(inputs) == 1 else leaned_on[:_MOST_EFFECTS])
    return Section("Drivers", "What drives the prediction", blocks + sample_note(outcome))


def _coefficients(outcome: Outcome) -> list[Block]:
    best, spec, table = outcome.best, outcome.selection.specification, coefficients(outcome)
    if table is None:
        reason = (
            f"{capital(spec.method.label)} has no one set of coefficients."
            if spec.method.nonparametric
            else f"The coefficients of {spec.map.label} mean nothing one at a time."
        )
        return [Aside(f"{reason} The effect curves below show what the model has learned.")]
    target = quoted([str(outcome.sample.plan.target)])
    target = f"the natural log of {target}" if best.log_target else target
    if spec.family:
        target = f"the log of the {'odds' if spec.family.is_binomial else 'mean'} of {target}"
    terms = table[1:].filter(pl.col("estimate").ne_missing(0))
    text = f"The model is a sum of {counted(len(terms), 'term')} and an intercept, giving {target}."
    if dropped := len(table) - 1 - len(terms):
        text += f" It leaves out {counted(dropped, 'other')}, with a coefficient of zero."
    if len(terms) > _MOST_TERMS:
        text += f" The strongest {_MOST_TERMS} are listed."
    reach = 2 * float(np.abs(terms["per_sd"].drop_nulls().to_numpy()).max(initial=0.0)) or 1.0
    intervals, rows = "lower" in table.columns, []
    for row in pl.concat([table[:1], terms[:_MOST_TERMS]]).iter_rows(named=True):
        cells: list[str | Bar] = [short(row["term"], 120), figure(row["estimate"])]
        if intervals:
            ends = f"{figure(row['lower'])} to {figure(row['upper'])}"
            cells.append("not determined" if row["lower"] is None else ends)
        if (size := row["per_sd"]) is None:
            cells += ["", ""]
        else:
            colour, shown = BLUE if size > 0 else ORANGE, figure(size, 3)
            cells += [shown, Bar(shown, 0.5 + size / reach, None, colour, start=0.5, guide=0.5)]
        rows.append(cells)
    header = ["Term", "Coefficient", *["95% interval"] * intervals, "Per SD", "Direction and size"]
    notes = [
        "Per SD is the coefficient times the term's standard deviation, which puts the terms on "
        "one footing."
    ]
    notes += map(str, outcome.winner.remarks())
    if spec.method.shrinks:
        notes.append("The penalty pulls coefficients toward zero, so they carry no intervals.")
    listed = TableBlock(header, "t" + "n" * (len(header) - 2) + "b", rows)
    folded = folded_after(listed, _SHOWN, "terms")
    return [Heading("Coefficients"), text, *folded, Aside(" ".join(notes))]


def _importance(outcome: Outcome, reliance: pl.DataFrame) -> list[Block]:
    name, tried = metric_name(outcome.options.metric), reliance.drop_nulls("rise")
    moved = tried.filter(pl.col("rise") != 0)
    clear = moved.filter(pl.col("rise") > 2 * pl.col("std_error"))
    if clear.is_empty():
        text = f"No single input clearly raises the held-out {name} when it is scrambled."
    else:
        text = (
            f"The model leans most on {quoted([clear['input'][0]])}: scrambling it raises the "
            f"held-out {name} by {figure(clear['rise'][0], 3)}."
            if clear["input"][0] == moved["input"][0]
            else f"The clearest reliance is on {quoted([clear['input'][0]])}."
        )
        text += (
            f" The rise exceeds two standard errors for {len(clear):,} of the "
            f"{len(reliance):,} inputs."
        )
    if idle := tried.filter(pl.col("rise") == 0)["input"].to_list():
        text += f" Scrambling {quoted(idle, 4)} changes nothing."
    reach = float((moved["rise"] + moved["std_error"]).to_numpy().max(initial=0.0)) or 1.0
    rows: list[list[str | Bar]] = []
    for column, rise, error, _ in moved.iter_rows():
        shown = f"{figure(rise, 3)} ± {figure(error, 2)}"
        whisker = (rise - error) / reach, (rise + error) / reach
        bar = Bar(shown, rise / reach, whisker, BLUE if rise > 2 * error else RULE)
        rows.append([short(column), shown, bar])
    note = (
        f"Each input in turn took its values from other rows, at random, on "
        f"{counted(reliance['rows'][0], 'held-out row')}. Whiskers are ± one standard error, and "
        "bars short of two errors are grey. This shows what the model uses, not what causes the "
        "target, and inputs that move together can stand in for each other."
    )
    if untried := len(reliance) - len(tried):
        note += (
            f" Only the {MOST_INPUTS} inputs that follow the predictions most closely were tried, "
            f"and {untried:,} were not."
        )
    table = TableBlock(["Input", f"Rise in {name}", ""], "tnb", rows)
    folded = folded_after(table, _SHOWN, "inputs") if rows else []
    return [Heading("Importance"), text, *folded, Aside(note)]


def _effects(outcome: Outcome, names: list[str]) -> list[Block]:
    table, plan = effects(outcome, names), outcome.sample.plan
    if table.is_empty():
        return []
    # A band may be cut off, or one unsteady curve would flatten all the rest.
    reach = 2.5 * np.abs(table["effect"].to_numpy()).max()
    shared = scales.linear(np.clip(table.select("lower", "upper").to_numpy(), -reach, reach))
    parts = table.partition_by("input", maintain_order=True)
    charts = [_effect_chart(outcome, part, shared) for part in parts]
    which = f"the {len(charts)} most important inputs" if len(plan.inputs) > len(charts) > 1 else ""
    alone = len(plan.inputs) == 1
    change = "the input changes" if alone else "one input changes and the others stay as they are"
    text = f"How the predicted {quoted([str(plan.target)])} departs from its average as {change}."
    text += f" These are {which}, on one scale." if which else ""
    note = "Bands are ± two standard errors, from how the folds' models differ."
    if outcome.scheme.rule.forward:
        note = "Bands span the curves of the folds' models."
    note += " They show how steady the fit is, not whether it is the right kind of model."
    if table["value"].count():
        note += " Strokes along the bottom show where the rows lie."
    if table["level"].count() and any(len(p) == MOST_LEVELS and p["level"].count() for p in parts):
        note += f" A category shows at most its {MOST_LEVELS} commonest levels."
    size = "large" if len(charts) < 3 else "medium"
    return [Heading("Effects"), text, Gallery(charts, size), Aside(note)]


def _effect_chart(outcome: Outcome, table: pl.DataFrame, shared: scales.Scale) -> Chart:
    name, sample, label = table["input"][0], outcome.sample, "change in prediction"
    effect = table["effect"].to_numpy()
    span = f"from {figure(effect.min(), 3)} to {figure(effect.max(), 3)}"
    note = "" if np.ptp(effect) else "flat in the final model"
    if table["level"].count():
        table = table.sort("effect", descending=True, maintain_order=True)
        levels, rows = [level_name(level) for level in table["level"]], np.arange(len(table))
        alt = f"The effect of {short(name)} runs {span}, from {levels[-1]} up to {levels[0]}."
        chart = Chart(short(name), alt, shared, scales.named(levels), label, "", note)
        chart.guide([0, 0], [-1, len(table)]).ranges(table["lower"], table["upper"], rows)
        return chart.dots(table["effect"], rows)
    x = table["value"]
    alt = (
        f"The effect of {short(name)} runs {span}. It is {figure(effect[0], 3)} at the low end "
        f"and {figure(effect[-1], 3)} at the high end."
    )
    if name in sample.plan.names("date"):
        note = note or "its trend alone"
    chart = Chart(short(name), alt, scale_of(sample, name, x), shared, "", label, note)
    chart.level(0).band(x, table["lower"], table["upper"]).line(x, effect)
    return chart.rug(known_points(sample, name, 120)[0])

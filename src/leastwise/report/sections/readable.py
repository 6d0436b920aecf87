"""The best model that has an equation, and the members of a blend."""

from leastwise.diagnostics.equation import equation_of, readable_winner
from leastwise.report import scales
from leastwise.report.blocks import (
    Aside,
    Bar,
    Block,
    Cell,
    Folded,
    Gallery,
    Heading,
    Lines,
    Section,
    TableBlock,
)
from leastwise.report.charts import Chart
from leastwise.report.sections.wording import figure, method_name, short, variant
from leastwise.selection import findings
from leastwise.selection.outcome import Outcome
from leastwise.selection.ranking import metric_name
from leastwise.text import capital

_SHOWN_TERMS, _MOST_TERMS, _MOST_CURVES = 12, 500, 9


def section(outcome: Outcome) -> Section:
    winner, blocks = readable_winner(outcome), list[Block]()
    if winner and outcome.beats_the_mean:
        equation = equation_of(winner, short(outcome.sample.plan.target))
        own = "The chosen model has an equation, so reading it costs nothing."
        blocks += [str(findings.readable(outcome) or own), Lines(equation.lines(_SHOWN_TERMS))]
        if len(equation.terms) > _SHOWN_TERMS:
            blocks.append(Folded("With the other terms", [Lines(equation.lines(_MOST_TERMS))]))
        notes = ["A term such as [colour=red] is 1 where that holds, and else 0."]
        notes *= any("=" in name for _, name in equation.terms)
        if curves := list(equation.curves.items())[:_MOST_CURVES]:
            shared = scales.linear(*(curve["y"] for _, curve in curves))
            charts = []
            for name, curve in curves:
                x, y, title = curve["x"], curve["y"], f"f({short(name)})"
                alt = f"{title} goes from {figure(y[0], 3)} to {figure(y[-1], 3)}."
                charts.append(
                    Chart(title, alt, scales.linear(x), shared, "", "").level(0).line(x, y)
                )
            blocks.append(Gallery(charts, "small" if len(charts) > 2 else "medium"))
            notes.append("Each f is a smooth curve of its own, which is 0 at its input's median.")
            notes += [f"The strongest {_MOST_CURVES} are drawn."] * (
                len(curves) < len(equation.curves)
            )
        if notes := notes + [str(note) for note in winner.reading()]:
            blocks.append(Aside(" ".join(notes)))
    return Section("Equation", "The best readable model", blocks)


def members(outcome: Outcome) -> list[Block]:
    if not outcome.best.members:
        return []
    selection, name = outcome.selection, metric_name(outcome.options.metric)
    scores = selection.selector.losses.scores(outcome.options.metric) * selection.scores.unit
    rows: list[list[str | Cell | Bar]] = []
    for member, (column, _) in zip(outcome.best.members, selection.scores.blend, strict=True):
        label = Cell(
            method_name(member.method), capital(variant(member.features, member.log_target))
        )
        share = f"{member.share:.0%}"
        rows.append([label, share, Bar(share, member.share), figure(scores[column])])
    note = (
        "The prediction is the mean of these models' predictions, with these weights. They were "
        "learned from the held-out rows. The error to expect allows for that: it comes from "
        "choosing the members and the weights again for each fold, without its rows."
    )
    table = TableBlock(["Member", "Weight", "", f"{name} alone"], "tnbn", rows)
    return [Heading("The blend"), table, Aside(note)]

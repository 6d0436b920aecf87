"""The HTML report: one file, with no script and nothing to fetch."""

from collections.abc import Sequence
from functools import cache
from html import escape
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from leastwise.diagnostics.held_out import held_out_rows
from leastwise.diagnostics.importance import importance
from leastwise.linalg.threads import serial_blas
from leastwise.plots import style
from leastwise.report.blocks import Cell, Section
from leastwise.report.sections import data, drivers, errors, readable, results, tuning
from leastwise.report.sections.wording import short
from leastwise.selection import findings
from leastwise.selection.outcome import Outcome
from leastwise.text import printable
from leastwise.version import __version__

MARK = " · leastwise</title>"  # Every report has this near its start.


def render_page(outcome: Outcome) -> str:
    """The same outcome always gives the same bytes."""
    return _render(outcome, contents=True)


def render_embedded(outcome: Outcome) -> str:
    """The page in a frame, so that no style crosses to or from a notebook, nor its maths markup."""
    # In such a frame, a link to a section would load the notebook's own address.
    page = escape(_render(outcome, contents=False))
    look = f"width:100%;height:720px;resize:vertical;border:1px solid {style.RULE}"
    return f'<iframe sandbox title="leastwise report" style="{look}" srcdoc="{page}"></iframe>'


def _render(outcome: Outcome, contents: bool) -> str:
    with serial_blas:
        reliance, rows = importance(outcome), held_out_rows(outcome)
        inputs = reliance["input"].to_list()
        warnings = [*map(str, findings.warnings(outcome)), *errors.warnings(outcome, rows)]
        sections = [
            results.warnings(warnings),
            results.ranking(outcome),
            readable.section(outcome),
            drivers.section(outcome, reliance),
            errors.section(outcome, rows, inputs),
            tuning.section(outcome),
            data.section(outcome, inputs),
            data.decisions(outcome),
            results.repeating(outcome),
        ]
    verdict, source = (
        list(map(str, findings.verdict(outcome))),
        PurePath(outcome.table.source.name).name,
    )
    return fill_page(
        outcome.sample.plan.target,
        source,
        verdict,
        results.key_figures(outcome),
        sections,
        contents,
    )


def fill_page(
    target: object,
    source: str,
    verdict: list[str],
    figures: Sequence[Cell],
    sections: list[Section],
    contents: bool,
) -> str:
    return _template().render(
        target=short(target),
        source=source,
        verdict=verdict,
        figures=figures,
        sections=[section for section in sections if section.blocks],
        contents=contents,
        version=__version__,
        style=style,
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("leastwise.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters["percent"] = lambda share: f"{100 * min(max(share, 0.0), 1.0):.1f}%"
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")


def _visible(value: object) -> object:
    """Control characters and changes of direction are spelt out, as they are in a terminal."""
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return printable(value)
    return value

"""The HTML report."""

from html import escape

from leastwise.report.terminal import comparison_text
from leastwise.workflow.outcome import Outcome


def render_page(outcome: Outcome) -> str:
    return f'<!doctype html><meta charset="utf-8">{render_embedded(outcome)}'


def render_embedded(outcome: Outcome) -> str:
    return f"<pre>{escape(comparison_text(outcome))}</pre>"

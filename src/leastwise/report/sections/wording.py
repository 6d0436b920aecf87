"""Names, numbers and phrases that several sections use."""

import math
import re

from leastwise.families import Family
from leastwise.maps import map_named
from leastwise.plots.style import looks
from leastwise.report.blocks import Aside, Block
from leastwise.selection.outcome import Outcome
from leastwise.selection.ranking import label_of
from leastwise.text import capital, listing, number


def short(text: object, longest: int = 80) -> str:
    """Users' text, cut in the middle: related names often differ only at their ends."""
    whole, half = str(text), longest // 2
    return whole if len(whole) <= longest else f"{whole[: half - 1]}…{whole[-half:]}"


def quoted(names: list[str], most: int = 8) -> str:
    return listing([f"‘{short(name, 50)}’" for name in names], most)


def level_name(level: str) -> str:
    return short(level, 40) or "(missing)"


def figure(value: float | None, digits: int = 4) -> str:
    """A number with a true minus sign."""
    text = number(value, digits)
    return f"−{text[1:]}" if text.startswith("-") else text


def measured(value: float | None, spread: float | None) -> str:
    """A value with enough digits to show differences of about a hundredth of `spread`."""
    if not value or not spread:
        return figure(value, 6)
    extra = math.floor(math.log10(abs(value))) - math.floor(math.log10(spread))
    digits = min(max(extra + 3, 3), 15)
    text = figure(value, max(digits, 4))
    return text.replace(",", "") if abs(value) < 1e4 and spread < 100 else text  # As years are.


def percentage(share: float) -> str:
    return f"{100 * share:g}%"


def method_name(method: str, family: str | None = None) -> str:
    label = Family(family).label if family else label_of(method)
    return capital(re.sub("^an? ", "", label))


def method_colour(method: str) -> str:
    return looks([method])[method].colour


def variant(features: str, log_target: bool) -> str:
    """Such as "splines, log target"."""
    return map_named(features).label + (", log target" if log_target else "")


def sample_note(outcome: Outcome) -> list[Block]:
    """A line for any section that rests on fewer rows than the table has."""
    seen, rows = len(outcome.sample), outcome.table.rows
    text = f"This section rests on a random sample of {seen:,} of the {rows:,} rows."
    return [Aside(text)] if seen < rows else []

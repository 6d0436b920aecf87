"""Numbers, names and lists as they appear in sentences and tables."""

import math
from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def number(value: float | None, digits: int = 4) -> str:
    """Significant digits, with thousands separators in place of an exponent on ordinary sizes."""
    if value is None or math.isnan(value):
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"


def printable(text: str) -> str:
    """Users' text with control characters spelt out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def listing(items: Sequence[str], most: int = 8) -> str:
    """ "a, b and c", cut short after `most` items."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def quote(text: object) -> str:
    """A user's text, shortened, with control characters spelled out."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def quote_all(items: Iterable[object], most: int = 8) -> str:
    return listing([quote(item) for item in items], most)


def suggestion(word: str, known: Sequence[str]) -> str:
    return "".join(f" Did you mean {near!r}?" for near in get_close_matches(word, known, 1))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

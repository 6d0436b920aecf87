"""Matching column names as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

from leastwise.errors import InputError
from leastwise.text import quote, quote_all


def fold(text: str) -> str:
    """Text without its letter case, its spacing and its choice of Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """What "Body Mass", "body_mass" and "body.mass" have in common."""
    return re.sub("[ _.]", "", fold(name))


def words(name: str) -> list[str]:
    """The words of a name: "MS.SubClass" gives ms, sub, class."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def match_names(wanted: Sequence[str], present: Sequence[str]) -> dict[str, str]:
    """Pair wanted names with present ones: exactly, or else by a unique folded spelling."""
    exact = set(wanted) & set(present)
    loose: dict[str, tuple[list[str], list[str]]] = {}
    for side, names in enumerate((wanted, present)):
        for name in names:
            if name not in exact:
                loose.setdefault(name_key(name), ([], []))[side].append(name)
    pairs = {ours[0]: its[0] for ours, its in loose.values() if len(ours) == len(its) == 1}
    return {name: name for name in exact} | pairs


def find_name(name: str, present: Sequence[str], flag: str, source: str, what: str) -> str:
    """The column, sheet or array that an option means."""
    found = match_names([name], present)
    if found:
        return found[name]
    folded = {fold(other): other for other in present}
    close = difflib.get_close_matches(fold(name), folded, n=1)
    hint = f" Did you mean {quote(folded[close[0]])}?" if close else ""
    raise InputError(
        f"{flag}: {source} has no {what} {quote(name)}.{hint} It has {quote_all(present, 20)}."
    )


def distinct_names(cells: Sequence[str]) -> list[str]:
    """Names from a header. An empty cell gives column3, and a repeat of area gives area_2."""
    given = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in cells]
    reserved, names = set(given), dict[str, None]()
    for position, cell in enumerate(given, 1):
        name = stem = cell or f"column{position}"
        copy = 1
        while name in names or (name != cell and name in reserved):
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return list(names)


def positional_names(count: int) -> list[str]:
    return [f"x{position}" for position in range(1, count + 1)]

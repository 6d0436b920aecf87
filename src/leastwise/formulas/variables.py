"""What each variable of a formula is: a product of numbers, a category, or a curve."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from leastwise.errors import InputError
from leastwise.formulas.expressions import Node
from leastwise.text import listing, quote

CATEGORIES = ("C", "factor", "as.factor", "relevel")
_MOST_DEGREE = 100
_OPTIONS = {
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree", "Boundary.knots", "lower_bound", "upper_bound"),
    "ns": ("df", "knots", "Boundary.knots", "lower_bound", "upper_bound"),
}


@dataclass(frozen=True)
class Variable:
    """A "product" of the `sources`; or a "category", "poly", "bs" or "ns" of the one source."""

    kind: str
    label: str
    sources: tuple[Node, ...]
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, node: Node, is_text: Callable[[str], bool]) -> "Variable":
        if node.kind == "name" and is_text(str(node.value)):
            return cls("category", str(node), (node,))
        if node.is_call(*CATEGORIES) and node.parts:
            source, reference = _category(node)
            label = str(source if source.kind in ("name", "call") else Node("group", (source,)))
            return cls("category", label, (source,), {"reference": reference})
        if node.is_call(*_OPTIONS) and node.parts:
            kind, source = str(node.value), node.parts[0]
            return cls(
                kind, f"{kind}({source})", (source.bare(),), _arguments(node, _OPTIONS[kind])
            )
        return cls("product", str(node), _factors(node))

    def whole(self, option: str, default: int) -> int:
        value = self.options.get(option, default)
        if not isinstance(value, int | float) or value % 1 or not 1 <= value <= _MOST_DEGREE:
            raise InputError(f"its {option} must be a whole number from 1 to {_MOST_DEGREE}.")
        return int(value)


def _factors(node: Node) -> tuple[Node, ...]:
    """Powers and products are kept as such, so that they can be worked out in more digits."""
    node = node.bare()
    if node.kind == "*":
        return _factors(node.parts[0]) + _factors(node.parts[1])
    if (
        node.kind == "^"
        and (power := node.parts[1].bare()).kind == "number"
        and power.value in range(1, _MOST_DEGREE + 1)
    ):
        return _factors(node.parts[0]) * int(power.constant())
    return (node,)


def _category(call: Node) -> tuple[Node, Any]:
    """The expression inside, and its reference level as R, patsy or formulaic would name it."""
    source, *rest = call.parts
    source, reference = _category(source) if source.is_call(*CATEGORIES) else (source.bare(), None)
    for given in rest:
        while (given.kind == "keyword" and given.value in ("ref", "reference", "base")) or (
            given.is_call("Treatment", "contr.treatment") and len(given.parts) == 1
        ):
            given = given.parts[0]
        if given.kind not in ("text", "number", "negative"):
            raise InputError(
                f'The formula cannot use {quote(call)}. Write C({source}, ref="level").'
            )
        reference = given.constant()
    return source, reference


def _arguments(call: Node, known: tuple[str, ...]) -> dict[str, Any]:
    found = {}
    for place, given in enumerate(call.parts[1:]):
        option = (
            str(given.value)
            if given.kind == "keyword"
            else known[place]
            if place < len(known)
            else ""
        )
        if option not in known:
            raise InputError(f"In {quote(call)}, {call.value} takes only {listing(known)}.")
        value = given.parts[0] if given.kind == "keyword" else given
        found[option] = (
            {"T": 1.0, "F": 0.0}[str(value)] if str(value) in ("T", "F") else value.constant()
        )
    return found

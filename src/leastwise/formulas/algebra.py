"""What the right side of a formula stands for: Wilkinson and Rogers' algebra of terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from leastwise.errors import InputError
from leastwise.formulas.expressions import Node, name
from leastwise.text import quote

Term = tuple[Node, ...]
"""The variables that are multiplied. The intercept has none."""

MOST_COLUMNS = 5000


@dataclass(frozen=True)
class Terms:
    """The `terms` by their number of variables and then as written, and any `offsets`."""

    intercept: bool
    terms: list[Term]
    offsets: list[Node]

    @classmethod
    def of(cls, side: Node, others: Sequence[str]) -> "Terms":
        """`others` are the columns that a dot stands for."""
        order: dict[Node, int] = {}
        found = _Expansion(others, order).added({frozenset(): None}, side)
        terms = [tuple(sorted(term, key=order.__getitem__)) for term in found if term]
        offsets = [term[0] for term in terms if len(term) == 1 and term[0].is_call("offset")]
        terms = sorted((term for term in terms if term[0] not in offsets), key=len)
        return cls(frozenset() in found, terms, [Node("group", call.parts) for call in offsets])


_Sum = dict[frozenset[Node], None]


@dataclass(frozen=True)
class _Expansion:
    """The sums that parts of a formula stand for. It records the `order` of the variables."""

    others: Sequence[str]
    order: dict[Node, int]

    def added(self, so_far: _Sum, node: Node, sign: bool = True) -> _Sum:
        if node.kind in ("+", "-"):
            left = self.added(so_far, node.parts[0], sign)
            return self.added(left, node.parts[1], sign == (node.kind == "+"))
        if node.kind == "negative":
            return self.added(so_far, node.parts[0], not sign)
        if node.kind == "number":
            if node.value not in (0, 1):
                raise InputError(f"The formula adds the number {node}. For arithmetic, use I(…).")
            own, sign = {frozenset[Node](): None}, sign == (node.value == 1)
        else:
            own = self._alone(node)
        if (
            len(found := so_far | own if sign else {t: None for t in so_far if t not in own})
            > MOST_COLUMNS
        ):
            raise too_many_columns()
        return found

    def _alone(self, node: Node) -> _Sum:
        kind = node.kind
        if kind == "group" and node.parts[0].kind not in ("==", "!=", "<", "<=", ">", ">="):
            return self.added({}, node.parts[0])
        if kind == "^":
            found = base = self.added({}, node.parts[0])
            if node.parts[1].kind != "number" or len(base) < 2:
                raise InputError(
                    f"In a formula, {quote(node)} crosses terms, and is not a power. For that, "
                    f"write I({node})."
                )
            for _ in range(min(int(node.parts[1].constant()), len(base)) - 1):
                found = found | _crossed(found, base)
            return found
        if kind in (":", "*", "/"):
            if any(part.kind == "number" for part in node.parts):
                raise InputError(
                    f"In a formula, {quote(node)} crosses terms. For arithmetic, write I({node})."
                )
            left, right = (self.added({}, part) for part in node.parts)
            if kind == "/":
                return left | _crossed({frozenset().union(*left): None}, right)
            return (left | right if kind == "*" else {}) | _crossed(left, right)
        variables = [name(column) for column in self.others] if kind == "dot" else [node]
        for variable in variables:
            self.order.setdefault(variable, len(self.order))
        return {frozenset([variable]): None for variable in variables}


def too_many_columns() -> InputError:
    return InputError(
        f"The formula has more than {MOST_COLUMNS:,} coefficients. To absorb a category of many "
        "levels, put it after a bar: y ~ x | firm."
    )


def _crossed(left: _Sum, right: _Sum) -> _Sum:
    if len(left) * len(right) > 20 * MOST_COLUMNS:
        raise too_many_columns()
    return {first | second: None for first, second in product(left, right)}

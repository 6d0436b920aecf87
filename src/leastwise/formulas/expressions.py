"""An expression as a tree of plain data: how it is written, and its values in a table."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np
import polars as pl

from leastwise.columns.calendar import days_of
from leastwise.errors import InputError
from leastwise.io.column_types import as_text
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Floats
from leastwise.text import listing, quote, suggestion

FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "I": np.positive,
    **{name: getattr(np, name) for name in "log log2 log10 log1p exp sqrt abs sin cos".split()},  # noqa: SIM905
}
INVERSES: dict[str, Callable[[Any], Any]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
    "log1p": np.expm1,
    "sqrt": lambda values: np.maximum(values, 0.0) ** 2,
}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
COMPARISONS: dict[str, Any] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
}
COMPARISONS |= {">": operator.gt, ">=": operator.ge}
TRUTHS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}


class Node(msgspec.Struct, frozen=True, omit_defaults=True):
    """An operator with its `parts`; or a "name", "number", "text", "call" or "keyword" `value`.

    Brackets are a "group", a leading minus is "negative", and `c(…)` is a "list".
    """

    kind: str
    parts: tuple["Node", ...] = ()
    value: float | str | None = None

    def __str__(self) -> str:
        parts, kind = [str(part) for part in self.parts], self.kind
        if kind in ("name", "text", "number"):
            return (
                f"{self.value:.15g}"
                if kind == "number"
                else f'"{self.value}"'
                if kind == "text"
                else str(self.value)
            )
        if kind in ("call", "list", "group"):
            return f"{self.value or 'c' * (kind == 'list')}({', '.join(parts)})"
        if kind in ("keyword", "negative"):
            return f"{self.value}={parts[0]}" if kind == "keyword" else f"-{parts[0]}"
        return (kind if kind in "^:/*" else f" {kind} ").join(parts)

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(str(node.value) for node in self.walk() if node.kind == "name"))

    def mapped(self, change: Callable[["Node"], "Node"]) -> "Node":
        """With every node changed, its parts first."""
        return change(
            Node(self.kind, tuple(part.mapped(change) for part in self.parts), self.value)
        )

    def is_call(self, *names: str) -> bool:
        return self.kind == "call" and self.value in names

    def bare(self) -> "Node":
        """Without brackets or `I()` around it."""
        wrapped = (self.kind == "group" or self.is_call("I")) and len(self.parts) == 1
        return self.parts[0].bare() if wrapped else self

    def numbers(self, frame: pl.DataFrame) -> Floats:
        """NaN where a column is missing, or where it has no value. A date counts days from 1970."""
        with np.errstate(all="ignore"):
            found = self._values(frame)
        return found if np.ndim(found) else np.full(frame.height, float(found))

    def keys(self, frame: pl.DataFrame) -> pl.Series:
        """Its values as they tell levels apart, in whatever type. `a:b` has one for each pair."""
        node = self.bare()
        if node.kind == "name":
            cells = column_of(frame, str(node.value))  # A no-break space makes no new level.
            return (
                cells.str.replace_all("\xa0", " ", literal=True)
                if cells.dtype == pl.String
                else cells
            )
        if node.kind in ":^" and all(part.bare().kind in ("name", ":", "^") for part in node.parts):
            return as_text(node.parts[0].keys(frame)) + ":" + as_text(node.parts[1].keys(frame))
        values = pl.Series(node.numbers(frame), nan_to_null=True)
        return values.cast(pl.Boolean) if node.kind in COMPARISONS else values

    def constant(self) -> Any:
        """A number or text, or a list of them."""
        if self.kind in ("list", "text"):
            return self.value if self.kind == "text" else [part.constant() for part in self.parts]
        if self.columns:
            raise InputError(
                f"The formula has {quote(self)} where a number or a quoted text is needed."
            )
        return float(self.numbers(pl.DataFrame({"": [0]}))[0])

    def _values(self, frame: pl.DataFrame) -> Any:
        kind, parts = self.kind, self.parts
        if kind == "number":
            return self.value
        if kind == "name":
            return _as_numbers(column_of(frame, str(self.value)))
        if kind in COMPARISONS and any(part.kind == "text" for part in parts):
            left, right = (p.value if p.kind == "text" else as_text(p.keys(frame)) for p in parts)
            return COMPARISONS[kind](left, right).cast(pl.Float64).to_numpy()
        if kind == "call" and (self.value not in FUNCTIONS or len(parts) != 1):
            raise unknown_function(self)
        if kind not in (*_ARITHMETIC, *COMPARISONS, "call", "group", "negative"):
            raise InputError(f"The formula has {quote(self)} where a number is needed.")
        values = [part._values(frame) for part in parts]
        if kind in COMPARISONS:
            return np.where(np.isnan(values[0] + values[1]), np.nan, COMPARISONS[kind](*values))
        if kind in _ARITHMETIC:
            return _ARITHMETIC[kind](*values)
        return (
            FUNCTIONS[str(self.value)](values[0])
            if kind == "call"
            else -values[0]
            if kind == "negative"
            else values[0]
        )


def name(column: str) -> Node:
    return Node("name", value=column)


def number(value: float) -> Node:
    return Node("number", value=float(value))


def undone(response: Node) -> tuple[Node, Callable[[Any], Any]]:
    """What predictions are of, and the way to it: `log(wage)` is predicted as a wage."""
    if (own := response.bare()).is_call(*INVERSES) and own.parts[0].kind == "name":
        return own.parts[0], INVERSES[str(own.value)]
    return response, np.positive


def unknown_function(call: Node) -> InputError:
    known = [*FUNCTIONS, "poly", "bs", "ns", "C", "factor", "scale", "center", "offset"]
    if call.value in known:
        return InputError(f"The formula cannot use {quote(call)} there, or with those arguments.")
    return InputError(
        f"The formula has no function {quote(call.value)}.{suggestion(str(call.value), known)} "
        f"It has {listing(known, 30)}."
    )


def _as_numbers(values: pl.Series) -> Floats:
    if values.dtype.is_temporal():
        return days_of(values)
    if not values.dtype.is_numeric() and values.dtype != pl.Boolean:
        raise InputError(
            f"Column {quote(values.name)} holds text, such as "
            f"{quote(values.drop_nulls().first())}, "
            "where the formula needs numbers. Use it as a term by itself, or compare it with a "
            "quoted level."
        )
    return values.cast(pl.Float64).to_numpy()

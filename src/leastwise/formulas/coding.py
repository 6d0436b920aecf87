"""From a formula's terms to its columns, given the levels and the values of the training rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.formulas.algebra import MOST_COLUMNS, Term, too_many_columns
from leastwise.formulas.expressions import Node, number
from leastwise.formulas.layout import Category, Coefficient, Layout
from leastwise.formulas.splines import Spline
from leastwise.formulas.variables import Variable
from leastwise.io.column_types import as_text
from leastwise.linalg.arrays import Floats
from leastwise.text import quote, quote_all, suggestion

_Piece = tuple[str, tuple[int, ...], tuple[tuple[int, int], ...]]
"""One column of a variable: its name, its values and its level."""


@dataclass
class Coder:
    """The builder of a layout. `levels` has each category's, in order; knots come from `frame`."""

    variables: Mapping[Node, Variable]
    levels: Mapping[Node, list[str]]
    ends: Callable[[Node], tuple[float, float]]
    frame: pl.DataFrame
    numbers: list[Node] = field(default_factory=list)
    splines: list[Spline] = field(default_factory=list)

    def layout(self, terms: Sequence[Term], intercept: bool) -> Layout:
        """A category has a reference level wherever the term without it is already spanned."""
        every = self.variables.values()
        self.numbers = list(
            dict.fromkeys(s for v in every if v.kind != "category" for s in v.sources)
        )
        pieces = {node: self._pieces(variable) for node, variable in self.variables.items()}
        columns: dict[tuple, Coefficient] = {}
        spanned = [set[Node]()] * intercept
        for term in terms:
            each = []
            for node in term:
                rest = set(term) - {node}
                reduced = self.variables[node].kind == "category" and any(
                    rest <= other and (rest or not other) for other in spanned
                )
                each.append(pieces[node][reduced:])
            if len(columns) + prod(map(len, each)) > MOST_COLUMNS:
                raise too_many_columns()
            label = ":".join(map(str, term))
            for chosen in product(*each[::-1]):
                names, values, levels = zip(*chosen[::-1], strict=True)
                key = tuple(sorted(sum(values, ()))), tuple(sorted(sum(levels, ())))
                columns.setdefault(key, Coefficient(":".join(names), label, *key))
            # The first category to have all its levels spans the constant.
            spanned += [
                set(term),
                *[set()] * all(self.variables[n].kind == "category" for n in term),
            ]
        categories = tuple(
            Category(source, pl.Series(own, dtype=pl.String)) for source, own in self.levels.items()
        )
        listed = tuple(columns.values())
        return Layout(
            tuple(self._learned(n) for n in self.numbers),
            categories,
            tuple(self.splines),
            listed,
            np.zeros(len(self.numbers)),
        )

    def _pieces(self, variable: Variable) -> list[_Piece]:
        kind, label, source = variable.kind, variable.label, variable.sources[0]
        if kind == "product":
            return [(label, tuple(map(self.numbers.index, variable.sources)), ())]
        if kind == "category":
            own, k = self.levels[source], list(self.levels).index(source)
            first = own.index(_reference(variable, own))
            return [
                (f"{label}[{own[code]}]", (), ((k, code),))
                for code in sorted(range(len(own)), key=lambda c: c != first)
            ]
        try:
            if kind == "poly" and variable.options.get("raw", True):
                base = source if source.kind in ("name", "call") else Node("group", (source,))
                powers = range(1, variable.whole("degree", 1) + 1)
                return [
                    (f"{base}^{k}" if k > 1 else str(base), (self.numbers.index(source),) * k, ())
                    for k in powers
                ]
            spline = self._spline(variable)
        except InputError as error:
            raise InputError(f"In the formula's {quote(label)}, {error}") from error
        start = len(self.numbers) + sum(other.mixing.shape[1] for other in self.splines)
        self.splines.append(spline)
        return [(f"{label}[{k + 1}]", (start + k,), ()) for k in range(spline.mixing.shape[1])]

    def _spline(self, variable: Variable) -> Spline:
        (source,), options, natural = variable.sources, variable.options, variable.kind == "ns"
        x, place = self._learned(source).numbers(self.frame), self.numbers.index(source)
        if variable.kind == "poly":
            return Spline.orthogonal(place, x, variable.whole("degree", 1))
        degree, (low, high) = variable.whole("degree", 3), self.ends(self._learned(source))
        ends = _numbers(
            options.get(
                "Boundary.knots",
                [options.get("lower_bound", low), options.get("upper_bound", high)],
            )
        )
        if len(ends) != 2:
            raise InputError("Boundary.knots takes two numbers.")
        if "knots" in options:
            return Spline.of(place, _numbers(options["knots"]), ends, degree, natural)
        fewest = 1 if natural else degree
        if (count := variable.whole("df", fewest) - fewest) < 0:
            raise InputError(f"its df must be at least {fewest}.")
        inner = np.quantile(x[(ends[0] <= x) & (x <= ends[1])], np.linspace(0, 1, count + 2)[1:-1])
        return Spline.of(place, inner, ends, degree, natural)

    def _learned(self, node: Node) -> Node:
        return learned(node, self.frame)


def learned(node: Node, frame: pl.DataFrame) -> Node:
    """With the mean and spread of these rows written into each `center` and `scale`."""

    def fixed(own: Node) -> Node:
        if not own.is_call("center", "scale") or len(own.parts) != 1:
            return own
        values = own.parts[0].numbers(frame)
        centred = Node("group", (Node("-", (own.parts[0], number(float(np.nanmean(values))))),))
        return (
            centred
            if own.value == "center"
            else Node("/", (centred, number(float(np.nanstd(values, ddof=1)) or 1.0)))
        )

    return node.mapped(fixed)


def _numbers(given: object) -> Floats:
    if (values := np.ravel(np.array(given))).dtype.kind != "f":
        raise InputError("its knots must be numbers.")
    return values


def _reference(variable: Variable, levels: list[str]) -> str:
    if (given := variable.options.get("reference")) is None:
        return levels[0]
    if (level := as_text(pl.Series([given]))[0]) not in levels:
        raise InputError(
            f"{quote(variable.label)} has no level {quote(level)}.{suggestion(level, levels)} "
            f"It has {quote_all(levels, 20)}."
        )
    return level

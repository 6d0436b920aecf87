"""A formula and its options, matched with the columns of a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from leastwise.errors import InputError
from leastwise.families import Family
from leastwise.formulas.algebra import Term, Terms
from leastwise.formulas.expressions import COMPARISONS, Node, name
from leastwise.formulas.grammar import parse_expression, parse_formula
from leastwise.formulas.variables import CATEGORIES, Variable
from leastwise.io.keywords import column_name
from leastwise.io.names import find_name
from leastwise.io.plan import Column, ColumnPlan, Role, Spelling
from leastwise.io.table import Table
from leastwise.notes import Note
from leastwise.text import quote

_WRITTEN = Note("as the formula uses it")


@dataclass(frozen=True)
class Statement:
    """What is to be fitted. The `plan` says how to read the columns that it uses."""

    text: str
    response: Node
    intercept: bool
    terms: list[Term]
    variables: dict[Node, Variable]
    absorbed: tuple[Node, ...]
    offset: Node | None
    weights: Node | None
    clusters: tuple[Node, ...]
    plan: ColumnPlan

    @classmethod
    def of(
        cls, text: str, table: Table, family: Family | None, weights: Any, offset: Any, cluster: Any
    ) -> "Statement":
        present, schema = table.frame.columns, table.frame.schema

        def matched(node: Node, what: str = "The formula") -> Node:
            def own(part: Node) -> Node:
                if part.kind != "name" or (part.value in ("T", "F") and part.value not in present):
                    return part
                return name(find_name(str(part.value), present, what, table.source, "column"))

            return node.mapped(own)

        def option(word: str, given: Any) -> list[Node]:
            if given is None:
                return []
            given = column_name(word, given)
            return [
                name(given)
                if given in present
                else matched(parse_expression(given, f"--{word}"), f"--{word}")
            ]

        response, side, bar = parse_formula(text)
        response, side, bar = matched(response), matched(side), bar and matched(bar)
        absorbed = tuple(dict.fromkeys(_absorbed(bar))) if bar else ()
        clusters = tuple(
            node for given in _listed(cluster, present) for node in option("cluster", given)
        )
        weighting, offsets = option("weights", weights), option("offset", offset)
        aside = _columns([response, *absorbed, *clusters, *weighting, *offsets])
        found = Terms.of(side, [column for column in present if column not in aside])
        offsets += found.offsets
        terms = [term for term in found.terms if term != (response,)]

        def is_text(column: str) -> bool:
            return not schema[column].is_numeric() and not schema[column].is_temporal()

        variables = {node: Variable.of(node, is_text) for term in terms for node in term}
        sources = [source for variable in variables.values() for source in variable.sources]
        numbers = [s for v in variables.values() if v.kind != "category" for s in v.sources]
        numeric = {
            c for node in (response, *numbers, *offsets, *weighting) for c in _as_numbers(node)
        }
        needed = _columns([*sources, *absorbed, *offsets])
        if not response.columns or len(clusters) > 2:
            raise InputError(
                "--cluster takes one column or two."
                if response.columns
                else "The formula has no column before its ~."
            )
        target, fitted = response.columns[0], _columns([response, *weighting])

        def role(column: str) -> Role:
            if column not in needed and column not in fitted:
                return "group" if column in _columns(clusters) else "ignored"
            if column in table.problems and (column in numeric or name(column) in variables):
                raise InputError(str(table.problems[column]))
            if schema[column].is_temporal():
                return "date"
            if is_text(column) and column not in numeric:
                return "category" if column in needed else "group"
            return "number" if column in needed else "target" if column == target else "weight"

        columns = tuple(
            Column(c, role(c), _WRITTEN, table.spellings.get(c, Spelling())) for c in present
        )
        reading = table.options.missing, table.transposed, table.encoding
        plan = ColumnPlan(
            target, columns, None, *reading, repeated=tuple(_columns(clusters)), family=family
        )
        total = reduce(lambda *both: Node("+", both), offsets) if offsets else None
        parts = absorbed, total, next(iter(weighting), None), clusters, plan
        return cls(
            text.strip(), response, found.intercept or bool(absorbed), terms, variables, *parts
        )

    @property
    def used(self) -> list[str]:
        return [column.name for column in self.plan.columns if column.role != "ignored"]

    @property
    def categories(self) -> list[Node]:
        return list(
            dict.fromkeys(v.sources[0] for v in self.variables.values() if v.kind == "category")
        )

    @property
    def numbers(self) -> list[Node]:
        return list(
            dict.fromkeys(
                s for v in self.variables.values() if v.kind != "category" for s in v.sources
            )
        )

    @property
    def inputs(self) -> list[str]:
        """The columns behind the terms."""
        return _columns(
            source for variable in self.variables.values() for source in variable.sources
        )

    @property
    def quantities(self) -> list[str]:
        """The inputs whose size matters, and not only their level."""
        return list(dict.fromkeys(column for node in self.numbers for column in _as_numbers(node)))


def _columns(nodes: Iterable[Node]) -> list[str]:
    return list(dict.fromkeys(column for node in nodes for column in node.columns))


def _as_numbers(node: Node) -> list[str]:
    if node.kind in COMPARISONS and any(part.kind == "text" for part in node.parts):
        return []
    return (
        [str(node.value)]
        if node.kind == "name"
        else [c for part in node.parts for c in _as_numbers(part)]
    )


def _listed(cluster: Any, present: Sequence[str]) -> list[Any]:
    if isinstance(cluster, str) and cluster not in present:
        return [word.strip() for word in cluster.replace("+", ",").split(",")]
    return list(cluster) if isinstance(cluster, list | tuple) else [cluster]


def _absorbed(node: Node) -> list[Node]:
    if node.kind == "+":
        return [each for part in node.parts for each in _absorbed(part)]
    if node.is_call(*CATEGORIES) and len(node.parts) == 1:
        return _absorbed(node.parts[0])
    if not all(part.kind in ("name", ":", "^") for part in node.walk()):
        raise InputError(
            f"After the bar, the formula has {quote(node)}. Name columns there, such as "
            "firm + year, or firm:year for each pair of their levels."
        )
    return [node]

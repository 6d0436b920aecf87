"""The grammar of formulas, with R's precedence."""

from functools import cache
from typing import Any

from lark import Lark, Token, Tree
from lark.exceptions import UnexpectedInput

from leastwise.errors import InputError
from leastwise.formulas.expressions import TRUTHS, Node, name, number
from leastwise.text import quote

_GRAMMAR = r"""
formula: sum "~" sum ("|" sum)?
?test: sum | sum COMPARE sum -> binary
?sum: product | sum (PLUS | MINUS) product -> binary
?product: pair | product TIMES pair -> binary
?pair: signed | pair COLON signed -> binary
?signed: power | MINUS signed -> negative | PLUS signed -> positive
?power: atom | atom POWER signed -> binary
?atom: NUMBER | NAME | QUOTED | TEXT | DOT
    | NAME "(" (argument ("," argument)*)? ")" -> call
    | "(" test ")" -> group | "{" test "}" -> inside
    | "(" test ("," test)+ ")" -> list | "[" test ("," test)* "]" -> list
?argument: test | NAME "=" test -> keyword
PLUS: "+"
MINUS: "-"
COLON: ":"
DOT: "."
POWER.2: "^" | "**"
TIMES: "*" | "/"
COMPARE.2: "==" | "!=" | "<=" | ">=" | "<" | ">"
NUMBER.1: /(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?/
NAME.1: /\.?[^\W\d][\w.]*/
QUOTED: /`[^`]+`/
TEXT: /"[^"]*"|'[^']*'/
%ignore /\s+/
"""
_MOST_LETTERS = 200_000


def parse_formula(text: object) -> tuple[Node, Node, Node | None]:
    """The response, the terms, and the effects to absorb."""
    if not isinstance(text, str) or "~" not in text:
        raise InputError(
            f'The formula is {quote(text)}. Give one such as "y ~ x + z", and then the table.'
        )
    response, terms, *absorbed = _parsed(text, "formula", "The formula")
    return response, terms, absorbed[0] if absorbed else None


def parse_expression(text: str, what: str) -> Node:
    return _parsed(text, "test", what)[0]


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", start=["formula", "test"], maybe_placeholders=False)


def _parsed(text: str, start: str, what: str) -> list[Node]:
    if len(text) > _MOST_LETTERS:
        raise InputError(
            f"{what} is longer than {_MOST_LETTERS:,} characters. Use . for all columns."
        )
    try:
        tree = _parser().parse(text, start)
        return [_node(part) for part in tree.children] if start == "formula" else [_node(tree)]
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        place = (
            "it ends too soon" if ended else f"{quote(text[error.pos_in_stream :])} is not expected"
        )
        raise InputError(
            f"{what} {quote(text)} cannot be read: {place}. Put a name with spaces or signs in "
            "backticks."
        ) from error
    except RecursionError as error:
        raise InputError(f"{what} is nested too deeply. Use . for all columns.") from error


def _node(tree: Any) -> Node:
    if isinstance(tree, Token):
        return _leaf(tree.type, str(tree))
    kind, parts = str(tree.data), tree.children
    if kind == "binary" and parts[1] in "+-":
        return _sum(tree)
    if kind == "binary":
        return Node(str(parts[1]).replace("**", "^"), (_node(parts[0]), _node(parts[2])))
    if kind in ("negative", "positive"):
        return Node(kind, (_node(parts[1]),)) if kind == "negative" else _node(parts[1])
    if kind in ("call", "keyword"):
        word, arguments = str(parts[0]).removeprefix("np."), tuple(map(_node, parts[1:]))
        if kind == "call" and word == "Q" and len(arguments) == 1:
            return name(str(arguments[0].value))
        return (
            Node("list", arguments)
            if (kind, word) == ("call", "c")
            else Node(kind, arguments, word)
        )
    return (
        Node("call", (_node(parts[0]),), "I")
        if kind == "inside"
        else Node(kind, tuple(map(_node, parts)))
    )


def _sum(tree: Tree) -> Node:
    """Neighbouring additions are paired off, so that a sum of thousands of terms is shallow."""
    steps: list[tuple[str, Node]] = []
    rest: Any = tree
    while isinstance(rest, Tree) and rest.data == "binary" and str(rest.children[1]) in "+-":
        rest, sign, right = rest.children
        steps.append((str(sign), _node(right)))
    added = [_node(rest)]
    for sign, node in reversed(steps):
        added = [*added, node] if sign == "+" else [Node("-", (_added(added), node))]
    return _added(added)


def _added(nodes: list[Node]) -> Node:
    half = (len(nodes) + 1) // 2
    return nodes[0] if len(nodes) == 1 else Node("+", (_added(nodes[:half]), _added(nodes[half:])))


def _leaf(kind: str, text: str) -> Node:
    if kind == "NUMBER" or text in TRUTHS:
        return number(TRUTHS[text] if text in TRUTHS else float(text))
    if kind in ("TEXT", "DOT"):
        return Node("text", value=text[1:-1]) if kind == "TEXT" else Node("dot")
    return name(text[1:-1] if kind == "QUOTED" else text)

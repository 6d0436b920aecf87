"""What the schemas of all versions are made of. They know no live class, and never change."""

from collections.abc import Mapping
from typing import Any

import msgspec

Array = list[Any]  # Numbers, nested as deep as it has axes.
Plain = dict[str, Any]


class Part:
    """A curve or a basis: an object whose "type" names the record of its other fields."""


def record(*extended: Any, **fields: Any) -> Any:
    """The type of an object with exactly these fields. A pair gives a field's type and default."""
    listed: Any = [(n, *kind) if type(kind) is tuple else (n, kind) for n, kind in fields.items()]
    return msgspec.defstruct("record", listed, bases=extended, forbid_unknown_fields=True)


def list_of(kind: Any) -> Any:
    return list[kind]


def check(plain: Plain, kind: Any, parts: Mapping[str, Any]) -> None:
    """Raise where the values do not fit. A part of an unlisted type checks itself on loading."""

    def check_part(_: type, value: Any) -> Part:
        if not isinstance(value, dict) or not isinstance(value.get("type"), str):
            raise ValueError("a part has no type")
        if value["type"] in parts:
            check({k: v for k, v in value.items() if k != "type"}, parts[value["type"]], parts)
        return Part()

    msgspec.convert(plain, kind, dec_hook=check_part)

"""The keywords that say where a table's parts are and how to read it, as users type them."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.io.table import ReadOptions
from leastwise.text import suggestion


def reading_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `load_dataset`. None leaves an option at its default."""
    places = "target", "inputs", "target_file"
    for name in keywords:
        check_keyword(name, [*places, "scheduler", *(field.name for field in fields(ReadOptions))])
    given = {name: value for name, value in keywords.items() if value is not None}
    where = {name: given.pop(name) for name in places if name in given}
    named = {name: column_name(name, where[name]) for name in places[:2] if name in where}
    return where | named | {"options": ReadOptions(**given)}


def check_keyword(name: str, known: Sequence[str]) -> None:
    if name not in known:
        raise InputError(f"There is no option {name!r}.{suggestion(name, known)}")


def column_name(option: str, value: Any) -> str:
    """A column's name. pandas also labels columns by whole numbers."""
    if isinstance(value, str | int | np.integer) and not isinstance(value, bool):
        return str(value)
    remedy = "Add them to the table as a column"
    if option.endswith("target"):
        remedy = f"Pass them as {option}_file="
    raise InputError(
        f"{option}= takes a name, not a {type(value).__name__}."
        + f" Are these its values? {remedy}." * hasattr(value, "shape")
    )

"""Deciding what each column is for, by its name and its values."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import polars as pl
from msgspec.structs import replace as amend

from leastwise.columns.guessing import Decision, guess_roles, named_as_labels
from leastwise.columns.shapes import lost_numbers
from leastwise.errors import InputError
from leastwise.io.cells import ColumnParser
from leastwise.io.limits import MAX_LEVELS
from leastwise.io.names import find_name
from leastwise.io.offsets import Offset
from leastwise.io.plan import Column, ColumnPlan, Role, Spelling
from leastwise.io.table import Table, column_of, is_opaque, refusal
from leastwise.notes import Note
from leastwise.text import quote, quote_all

SET_BY = "set by --{flag}"


@dataclass(frozen=True)
class ColumnOverrides:
    """The user's own decisions. Each field is named after its flag."""

    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    time: str | None = None
    group: str | None = None
    weights: str | None = None
    offset: str | None = None


_NO_OVERRIDES = ColumnOverrides()
_ROLE_OF: dict[str, Role] = {
    "numeric": "number",
    "categorical": "category",
    "dates": "date",
    "ignore": "ignored",
    "identifiers": "identifier",
    "group": "group",
    "weights": "weight",
    "offset": "offset",
    "target": "target",
}


def plan_columns(
    table: Table, target: str | None, overrides: ColumnOverrides = _NO_OVERRIDES
) -> ColumnPlan:
    """Give every column a role. Raises if one that is to be used could not be read.

    Without a target nothing will be fitted, so an unreadable column is only marked as ignored.
    """
    frame = table.frame
    decided, target, time = given_roles(table, target, overrides)
    guessed = guess_roles(table, decided)
    columns, problems = [], {}
    y = None if target is None else column_of(frame, target)
    for name in frame.columns:
        role, reason = decided.get(name) or guessed[name]
        problem = table.problems.get(name) if role in ("number", "date", "target") else None
        if (
            name in guessed
            and role in ("category", "identifier", "ignored")
            and not named_as_labels(name)
        ):
            problem = lost_numbers(table, name, y)
        if problem and name in guessed:
            role, reason, problems[name] = "ignored", ignored_for(problem), problem
        if role == "category" and is_opaque(values := column_of(frame, name)):
            raise InputError(str(ColumnParser(table).follow(Column(name, role, reason)).problem))
        if role == "category" and values.n_unique() > MAX_LEVELS:
            raise too_many_levels(name)
        columns.append(Column(name, role, reason, table.spellings.get(name, Spelling())))
    if problems and target is not None:
        own = [table.problems[target]] if target in table.problems else []
        raise unreadable([*own, *problems.values()], list(problems))
    reading = table.options.missing, table.transposed, table.encoding
    plan = ColumnPlan(target, tuple(columns), time, *reading)
    for name in plan.names("offset"):
        plan = amend(
            plan, offset=Offset(name, Offset.parse(str(overrides.offset), frame.columns).logged)
        )
    if target is not None and not plan.inputs:
        unused = "; ".join(f"{quote(c.name)}: {c.reason}" for c in columns[:8] if c.name != target)
        raise InputError(
            f"{table.source} has no column to predict {quote(target)} from"
            + (f" ({unused}). Name one with --numeric or --categorical." if unused else ".")
        )
    return plan


def given_roles(
    table: Table, target: str | None, overrides: ColumnOverrides
) -> tuple[dict[str, Decision], str | None, str | None]:
    """The roles that the user gave, and the table's own names for the target and the time."""
    frame = table.frame

    def find(name: str, flag: str) -> str:
        return find_name(name, frame.columns, f"--{flag}", table.source, "column")

    flags: dict[str, str] = {}
    given = {field.name: getattr(overrides, field.name) for field in fields(overrides)}
    given["offset"] = overrides.offset and Offset.parse(overrides.offset, frame.columns).column
    time = None if overrides.time is None else find(given["time"], "time")
    for flag, names in ({"target": target} | given | {"time": None}).items():
        for name in [names] if isinstance(names, str) else names or ():
            other = flags.setdefault(name := find(name, flag), flag)
            if other != flag:
                raise InputError(f"Column {quote(name)} is given to both --{other} and --{flag}.")
    decided: dict[str, Decision] = {
        name: (_ROLE_OF[flag], Note(SET_BY, flag=flag)) for name, flag in flags.items()
    }
    target = None if target is None else find(target, "target")
    if target is not None:
        decided[target] = ("target", Note("to be predicted"))
    if time is not None:
        if flags.get(time) not in (None, "numeric", "dates"):
            raise InputError(f"Column {quote(time)} is given to both --{flags[time]} and --time.")
        is_number = frame.schema[time].is_numeric() or flags.get(time) == "numeric"
        role: Role = "number" if is_number and flags.get(time) != "dates" else "date"
        decided[time] = (role, Note(SET_BY, flag="time"))
    return decided, target, time


def planned_frame(table: Table, plan: ColumnPlan) -> pl.DataFrame:
    """The table's frame, with each column in the type that its role needs."""
    parser, schema = ColumnParser(table), table.frame.schema
    columns = {column.name: column for column in table.frame}
    for column in plan.columns:
        name, role = column.name, column.role
        if name not in schema or role in ("identifier", "ignored", "group"):
            continue
        if role == "category":
            if schema[name] == pl.String:
                continue
        elif name in table.problems:
            raise InputError(str(table.problems[name]))
        elif schema[name] == pl.Datetime if role == "date" else schema[name].is_numeric():
            continue
        typed = parser.follow(column)
        if typed.problem and role == "target":
            raise InputError(f"The target must hold numbers. {typed.problem}")
        if typed.problem:
            raise InputError(str(typed.problem))
        columns[name] = typed.values.alias(name)
    return pl.DataFrame(list(columns.values()))


def ignored_for(problem: Note) -> Note:
    """The reason for leaving out a column that could not be read."""
    return Note("{cause}", cause=problem.values["cause"])


def unreadable(problems: Sequence[Note], names: Sequence[str]) -> InputError:
    which = "the column" if len(names) == 1 else "a column"
    remedy = (
        f"To use {which} in another way, pass --categorical or --ignore with {quote_all(names)}."
    )
    return refusal(problems, remedy)


def no_targets(source: str, plan: ColumnPlan) -> InputError:
    return InputError(f"{source}: the target {quote(plan.target)} has no values.")


def no_weights(source: str, plan: ColumnPlan) -> InputError:
    return InputError(f"{source}: every weight in {quote(plan.weights)} is zero.")


def too_many_levels(name: str) -> InputError:
    return InputError(
        f"Column {quote(name)} has more than {MAX_LEVELS:,} levels, the limit for a "
        "category. Pass it to --ignore or --identifiers."
    )

"""The first pass: the columns' roles, the samples, and what the encoding needs from every row.

Roles are judged on a sample, and the tally needs the roles. To spare a pass, the tally is taken
under roles guessed from the first rows, and is taken again only if the sample disagrees. So the
result never depends on the guess.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace as amend

from leastwise.columns.guessing import CONSTANT, EMPTY, NUMBERS, named_as_codes
from leastwise.columns.labelled import Labelled, usable_rows
from leastwise.columns.levels import MOST_TALLIED
from leastwise.columns.roles import (
    SET_BY,
    ColumnOverrides,
    given_roles,
    plan_columns,
    unreadable,
)
from leastwise.columns.sampling import Sampler
from leastwise.columns.tally import Tally
from leastwise.errors import InputError
from leastwise.io.batches.excerpts import Cutting, excerpt_of
from leastwise.io.cells import ColumnParser
from leastwise.io.dataset import one_table
from leastwise.io.passes import Partitioned
from leastwise.io.plan import Column, ColumnPlan
from leastwise.io.reading import type_columns
from leastwise.io.table import Table
from leastwise.linalg.arrays import Indices
from leastwise.linalg.batches import add_by_name, merge_keyed
from leastwise.notes import Note, merged

_MOST_STRAYS = 50


@dataclass(frozen=True)
class Census:
    """What the first pass found. `sample` has the rows that settled the roles, less strays."""

    plan: ColumnPlan
    draw: Sampler
    sample: Table
    totals: dict[str, Any]  # Of the usable rows, as `_totals` names them.
    notes: list[Note]


@dataclass(frozen=True)
class _Roles:
    """A plan, and the few values seen in each column whose role one more value would change."""

    plan: ColumnPlan
    usual: dict[str, frozenset[str | None]]

    def reads_as(self, other: "_Roles") -> bool:
        def essentials(roles: _Roles) -> list[Column]:
            return [amend(column, reason=NUMBERS) for column in roles.plan.columns]

        return essentials(self) == essentials(other) and self.usual == other.usual


@dataclass(frozen=True)
class _Findings:
    """Those of some batches. `totals` is None if one could not be read under guessed roles."""

    cuttings: list[Cutting]
    strays: dict[str, list[Cutting]] = field(default_factory=dict)
    totals: dict[str, Any] | None = None
    notes: Sequence[Note] = ()

    def merge(self, other: "_Findings") -> "_Findings":
        return _Findings(
            self.cuttings + other.cuttings,
            merge_keyed(_first_strays, self.strays, other.strays),
            self.totals and other.totals and add_by_name(self.totals, other.totals),
            merged([*self.notes, *other.notes]),
        )


def take_census(
    table: Partitioned, overrides: ColumnOverrides, seed: int, counting: bool = True
) -> Census:
    """Without `counting`, only the roles are found."""
    width = table.head.frame.width

    def scan(roles: _Roles | None, draw: Sampler, sure: bool) -> _Findings:
        function = partial(_scan, roles, draw, counting, sure)
        return table.total("Reading", function, _Findings.merge, roles.plan if roles else None)

    def judge(cuttings: list[Cutting]) -> tuple[_Roles, Table]:
        typed, target = _typed(excerpt_of(cuttings, table.name), table.target)
        return _find_roles(typed, target, overrides), typed

    head, target = _typed(table.head, table.target)
    given_roles(head, target, overrides)  # A misspelt name should not wait for a pass.
    try:
        used = _find_roles(head, target, overrides)
    except InputError:
        used = None
    draw, guessed = Sampler.of(seed, table.rows, width), [p.rows for p in table.partitions]
    found = scan(used, draw, sure=False)
    if guessed != [partition.rows for partition in table.partitions]:  # Rows were misnumbered.
        draw = Sampler.of(seed, table.rows, width)
        found = scan(used, draw, sure=False)

    roles, sample = judge(found.cuttings)
    judged, wanted = sample, Sampler.of(seed, table.rows, width, _usable(found))
    if not (used and found.totals and roles.reads_as(used)):
        found, draw = scan(roles, wanted, sure=True), wanted
    used = roles
    if found.strays:
        roles, judged = judge(sum(found.strays.values(), found.cuttings))
    wanted = Sampler.of(seed, table.rows, width, _usable(found))
    if counting and (draw != wanted or not replace(roles, usual=used.usual).reads_as(used)):
        found, draw = scan(replace(roles, usual={}), wanted, sure=True), wanted
    assert found.totals is not None
    counted = {(note.kind, note.column) for note in found.notes}
    notes = merged([*found.notes, *(n for n in judged.notes if (n.kind, n.column) not in counted)])
    order = {column.name: place for place, column in enumerate(roles.plan.columns)}
    notes.sort(key=lambda note: order.get(note.column or "", -1))
    levels = found.totals["tally"].levels if "tally" in found.totals else {}
    counts = {name: seen and (len(seen.keys() - {""}), "" in seen) for name, seen in levels.items()}
    return Census(with_levels(roles.plan, counts), draw, sample, found.totals, notes)


def usable_batch(
    cells: Table, first: int, plan: ColumnPlan, aside: Indices | None = None
) -> tuple[Labelled, int, int, Table]:
    """As `usable_rows`, with places counted over the whole table, and then the typed batch."""
    typed = type_columns(cells, plan)
    if names := [name for name in plan.needed if name in typed.problems]:
        raise unreadable([typed.problems[name] for name in names], names)
    data, unlabelled, idle = usable_rows(typed, plan, whole=False)
    return replace(data, places=data.places + first).without(aside), unlabelled, idle, typed


def with_levels(plan: ColumnPlan, levels: Mapping[str, Any]) -> ColumnPlan:
    """The plan, given each category's count of levels and whether it has gaps, or None if many."""

    def recounted(column: Column) -> Column:
        if column.role != "category" or column.name not in levels or column.reason.kind == SET_BY:
            return column
        if levels[column.name] is None:
            return amend(column, reason=Note("more than {most:,} levels", most=MOST_TALLIED))
        count, gaps = levels[column.name]
        return amend(column, reason=column.reason.with_values(levels=count, gaps=gaps))

    return amend(plan, columns=tuple(map(recounted, plan.columns)))


def recount(table: Partitioned, census: Census, plan: ColumnPlan, aside: Indices) -> Census:
    """The census under a plan with codes, and without the rows at the places `aside`."""
    function = partial(_scan, _Roles(plan, {}), census.draw, True, True, aside=aside)
    found = table.total("Reading", function, _Findings.merge, plan)
    known = {(note.kind, note.column) for note in census.notes}
    notes = [*census.notes, *(n for n in found.notes if (n.kind, n.column) not in known)]
    return replace(census, plan=plan, totals=found.totals, notes=notes)


def _usable(found: _Findings) -> int | None:
    return found.totals["rows"] if found.totals else None


def _typed(cells: Table, target: str | None) -> tuple[Table, str | None]:
    dataset = one_table(cells, target, None)
    return dataset.table, dataset.target


def _find_roles(typed: Table, target: str | None, overrides: ColumnOverrides) -> _Roles:
    plan, usual = plan_columns(typed, target, overrides), {}
    for column in plan.columns:
        values = typed.frame.get_column(column.name)
        few_codes = column.reason == NUMBERS and values.dtype.is_integer()
        few_codes = few_codes and named_as_codes(column.name) and values.n_unique() <= 3
        if few_codes or column.reason in (CONSTANT, EMPTY):
            usual[column.name] = frozenset(_as_levels(typed, column).unique())
    return _Roles(plan, usual)


def _as_levels(table: Table, column: Column) -> pl.Series:
    return ColumnParser(table).follow(amend(column, role="category")).values


def _scan(
    roles: _Roles | None,
    draw: Sampler,
    counting: bool,
    sure: bool,
    cells: Table,
    first: int,
    aside: Indices | None = None,
) -> _Findings:
    numbers = np.arange(first, first + cells.frame.height)
    cuttings = [Cutting.of(cells, first, np.flatnonzero(draw.for_roles(numbers)))]
    if roles is None:
        return _Findings(cuttings)
    strays = {}
    for column in roles.plan.columns:
        if column.name in roles.usual and len(rows := _strays(cells, column, roles.usual)):
            strays[column.name] = [Cutting.of(cells, first, rows)]
    if not counting:
        return _Findings(cuttings, strays, {"rows": 0})
    try:
        data, unlabelled, idle, typed = usable_batch(cells, first, roles.plan, aside)
    except InputError:
        if sure:
            raise
        return _Findings(cuttings)
    totals = {"rows": len(data), "unlabelled": unlabelled, "idle": idle} | _totals(data, draw)
    return _Findings(cuttings, strays, totals, typed.notes)


def _strays(cells: Table, column: Column, usual: dict[str, frozenset[str | None]]) -> Indices:
    """The first rows with a value that the sample did not show."""
    known, values = usual[column.name], _as_levels(cells, column)
    seen = pl.Series([level for level in known if level is not None], dtype=pl.String)
    familiar = values.is_in(seen.implode()).fill_null(None in known)
    return np.flatnonzero(~familiar.to_numpy())[:_MOST_STRAYS]


def _first_strays(first: list[Cutting], second: list[Cutting]) -> list[Cutting]:
    kept, room = list(first), _MOST_STRAYS - sum(cutting.frame.height for cutting in first)
    for cutting in second:
        if room > 0:
            kept.append(Cutting(cutting.frame[:room], cutting.places[:room], cutting.origin))
            room -= cutting.frame.height
    return kept


def _totals(data: Labelled, draw: Sampler) -> dict[str, Any]:
    """What adds up over batches. Weights are as given."""
    if not len(data):
        return {}
    drawn = data.take(np.flatnonzero(draw.for_search(data.places) | draw.in_runs(data.places)))
    totals = {"weight": data.row_weights().sum(), "ends": [data.y.min(), data.y.max()]}
    totals["drawn"] = [drawn.detached()] if len(drawn) else []
    return totals | {"tally": Tally.of(data.frame, data.plan, data.weights)}

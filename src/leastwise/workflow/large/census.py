"""The first pass: the columns' roles, the samples, and what the encoding needs from every row.

Roles are judged on a sample, and the tally needs the roles. To spare a pass, the tally is taken
under roles guessed from the first rows, and is taken again only if the sample disagrees. So the
result never depends on the guess.
"""

import re
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl
from msgspec.structs import replace as amend

from leastwise.errors import InputError
from leastwise.linalg.arrays import Indices
from leastwise.linalg.batches import merge_keyed
from leastwise.tables.batches.excerpts import Cutting, detached, excerpt_of, stacked
from leastwise.tables.cells import Typist
from leastwise.tables.dataset import one_table
from leastwise.tables.guessing import named_as_codes
from leastwise.tables.limits import MAX_LEVELS
from leastwise.tables.plan import Column, ColumnPlan
from leastwise.tables.reading import type_columns
from leastwise.tables.roles import given_roles, plan_columns, too_many_levels, unreadable
from leastwise.tables.table import Table
from leastwise.tables.tally import Tally
from leastwise.workflow.data import Labelled, usable_rows
from leastwise.workflow.large.passes import Batched, Notes
from leastwise.workflow.large.sampling import Draw
from leastwise.workflow.options import Options

_MOST_STRAYS = 50


@dataclass(frozen=True)
class Count:
    """Sums over the usable rows, and those of them that were drawn. Weights are as given."""

    rows: int = 0
    unlabelled: int = 0
    idle: int = 0
    weight: float = 0.0
    weighted_target: float = 0.0
    least: float = np.inf
    most: float = -np.inf
    tally: Tally | None = None
    drawn: tuple[Labelled, ...] = ()

    def merge(self, other: "Count") -> "Count":
        both = self.tally and other.tally and self.tally.merge(other.tally)
        return Count(
            self.rows + other.rows,
            self.unlabelled + other.unlabelled,
            self.idle + other.idle,
            self.weight + other.weight,
            self.weighted_target + other.weighted_target,
            min(self.least, other.least),
            max(self.most, other.most),
            both or self.tally or other.tally,
            self.drawn + other.drawn,
        )

    def gathered(self) -> Labelled:
        """The drawn rows, in the table's order, with weights whose mean over the table is 1."""
        parts, weights = self.drawn, None
        if parts[0].weights is not None:
            weights = np.concatenate([p.row_weights() for p in parts]) / (self.weight / self.rows)
        y, places = (np.concatenate([getattr(p, name) for p in parts]) for name in ("y", "places"))
        return Labelled(parts[0].plan, stacked([p.frame for p in parts]), y, weights, places)


@dataclass(frozen=True)
class Census:
    """`sample` is the typed rows that the roles were judged on, without any strays."""

    plan: ColumnPlan
    draw: Draw
    sample: Table
    count: Count
    notes: list[str]


@dataclass(frozen=True)
class _Roles:
    """A plan, and the few values seen in each column whose role one more value would change."""

    plan: ColumnPlan
    usual: dict[str, frozenset[str | None]]

    def reads_as(self, other: "_Roles") -> bool:
        def essentials(roles: _Roles) -> list[Column]:
            return [amend(column, reason="") for column in roles.plan.columns]

        return essentials(self) == essentials(other) and self.usual == other.usual


@dataclass(frozen=True)
class _Scan:
    """`count` is None if a batch could not be read under roles that were only a guess."""

    cuttings: list[Cutting]
    strays: dict[str, list[Cutting]] = field(default_factory=dict)
    count: Count | None = None
    notes: Notes = field(default_factory=Notes)

    def merge(self, other: "_Scan") -> "_Scan":
        return _Scan(
            self.cuttings + other.cuttings,
            merge_keyed(_first_strays, self.strays, other.strays),
            self.count and other.count and self.count.merge(other.count),
            self.notes.merge(other.notes),
        )


def take_census(table: Batched, options: Options, counting: bool = True) -> Census:
    """Without `counting`, only the roles are found."""
    width = table.head.frame.width

    def scan(roles: _Roles | None, draw: Draw, sure: bool) -> _Scan:
        function = partial(_scan, roles, draw, counting, sure)
        return table.total("Reading", function, _Scan.merge, roles.plan if roles else None)

    def judge(cuttings: list[Cutting]) -> tuple[_Roles, Table]:
        typed, target = _typed(excerpt_of(cuttings, table.name), table.target)
        return _find_roles(typed, target, options), typed

    head, target = _typed(table.head, table.target)
    given_roles(head, target, options.columns)  # A misspelt name should not wait for a pass.
    try:
        used = _find_roles(head, target, options)
    except InputError:
        used = None
    draw, guessed = Draw.of(options.seed, table.rows, width), [p.rows for p in table.partitions]
    found = scan(used, draw, sure=False)
    if guessed != [partition.rows for partition in table.partitions]:  # Rows were misnumbered.
        draw = Draw.of(options.seed, table.rows, width)
        found = scan(used, draw, sure=False)

    roles, sample = judge(found.cuttings)
    judged, wanted = sample, Draw.of(options.seed, table.rows, width, _usable(found))
    if not (used and found.count and roles.reads_as(used)):
        found, draw = scan(roles, wanted, sure=True), wanted
    used = roles
    if found.strays:
        roles, judged = judge(sum(found.strays.values(), found.cuttings))
    wanted = Draw.of(options.seed, table.rows, width, _usable(found))
    if counting and (draw != wanted or not replace(roles, usual=used.usual).reads_as(used)):
        found, draw = scan(replace(roles, usual={}), wanted, sure=True), wanted
    assert found.count is not None
    notes = found.notes.sentences()
    notes += [
        n for kind, n in Notes.of(judged.notes).first.items() if kind not in found.notes.first
    ]
    levels = found.count.tally.levels if found.count.tally else {}
    plan = with_levels(
        roles.plan, {n: (len(seen.keys() - {""}), "" in seen) for n, seen in levels.items()}
    )
    return Census(plan, draw, sample, found.count, notes)


def usable_batch(cells: Table, first: int, plan: ColumnPlan) -> tuple[Labelled, int, int, Table]:
    """As `usable_rows`, with places counted over the whole table, and then the typed batch."""
    typed = type_columns(cells, plan)
    for name in plan.inputs:
        if name in typed.problems:
            raise unreadable(typed, name)
    data, unlabelled, idle = usable_rows(typed, plan, whole=False)
    return replace(data, places=data.places + first), unlabelled, idle, typed


def with_levels(plan: ColumnPlan, levels: dict[str, tuple[int, bool]]) -> ColumnPlan:
    """The plan, given each category's true count of levels and whether it has gaps."""

    def recounted(column: Column) -> Column:
        if column.role != "category" or column.name not in levels:
            return column
        count, gaps = levels[column.name]
        if count + gaps > MAX_LEVELS:
            if column.reason.startswith("set by"):
                raise too_many_levels(column.name)
            return amend(column, role="ignored", reason=f"more than {MAX_LEVELS:,} levels")
        text = f"{count:,} level{'s' * (count > 1)}" + " and missing" * gaps
        reason = re.sub(r"^[\d,]+ levels?.*", text, column.reason)
        return amend(column, reason=re.sub(r"^[\d,]+", f"{count:,}", reason))

    return amend(plan, columns=tuple(map(recounted, plan.columns)))


def _usable(found: _Scan) -> int | None:
    return found.count.rows if found.count else None


def _typed(cells: Table, target: str | None) -> tuple[Table, str | None]:
    if cells.spellings:  # It was typed whole, in memory.
        return cells, target
    dataset = one_table(cells, target, None)
    return dataset.table, dataset.target


def _find_roles(typed: Table, target: str | None, options: Options) -> _Roles:
    plan, usual = plan_columns(typed, target, options.columns), {}
    for column in plan.columns:
        values = typed.frame.get_column(column.name)
        few_codes = column.reason == "numbers" and values.dtype.is_integer()
        few_codes = few_codes and named_as_codes(column.name) and values.n_unique() <= 3
        if few_codes or column.reason in ("constant", "empty"):
            usual[column.name] = frozenset(_as_levels(typed, column).unique())
    return _Roles(plan, usual)


def _as_levels(table: Table, column: Column) -> pl.Series:
    return Typist(table).follow(amend(column, role="category")).values


def _scan(
    roles: _Roles | None, draw: Draw, counting: bool, sure: bool, cells: Table, first: int
) -> _Scan:
    numbers = np.arange(first, first + cells.frame.height)
    cuttings = [Cutting.of(cells, first, np.flatnonzero(draw.for_roles(numbers)))]
    if roles is None:
        return _Scan(cuttings)
    strays = {}
    for column in roles.plan.columns:
        if column.name in roles.usual and len(rows := _strays(cells, column, roles.usual)):
            strays[column.name] = [Cutting.of(cells, first, rows)]
    if not counting:
        return _Scan(cuttings, strays, Count())
    try:
        data, unlabelled, idle, typed = usable_batch(cells, first, roles.plan)
    except InputError:
        if sure:
            raise
        return _Scan(cuttings)
    count = replace(_count(data, draw), unlabelled=unlabelled, idle=idle)
    return _Scan(cuttings, strays, count, Notes.of(typed.notes))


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


def _count(data: Labelled, draw: Draw) -> Count:
    if not len(data):
        return Count()
    weights = data.row_weights()
    drawn = data.take(np.flatnonzero(draw.for_search(data.places) | draw.in_runs(data.places)))
    return Count(
        rows=len(data),
        weight=float(weights.sum()),
        weighted_target=float(weights @ data.y),
        least=float(data.y.min()),
        most=float(data.y.max()),
        tally=Tally.of(data.frame, data.plan, data.weights),
        drawn=(replace(drawn, frame=detached(drawn.frame)),) if len(drawn) else (),
    )

"""Codes and wild values, looked for in every row of a table of any size."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from leastwise.columns.census import usable_batch
from leastwise.columns.codes import blanked, find_codes, with_codes
from leastwise.columns.labelled import Labelled
from leastwise.columns.tally import Tally, values_of
from leastwise.columns.wild import LEAST_RATIO, MOST_WILD, TAIL, Tail, find_wild
from leastwise.io.passes import Partitioned
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import Table
from leastwise.linalg.arrays import Indices
from leastwise.notes import Cited, Note

WILD = (
    "Set aside {count:count row} whose {column} lies so far out that neither its other values nor "
    "the other columns explain it: {rows}. If it is right, pass --keep-extremes."
)
_NAMED_ROWS = 20


@dataclass(frozen=True)
class Extremes:
    """The plan with its codes, the places of the rows to set `aside`, and `notes` on those."""

    plan: ColumnPlan
    aside: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class _Farthest:
    """The rows that lie farthest from the `middles` of some columns, and how each is cited."""

    data: Labelled
    lines: list[str]
    middles: dict[str, float]

    def trimmed(self) -> "_Farthest":
        rows = _far_rows(self.data, self.middles)
        return _Farthest(self.data.take(rows), [self.lines[row] for row in rows], self.middles)

    def __add__(self, other: "_Farthest") -> "_Farthest":
        both = Labelled.joined([self.data, other.data])
        return _Farthest(both, self.lines + other.lines, self.middles).trimmed()


def extremes_in_memory(data: Labelled, table: Table) -> Extremes:
    data = blanked(data, with_codes(data.plan, find_codes(data)))
    return _judged(data, table.line)


def extremes_in_batches(
    source: Partitioned, sample: Labelled, tally: Tally, ends: tuple[float, float]
) -> Extremes:
    """A pass is made only for columns in which the sample and the table's ends leave a wide gap."""
    sample = blanked(sample, plan := with_codes(sample.plan, find_codes(sample)))
    spans = {name: (extent.low, extent.high) for name, extent in tally.extents.items()}
    middles = {}
    for name in plan.names("number", "target"):
        values = values_of(sample.frame, name, False)
        if name == plan.time or np.isnan(values).all():
            continue
        middle = float(np.nanmedian(values))
        tail = Tail.of(
            np.r_[values, max(spans.get(name, ends), key=lambda v: abs(v - middle))], middle
        )
        if len(tail.beyond(LEAST_RATIO / 2)):
            middles[name] = middle
    if not middles:
        return Extremes(plan)
    job = partial(_farthest, plan, middles, source.name)
    far = source.total("Checking extreme values", job, _Farthest.__add__, plan)
    data = Labelled.joined([sample.without(far.data.places), far.data])
    data = blanked(data, with_codes(plan, find_codes(data)))
    lines = dict(zip(far.data.places.tolist(), far.lines, strict=True))
    return _judged(data, lambda place: lines.get(place, f"row {place + 1}"))


def _judged(data: Labelled, line: Callable[[int], str]) -> Extremes:
    wild, notes = find_wild(data), []
    for name, rows in wild.items():
        shown = rows[np.argsort(data.places[rows])][:_NAMED_ROWS]
        lines = tuple(map(line, data.places[shown].tolist()))
        cells = tuple(f"{value:.10g}" for value in values_of(data.frame, name, False)[shown])
        notes.append(Note(WILD, name, count=len(rows), rows=Cited(len(rows), lines, cells)))
    rows = np.concatenate([np.empty(0, np.intp), *wild.values()])
    return Extremes(data.plan, np.unique(data.places[rows]), notes)


def _far_rows(data: Labelled, middles: dict[str, float]) -> Indices:
    count = min(MOST_WILD + TAIL + 1, len(data))
    distances = (abs(values_of(data.frame, name, False) - at) for name, at in middles.items())
    return np.unique([np.argpartition(-far, count - 1)[:count] for far in distances])


def _farthest(
    plan: ColumnPlan, middles: dict[str, float], source: str, cells: Table, first: int
) -> _Farthest | None:
    if not len(data := usable_batch(cells, first, plan)[0]):
        return None
    data = data.take(_far_rows(data, middles)).detached()
    where = f" of {cells.source}" * (cells.source != source)
    return _Farthest(data, [cells.line(place - first) + where for place in data.places], middles)

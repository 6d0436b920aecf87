"""A table as its partitions, and the one way that a pass goes over them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.linalg.threads import serial_blas
from leastwise.tables.batches.excerpts import Cutting, excerpt_of
from leastwise.tables.batches.opening import held_partitions, open_partitions
from leastwise.tables.batches.partitions import Partition, changed
from leastwise.tables.dataset import Dataset, load_dataset, one_table
from leastwise.tables.names import quote_all
from leastwise.tables.plan import ColumnPlan
from leastwise.tables.sources import Source, wants_batches
from leastwise.tables.table import ReadOptions, Table
from leastwise.workflow.large.runners import Runner
from leastwise.workflow.options import Options, Progress

SMALL_ROWS = 30_000
"""A table with no more rows is used whole, wherever it came from."""

_HEAD_ROWS = 5000
_PARTICULARS = re.compile(r"""['"][^']*?['"] \(\w+ \d+.*?\)|(?:, )?\b\d[\d,]*\b| and | more|, """)

Batches = Iterator[tuple[Table, int]]
"""Each batch's cells, with the number of its first row in the whole table."""


@dataclass
class Batched:
    """`target` is the name that the user gave the target's column, if any."""

    name: str
    partitions: list[Partition]
    runner: Runner
    progress: Progress
    target: str | None = None
    counted: bool = False  # Whether a pass has confirmed the partitions' counts of rows.

    @property
    def rows(self) -> int:
        return sum(partition.rows for partition in self.partitions)

    @cached_property
    def head(self) -> Table:
        """The first rows. Every batch must have their columns."""
        for partition in self.partitions:
            (found,) = self._map(_Job(_first_rows, None, None), [(0, 0, partition)])
            if found[0] is not None:
                return found[0]
        raise InputError(f"{self.name} has no rows of data.")

    def total(
        self,
        stage: str,
        function: Callable[[Table, int], Any],
        merge: Callable[[Any, Any], Any],
        like: ColumnPlan | None,
    ) -> Any:
        """function(cells, first row's number) for every batch, merged in the table's order."""
        return merge_all(self.each(stage, partial(_fold, function, merge), like), merge)

    def each(
        self, stage: str, consume: Callable[[Batches, int], Any], like: ColumnPlan | None
    ) -> Iterator[Any]:
        """consume(its batches, its position) for every partition, in order."""
        watch, partitions = _Watch(self.progress, stage, max(self.rows, 1)), list(self.partitions)
        watch.advance(0)
        job = _Job(consume, like, self.head, None if self.runner.remote else watch)
        firsts = accumulate([0, *(partition.rows for partition in partitions)])
        tasks = list(zip(range(len(partitions)), firsts, partitions, strict=False))
        try:
            for position, (result, rows) in enumerate(self._map(job, tasks)):
                if rows != partitions[position].rows:
                    if self.counted:
                        raise changed(self.name)
                    partitions[position] = replace(partitions[position], rows=rows)
                watch.advance(rows if self.runner.remote else 0)
                yield result
        finally:
            watch.stopped = True
        self.partitions, self.counted = partitions, True

    def _map(self, job: "_Job", tasks: list[tuple[int, int, Partition]]) -> Iterator[Any]:
        needs = [partition.needs for *_, partition in tasks]
        # The runner hands over what a partition needs, once it is computed.
        tasks = [(position, first, partition.given(None)) for position, first, partition in tasks]
        at_once = min(partition.at_once for *_, partition in tasks)
        return self.runner.map(job, tasks, needs, at_once)


@dataclass
class _Watch:
    """What the threads of a pass share. After an error or Ctrl-C in one, the others stop too."""

    progress: Progress
    stage: str
    total: int
    done: int = 0
    stopped: bool = False

    def advance(self, rows: int) -> None:
        self.done += rows
        self.progress(self.stage, min(self.done, self.total), self.total)


@dataclass(frozen=True)
class _Job:
    consume: Callable[[Batches, int], Any]
    like: ColumnPlan | None
    head: Table | None
    watch: _Watch | None = None

    def __post_init__(self) -> None:
        if self.head is not None:  # Only its names need travel.
            empty = Table(self.head.frame.clear(), self.head.source)
            object.__setattr__(self, "head", empty)

    def __call__(self, task: tuple[int, int, Partition], *computed: Any) -> tuple[Any, int]:
        position, first, partition = task
        partition, rows = partition.given(*computed) if computed else partition, 0

        def batches() -> Batches:
            nonlocal rows
            for table in partition.tables(self.like):
                if self.head is not None and table.frame.width:
                    _check_columns(table, self.head)
                if table.frame.height:
                    yield table, first + rows
                    rows += table.frame.height
                if self.watch:
                    self.watch.advance(table.frame.height)
                    if self.watch.stopped:
                        return

        try:
            with serial_blas:
                return self.consume(batches(), position), rows
        except BaseException:
            if self.watch:
                self.watch.stopped = True
            raise


def _check_columns(table: Table, head: Table) -> None:
    wanted, found = head.frame.columns, table.frame.columns
    if wanted == found or set(wanted) == set(found):
        return
    differences = {
        "lacks": [name for name in wanted if name not in found],
        "adds": [name for name in found if name not in wanted],
    }
    told = " and ".join(
        f"{verb} {quote_all(names)}" for verb, names in differences.items() if names
    )
    raise InputError(
        f"{table.source} has other columns than {head.source}: it {told}. Give every partition "
        "the same columns, or leave it out with a narrower pattern."
    )


def _first_rows(batches: Batches, position: int) -> Table | None:
    for table, _ in batches:
        rows = np.arange(min(table.frame.height, _HEAD_ROWS))
        return excerpt_of([Cutting.of(table, 0, rows)], table.source)
    return None


def _fold(function: Callable, merge: Callable, batches: Batches, position: int) -> Any:
    return merge_all((function(table, first) for table, first in batches), merge)


def merge_all(results: Iterable[Any], merge: Callable[[Any, Any], Any]) -> Any:
    """The results other than None, merged in order. None if there is no other."""
    total = None
    for result in results:
        if result is not None:
            total = result if total is None else merge(total, result)
    return total


@dataclass(frozen=True)
class Notes:
    """The first note of each kind, and whether later batches had more of that kind."""

    first: dict[str, str] = field(default_factory=dict)
    recurring: frozenset[str] = frozenset()

    @classmethod
    def of(cls, notes: Iterable[str]) -> "Notes":
        return cls({_PARTICULARS.sub("", note): note for note in notes})

    def merge(self, other: "Notes") -> "Notes":
        again = {kind for kind, note in other.first.items() if self.first.get(kind, note) != note}
        new = {kind: note for kind, note in other.first.items() if kind not in self.first}
        return Notes(self.first | new, self.recurring | other.recurring | again)

    def sentences(self) -> list[str]:
        more = " Later batches have more of these."
        return [note + more * (kind in self.recurring) for kind, note in self.first.items()]


def open_table(
    source: Source,
    runner: Runner,
    progress: Progress,
    *,
    target: str | None = None,
    inputs: str | None = None,
    target_file: Source | None = None,
    options: ReadOptions,
    like: ColumnPlan | None = None,
) -> Dataset | Batched:
    """As `load_dataset`, but a large table that can be read in batches is left where it is."""
    partitions = None
    if inputs is None and target_file is None and wants_batches(source, options, runner.remote):
        progress("Counting rows", 0, 1)
        partitions = open_partitions(source, options, like, runner.map)
    if partitions is None:
        where: dict[str, Any] = {"target": target, "inputs": inputs, "target_file": target_file}
        return load_dataset(source, **where, options=options, like=like)
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the table"
    table = Batched(name, partitions, runner, progress, target)
    if table.rows > SMALL_ROWS:
        return table
    if not partitions:
        raise InputError(f"{name} has no rows of data.")
    cuttings, notes = table.total("Reading", _all_rows, _join, like)
    return one_table(excerpt_of(cuttings, name).noting(*notes.sentences()), target, like)


def open_training(
    source: Source, options: Options, runner: Runner, progress: Progress
) -> Dataset | Batched:
    """A table to learn from. A large one takes the same passes whether or not it is in memory."""
    where: dict[str, Any] = {"inputs": options.inputs, "target_file": options.target_file}
    found = open_table(
        source, runner, progress, target=options.target, **where, options=options.reading
    )
    if isinstance(found, Batched) or found.table.frame.height <= SMALL_ROWS:
        return found
    partitions = held_partitions(found.table)
    return Batched(found.table.source, partitions, Runner(), progress, found.target)


def _all_rows(table: Table, first: int) -> tuple[list[Cutting], Notes]:
    return [Cutting.of(table, first, np.arange(table.frame.height))], Notes.of(table.notes)


def _join(first: Any, second: Any) -> tuple[list[Cutting], Notes]:
    return first[0] + second[0], first[1].merge(second[1])

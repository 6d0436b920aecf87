"""A table as its partitions, and the one way that a pass goes over them."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from operator import add
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.io.batches.excerpts import Cutting, excerpt_of
from leastwise.io.batches.opening import held_partitions, open_partitions
from leastwise.io.batches.partitions import Held, Partition, changed
from leastwise.io.dataset import Dataset, load_dataset, one_table
from leastwise.io.limits import SAMPLE_ROWS
from leastwise.io.plan import ColumnPlan
from leastwise.io.runners import Runner
from leastwise.io.sources import Source, wants_batches
from leastwise.io.table import ReadOptions, Table
from leastwise.linalg.batches import merge_all
from leastwise.linalg.threads import serial_blas
from leastwise.notes import Note, merged
from leastwise.text import quote_all

_HEAD_ROWS = 5000

Progress = Callable[[str, int, int], None]
"""Told the name of a stage, how many of its steps are done, and how many there are.

A stage without a name is the end: results may follow on standard output.
"""

Batches = Iterator[tuple[Table, int]]
"""Each batch's cells, with the number of its first row in the whole table."""


def silent(stage: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


@dataclass
class Partitioned:
    """A table that is read a partition at a time. One in memory is a single partition.

    `target` is the name that the user gave the target's column, if any.
    """

    name: str
    partitions: list[Partition]
    runner: Runner
    progress: Progress
    target: str | None = None
    whole: Table | None = None  # The typed table, if it is taken at once.
    counted: bool = False  # Whether a pass has confirmed the partitions' counts of rows.

    @classmethod
    def holding(cls, dataset: Dataset) -> "Partitioned":
        table = dataset.table
        held = Held(table=table, rows=table.frame.height)
        return cls(table.source, [held], Runner(), silent, dataset.target, table)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled result leaves the table behind."""
        return {"name": self.name, "partitions": [], "runner": Runner(), "progress": silent}

    @property
    def rows(self) -> int:
        return sum(partition.rows for partition in self.partitions)

    @cached_property
    def head(self) -> Table:
        """The first rows. Every batch must have their columns."""
        if self.whole is not None:
            return replace(self.whole, frame=self.whole.frame.head(_HEAD_ROWS))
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

    def noted_total(
        self, stage: str, function: Callable, merge: Callable, like: ColumnPlan | None
    ) -> tuple[Any, list[Note]]:
        """As `total`, for a function that gives a batch's notes beside its result."""
        return self.total(stage, function, partial(merge_noted, merge), like)

    def each(
        self, stage: str, consume: Callable[[Batches, int], Any], like: ColumnPlan | None
    ) -> Iterator[Any]:
        """consume(its batches, its position) for every partition, in order."""
        if not self.partitions:
            raise InputError(f"A pickled result does not hold {self.name}. Ask before pickling.")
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
    """The work on one partition, which may be sent to another process."""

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


def merge_noted(merge: Callable, first: Any, second: Any) -> tuple[Any, list[Note]]:
    """The merge of two results that each come with their notes."""
    return merge(first[0], second[0]), merged([*first[1], *second[1]])


def _fold(function: Callable, merge: Callable, batches: Batches, position: int) -> Any:
    return merge_all((function(table, first) for table, first in batches), merge)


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
) -> Partitioned:
    """As `load_dataset`, but a large table that can be read in batches is left where it is."""
    partitions = None
    if inputs is None and target_file is None and wants_batches(source, options, runner.remote):
        progress("Counting rows", 0, 1)
        partitions = open_partitions(source, options, like, runner.map)
    if partitions is None:
        where: dict[str, Any] = {"target": target, "inputs": inputs, "target_file": target_file}
        return Partitioned.holding(load_dataset(source, **where, options=options, like=like))
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the table"
    table = Partitioned(name, partitions, runner, progress, target)
    if table.rows > SAMPLE_ROWS:
        return table
    if not partitions:
        raise InputError(f"{name} has no rows of data.")
    cuttings, notes = table.noted_total("Reading", _all_rows, add, like)
    return Partitioned.holding(one_table(excerpt_of(cuttings, name).noting(*notes), target, like))


def open_training(source: Source, runner: Runner, progress: Progress, **where: Any) -> Partitioned:
    """A table to learn from. A large one takes the same passes whether or not it is in memory."""
    table = open_table(source, runner, progress, **where)
    if table.whole is None or table.rows <= SAMPLE_ROWS:
        return table
    return replace(table, partitions=held_partitions(table.whole), progress=progress, whole=None)


def _all_rows(table: Table, first: int) -> tuple[list[Cutting], tuple[Note, ...]]:
    return [Cutting.of(table, first, np.arange(table.frame.height))], table.notes

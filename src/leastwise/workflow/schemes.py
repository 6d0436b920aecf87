"""The ways of holding rows out, and which rows count as one independent unit under each."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from leastwise.errors import InputError
from leastwise.linalg.arrays import Indices
from leastwise.tuning.folds import Folds, labelled_folds, shuffled_folds
from leastwise.tuning.splitters import grouped_folds
from leastwise.workflow.data import Labelled

_BLOCKS = 25
GROUP_PARTS = 3


@dataclass(frozen=True)
class Scheme:
    """`units` labels the rows whose errors move together: a group, a block, or one row."""

    name: str
    folds: Folds
    units: Indices
    description: str

    @property
    def ordered(self) -> bool:
        return self.name in ("contiguous", "forward")


def make_scheme(data: Labelled, contiguous: bool, count: int | None, seed: int) -> Scheme:
    size, plan = len(data), data.plan
    times, groups = data.codes(plan.time), data.codes(plan.group)
    if times is not None:
        folds = _forward_folds(times, groups, count or 5, seed)
        start = min(test[0] for test in folds.tests)
        blocks = _blocks(np.maximum(np.arange(size) - start, 0))
        apart = "" if groups is None else f", on other values of {plan.group!r}"
        text = f"{len(folds)} forward folds, each trained only on earlier {plan.time!r}{apart}"
        return Scheme("forward", folds, blocks, text)
    if contiguous:
        folds = labelled_folds(np.arange(size) * min(count or 5, size) // size)
        text = f"{len(folds)} folds of neighbouring rows"
        return Scheme("contiguous", folds, _blocks(np.arange(size)), text)
    # With few rows, five folds would train on noticeably less than the final model does.
    count = count or (10 if size <= 1000 else 5)
    if groups is not None:
        folds = grouped_folds(groups, count, seed)
        text = f"{len(folds)} folds that keep each {plan.group!r} together"
        return Scheme("grouped", folds, groups, text)
    folds = shuffled_folds(size, count, seed)
    return Scheme("shuffled", folds, np.arange(size), f"{len(folds)} shuffled folds")


def _blocks(positions: Indices) -> Indices:
    return positions * _BLOCKS // (positions[-1] + 1)


def _forward_folds(times: Indices, groups: Indices | None, count: int, seed: int) -> Folds:
    """The later half of the rows, in blocks. Rows with the same time are never split."""
    size = len(times)
    cuts = np.searchsorted(times, times[np.linspace(size // 2, size, count, False).astype(int)])
    edges = np.unique([*np.maximum(cuts, np.searchsorted(times, 0, "right")), size])
    parts = [np.arange(size)] if groups is None else grouped_folds(groups, GROUP_PARTS, seed).tests
    trains, tests = [], []
    for start, stop in pairwise(edges):
        for part in parts:
            train = np.arange(start) if groups is None else np.setdiff1d(np.arange(start), part)
            test = part[(start <= part) & (part < stop)]
            if len(train) and len(test):
                trains.append(train)
                tests.append(test)
    if sum(map(len, tests)) < 2:
        raise InputError(
            "--time leaves fewer than two later rows to validate on. "
            "Give a column with more distinct times, or leave --time out."
        )
    return Folds(size, tests, trains)

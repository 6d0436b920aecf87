"""The ways of holding rows out, and which rows count as one independent unit under each."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leastwise.columns.labelled import Labelled
from leastwise.errors import InputError
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Indices
from leastwise.notes import Note
from leastwise.tuning.folds import (
    DEFAULT_FOLDS,
    Folds,
    check_groups,
    labelled_folds,
    shuffled_labels,
)

_BLOCKS, _GROUP_SHARES = 25, 3
_FORWARD = "{count} forward folds, each trained only on earlier {time!r}"


@dataclass(frozen=True)
class FoldRule:
    """The rule that deals any row of a table to a part, learned from a sample of the rows.

    A row's label is `count` × its stretch of time or of the file, plus one of `count` shares. The
    share is that of its key: its group if `grouped`, and else its place. A key that the sample
    lacks goes with the next one.
    """

    count: int = 1
    keys: pl.Series | None = None
    shares: Indices | None = None
    grouped: bool = False
    edges: np.ndarray | None = None
    forward: bool = False

    @classmethod
    def shuffling(cls, data: Labelled, count: int, seed: int) -> "FoldRule":
        grouped = bool(data.plan.grouping)
        keys = _keys(data, grouped).unique().sort()
        check_groups(len(keys))
        return cls(min(count, len(keys)), keys, shuffled_labels(len(keys), count, seed), grouped)

    def labels(self, data: Labelled, chunks: int = 1) -> Indices:
        """With `chunks`, each part is cut into so many, which keep groups whole and come last."""
        labels, ranks = np.zeros(len(data), np.intp), data.places
        if self.keys is not None and self.shares is not None:
            ranks = self.keys.search_sorted(_keys(data, self.grouped)).to_numpy()
            labels += self.shares[np.minimum(ranks, len(self.keys) - 1)]
        if self.edges is not None:
            labels += self.count * np.searchsorted(self.edges, data.order(), "right")
        return labels * chunks + ranks % chunks

    def splits(self, parts: Collection[int]) -> list[tuple[list[int], int]]:
        """Each fold's training parts and held-out part."""

        def trains(part: int, held: int) -> bool:
            if not self.forward:
                return part != held
            apart = not self.grouped or part % self.count != held % self.count
            return apart and part // self.count < held // self.count

        found = [([part for part in parts if trains(part, held)], held) for held in sorted(parts)]
        return [(train, held) for train, held in found if train]

    def folds(self, data: Labelled) -> Folds:
        labels = self.labels(data)
        if not self.forward:
            return labelled_folds(labels)
        splits = self.splits(np.unique(labels).tolist())
        trains = [np.flatnonzero(np.isin(labels, train)) for train, _ in splits]
        return Folds(len(data), [np.flatnonzero(labels == held) for _, held in splits], trains)


@dataclass(frozen=True)
class Scheme:
    """The folds of the search. `units` labels rows whose errors move together, such as a group."""

    name: str
    rule: FoldRule
    folds: Folds
    units: Indices
    description: Note

    @property
    def ordered(self) -> bool:
        return self.rule.edges is not None


def make_scheme(data: Labelled, contiguous: bool, count: int | None, seed: int) -> Scheme:
    size, plan = len(data), data.plan
    if plan.time is not None:
        # Each fold shows one forecast of a drift, so a short series can afford more of them.
        return _forward(
            data, count or (10 if plan.drifts and size <= 3000 else DEFAULT_FOLDS), seed
        )
    if contiguous:
        count = min(count or DEFAULT_FOLDS, size)
        rule = FoldRule(edges=data.order()[-(-np.arange(1, count) * size // count)])
        text = Note("{count} folds of neighbouring rows", count=count)
        return Scheme("contiguous", rule, rule.folds(data), _blocks(np.arange(size)), text)
    # With few rows, five folds would train on noticeably less than the final model does.
    rule = FoldRule.shuffling(data, count or (10 if size <= 1000 else DEFAULT_FOLDS), seed)
    if (groups := data.groups()) is not None:
        what = "each {column}" if plan.group else "each subject or set of copies"
        text = Note(f"{{count}} folds that keep {what} together", plan.group, count=rule.count)
        return Scheme("grouped", rule, rule.folds(data), groups, text)
    text = Note("{count} shuffled folds", count=rule.count)
    return Scheme("shuffled", rule, rule.folds(data), np.arange(size), text)


def _keys(data: Labelled, grouped: bool) -> pl.Series:
    if not grouped or data.plan.group is None:
        return pl.Series(data.fingerprints() if grouped else data.places)
    groups = column_of(data.frame, data.plan.group)
    return groups.cast(pl.String) if groups.dtype == pl.Categorical else groups


def _blocks(positions: Indices) -> Indices:
    return positions * _BLOCKS // (positions[-1] + 1)


def _forward(data: Labelled, count: int, seed: int) -> Scheme:
    """The later half of the rows, in stretches. Rows with the same time are never split."""
    size, times, plan = len(data), data.order(), data.plan
    later = times[times > times[0]]
    starts = times[np.linspace(size // 2, size, count, False).astype(int)]
    edges = np.unique(np.maximum(starts, later[0])) if len(later) else later
    rule = FoldRule.shuffling(data, _GROUP_SHARES, seed) if plan.group else FoldRule()
    rule = replace(rule, edges=edges, forward=True)
    folds = rule.folds(data)
    if sum(map(len, folds.tests)) < 2:
        raise InputError(
            "--time leaves fewer than two later rows to validate on. "
            "Give a column with more distinct times, or leave --time out."
        )
    blocks = _blocks(np.maximum(np.arange(size) - min(test[0] for test in folds.tests), 0))
    kind = _FORWARD + ", on other values of {group!r}" * rule.grouped
    text = Note(kind, count=len(folds), time=plan.time, group=plan.group)
    return Scheme("forward", rule, folds, blocks, text)

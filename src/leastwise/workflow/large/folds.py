"""The folds of all rows. A row's part follows from its number, time or group, and the seed."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.linalg.arrays import Floats, Indices
from leastwise.tables.table import column_of
from leastwise.workflow.data import Labelled
from leastwise.workflow.large.sampling import uniforms
from leastwise.workflow.schemes import GROUP_PARTS, Scheme

_MOST_CLUSTERS, _SERIAL_BLOCKS = 2000, 100


@dataclass(frozen=True)
class Parting:
    """A row's label is its stretch of time or of the file × `count`, plus one of `count` shares.

    The share goes by the row's group if there are `groups`, and else by chance. A group that the
    sample lacks goes with its neighbour in alphabetical order.
    """

    count: int = 1
    seed: int = 0
    edges: Floats | None = None
    groups: pl.Series | None = None
    forward: bool = False

    def labels(self, data: Labelled) -> Indices:
        labels = np.zeros(len(data), np.intp)
        if self.groups is not None:
            assert data.plan.group is not None
            ranks = self.groups.search_sorted(column_of(data.frame, data.plan.group)).to_numpy()
            shares = np.random.default_rng(self.seed).permutation(len(self.groups)) % self.count
            labels = shares[np.minimum(ranks, len(shares) - 1)]
        elif self.count > 1:
            labels = (uniforms(data.places, self.seed, 1) * self.count).astype(np.intp)
        if self.edges is not None:
            labels += self.count * np.searchsorted(self.edges, _order(data), "right")
        return labels

    def splits(self, present: Collection[int]) -> list[tuple[list[int], int]]:
        """Each fold's training parts and held-out part."""

        def trains(part: int, held: int) -> bool:
            if not self.forward:
                return part != held
            apart = self.groups is None or part % self.count != held % self.count
            return apart and part // self.count < held // self.count

        found = [([part for part in present if trains(part, held)], held) for held in present]
        return [(train, held) for train, held in found if train]


def fold_parting(sample: Labelled, scheme: Scheme, count: int, seed: int) -> Parting:
    """The scheme of the search, on all rows."""
    groups, order = _groups(sample), _order(sample)
    if scheme.name == "forward":
        edges = np.unique(order[np.linspace(len(order) // 2, len(order), count, False).astype(int)])
        return Parting(1 if groups is None else GROUP_PARTS, seed, edges, groups, forward=True)
    if scheme.name == "contiguous":
        return Parting(edges=order[np.arange(1, count) * len(order) // count])
    return Parting(count, seed, groups=groups)


def cluster_parting(sample: Labelled, scheme: Scheme) -> Parting | None:
    """Parts whose errors are about independent of each other's; None if single rows' are."""
    if (groups := _groups(sample)) is not None:
        return Parting(min(len(groups), _MOST_CLUSTERS), groups=groups)
    if not scheme.ordered:
        return None
    order = _order(sample)
    return Parting(edges=order[np.arange(1, _SERIAL_BLOCKS) * len(order) // _SERIAL_BLOCKS])


def _order(data: Labelled) -> Floats:
    if data.plan.time is None:
        return data.places.astype(np.float64)
    return column_of(data.frame, data.plan.time).to_physical().cast(pl.Float64).to_numpy()


def _groups(sample: Labelled) -> pl.Series | None:
    name = sample.plan.group
    return None if name is None else column_of(sample.frame, name).unique().sort()

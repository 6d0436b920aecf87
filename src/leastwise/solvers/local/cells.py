"""Any number of rows as the means of small cells, which stand in for them in local fits."""

from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.batches import Batch, Pass
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.solvers.ridge import ridge_path

_TREND_WIDTH = 0.5  # The trend's spread, beside that of the most relevant input.


@dataclass(frozen=True)
class Tree:
    """A complete k-d tree on (x − `origin`) @ `axes`. Node k has the children 2k and 2k + 1."""

    origin: Floats
    axes: Floats
    along: Indices
    cuts: Floats

    @classmethod
    def of(cls, sample: Rows, scale: Floats, depth: int) -> "Tree":
        """Each node is halved along the axis in which its rows spread most.

        The linear trend is an axis too. Otherwise the means would not vary along an input that
        counts for little in distances, and its slope would be lost.
        """
        problem = Problem(sample, True, True)
        trend = problem.line(ridge_path(problem, np.array([1e-3 * problem.weight]))[0]).coef
        centred = sample.X - (origin := sample.X.mean(axis=0))
        width = _TREND_WIDTH * (centred / scale).std(axis=0).max()
        axes = np.column_stack([np.diag(1 / scale), trend * width / ((centred @ trend).std() or 1)])
        points, nodes = centred @ axes, np.ones(len(sample), np.intp)
        tree = cls(origin, axes, np.zeros(2**depth, np.intp), np.zeros(2**depth))
        for level in range(depth):
            first, last = 2**level, 2 ** (level + 1)
            counts = np.maximum(np.bincount(nodes - first, minlength=first), 1)[:, None]
            means = _totals(nodes - first, points, first) / counts
            spreads = _totals(nodes - first, (points - means[nodes - first]) ** 2, first)
            tree.along[first:last] = spreads.argmax(axis=1)
            tree.cuts[first:last] = means[np.arange(first), tree.along[first:last]]
            nodes = tree.children(nodes, points)
        return tree

    def children(self, nodes: Indices, points: Floats) -> Indices:
        return 2 * nodes + (points[np.arange(len(points)), self.along[nodes]] > self.cuts[nodes])

    def leaves(self, X: Floats) -> Indices:
        points, nodes = (X - self.origin) @ self.axes, np.ones(len(X), np.intp)
        for _ in range(len(self.cuts).bit_length() - 1):
            nodes = self.children(nodes, points)
        return nodes - len(self.cuts)


def cell_means(sample: Rows, scale: Floats, most: int, run: Pass) -> Rows:
    """A row for each of at most `most` cells, with the weight of all its rows in a pass."""
    tree, level = Tree.of(sample, scale, most.bit_length() - 1), sample.y[0]
    sums = run(partial(_sums, tree, level), add)
    sums = sums[sums[:, 0] > 0]
    means = sums[:, 1:] / sums[:, :1]
    return Rows(tree.origin + means[:, 1:], level + means[:, 0], sums[:, 0].copy())


def _sums(tree: Tree, level: float, batch: Batch) -> Floats:
    rows = batch.rows.dense()
    columns = np.column_stack([np.ones(len(rows)), rows.y - level, rows.X - tree.origin])
    return _totals(tree.leaves(rows.X), columns * rows.row_weights()[:, None], len(tree.cuts))


def _totals(labels: Indices, columns: Floats, count: int) -> Floats:
    return np.column_stack([np.bincount(labels, column, count) for column in columns.T])

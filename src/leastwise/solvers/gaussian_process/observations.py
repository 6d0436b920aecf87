"""Training rows as distinct observations, so that neither copies nor their order can mislead."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.rows import Rows

_HEAVIEST = 20  # Times the median weight. One heavier row must not set the centre and the units.


@dataclass(frozen=True)
class Noise:
    """The error of an observation: `own` over its weight, and one that its group `shared`.

    Without groups, each observation is its own. The second part then stops a heavy row, or many
    copies of one, from being taken as exact.
    """

    own: float
    shared: float

    def variances(self, weights: Floats) -> Floats:
        return self.own / weights + self.shared

    def add_to(self, matrix: np.ndarray, observed: "Observations") -> None:
        """To a lower triangle."""
        matrix.flat[:: len(matrix) + 1] += self.own / observed.weights
        if observed.groups is None:
            matrix.flat[:: len(matrix) + 1] += self.shared
        else:
            for i, group in enumerate(observed.groups):
                matrix[i, : i + 1] += self.shared * (observed.groups[: i + 1] == group)


@dataclass(frozen=True)
class Observations:
    """The distinct inputs within each group, in a seeded random order, with their mean target.

    `y` is (target − `level`) / `unit`, and `weights` are totals over `usual_weight`. Rows that
    share their inputs but not their target also show the noise: `scatter` on `freedom` degrees.
    """

    X: Floats
    y: Floats
    weights: Floats
    groups: Indices | None
    scatter: Floats
    freedom: Floats
    level: float
    unit: float
    usual_weight: float

    @classmethod
    def of(cls, rows: Rows, groups: Indices | None, centred: bool) -> "Observations":
        rows = rows.dense()
        keys = rows.X if groups is None else np.column_stack([rows.X, groups])
        weights = rows.row_weights()
        order = np.lexsort([rows.y, *keys.T])
        keys, y, weights = keys[order], rows.y[order], weights[order]
        first = np.r_[True, (keys[1:] != keys[:-1]).any(axis=1)]
        totals = np.bincount(labels := first.cumsum() - 1, weights)
        counted = np.minimum(totals, _HEAVIEST * np.median(totals))
        shares = weights * (counted / totals)[labels] / counted.sum()
        level = float(y[0] + shares @ (y - y[0])) if centred else 0.0
        span = float(np.abs(y - level).max()) or 1.0
        unit = span * float(shares @ ((y - level) / span) ** 2) ** 0.5 or abs(level) or 1.0
        kinds = np.bincount(labels, first | np.r_[True, y[1:] != y[:-1]])
        y = (y - level) / unit
        means, usual = np.bincount(labels, weights * y) / totals, float(counted.mean())
        scatter = np.bincount(labels, weights * (y - means[labels]) ** 2) * (kinds > 1) / usual
        freedom = np.where(kinds > 1, np.maximum(totals, kinds) - 1, 0.0)
        own = None if groups is None else groups[order[first]]
        found = cls(
            rows.X[order[first]], means, totals / usual, own, scatter, freedom, level, unit, usual
        )
        # An order that starts from the target does not depend on that of the columns.
        return found.take(
            np.random.default_rng(0).permutation(np.argsort(means.round(9), kind="stable"))
        )

    def __len__(self) -> int:
        return len(self.y)

    def take(self, which: Indices | slice) -> "Observations":
        arrays = {name: own for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        taken: dict[str, Any] = {name: array[which] for name, array in arrays.items()}
        return replace(self, **taken)


def draw_rows(count: int, most: int) -> Indices:
    """A seeded sample of at most `most` positions below `count`, rising."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])

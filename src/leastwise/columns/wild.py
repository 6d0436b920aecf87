"""Lone values that neither their column's tail nor the other columns can explain.

Take the distances from a column's median, largest first. In a tail of index γ, the log of the ratio
of two neighbours is at most exponential with mean γ, and Hill's estimator gives γ from the rest. So
the heavier a tail is, the wider a gap must be before the values beyond it are doubted.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from msgspec.structs import replace as amend

from leastwise.columns.encoding import Encoder
from leastwise.columns.labelled import Labelled
from leastwise.columns.leaks import rank_correlation
from leastwise.columns.levels import distinct_levels
from leastwise.columns.tally import values_of
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.solvers.bayesian import solve_bayesian

MOST_WILD, TAIL = 100, 30  # Values beyond a gap, and values below it that show the tail.
_LONE_SHARE, _FEWEST_TAIL = 0.02, 6
LEAST_RATIO = 4.0  # No narrower gap is doubted, however light the tail.
_APART = 1.25  # A gap that sets a value apart from its column, without being wild.
# A gap's log must pass γ (a + b γ). The second term spares the heaviest tails all the more.
_WITH_EVIDENCE, _ALONE = (3.0, 8.0), (9.0, 8.0)
_PILOT_ROWS, _PILOT_TERMS = 5000, 500


@dataclass(frozen=True)
class Tail:
    """A column's `rows` that lie farthest from its middle, and their `distances`, in order."""

    rows: Indices
    distances: Floats
    most: int

    @classmethod
    def of(cls, values: Floats, middle: float | None = None) -> "Tail":
        known = np.flatnonzero(~np.isnan(values))
        if middle is None:
            middle = float(np.median(values[known])) if len(known) else 0.0
        distances = np.abs(values[known] - middle)
        most = int(np.clip(_LONE_SHARE * len(known), 1, MOST_WILD))
        count = min(int(np.count_nonzero(distances)), most + 1 + min(TAIL, len(known) // 3))
        far = np.argpartition(-distances, count - 1)[:count] if count else known[:0]
        far = far[np.argsort(-distances[far], kind="stable")]
        return cls(known[far], distances[far], min(most, count - _FEWEST_TAIL - 1))

    def beyond(self, ratio: float, bar: tuple[float, float] = (0.0, 0.0)) -> Indices:
        """The rows beyond the innermost gap that passes both the ratio and the tail's bar."""
        logs = np.log(self.distances)
        for count in range(self.most, 0, -1):
            gap, rest = logs[count - 1] - logs[count], logs[count:][: TAIL + 1]
            index = float(np.mean(rest[:-1] - rest[-1]))
            if gap > max(np.log(ratio), index * (bar[0] + bar[1] * index)):
                return self.rows[:count]
        return self.rows[:0]


def find_wild(data: Labelled) -> dict[str, Indices]:
    """For each column that has any, the rows whose value in it is wild."""
    # An exposure explains a large target as an input would.
    columns_as_inputs = (
        amend(c, role="number") if c.role == "offset" else c for c in data.plan.columns
    )
    data = replace(data, plan=amend(data.plan, columns=tuple(columns_as_inputs)))
    target = str(data.plan.target)
    names = [name for name in data.plan.names("number", "target") if name != data.plan.time]
    columns = {name: values_of(data.frame, name, False) for name in names}
    tails = {name: Tail.of(values) for name, values in columns.items()}
    apart = {name: tail.beyond(_APART) for name, tail in tails.items()}
    doubted = {name: tail.beyond(LEAST_RATIO, _WITH_EVIDENCE) for name, tail in tails.items()}
    doubted[target] = tails[target].beyond(_APART)
    if not len(every := np.unique(np.concatenate([np.empty(0, np.intp), *doubted.values()]))):
        return {}
    misfits, wild = _misfits(data, every), {}
    for name, rows in doubted.items():
        sure = tails[name].beyond(LEAST_RATIO, _ALONE) if name != target else rows[:0]
        rows = np.union1d(np.intersect1d(rows, misfits), sure)
        if name == target:  # A wild input explains its row's misfit.
            rows = np.setdiff1d(
                rows, np.concatenate([rows[:0], *(doubted[n] for n in names if n != name)])
            )
        rows = np.array([r for r in rows if not _has_company(columns, apart, name, r)], np.intp)
        if len(rows) and not _share_a_rare_level(data, rows):
            wild[name] = rows
    return wild


def _misfits(data: Labelled, doubted: Indices) -> Indices:
    """The rows that a fit to the others misses wildly, and on the target's log too."""
    others = np.setdiff1d(np.arange(len(data)), doubted)
    others = others[:: len(others) // _PILOT_ROWS + 1]
    rows = np.r_[others, doubted]
    X = Encoder.fit(data.frame[others], data.plan).transform(data.frame[rows])[:, :_PILOT_TERMS]

    def residuals(y: Floats) -> Floats:
        if not X.shape[1]:
            return y
        problem = Problem(Rows(X[: len(others)], y[: len(others)], None), True, True)
        return y - problem.line(solve_bayesian(problem).coef).predict(X)

    y = data.y[rows]
    found = _with_floor(residuals(y), y[: len(others)], len(doubted)).beyond(
        LEAST_RATIO, _WITH_EVIDENCE
    )
    if y.min() > 0:
        logged = _with_floor(residuals(np.log(y)), np.log(y[: len(others)]), len(doubted))
        found = np.intersect1d(found, logged.beyond(2.0))
    return rows[found]


def _with_floor(errors: Floats, y: Floats, most: int) -> Tail:
    """The tail of some errors, of which those under a tenth of the target's spread are no news."""
    tail = Tail.of(errors)
    distances = np.maximum(tail.distances, 0.1 * np.std(y))
    most = min(max(tail.most, most), len(distances) - _FEWEST_TAIL - 1)
    return Tail(tail.rows, distances, most)


def _has_company(
    columns: dict[str, Floats], apart: dict[str, Indices], name: str, row: int
) -> bool:
    """Whether the row stands apart in a column that goes with this one, as a giant does in all."""
    own = pl.Series(columns[name], nan_to_null=True)
    return any(
        abs(rank_correlation(own, pl.Series(values, nan_to_null=True)) or 0.0) > 0.3
        for other, values in columns.items()
        if other != name and row in apart[other] and values[row] != columns[name][row]
    )


def _share_a_rare_level(data: Labelled, rows: Indices) -> bool:
    """Whether these rows are most of those of some level, among few, or of some indicator."""
    for name in data.plan.names("category", "number"):
        values = column_of(data.frame, name)
        if values.n_unique() <= (2 if name in data.plan.names("number") else len(data) // 20 + 2):
            places = distinct_levels(values)[1]
            own, total = np.bincount(places[rows], minlength=places.max() + 1), np.bincount(places)
            if own[2 * own > total].sum() == len(rows):
                return True
    return False

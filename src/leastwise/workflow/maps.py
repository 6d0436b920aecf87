"""The feature maps that a comparison searches, built from what the training rows show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import msgspec
import numpy as np

from leastwise.features.monomials import Monomials
from leastwise.features.radial import RadialBasis
from leastwise.features.splines import Splines, default_knots
from leastwise.features.transformer import FeatureMap
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.solvers.ridge import ridge_path
from leastwise.tables.encoding import Term
from leastwise.workflow.view import View

MOST_CROSSED = 20
MOST_LOCAL = 15
_MOST_SLOPES, _MOST_LEVELS, _MOST_PAIRED_LEVELS = 6, 50, 16
_SKEWED = 1.0
_SURVEYED_ROWS = 30_000


class Products(FeatureMap):
    """The inputs, and the products of the listed pairs of them."""

    def __init__(self, pairs: Sequence[tuple[int, int]]) -> None:
        self.pairs = pairs

    def learn(self, rows: Rows, *, raw: bool, has_target: bool = True) -> Monomials:
        singles = [(column,) for column in range(rows.width)]
        return Monomials.learn([*singles, *(tuple(sorted(pair)) for pair in self.pairs)], rows, raw)


@dataclass(frozen=True)
class Survey:
    """Encoded training rows, from which each map takes what it needs."""

    terms: Sequence[Term]
    rows: Rows

    def design(self, name: str, local: bool) -> tuple[View, FeatureMap | None]:
        view = View() if name == "linear" else self._logs
        if local and self.rows.width > MOST_LOCAL:
            kept = np.sort(self._strongest(np.arange(self.rows.width), MOST_LOCAL))
            return msgspec.structs.replace(view, kept=tuple(kept.tolist())), None
        if name in ("linear", "logs"):
            return view, None
        if name == "splines":
            return view, Splines(self._knots, stiffness=3.0)
        if name == "radial":
            return view, RadialBasis()
        pairs = [(column, column) for column in self._numbers.tolist()]
        if name == "cross":
            pairs += combinations(self._strongest(self._numbers, MOST_CROSSED).tolist(), 2)
        elif name == "categories":
            levels = self._strongest(self._indicators, _MOST_LEVELS).tolist()
            pairs += product(levels, self._strongest(self._numbers, _MOST_SLOPES).tolist())
            both = combinations(levels[:_MOST_PAIRED_LEVELS], 2)
            pairs += [(a, b) for a, b in both if self.terms[a].source != self.terms[b].source]
        return view, Products(pairs)

    @property
    def numbers(self) -> int:
        return len(self._numbers)

    def size(self, name: str) -> int:
        """About how many terms the map makes."""
        features = self.design(name, local=False)[1]
        if isinstance(features, Products):
            return self.rows.width + len(features.pairs)
        if isinstance(features, Splines):
            return self.rows.width + self.numbers * (self._knots - 2)
        return self.rows.width + (features.centers if isinstance(features, RadialBasis) else 0)

    def applies(self, name: str) -> bool:
        """Whether the map would differ from the simpler ones."""
        numbers, sources = len(self._numbers), {term.source for term in self.terms}
        if name == "categories":
            return bool(len(self._indicators)) and len(sources) > 1
        if name == "logs":
            return bool(self._logs.logged)
        return numbers >= {"linear": 0, "cross": 2}.get(name, 1)

    @property
    def _knots(self) -> int:
        """With few rows to each knot, some weak penalty would win by luck."""
        return min(
            default_knots(self.numbers), max(4, len(self.rows) // (8 * max(self.numbers, 1)))
        )

    @cached_property
    def _sample(self) -> Rows:
        return self.rows.take(slice(None, None, len(self.rows) // _SURVEYED_ROWS + 1)).dense()

    @cached_property
    def _numbers(self) -> Indices:
        """The columns with more than two values, which can bend."""
        low, high = np.array([(term.low, term.high) for term in self.terms]).reshape(-1, 2).T
        between = ((low < self._sample.X) & (high > self._sample.X)).any(axis=0)
        return np.flatnonzero(between & [term.kind == "number" for term in self.terms])

    @cached_property
    def _indicators(self) -> Indices:
        return np.setdiff1d(np.arange(self.rows.width), self._numbers)

    @cached_property
    def _logs(self) -> View:
        """Logs of the columns that are never negative, and have a long tail that a log removes."""
        logged, shifts = [], []
        for column in self._numbers.tolist():
            values, low = self._sample.X[:, column], self.terms[column].low
            if low >= 0 and (skew := _skewness(values)) > _SKEWED:
                shift = 0.0 if low else float(f"{np.quantile(values[values > 0], 0.25):.1g}")
                if abs(_skewness(np.log(values + shift))) < 0.75 * skew:
                    logged.append(column)
                    shifts.append(shift)
        return View(tuple(logged), tuple(shifts))

    @cached_property
    def _strength(self) -> Floats:
        """Each column's effect in a ridge fit with squares."""
        rows, numbers = self._sample, self._numbers
        X = self._logs.apply(rows.X)
        columns = np.hstack([X, (X[:, numbers] - X[:, numbers].mean(axis=0)) ** 2])
        problem = Problem(Rows(columns, rows.y, rows.weights), True, True)
        squares = ridge_path(problem, np.array([0.1 * problem.weight]))[0] ** 2
        squares[numbers] += squares[rows.width :]
        return np.sqrt(squares[: rows.width])

    def _strongest(self, columns: Indices, most: int) -> Indices:
        return columns[np.argsort(-self._strength[columns], kind="stable")[:most]]


def _skewness(values: Floats) -> float:
    centred = values - values.mean()
    return float(np.mean((centred / (centred.std() or 1.0)) ** 3))

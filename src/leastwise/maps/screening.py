"""What the training rows show of each encoded column: its kind, its skew and its strength."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from leastwise.columns.encoding import Term
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.maps.transform import InputTransform
from leastwise.solvers.ridge import ridge_path

_SKEWED = 1.0


@dataclass(frozen=True)
class Screening:
    """Encoded training rows, from which each map takes what it needs."""

    terms: Sequence[Term]
    rows: Rows

    def transform(self, logs: bool, most_columns: int | None) -> InputTransform:
        transform = self.logs if logs else InputTransform()
        if most_columns is None or self.rows.width <= most_columns:
            return transform
        kept = sorted(self.strongest(np.arange(self.rows.width), most_columns))
        return msgspec.structs.replace(transform, kept=tuple(kept))

    @cached_property
    def numbers(self) -> Indices:
        """The columns with more than two values, which can bend."""
        low, high = np.array([(term.low, term.high) for term in self.terms]).reshape(-1, 2).T
        between = ((low < self.rows.X) & (high > self.rows.X)).any(axis=0)
        return np.flatnonzero(between & [term.kind == "number" for term in self.terms])

    @property
    def squares(self) -> list[tuple[int, int]]:
        return [(column, column) for column in self.numbers.tolist()]

    @cached_property
    def indicators(self) -> Indices:
        return np.setdiff1d(np.arange(self.rows.width), self.numbers)

    @cached_property
    def logs(self) -> InputTransform:
        """Logs of the columns that are never negative, and have a long tail that a log removes."""
        logged, shifts = [], []
        for column in self.numbers.tolist():
            values, low = self.rows.X[:, column], self.terms[column].low
            if low >= 0 and (skew := _skewness(values)) > _SKEWED:
                shift = 0.0 if low else float(f"{np.quantile(values[values > 0], 0.25):.1g}")
                if abs(_skewness(np.log(values + shift))) < 0.75 * skew:
                    logged.append(column)
                    shifts.append(shift)
        return InputTransform(tuple(logged), tuple(shifts))

    @cached_property
    def _strength(self) -> Floats:
        """Each column's effect in a ridge fit with squares."""
        rows, numbers = self.rows, self.numbers
        X = self.logs.apply(rows.X)
        columns = np.hstack([X, (X[:, numbers] - X[:, numbers].mean(axis=0)) ** 2])
        problem = Problem(Rows(columns, rows.y, rows.weights), True, True)
        squares = ridge_path(problem, np.array([0.1 * problem.weight]))[0] ** 2
        squares[numbers] += squares[rows.width :]
        return np.sqrt(squares[: rows.width])

    def strongest(self, columns: Indices, most: int) -> list[int]:
        return columns[np.argsort(-self._strength[columns], kind="stable")[:most]].tolist()


def _skewness(values: Floats) -> float:
    centred = values - values.mean()
    return float(np.mean((centred / (centred.std() or 1.0)) ** 3))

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

    def transform(
        self, logs: bool, most_columns: int | None, most_inputs: int | None = None
    ) -> InputTransform:
        """It keeps the strongest columns, or all those of the strongest inputs."""
        transform, every = self.logs if logs else InputTransform(), np.arange(self.rows.width)
        if most_columns and len(every) > most_columns:
            kept = sorted(self.strongest(every, most_columns))
        elif most_inputs and len({term.source for term in self.terms}) > most_inputs:
            ranked = dict.fromkeys(self.terms[j].source for j in self.strongest(every, len(every)))
            inputs = set(list(ranked)[:most_inputs])
            kept = [j for j, term in enumerate(self.terms) if term.source in inputs]
        else:
            return transform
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

    def _with_squares(self) -> Floats:
        X, numbers = self.logs.apply(self.rows.X), self.numbers
        return np.hstack([X, (X[:, numbers] - X[:, numbers].mean(axis=0)) ** 2])

    @cached_property
    def suits_a_log(self) -> bool:
        """Whether even noise is likelier on the log of a positive target: Box and Cox's test."""
        logs, weights, spreads = np.log(self.rows.y), self.rows.row_weights(), []
        terms = self._with_squares()
        for y in self.rows.y / np.exp(np.average(logs, weights=weights)), logs:
            problem = Problem(Rows(terms, y, self.rows.weights), True, True)
            line = problem.line(ridge_path(problem, np.array([float(problem.rows.width)]))[0])
            spreads.append(weights @ (y - line.predict(terms)) ** 2)
        return bool(spreads[1] < spreads[0])

    @cached_property
    def _strength(self) -> Floats:
        """Each column's effect in a ridge fit with squares."""
        rows = self.rows
        problem = Problem(Rows(self._with_squares(), rows.y, rows.weights), True, True)
        squares = ridge_path(problem, np.array([0.1 * problem.weight]))[0] ** 2
        squares[self.numbers] += squares[rows.width :]
        return np.sqrt(squares[: rows.width])

    def strongest(self, columns: Indices, most: int) -> list[int]:
        return columns[np.argsort(-self._strength[columns], kind="stable")[:most]].tolist()


def _skewness(values: Floats) -> float:
    centred = values - values.mean()
    return float(np.mean((centred / (centred.std() or 1.0)) ** 3))

"""From typed columns to a matrix of floats, by rules learned from the training rows alone."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from leastwise.columns.calendar import Cycles, days_of
from leastwise.columns.levels import Levels
from leastwise.columns.tally import Tally, values_of
from leastwise.errors import InputError
from leastwise.inputs import LARGEST
from leastwise.io.limits import MAX_CELLS, MAX_TERMS
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Floats, Mask
from leastwise.linalg.moments import weighted_median

_RANGE_MARGIN = 0.1  # a value is flagged when it is beyond the training range by this much of it
OUTSIDE, UNSEEN, IMPUTED = "outside range", "unseen category", "imputed"
_BATCH_ROWS = 65_536
_CACHED_CELLS = 65_536


class Term(msgspec.Struct, frozen=True):
    """A column of the encoded matrix, with its range in training."""

    name: str
    source: str
    kind: Literal["number", "indicator"]
    low: float = 0.0
    high: float = 1.0


class Quantity(msgspec.Struct, frozen=True):
    """A column of numbers, or the trend of a column of dates."""

    column: str
    is_date: bool
    median: float
    low: float
    high: float


class Encoder(msgspec.Struct, frozen=True):
    """The rules from columns to terms.

    The terms run: numbers and trends, missing-value indicators, date cycles, categories.
    """

    terms: tuple[Term, ...]
    quantities: tuple[Quantity, ...]
    gaps: tuple[tuple[int, ...], ...]  # quantities that were missing in the same rows
    cycles: tuple[Cycles, ...]
    categories: tuple[Levels, ...]
    margin: float = _RANGE_MARGIN

    @classmethod
    def fit(
        cls,
        frame: pl.DataFrame,
        plan: ColumnPlan,
        weights: Floats | None = None,
        whole: "Encoder | None" = None,
    ) -> "Encoder":
        """Learn medians, ranges, levels and cycles. A row of weight zero affects nothing.

        A fold takes from the `whole` table which levels have indicators. With its fewer rows it
        might decide otherwise, and then tune another model than the one that is kept.
        """
        if weights is not None and not weights.all():
            frame, weights = frame.filter(pl.Series(weights > 0)), weights[weights > 0]
        if not frame.height:
            raise InputError("There are no rows to learn from.")
        return cls.from_tally(Tally.of(frame, plan, weights), plan, frame, weights, whole)

    @classmethod
    def from_tally(
        cls,
        tally: Tally,
        plan: ColumnPlan,
        sample: pl.DataFrame,
        weights: Floats | None,
        whole: "Encoder | None" = None,
    ) -> "Encoder":
        """The medians come from the weighted `sample`, and all else from the tallied rows."""
        terms, cycles = [], []
        quantities: list[Quantity] = []
        gaps: dict[int, list[int]] = {}
        for name in plan.names("number", "date"):
            extent, is_date = tally.extents[name], name in tally.dates
            if extent.gaps:
                gaps.setdefault(extent.gaps, []).append(len(quantities))
            low, high = (extent.low, extent.high) if extent.low <= extent.high else (0.0, 0.0)
            values, shares = values_of(sample, name, is_date), weights
            if extent.gaps:
                known = ~np.isnan(values)
                values, shares = values[known], None if weights is None else weights[known]
            median = weighted_median(values, shares) if len(values) else low / 2 + high / 2
            quantities.append(Quantity(name, is_date, median, low, high))
            if max(high, -low) > LARGEST:
                raise _too_large(name)
            binary = (low, high) == (0, 1) and extent.binary
            label = f"{name}: year" if is_date else name
            terms.append(Term(label, name, "indicator" if binary else "number", low, high))
            if is_date:
                cycles.append(Cycles.fit(name, tally.dates[name]))
        for members in gaps.values():
            names = [quantities[member].column for member in members]
            label = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
            terms.append(Term(f"{label} missing", names[0], "indicator"))
        categories, settled = [], {c.column: c for c in whole.categories} if whole else {}
        for name in plan.names("category"):
            counts = tally.levels[name]
            few = (
                settled[name].among(counts)
                if name in settled
                else counts and Levels.fit(name, counts)
            )
            categories.append(few or Levels.of_many(name, column_of(sample, name)))
        if not terms and not any(levels.names() for levels in categories):
            # A model of nothing but the effects of levels still needs a term to be fitted on.
            categories = [replace(levels, reference=not levels.many) for levels in categories]
        merged = tuple(map(tuple, gaps.values()))
        return cls._of(terms, tuple(quantities), merged, cycles, categories)

    @classmethod
    def _of(
        cls,
        leading: Sequence[Term],
        quantities: tuple[Quantity, ...],
        gaps: tuple[tuple[int, ...], ...],
        cycles: Sequence[Cycles],
        categories: Sequence[Levels],
    ) -> "Encoder":
        terms = list(leading)
        for cycle in cycles:
            terms += [Term(name, cycle.column, "number", -1.0, 1.0) for name in cycle.wave_names()]
            terms += [Term(name, cycle.column, "indicator") for name in cycle.weekday_names()]
        for levels in categories:
            terms += [Term(label, levels.column, "indicator") for label in levels.names()]
        if len(terms) > MAX_TERMS:
            raise InputError(
                f"The columns encode to more than {MAX_TERMS:,} terms, which is the limit. "
                "Leave out some with --ignore, starting with the categories of many levels."
            )
        return cls(tuple(terms), quantities, gaps, tuple(cycles), tuple(categories))

    def with_references(self) -> "Encoder":
        """Without the first indicator of each set, so that the others' coefficients are unique."""
        cycles = [replace(cycle, reference=bool(cycle.weekdays)) for cycle in self.cycles]
        categories = [
            replace(levels, reference=True) if len(levels.neutral) > 1 else levels
            for levels in self.categories
        ]
        leading = self.terms[: len(self.quantities) + len(self.gaps)]
        return self._of(leading, self.quantities, self.gaps, cycles, categories)

    def without_levels(self) -> "Encoder":
        """With no level named. A model needs one term, be it a constant."""
        categories = [levels.unnamed() for levels in self.categories]
        leading = self.terms[: len(self.quantities) + len(self.gaps)]
        if categories and not leading:
            categories[0] = replace(categories[0], reference=False)
        return self._of(leading, self.quantities, self.gaps, self.cycles, categories)

    def position(self, column: str | None) -> int | None:
        """Where a number, or a date's trend, lies among the terms."""
        return next((j for j, q in enumerate(self.quantities) if q.column == column), None)

    def transform(self, frame: pl.DataFrame) -> Floats:
        """A C-ordered matrix with one row per row, one column per term, and no NaN."""
        if frame.height * len(self.terms) > MAX_CELLS:
            raise InputError(
                f"{frame.height:,} rows of {len(self.terms):,} terms exceed the limit of "
                f"{MAX_CELLS:,} cells in memory. Use fewer rows, or --ignore some columns."
            )
        matrix = np.empty((frame.height, len(self.terms)))
        for start in range(0, frame.height, _BATCH_ROWS):
            self._fill(matrix[start : start + _BATCH_ROWS], frame.slice(start, _BATCH_ROWS))
        return matrix

    def _fill(self, matrix: Floats, frame: pl.DataFrame) -> None:
        columns = [values_of(frame, q.column, q.is_date) for q in self.quantities]
        # Columns that were missing together share an indicator; if they now differ, it is a share.
        columns += [np.isnan([columns[j] for j in members]).mean(axis=0) for members in self.gaps]
        for j, quantity in enumerate(self.quantities):
            if np.isnan(low := columns[j].min()):
                columns[j] = np.where(np.isnan(columns[j]), quantity.median, columns[j])
                low = columns[j].min()
            if max(-low, columns[j].max()) > LARGEST:
                raise _too_large(quantity.column)
        step = max(1024, _CACHED_CELLS // max(1, len(columns)))
        for start in range(0, len(matrix) if columns else 0, step):
            block = np.array([column[start : start + step] for column in columns])
            matrix[start : start + step, : len(columns)] = block.T
        end = len(columns)
        for block in self._blocks(frame):
            matrix[:, end : end + block.shape[1]] = block
            end += block.shape[1]

    def _blocks(self, frame: pl.DataFrame) -> Iterator[Floats]:
        for cycle in self.cycles:
            yield cycle.transform(days_of(column_of(frame, cycle.column)))
        for levels in self.categories:
            yield levels.patterns().take(levels.slots(column_of(frame, levels.column)), axis=0)

    def doubts(self, frame: pl.DataFrame) -> Iterator[tuple[str, str, Mask]]:
        """Each reason to doubt a row, the column that gives it, and the rows that it holds for."""
        for q in self.quantities:
            values, margin = values_of(frame, q.column, q.is_date), self.margin * (q.high - q.low)
            yield OUTSIDE, q.column, (values < q.low - margin) | (values > q.high + margin)
            yield IMPUTED, q.column, np.isnan(values)
        for levels in self.categories:
            if not levels.many:
                unseen, missing = levels.strangers(column_of(frame, levels.column))
                yield UNSEEN, levels.column, unseen
                yield IMPUTED, levels.column, missing


def _too_large(column: str) -> InputError:
    return InputError(f"Column {column!r} has a value beyond {LARGEST:g}. Correct or rescale it.")

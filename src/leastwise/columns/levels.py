"""Categories as indicators. Levels without one may get a shrunken effect from the model."""

import re
from collections import defaultdict

import msgspec
import numpy as np
import polars as pl

from leastwise.io.column_types import as_text
from leastwise.io.names import fold
from leastwise.linalg.arrays import Floats, Indices, Mask

_MISSING = ""  # no cell is empty text once it has been read, so this can stand for null
# A category has many levels past the first of these, or past the second if the rare ones hold the
# given share of its rows. Only a level with a large share then has an indicator, for its slopes.
_MOST_INDICATORS, FEW_LEVELS, RARE_SHARE, _LARGE_SHARE = 200, 20, 0.1, 0.05
_AMPLE_ROWS = 7  # With fewer to a level on average, it has many too.
MOST_TALLIED = 10_000
_DIGITS = re.compile(r"0*([0-9]+)(?:\.0*)?")


def level_names(values: pl.Series) -> pl.Series:
    """Each row's level, with "" where it is missing."""
    return as_text(values).fill_null(_MISSING).str.strip_chars()


def loose_name(level: str) -> str:
    """What stays of a level when its case, its spacing or the zeros of 02134.0 change."""
    level = fold(level).removesuffix(".") or level
    digits = _DIGITS.fullmatch(level)
    return digits[1] if digits else level


def distinct_levels(values: pl.Series) -> tuple[list[str], Indices]:
    """The distinct levels, and each row's place among them."""
    text = as_text(values)
    if len(text) <= 4000:  # here a dictionary is quicker than starting a query
        seen: dict[str | None, int] = {}
        places = [seen.setdefault(cell, len(seen)) for cell in text.to_list()]
        return [(cell or _MISSING).strip() for cell in seen], np.array(places, dtype=np.intp)
    text = text.fill_null(_MISSING)
    distinct = text.unique()
    codes = text.cast(pl.Enum(distinct)).to_physical().to_numpy()
    return [cell.strip() for cell in distinct.to_list()], codes.astype(np.intp)


LevelCounts = dict[str, tuple[int, float]]
"""Each level's rows and weight."""


def count_levels(values: pl.Series, weights: Floats | None) -> LevelCounts | None:
    """None where they are too many to be worth counting."""
    if len(values) > MOST_TALLIED and values.n_unique() > MOST_TALLIED:
        return None
    levels, places = distinct_levels(values)
    counts: LevelCounts = {}
    rows, masses = np.bincount(places).tolist(), np.bincount(places, weights).tolist()
    for level, count, mass in zip(levels, rows, masses, strict=True):
        before = counts.get(level, (0, 0.0))
        counts[level] = before[0] + count, before[1] + mass
    return counts


class Levels(msgspec.Struct, frozen=True):
    """A category's slots: one for each kept level, and a last one for any `others`.

    Its rare levels are not named; those of a version 1 model are, as `pooled`. With a `reference`,
    the first slot has no indicator.
    """

    column: str
    kept: tuple[str, ...]
    pooled: tuple[str, ...]
    neutral: tuple[float, ...]  # an unseen level's share in each slot
    others: bool
    reference: bool
    many: bool = False

    @classmethod
    def of_many(cls, column: str, values: pl.Series) -> "Levels":
        """From a sample of the rows."""
        counts = level_names(values).alias("level").value_counts(name="rows")
        large = counts.filter(pl.col("rows") >= max(_LARGE_SHARE * len(values), FEW_LEVELS))
        kept = tuple(sorted(large["level"]))
        return cls(column, kept, (), (0.0,) * len(kept) + (1.0,), True, len(kept) < 2, True)

    @classmethod
    def fit(cls, column: str, counts: LevelCounts) -> "Levels | None":
        """None for a category of many levels."""
        rows = {level: count for level, (count, _) in counts.items()}
        enough = min(5, max(2, sum(rows.values()) // 50))

        # Spellings that are each common, such as AA and Aa, stay apart. A rare one joins the rest.
        spellings = defaultdict(list)
        for level in sorted(rows, key=lambda level: (-rows[level], level)):
            spellings[loose_name(level)].append(level)
        for usual, *others in spellings.values():
            if others and rows[others[0]] < enough:
                rows[usual] += sum(rows.pop(other) for other in others)

        ranked = sorted(rows, key=lambda level: (-rows[level], level))
        count = sum(rows[level] >= enough for level in ranked)
        rare = sum(rows[level] for level in ranked[count:]) / sum(rows.values())
        thin = rare > RARE_SHARE or sum(rows.values()) < _AMPLE_ROWS * len(ranked)
        if len(ranked) > (FEW_LEVELS if thin else _MOST_INDICATORS):
            return None
        if count == len(ranked) - 1 and rows[ranked[-1]] > 1:
            count += 1  # A pool of one level is that level.
        pooled = sum(rows[level] for level in ranked[count:])
        has_pool = pooled >= enough or (pooled > 0 and count < 2)
        return cls._of(column, tuple(sorted(ranked[:count])), has_pool, counts)

    def among(self, counts: LevelCounts | None) -> "Levels":
        """For some of the rows that it was fitted on. A level that they lack is unseen to them."""
        if self.many or counts is None:
            return self
        kept = tuple(level for level in self.kept if level in counts)
        return self._of(self.column, kept, self.others or not kept, counts)

    @classmethod
    def _of(cls, column: str, kept: tuple[str, ...], others: bool, counts: LevelCounts) -> "Levels":
        count = len(kept)
        reference = count + others <= 2  # Of two indicators, the first repeats the second.
        if others:
            return cls(column, kept, (), (0.0,) * count + (1.0,), True, reference)
        levels = sorted(counts)
        slots = cls(column, kept, (), (), False, False)._slots_of(levels)
        shares = np.bincount(slots + 1, [counts[level][1] for level in levels], count + 1)[1:]
        return cls(column, kept, (), tuple((shares / shares.sum()).tolist()), False, reference)

    def unnamed(self) -> "Levels":
        """For a model in which the category plays no part."""
        return Levels(self.column, (), (), (1.0,), True, True, True)

    def _slots_of(self, levels: list[str]) -> Indices:
        """Each level's slot, or −1 if it is unseen."""
        exact = dict.fromkeys(self.pooled, len(self.kept))
        exact.update({level: slot for slot, level in enumerate(self.kept)})
        if strange := [level for level in levels if level not in exact]:
            loose: dict[str, int] = {}
            for level, slot in exact.items():
                key = loose_name(level)
                loose[key] = slot if loose.get(key, slot) == slot else -1
            exact.update({level: loose.get(loose_name(level), -1) for level in strange})
        return np.array([exact[level] for level in levels], dtype=np.intp)

    def slots(self, values: pl.Series) -> Indices:
        if self.many:
            kept = {level: slot for slot, level in enumerate(self.kept)}
            if not kept:
                return np.full(len(values), -1)
            return level_names(values).replace_strict(kept, default=-1).to_numpy()
        levels, places = distinct_levels(values)
        return self._slots_of(levels)[places]

    def names(self) -> list[str]:
        labels = [level or "(missing)" for level in self.kept] + ["(other)"] * self.others
        return [f"{self.column}={label}" for label in labels[self.reference :]]

    def patterns(self) -> Floats:
        """The indicators of each slot. The last row, for slot −1, is the neutral one."""
        return np.vstack([np.eye(len(self.neutral)), self.neutral])[:, self.reference :].copy()

    def strangers(self, values: pl.Series) -> tuple[Mask, Mask]:
        """The rows with an unseen level, and those missing where no training row was."""
        levels, places = distinct_levels(values)
        unknown = self._slots_of(levels) < 0
        empty = np.array([level == _MISSING for level in levels], dtype=bool)
        return (unknown & ~empty)[places], (unknown & empty)[places]

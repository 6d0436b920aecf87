"""What a model adds to its curve: a shrunken effect for each level, and the drift of a series.

Effects are on the scale that the target is fitted on. Variances are in units of the noise's.
"""

from collections.abc import Iterator
from functools import cached_property

import msgspec
import numpy as np
import polars as pl

from leastwise.columns.encoding import UNSEEN
from leastwise.columns.fingerprints import fingerprints
from leastwise.columns.levels import distinct_levels, level_names, loose_name
from leastwise.columns.tally import values_of
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Floats, Indices
from leastwise.model.flags import Doubt


def levels_in(frame: pl.DataFrame, column: str, linked: tuple[str, ...]) -> pl.Series:
    return level_names(
        pl.Series(fingerprints(frame, linked)) if linked else column_of(frame, column)
    )


class LevelEffects(msgspec.Struct, frozen=True, tag="levels", dict=True):
    """The `levels` in order, their effects' `values` and `variances`, and an `unseen` one's.

    Where a subject has no key, its level is the fingerprint of its `linked` inputs.
    """

    column: str
    levels: pl.Series
    values: Floats
    variances: Floats
    unseen: float
    linked: tuple[str, ...] = ()

    def places(self, frame: pl.DataFrame) -> Indices:
        """Each row's place among the levels, or −1."""
        names = levels_in(frame, self.column, self.linked)
        places = np.minimum(self.levels.search_sorted(names).to_numpy(), len(self.levels) - 1)
        places = places.astype(np.intp)
        if len(strange := (self.levels.gather(places) != names).arg_true().to_numpy()):
            distinct, among = distinct_levels(names.gather(strange))
            places[strange] = np.array([self._loose.get(loose_name(n), -1) for n in distinct])[
                among
            ]
        return places

    def at(self, frame: pl.DataFrame) -> tuple[Floats, Floats]:
        """Each row's effect and its variance."""
        places = self.places(frame)
        known = places >= 0
        return self.values[places] * known, np.where(known, self.variances[places], self.unseen)

    @cached_property
    def _loose(self) -> dict[str, int]:
        """The place of each level that no other is spelt like."""
        found: dict[str, int] = {}
        for place, key in enumerate(map(loose_name, self.levels.to_list())):
            found[key] = -1 if key in found else place
        return found


class Drift(msgspec.Struct, frozen=True, tag="drift"):
    """The level of a series at some `times`, with its `variances` there.

    Beyond them it fades over `timescale`, which is very long for a random walk, and its variance
    grows toward `stationary`.
    """

    column: str
    is_date: bool
    times: Floats
    values: Floats
    variances: Floats
    stationary: float
    timescale: float

    def at(self, frame: pl.DataFrame) -> tuple[Floats, Floats]:
        return self.at_times(values_of(frame, self.column, self.is_date))

    def at_times(self, times: Floats) -> tuple[Floats, Floats]:
        first, last = self.times[[0, -1]]
        unknown, span = np.isnan(times), last - first
        times = np.where(unknown, first + span / 2, times)
        inside = np.clip(times, first, last)
        after = np.clip(np.searchsorted(self.times, inside), 1, len(self.times) - 1)
        ahead, behind = self.times[after] - inside, inside - self.times[after - 1]
        beyond = np.abs(times - inside)
        # Between two times the level is tied at both ends. Beyond all, its trend is in doubt too.
        horizon = (
            ahead * behind / (ahead + behind) + beyond * (1 + beyond / span) + unknown * span / 4
        )
        kept = np.exp(-2 * horizon / self.timescale)
        variances = kept * np.interp(inside, self.times, self.variances)
        values = np.interp(inside, self.times, self.values) * np.exp(-beyond / self.timescale)
        return values, variances + self.stationary * (1 - kept)


class RandomEffects(msgspec.Struct, frozen=True):
    """The effects of some columns. Intervals are measured against the variance `usual`.

    For a series, that includes one step of its drift: the noise alone may be next to nothing.
    """

    parts: tuple[LevelEffects | Drift, ...] = ()
    usual: float = 1.0

    @property
    def drift(self) -> Drift | None:
        return next((part for part in self.parts if isinstance(part, Drift)), None)

    def at(self, frame: pl.DataFrame) -> tuple[Floats, Floats]:
        """A column of effects for each part, and what they add to each row's leverage."""
        found = np.array([part.at(frame) for part in self.parts]).reshape(
            len(self.parts), 2, frame.height
        )
        return found[:, 0].T, (1 + found[:, 1].sum(axis=0)) / self.usual - 1

    def check(self) -> None:
        for part in self.parts:
            keys = part.times if isinstance(part, Drift) else part.levels
            if not len(keys) or {part.values.shape, part.variances.shape} != {(len(keys),)}:
                raise ValueError("The effects do not match their levels.")

    def total(self, frame: pl.DataFrame) -> Floats | float:
        return self.at(frame)[0].sum(axis=1) if self.parts else 0.0

    def doubts(self, frame: pl.DataFrame) -> Iterator[Doubt]:
        for part in self.parts:
            if isinstance(part, LevelEffects):
                yield UNSEEN, part.column, part.places(frame) < 0

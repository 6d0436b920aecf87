"""The candidates of a comparison, chosen from the shape of its rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from leastwise.errors import InputError
from leastwise.features.design import check_size
from leastwise.linalg.moments import target_moments
from leastwise.maps import MAPS, map_named
from leastwise.maps.base import Map
from leastwise.maps.screening import Screening
from leastwise.methods import method_named
from leastwise.methods.base import Axes, Method, Settings, Size, combinations
from leastwise.notes import Note
from leastwise.selection.options import Options
from leastwise.text import capital

_MOST_COLUMNS_TO_EXPAND = 1000
_NOT_EXPANDED = "Only straight-line maps were tried, as {columns:,} columns are too many to expand."
_COSTLY = "{method} was skipped on the {maps:listed} maps, for its cost."
_FEWER_COLUMNS = (
    "{method} used the {most} strongest of {columns:,} columns in each fold, for its cost."
)
_FEWER_ROWS = "{method} used a random sample of at most {most:,} rows, for its cost."


@dataclass(frozen=True, eq=False)
class Specification:
    """A method on one feature map and one scale of the target, with the values to try."""

    method: Method
    map: Map
    log: bool = False
    axes: Axes = field(default_factory=dict)
    most_rows: int | None = None

    @cached_property
    def grid(self) -> tuple[Settings, ...]:
        """Its candidates, the smoothest first."""
        return combinations(self.axes)

    @property
    def is_baseline(self) -> bool:
        return self.map.name not in MAPS

    @property
    def bends_freely(self) -> bool:
        return self.method.nonparametric or self.map.bends_freely

    @property
    def complexity(self) -> int:
        if self.is_baseline:
            return -1
        return len(MAPS) if self.method.nonparametric else MAPS.index(self.map.name)

    def __str__(self) -> str:
        """Such as "ridge regression on splines, fitted to the log of the target"."""
        logged = ", fitted to the log of the target" * self.log
        return f"{self.method.label} on {self.map.label}{logged}"


MEAN = Specification(method_named("mean"), map_named("none"))


def list_candidates(
    screening: Screening, options: Options, all_rows: int, least: float
) -> tuple[list[Specification], list[Note]]:
    """The mean and then all the others, and notes on what was left out.

    The screened rows are a sample of `all_rows`, whose least target is `least`.
    """
    rows, spreads = screening.rows, {}
    for log in _scales(options, least, rows.y.max()):
        moments = target_moments(np.log(rows.y) if log else rows.y, rows.weights)
        spreads[log] = float(moments.scatter[0, 0] / moments.mean.weight) ** 0.5
    maps, notes = _maps(screening, options)
    expansions = {tried.name: tried.expansion(screening) for tried in maps}
    terms = {name: rows.width + made.added_terms for name, made in expansions.items()}
    notes += chain(*(made.notes for made in expansions.values()))
    found: dict[str, list[Specification]] = {name: [] for name in terms}
    for method in map(method_named, options.methods):
        size = Size(len(rows), all_rows, min(rows.width, method.most_columns or rows.width), 1.0)
        most_rows, costly, label = method.most_rows(size), [], capital(method.label)
        size = replace(size, rows=min(size.rows, most_rows or size.rows))
        given = [name for name in method.hyperparameters if name in options.fixed]
        fixed = {name: np.array([options.fixed[name]], float) for name in given}
        for place, tried in enumerate(maps):
            if place and method.nonparametric and tried.expand:
                continue
            if place and not method.penalised and terms[tried.name] > len(rows) / 4:
                continue  # Without a penalty, so many terms only fit the noise.
            if place and not method.affords(size, terms[tried.name]):
                costly.append(tried.name)
                continue
            used = map_named(MAPS[0]) if method.nonparametric and tried.expand else tried
            if used.expand:
                check_size(used.name, len(rows), terms[used.name])
            for log, spread in spreads.items():
                axes = {**method.grid(replace(size, spread=spread)), **fixed}
                found[tried.name].append(Specification(method, used, log, axes, most_rows))
        notes += [Note(_COSTLY, method=label, maps=tuple(costly))] * bool(costly)
        if size.columns < rows.width:
            notes.append(Note(_FEWER_COLUMNS, method=label, most=size.columns, columns=rows.width))
        if most_rows and most_rows < all_rows:
            notes.append(Note(_FEWER_ROWS, method=label, most=most_rows))
    return [MEAN, *chain(*found.values())], notes


def _scales(options: Options, least: float, most: float) -> list[bool]:
    """Whether to fit the log of the target: one answer, or both."""
    if options.log_target and not least > 0:
        raise InputError(f"--log-target needs a positive target, but it goes down to {least:g}.")
    if options.log_target is not None:
        return [bool(options.log_target)]
    # Over a narrow range, a log is as good as a straight line.
    return [False, True] if 0 < 1.5 * least < most else [False]


def _maps(screening: Screening, options: Options) -> tuple[list[Map], list[Note]]:
    maps = [found for found in map(map_named, options.features) if found.applies(screening)]
    maps, columns = maps or [map_named(MAPS[0])], screening.rows.width
    straight = [found for found in maps if not found.expand]
    if columns > _MOST_COLUMNS_TO_EXPAND and straight and len(maps) > 1:
        return straight, [Note(_NOT_EXPANDED, columns=columns)]
    return maps, []

"""The candidates of a comparison, chosen from the shape of its rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.families import Family
from leastwise.features.design import check_size
from leastwise.io.plan import ColumnPlan
from leastwise.linalg.moments import target_moments
from leastwise.maps import MAPS, map_named
from leastwise.maps.base import Map
from leastwise.maps.screening import Screening
from leastwise.methods import BLEND, method_named
from leastwise.methods.base import Axes, Method, Settings, Size, combinations
from leastwise.notes import Note
from leastwise.selection.options import Options
from leastwise.text import capital

_MOST_COLUMNS_TO_EXPAND = 1000
_MOST_ROWS_FOR_BOTH_SCALES = 1500  # On more, a costly method takes the likelier one alone.
_NOT_EXPANDED = "Only straight-line maps were tried, as {columns:,} columns are too many to expand."
_COSTLY = "{method} was skipped on the {maps:listed} maps, for its cost."
_ONLY_LINKED = Note("Of the methods, only glm can add an offset on the scale of the log odds.")
_FEWER_COLUMNS = (
    "{method} used the {most} strongest of {count:,} {things} in each fold, for its cost."
)


@dataclass(frozen=True, eq=False)
class Specification:
    """A method on one feature map and one scale of the target, with the values to try."""

    method: Method
    map: Map
    log: bool = False
    axes: Axes = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    family: Family | None = None  # That of a method that links.
    suits: bool = False  # Whether the target so plainly has that family that it wins a tie.

    @cached_property
    def grid(self) -> tuple[Settings, ...]:
        """Its candidates, the smoothest first."""
        return combinations(self.axes)

    @property
    def is_baseline(self) -> bool:
        return self.method.name == MEAN.method.name

    @property
    def is_readable(self) -> bool:
        return self.map.readable and not self.method.nonparametric

    @property
    def bends_freely(self) -> bool:
        return self.method.nonparametric or self.map.bends_freely

    @property
    def complexity(self) -> int:
        if self.is_baseline:
            return -1
        if self.method.nonparametric:
            return len(MAPS) + (self.method.name == BLEND)
        return MAPS.index(self.map.name)

    @property
    def oddness(self) -> int:
        """How far its scale is from the one that a reader would expect."""
        return 0 if self.suits else 2 if self.log or self.family else 1

    @property
    def label(self) -> str:
        return self.family.label if self.family else self.method.label

    @property
    def brief(self) -> str:
        """Such as "ridge (splines, log target)"."""
        details = [self.map.name] * (not self.method.nonparametric) + ["log target"] * self.log
        return self.method.name + f" ({', '.join(details)})" * bool(details)

    @property
    def in_a_list(self) -> str:
        """Such as "a Gaussian process for the log target"."""
        mapped = f" on {self.map.label}" * (not self.method.nonparametric)
        return self.label + mapped + " for the log target" * self.log

    def __str__(self) -> str:
        """Such as "ridge regression on splines, fitted to the log of the target"."""
        logged = ", fitted to the log of the target" * self.log
        plain = self.method.nonparametric and not self.map.takes_logs
        return self.label + f" on {self.map.label}" * (not plain) + logged


class Candidate(NamedTuple):
    """A specification at one point of its grid, and its share in the model."""

    specification: Specification
    settings: dict[str, Any]
    share: float = 1.0


MEAN = Specification(method_named("mean"), map_named("none"))
BLENDED = Specification(method_named(BLEND), map_named("mixed"))


def list_candidates(
    screening: Screening,
    options: Options,
    all_rows: int,
    least: float,
    plan: ColumnPlan | None = None,
) -> tuple[list[Specification], list[Note]]:
    """The mean and then all the others, and notes on what was left out.

    The screened rows are a sample of `all_rows`, whose least target is `least`. The `plan` has
    the target's family.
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
    inputs = len({term.source for term in screening.terms})
    family, mean = (plan.family, plan.usual_target) if plan else (None, 0.0)
    at_an_end = bool(family and (least <= 0 or rows.y.max() == family.most))
    suits = at_an_end or bool(options.family or options.columns.offset)
    methods, skipped = _methods(options, plan, least, rows.y.max())
    for method in methods:
        columns = min(rows.width, method.most_columns or rows.width)
        size = Size(len(rows), all_rows, columns, 1.0, family, mean)
        costly, label = [], capital(method.label)
        given = [name for name in method.hyperparameters if name in options.fixed]
        fixed = {name: np.array([options.fixed[name]], float) for name in given}
        keywords = method.options(size, fixed, final=False)
        for place, tried in enumerate(maps):
            if method.nonparametric:
                both = method.warps and len(rows) <= _MOST_ROWS_FOR_BOTH_SCALES
                scales = list(spreads) if both or len(spreads) < 2 else [screening.suits_a_log]
                scales = [log for log in scales if tried is _home(maps, log, method)]
            elif (
                method.links
                and not method.penalised
                and (tried.expand or rows.width > len(rows) / 4)
            ):
                continue  # Its ridge serves there.
            elif place and not method.penalised and terms[tried.name] > len(rows) / 4:
                continue  # Without a penalty, so many terms only fit the noise.
            elif (place or (method.links and len(methods) > 2)) and not method.affords(
                size, terms[tried.name]
            ):
                costly.append(tried.name)
                continue
            elif method.links:
                scales = [False]
            else:
                scales = list(spreads)
            used = map_named(MAPS[0]) if method.nonparametric and tried.expand else tried
            if used.expand:
                check_size(used.name, len(rows), terms[used.name])
            for log in scales:
                axes = {**method.grid(replace(size, spread=spreads.get(log, 1.0))), **fixed}
                linked = (family, suits) if method.links else (None, False)
                found[tried.name].append(Specification(method, used, log, axes, keywords, *linked))
        notes += [Note(_COSTLY, method=label, maps=tuple(costly))] * bool(costly)
        limits = (
            (method.most_columns, rows.width, "columns"),
            (method.most_inputs, inputs, "inputs"),
        )
        for most, count, things in limits:
            if most and most < count:
                notes.append(
                    Note(_FEWER_COLUMNS, method=label, most=most, count=count, things=things)
                )
    return [MEAN, *chain(*found.values())], [*dict.fromkeys(notes), *skipped]


def _methods(
    options: Options, plan: ColumnPlan | None, least: float, most: float
) -> tuple[list[Method], list[Note]]:
    """Those that suit the target, and a note if its offset rules some out."""
    methods, family, notes = list(map(method_named, options.members)), plan and plan.family, []
    asked = options.family or any(options.names(m.name) for m in methods if m.links)
    if not family or not (asked or _is_wide(least, most)) or (options.log_target and not asked):
        methods = [method for method in methods if not method.links]
    if plan and plan.offset and plan.family and plan.family.is_binomial:
        notes = [_ONLY_LINKED] * any(not method.links for method in methods)
        if not (methods := [method for method in methods if method.links]):
            raise InputError(f"{_ONLY_LINKED} Add it to --methods.")
    if not methods:
        why = (
            "--family is gaussian"
            if options.family
            else f"the target runs from {least:g} to {most:g}"
        )
        raise InputError(
            f"glm is for counts, shares and amounts of 0 or more, but {why}. "
            "Choose other --methods."
        )
    return [variant for method in methods for variant in method.variants(options.fixed)], notes


def _is_wide(least: float, most: float) -> bool:
    """Over a narrow range, a log is as good as a straight line."""
    return 1.5 * least < most


def _home(maps: list[Map], log: bool, method: Method) -> Map:
    """A costly method's one map: logs, unless it warps its inputs and the target is raw."""
    straight = [found for found in maps if not found.expand] or maps[:1]
    return straight[0 if method.warps and not log else -1]


def _scales(options: Options, least: float, most: float) -> list[bool]:
    """Whether to fit the log of the target: one answer, or both."""
    if options.log_target and not least > 0:
        raise InputError(f"--log-target needs a positive target, but it goes down to {least:g}.")
    if options.log_target is not None:
        return [bool(options.log_target)]
    return [False, True] if least > 0 and _is_wide(least, most) else [False]


def _maps(screening: Screening, options: Options) -> tuple[list[Map], list[Note]]:
    maps = [found for found in map(map_named, options.maps) if found.applies(screening)]
    maps, columns = maps or [map_named(MAPS[0])], screening.rows.width
    straight = [found for found in maps if not found.expand]
    if columns > _MOST_COLUMNS_TO_EXPAND and straight and len(maps) > 1:
        return straight, [Note(_NOT_EXPANDED, columns=columns)]
    return maps, []

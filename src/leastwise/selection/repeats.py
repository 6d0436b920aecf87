"""Rows that repeat each other in more columns than chance allows: copies, and visits of a subject.

Two rows agree in column j by chance with probability cⱼ = Σ p², over the shares p of its values,
and in several with about Π cⱼ. A designed experiment repeats its few levels just that often.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from leastwise.columns.fingerprints import fingerprints
from leastwise.columns.guessing import named_as_calendar, named_as_places, named_as_subjects
from leastwise.columns.labelled import Labelled
from leastwise.columns.tally import values_of
from leastwise.io.table import column_of, is_opaque
from leastwise.linalg.arrays import Indices

_FEWEST_SUBJECTS, _FEWEST_POINTS = 10, 15  # With a key, and without: fewer are a design's levels.
_FEWEST_PAIRS = 5
_EXCESS = 5.0  # How many times more often than by chance the rows must agree.
_CONSTANT = 0.97  # The share of a subject's pairs of rows that agree in one of its attributes.
_COPIED, _REVISITED = 0.02, 0.35  # The shares of rows that must repeat an earlier one.
_MOST_MISTAKEN = 0.25  # Beyond this, agreeing with a known subject says too little.
_BUNCHED = 1.6  # By chance, recurring values would leave few of their neighbours empty.
_ANCHORS, _MOST_COLUMNS = 6, 60


@dataclass(frozen=True)
class Repeats:
    """Rows agree in these `columns`, and form `count` groups of a `kind`.

    "copies" agree in their target too, "replicates" in every input, "subjects" in some of them,
    and a "key" is a column that names the subject. The `counters` are numbers that only label.
    """

    kind: str
    columns: tuple[str, ...]
    count: int
    counters: tuple[str, ...] = ()
    mistaken: float = 0.0  # The chance that a new subject agrees with a known one.

    @property
    def is_distinctive(self) -> bool:
        return self.mistaken <= _MOST_MISTAKEN


@dataclass(frozen=True)
class _Grouping:
    """Each row's group, and the chance that two rows would share one if columns were unrelated."""

    codes: Indices
    chance: float

    @classmethod
    def of(cls, keys: Indices, chance: float | None = None) -> "_Grouping":
        codes = np.unique(keys, return_inverse=True)[1]
        return cls(
            codes,
            float(np.mean(np.bincount(codes)[codes])) / len(codes) if chance is None else chance,
        )

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def repeats(self) -> int:
        return len(self.codes) - self.count

    def chance_among(self, rows: Indices) -> float:
        """That two of these rows agree. Where none do, it is as if one pair did."""
        counts = np.bincount(self.codes[rows])
        return max(float(counts @ (counts - 1)), 2.0) / (len(rows) * (len(rows) - 1))

    def pairs(self) -> tuple[Indices, Indices]:
        """Each row with another of its group, at random."""
        order = np.lexsort((np.random.default_rng(0).random(len(self.codes)), self.codes))
        same = np.flatnonzero(np.diff(self.codes[order]) == 0)
        return order[same], order[same + 1]

    def refined(self, other: "_Grouping") -> "_Grouping":
        return _Grouping.of(self.codes * other.count + other.codes, self.chance * other.chance)

    def is_beyond_chance(self, share: float) -> bool:
        """Whether such a share of the rows repeat others, and far more than chance would have."""
        size = len(self.codes)
        expected = size - -np.expm1(-size * self.chance) / max(self.chance, 1e-300)
        enough = self.repeats >= max(_FEWEST_PAIRS, share * size)
        return enough and self.repeats > min(_EXCESS * expected, (size + 2 * expected) / 3)


def find_repeats(data: Labelled, rows: int) -> list[Repeats]:
    """The groups that a sample of so many `rows` may have, in the order to believe them."""
    plan, seen = data.plan, len(data) / rows
    names = [
        n for n in (*plan.inputs, *plan.identifiers) if not is_opaque(data.frame.get_column(n))
    ]
    names = names[: 4 * _MOST_COLUMNS]
    columns = {
        n: _Grouping.of(fingerprints(data.frame, [n], plan)) for n in names if n in plan.inputs
    }
    inputs = {name: own for name, own in columns.items() if own.count > 1}
    target = _Grouping.of(fingerprints(data.frame, [str(plan.target)], plan))
    keys = [name for name in names if name in plan.names("category", "identifier")]
    found = [r for name in keys if (r := _by_key(data, name, inputs))]
    found.sort(key=lambda repeats: -repeats.count)
    if subjects := _by_attributes(data, inputs, seen):
        found.append(subjects)
    points = _Grouping(np.zeros(len(data), np.intp), 1.0)
    for own in inputs.values():
        points = points.refined(own) if points.repeats else points
    if points.count >= _FEWEST_POINTS and points.repeats:
        if points.refined(target).is_beyond_chance(_COPIED * seen):
            found.append(Repeats("copies", tuple(plan.inputs), points.count))
        elif points.is_beyond_chance(_COPIED * seen):
            kind = "replicates" if points.repeats >= _REVISITED * seen * len(data) else "subjects"
            found.append(Repeats(kind, tuple(plan.inputs), points.count))
    return [_with_counters(data, _as_copies(data, r, target), inputs) for r in found]


def _with_counters(data: Labelled, repeats: Repeats, inputs: dict[str, _Grouping]) -> Repeats:
    """Consecutive whole numbers, one to each copy or to each subject, are not a quantity."""
    count = len(data) if repeats.kind == "copies" else repeats.count
    for name in data.plan.names("number"):
        values = column_of(data.frame, name)
        whole = values.dtype.is_integer() and not values.has_nulls()
        if not (whole and name in inputs and inputs[name].count == count and len(inputs) > 1):
            continue
        if np.ptp(values.to_numpy()) < 1.1 * count and not named_as_calendar(name):
            if repeats.kind == "copies":
                return replace(repeats, counters=(name,))
            if name in repeats.columns and count >= 2 * _FEWEST_POINTS:
                return Repeats("key", (name,), count, (name,))
    return repeats


def _as_copies(data: Labelled, repeats: Repeats, target: _Grouping) -> Repeats:
    """Groups that each have one target are copies, whatever else tells their rows apart."""
    groups = _Grouping.of(fingerprints(data.frame, repeats.columns, data.plan))
    copied = target.chance < 0.3 and _agreement(groups.pairs(), target) >= _CONSTANT
    return Repeats("copies", repeats.columns, repeats.count) if copied else repeats


def _by_key(data: Labelled, name: str, inputs: dict[str, _Grouping]) -> Repeats | None:
    """A column whose levels are subjects, by its name or as they carry numbers of their own."""
    plan, is_input = data.plan, name in data.plan.inputs
    if inputs.keys() <= {name} or (is_input and named_as_places(name)):
        return None
    key = _Grouping.of(data.keyed_by([name]))
    if key.count < _FEWEST_SUBJECTS or key.repeats < max(_FEWEST_PAIRS, 0.1 * len(data)):
        return None
    pairs = key.pairs()
    attributes = [
        other
        for other in plan.names("number", "date")
        if other in inputs
        and inputs[other].chance < 0.2
        and _agreement(pairs, inputs[other]) >= _CONSTANT
    ]
    return (
        Repeats("key", (name,), key.count)
        if attributes or named_as_subjects(name) or not is_input
        else None
    )


def _by_attributes(data: Labelled, inputs: dict[str, _Grouping], seen: float) -> Repeats | None:
    """Start from a column of many recurring values, and add those that recur with it."""
    plan, least = data.plan, max(_FEWEST_PAIRS, _REVISITED * seen * len(data))
    recurring = [name for name, own in inputs.items() if own.repeats >= least]
    recurring = sorted(recurring, key=lambda name: inputs[name].chance)[:_MOST_COLUMNS]
    # A category has effects of its own, and says nothing of whether its levels will recur.
    anchors = [name for name in recurring if name in plan.names("number")][:_ANCHORS]
    for anchor in anchors:
        chosen, groups = [anchor], inputs[anchor]
        if (spacing := _bunching(values_of(data.frame, anchor, False))) > _BUNCHED:
            groups = _Grouping(
                groups.codes, groups.chance / (2 * _EXCESS * len(data) / groups.count)
            )
        while not (sure := groups.is_beyond_chance(_REVISITED * seen)):
            pairs = groups.pairs()
            lifts = {n: _lift(pairs, inputs[n]) for n in recurring if n not in chosen}
            if not (best := max(lifts, key=lifts.__getitem__, default=None)) or lifts[best] < 5:
                break
            chosen, groups = [*chosen, best], groups.refined(inputs[best])
        if sure:
            # Some subjects may still share a group, so their attributes agree in fewer pairs.
            pairs = groups.pairs()
            for name in sorted(recurring, key=lambda name: -_agreement(pairs, inputs[name])):
                least_share = 0.75 if len(chosen) > 1 else 0.4
                if name not in chosen and _agreement(pairs, inputs[name]) >= least_share:
                    chosen, groups = [*chosen, name], groups.refined(inputs[name])
                    pairs = groups.pairs()
            places = any(named_as_places(n) and inputs[n].count >= groups.count / 2 for n in chosen)
            if groups.count >= _FEWEST_POINTS and groups.repeats >= least and not places:
                kind = "replicates" if 1 < len(chosen) == len(inputs) else "subjects"
                firsts = np.unique(groups.codes, return_index=True)[1]
                chance = math.prod(inputs[n].chance_among(firsts) for n in chosen)
                if len(chosen) == 1:  # Its groups are its values, so none agree.
                    chance = 1 / (groups.count * max(spacing, 1.0))
                columns = tuple(name for name in plan.inputs if name in chosen)
                return Repeats(kind, columns, groups.count, mistaken=chance * groups.count)
    return None


def _agreement(pairs: tuple[Indices, Indices], column: _Grouping) -> float:
    """The share of the pairs that agree in a column, of those that chance leaves."""
    if not len(pairs[0]):
        return 0.0
    share = float(np.mean(column.codes[pairs[0]] == column.codes[pairs[1]]))
    return (share - column.chance) / (1 - column.chance)


def _lift(pairs: tuple[Indices, Indices], column: _Grouping) -> float:
    """By how many standard errors the pairs agree in a column more than by chance."""
    return _agreement(pairs, column) * (len(pairs[0]) * (1 - column.chance) / column.chance) ** 0.5


def _bunching(values: np.ndarray) -> float:
    """For recurring numbers such as 72.35, how many of that precision go to each; else 0."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    heaped = counts.max(initial=0) > 1.5 * len(values) / _FEWEST_POINTS  # As at zero.
    if len(distinct) < _FEWEST_POINTS or np.median(counts) < 2 or heaped:
        return 0.0
    gaps = np.diff(distinct)
    steps = np.rint(gaps[len(gaps) // 5 : -len(gaps) // 5] / gaps.min())
    return float(steps.mean()) * (len(np.unique(steps)) >= 4)

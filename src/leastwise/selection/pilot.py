"""The random effects of some rows, learned beside a pilot fit of the other inputs.

Every candidate is then fitted to the target less those effects, so each method gains them at no
cost of its own. The pilot is Bayesian regression, on whichever of a few maps has the most evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leastwise.columns.encoding import Encoder
from leastwise.columns.labelled import Labelled
from leastwise.columns.levels import FEW_LEVELS
from leastwise.columns.tally import values_of
from leastwise.features.basis import Basis
from leastwise.features.design import Design
from leastwise.linalg.arrays import Floats
from leastwise.linalg.line import Line
from leastwise.maps import map_named
from leastwise.maps.screening import Screening
from leastwise.maps.transform import InputTransform
from leastwise.model.random_effects import Drift, LevelEffects, RandomEffects, levels_in
from leastwise.solvers.mixed import (
    EffectSmoother,
    RandomFactor,
    agreement,
    backfit,
    solve_mixed,
    tuned,
)

_CURVED_MAPS, _MOST_TERMS = ("cross", "splines"), 300
SUPPORT = 2.5  # In standard errors: unrelated levels pass once or twice in a hundred.
_UNSHRUNK = 1e3
_FEWEST_TIMES, _MOST_TIMES = 20, 2000
# Timescales, as multiples of a series' span. The first is as good as a random walk.
_WALK, _REVERTING = 30.0, (0.1, 0.03, 0.01, 0.003)
# Twice the log likelihood that each must add. A walk often seems to trend or to revert by chance.
DRIFT_GAIN, _TREND_GAIN, _REVERSION_GAIN = 14.0, 6.0, 8.0


@dataclass(frozen=True)
class Component:
    """A column with effects: its `factor` over some rows, and the `names` of a category's levels.

    The `kept` levels have indicators instead.
    """

    column: str
    factor: RandomFactor
    names: pl.Series | None = None
    kept: tuple[str, ...] = ()
    is_date: bool = False
    linked: tuple[str, ...] = ()

    def keys(self, frame: pl.DataFrame) -> pl.Series:
        """Each row's level, or the number of its time; null for none."""
        if (times := self.factor.times) is None:
            names = levels_in(frame, self.column, self.linked)
            return names.set(names.is_in(self.kept), None) if self.kept else names
        values = values_of(frame, self.column, self.is_date)
        places = np.minimum(np.searchsorted(times, values), len(times) - 1)
        return pl.Series(places, dtype=pl.Int32).set(pl.Series(np.isnan(values)), None)

    def over(self, keys: pl.Series) -> "Component":
        """The same for the rows with these keys."""
        if self.factor.times is not None:
            return replace(self, factor=replace(self.factor, codes=keys.fill_null(-1).to_numpy()))
        names = keys.drop_nulls().unique().sort()
        codes = keys.cast(pl.Enum(names)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return replace(self, factor=replace(self.factor, codes=codes, size=len(names)), names=names)


@dataclass(frozen=True)
class Pilot:
    """A curve in the encoded inputs. In the one at `time` it has a straight `trend`, or none."""

    inputs: InputTransform
    bases: tuple[Basis, ...]
    line: Line
    time: int | None
    trend: bool

    def predict(self, X: Floats) -> Floats:
        return self.line.predict(_terms(X, self.inputs, self.bases, self.time, self.trend))


def learn_effects(data: Labelled, encoder: Encoder, screening: Screening) -> RandomEffects:
    if not (found := fit_pilot(data, encoder, screening)):
        return RandomEffects()
    (pilot, components), rows = found, screening.rows
    return effects_of(components, rows.y - pilot.predict(rows.X), rows.row_weights())


def effects_of(
    components: Sequence[Component], residuals: Floats, weights: Floats
) -> RandomEffects:
    smoothers = [EffectSmoother(component.factor, weights) for component in components]
    parts: list[LevelEffects | Drift] = []
    usual = 1.0
    for own, smoother, values in zip(
        components, smoothers, backfit(smoothers, residuals)[0], strict=True
    ):
        factor, variances = own.factor, smoother.variances()
        if own.names is not None:
            names = pl.concat([own.names, pl.Series(own.kept, dtype=pl.String)])
            order, zeros = names.arg_sort().to_numpy(), np.zeros(len(own.kept))
            values, variances = (np.r_[column, zeros][order] for column in (values, variances))
            parts.append(
                LevelEffects(
                    own.column, names[order], values, variances, factor.variance, own.linked
                )
            )
        else:
            assert factor.times is not None
            series = factor.times, values, variances, factor.variance, factor.timescale
            parts.append(Drift(own.column, own.is_date, *series))
            usual += factor.variance * float(np.median(factor.fresh()))
    return RandomEffects(tuple(parts), usual)


def possible_components(data: Labelled, encoder: Encoder) -> list[Component]:
    """The time, each category that has levels without an indicator, and any subjects."""
    found, empty = [], np.empty(0, np.intp)
    if (time := encoder.position(data.plan.time)) is not None:
        quantity = encoder.quantities[time]
        values = values_of(data.frame, quantity.column, quantity.is_date)
        times = np.unique(values := values[~np.isnan(values)])
        if len(times) > _MOST_TIMES:
            times = np.unique(np.quantile(values, np.linspace(0, 1, _MOST_TIMES + 1)[1:]))
        if len(times) >= _FEWEST_TIMES:
            factor = RandomFactor(empty, len(times), 1.0, times, _WALK * np.ptp(times))
            found.append(Component(quantity.column, factor, is_date=quantity.is_date))
    for levels in encoder.categories:
        if levels.others:
            found.append(Component(levels.column, RandomFactor(empty, 0), kept=levels.kept))
    if linked := data.plan.linked:
        unnamed = linked if linked[0] in data.plan.inputs else ()
        found.append(Component(", ".join(linked), RandomFactor(empty, 0), linked=unnamed))
    return [component.over(component.keys(data.frame)) for component in found]


def fit_pilot(
    data: Labelled, encoder: Encoder, screening: Screening
) -> tuple[Pilot, list[Component]] | None:
    """The pilot and the components that the rows support, if there are any."""
    possible, rows = possible_components(data, encoder), screening.rows
    possible = [
        c for c in possible if c.names is None or np.sum(c.factor.codes >= 0) > len(c.names) + 2
    ]
    if not possible or not np.ptp(rows.y):
        return None
    time = encoder.position(data.plan.time)

    def retuned(pilot: Pilot, components: list[Component]) -> list[Component]:
        return _retuned(components, rows.y - pilot.predict(rows.X), rows.row_weights())

    def settled(pilot: Pilot) -> tuple[list[Component], float]:
        """The components that a first pilot's residuals support, and the evidence for them."""
        found = _supported(possible, rows.y - pilot.predict(rows.X), rows.row_weights())
        evidence = -np.inf
        for _ in range(2 * bool(found)):
            pilot, evidence = pilot_on("linear", screening, found, time, True)
            found = retuned(pilot, found)
        return found, evidence

    plain, least = pilot_on("linear", screening, [], time, True)
    found, evidence = settled(plain)
    # An input that goes with the levels takes their credit, unless it is first judged within them.
    if wide := [c for c in possible if c.names is not None and len(c.names) > FEW_LEVELS]:
        free = [replace(c, factor=replace(c.factor, variance=_UNSHRUNK)) for c in wide]
        within = pilot_on("linear", screening, free, time, True)[0]
        apart = np.std(within.predict(rows.X) - plain.predict(rows.X))
        if apart > 0.3 * np.std(rows.y - plain.predict(rows.X)):
            others, theirs = settled(within)
            found = others if 2 * (theirs - max(evidence, least)) > _TREND_GAIN else found
    if not found:
        return None
    time = time if any(c.factor.times is not None for c in found) else None
    maps = [
        name
        for name in _CURVED_MAPS
        if map_named(name).applies(screening)
        and rows.width + map_named(name).expansion(screening).added_terms <= _MOST_TERMS
    ]
    fits = {name: pilot_on(name, screening, found, time, True) for name in ("linear", *maps)}
    if len(maps) > 1 and all(fits[name][1] > fits["linear"][1] for name in maps):
        fits[" ".join(maps)] = pilot_on(" ".join(maps), screening, found, time, True)
    best = max(fits, key=lambda name: fits[name][1])
    found = retuned(fits[best][0], found)
    pilot, evidence = pilot_on(best, screening, found, time, True)
    if time is not None:
        level = retuned(pilot_on(best, screening, found, time, False)[0], found)
        flat, flat_evidence = pilot_on(best, screening, level, time, False)
        reverts = [
            any(0 < c.factor.timescale < np.ptp(rows.X[:, time]) for c in own)
            for own in (found, level)
        ]
        if 2 * (evidence - flat_evidence) < _TREND_GAIN + _REVERSION_GAIN * (
            reverts[0] > reverts[1]
        ):
            return flat, level
    return pilot, found


def pilot_on(
    names: str, screening: Screening, components: Sequence[Component], time: int | None, trend: bool
) -> tuple[Pilot, float]:
    """The pilot on a map, or on several such as "cross splines", and its log evidence."""
    maps, rows = [map_named(name) for name in names.split()], screening.rows
    inputs = screening.transform(maps[0].takes_logs, _MOST_TERMS)
    timeless = replace(rows, X=inputs.apply(_timeless(rows.X, time)))
    bases = tuple(Design(m.expansion(screening).learn).prepare(timeless).basis for m in maps)
    terms = _terms(rows.X, inputs, bases, time, trend)
    scale, end = np.where(np.ptp(terms, axis=0) > 0, terms.std(axis=0), 1.0), 0
    for basis in bases:
        start, end = end, end + basis.size(timeless.width)
        if (own := basis.scale()) is not None:
            scale[start:end] = own
    factors = [component.factor for component in components]
    line, evidence = solve_mixed(replace(rows, X=terms), scale, factors, terms.shape[1] > end)
    return Pilot(inputs, bases, line, time, trend), evidence


def tuned_drift(
    factor: RandomFactor, residuals: Floats, weights: Floats
) -> tuple[RandomFactor, float]:
    """As `tuned`, with the timescale too."""
    assert factor.times is not None
    span = float(np.ptp(factor.times))
    walk, *others = (
        tuned(replace(factor, timescale=share * span), residuals, weights)
        for share in (_WALK, *_REVERTING)
    )
    best = max(others, key=lambda found: found[1])
    return best if best[1] > walk[1] + _REVERSION_GAIN else walk


def _supported(possible: list[Component], residuals: Floats, weights: Floats) -> list[Component]:
    """A second look may find a weak one that a strong one hid."""
    found: dict[int, Component] = {}
    for _ in range(2):
        for k, component in enumerate(possible):
            if k in found:
                continue
            if component.factor.times is not None:
                factor, gain = tuned_drift(component.factor, residuals, weights)
                if gain < DRIFT_GAIN:
                    continue
            elif agreement(component.factor, residuals) > SUPPORT:
                factor = tuned(component.factor, residuals, weights)[0]
            else:
                continue
            found[k] = replace(component, factor=factor)
            residuals = backfit([EffectSmoother(factor, weights)], residuals)[1]
        if not found:
            break
    # Backfitting settles sooner from the coarsest factor.
    return sorted(found.values(), key=lambda component: component.factor.size)


def _retuned(components: list[Component], residuals: Floats, weights: Floats) -> list[Component]:
    """Each at its most likely variance, given the others' effects."""
    smoothers = [EffectSmoother(component.factor, weights) for component in components]
    effects, left = backfit(smoothers, residuals)
    found = []
    for component, smoother, own in zip(components, smoothers, effects, strict=True):
        tune = tuned if component.factor.times is None else tuned_drift
        factor = tune(component.factor, left + smoother.at_rows(own), weights)[0]
        found.append(replace(component, factor=factor))
    return found


def _timeless(X: Floats, time: int | None) -> Floats:
    if time is not None:
        X = X.copy()
        X[:, time] = 1.0
    return X


def _terms(
    X: Floats, inputs: InputTransform, bases: Sequence[Basis], time: int | None, trend: bool
) -> Floats:
    timeless = inputs.apply(_timeless(X, time))
    trends = [X[:, [time]]] if time is not None and trend else []
    return np.hstack([*(basis.expand(timeless) for basis in bases), *trends])

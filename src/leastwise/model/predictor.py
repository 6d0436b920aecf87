"""The steps from a typed row to its prediction, and what its interval must allow for."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from leastwise.columns.encoding import IMPUTED, UNSEEN, Encoder
from leastwise.io.offsets import Offset
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Floats
from leastwise.maps.transform import InputTransform
from leastwise.methods.curve import Curve
from leastwise.model.extrapolation import Box, Probes
from leastwise.model.flags import Doubt
from leastwise.model.random_effects import Drift, LevelEffects, RandomEffects
from leastwise.model.target import TargetScale
from leastwise.uncertainty.leverage import Leverage


class Member(msgspec.Struct, frozen=True):
    """One model's steps from encoded columns to the target, and its `share` in the prediction."""

    share: float
    inputs: InputTransform
    curve: Curve
    target: TargetScale

    def answers(
        self, box: Box, X: Floats, probes: Probes, offsets: Floats | float, unguarded: bool
    ) -> tuple[Floats, Floats]:
        target, offsets = self.target, self.target.on_curve(offsets)
        fitted = self.curve.predict(self.inputs.apply(probes.points))[:, None] + probes.each(
            offsets
        )
        values = target.predictions(probes, fitted, target.shift, target.factor)[:, 0]
        if not unguarded:
            return target.held(values), values
        free = target.unguarded(fitted[: len(X), 0])
        free[probes.outside] = values[probes.outside]
        with np.errstate(divide="ignore", invalid="ignore"):
            points = self.inputs.apply(X[far := box.beyond(X)])
        valid = np.isfinite(points).all(axis=1)  # A log has no value below zero.
        if len(far := far[valid]):
            added = np.broadcast_to(offsets, len(X))[far]
            free[far] = target.unguarded(self.curve.predict(points[valid]) + added)
        return target.held(values), np.clip(
            free, target.least if target.firm else -np.inf, target.most
        )


class Predictor(msgspec.Struct, frozen=True):
    """The steps from a row to its prediction, in order, and the leverage for its interval.

    `unseen` is what an unseen level of each of the encoder's categories adds to the leverage. In a
    blend, the steps are those of the largest member, and `others` take their shares from it. Those
    that are fitted on the other scale of the target, log or not, add the `other_effects`. A blend
    knows the `target_range` of its training rows. Any `offset` comes last.
    """

    encoder: Encoder
    box: Box
    inputs: InputTransform
    curve: Curve
    effects: RandomEffects
    target: TargetScale
    leverage: Leverage
    unseen: tuple[float, ...] = ()
    others: tuple[Member, ...] = ()
    other_effects: RandomEffects = msgspec.field(default_factory=RandomEffects)
    target_range: tuple[float, float] | None = None
    offset: Offset | None = None

    @classmethod
    def blended(
        cls, predictors: Sequence["Predictor"], shares: Sequence[float], ends: tuple[float, float]
    ) -> "Predictor":
        """Of models that have one encoder."""
        first, *rest = predictors
        others = (replace(p.members[0], share=s) for p, s in zip(rest, shares[1:], strict=True))
        across = (p.effects for p in rest if not first._on_own_scale(p.target))
        return replace(
            first,
            others=tuple(others),
            other_effects=next(across, RandomEffects()),
            target_range=ends if rest else None,
        )

    @property
    def members(self) -> list[Member]:
        share = 1 - sum(member.share for member in self.others)
        return [Member(share, self.inputs, self.curve, self.target), *self.others]

    @property
    def effect_parts(self) -> tuple[LevelEffects | Drift, ...]:
        return self.effects.parts + self.other_effects.parts

    @property
    def sources(self) -> list[str]:
        """The table's column behind each encoded one."""
        parts = *self.effect_parts, *filter(None, [self.offset])
        return [term.source for term in self.encoder.terms] + [part.column for part in parts]

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that it predicts."""
        if not self.offset:
            return self.target.least, self.target.most
        return (0.0, self.offset.family.most) if self.offset.family else (-np.inf, np.inf)

    def trusting(self, y: Floats, held_out: Floats, ends: tuple[float, float]) -> "Predictor":
        """With safeguards as loose as its held-out predictions of y have earned."""
        first, *others = (
            replace(m, target=m.target.trusting(y, held_out, ends)) for m in self.members
        )
        return replace(self, target=first.target, others=tuple(others))

    def encode(self, frame: pl.DataFrame) -> Floats:
        """The encoder's terms, and then a column for each part of the effects and any offset."""
        X = self.encoder.transform(frame)
        effects = [own.at(frame)[0] for own in (self.effects, self.other_effects) if own.parts]
        effects += [self.offset.at(frame)[:, None]] if self.offset else []
        return np.hstack([X, *effects]) if effects else X

    def predict(self, encoded: Floats) -> Floats:
        """In the target's units."""
        return self.answers(encoded)[0]

    def answers(self, encoded: Floats, unguarded: bool = False) -> tuple[Floats, Floats]:
        """The predictions and, on request, those without any safeguard but firm bounds."""
        terms = len(self.box.low)
        cuts = [terms, terms + len(self.effects.parts), terms + len(self.effect_parts)]
        X, own, other, known = np.hsplit(encoded, cuts)
        probes, each = self.box.probes(X), []
        for member in self.members:
            effects = own if self._on_own_scale(member.target) else other
            offsets = effects.sum(axis=1) if effects.size else 0.0
            each.append(member.answers(self.box, X, probes, offsets, unguarded))
        values, free = np.array(each).transpose(1, 0, 2)
        if self.target_range:
            # One member that runs away must not carry the mean, however small its share.
            low, high = self.target_range
            least = np.minimum(values.max(axis=0), low) - (high - low)
            values = values.clip(least, np.maximum(values.min(axis=0), high) + (high - low))
        shares = np.array([[member.share] for member in self.members])
        values, free = (
            self.target.held(np.sum(shares * values, axis=0)),
            np.sum(shares * free, axis=0),
        )
        if self.offset and known.size:
            return self.offset.added(values, known[:, 0]), self.offset.added(free, known[:, 0])
        return values, free

    def _on_own_scale(self, target: TargetScale) -> bool:
        return target.is_log == self.target.is_log

    def leverage_of(self, frame: pl.DataFrame, encoded: Floats) -> Floats:
        """The variance that is in doubt at each row, over that of the noise."""
        leverage = self.leverage.at(encoded[:, : len(self.box.low)])
        for levels, spread in zip(self.encoder.categories, self.unseen, strict=False):
            if spread:
                leverage += spread * (levels.slots(column_of(frame, levels.column)) < 0)
        return leverage + self.effects.at(frame)[1] if self.effects.parts else leverage

    def affordable_rows(self, budget: float) -> int:
        """How many rows can be predicted for a budget, counted in cells passed over."""
        return int(
            budget / (1 + 3 * len(self.encoder.terms) + sum(m.curve.cost() for m in self.members))
        )

    def doubts(self, frame: pl.DataFrame) -> Iterator[Doubt]:
        """A category with effects knows its rare levels by them."""
        shrunken = [part.column for part in self.effects.parts]
        doubts = self.encoder.doubts(frame)
        yield from (doubt for doubt in doubts if doubt[0] != UNSEEN or doubt[1] not in shrunken)
        if self.offset:
            yield (
                IMPUTED,
                self.offset.column,
                self.offset.given(frame) != self.offset.at(frame),
            )
        categories = [levels.column for levels in self.encoder.categories]
        yield from (doubt for doubt in self.effects.doubts(frame) if doubt[1] in categories)

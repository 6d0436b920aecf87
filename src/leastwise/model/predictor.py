"""The steps from a typed row to its prediction, and what its interval must allow for."""

from collections.abc import Iterator

import msgspec
import numpy as np
import polars as pl

from leastwise.columns.encoding import UNSEEN, Encoder
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Floats
from leastwise.maps.transform import InputTransform
from leastwise.methods.curve import Curve
from leastwise.model.extrapolation import Box
from leastwise.model.flags import Doubt
from leastwise.model.random_effects import RandomEffects
from leastwise.model.target import TargetScale
from leastwise.uncertainty.leverage import Leverage


class Predictor(msgspec.Struct, frozen=True):
    """The steps from a row to its prediction, in order, and the leverage for its interval.

    `unseen` is what an unseen level of each of the encoder's categories adds to the leverage.
    """

    encoder: Encoder
    box: Box
    inputs: InputTransform
    curve: Curve
    effects: RandomEffects
    target: TargetScale
    leverage: Leverage
    unseen: tuple[float, ...] = ()

    @property
    def sources(self) -> list[str]:
        """The table's column behind each encoded one."""
        return [t.source for t in self.encoder.terms] + [part.column for part in self.effects.parts]

    def encode(self, frame: pl.DataFrame) -> Floats:
        """The encoder's terms, and then a column for each part of the effects."""
        X = self.encoder.transform(frame)
        return np.hstack([X, self.effects.at(frame)[0]]) if self.effects.parts else X

    def predict(self, encoded: Floats) -> Floats:
        """In the target's units."""
        return self.target.held(self.answers(encoded)[0])

    def answers(self, encoded: Floats, unguarded: bool = False) -> tuple[Floats, Floats]:
        """The predictions before any bound, and on request those without any safeguard."""
        X, effects = np.hsplit(encoded, [len(self.box.low)])
        probes, target = self.box.probes(X), self.target
        offsets = effects.sum(axis=1) if self.effects.parts else 0.0
        fitted = self.curve.predict(self.inputs.apply(probes.points))[:, None] + probes.each(
            offsets
        )
        values = target.predictions(probes, fitted, target.shift, target.factor)[:, 0]
        if not unguarded:
            return values, values
        free = target.unguarded(fitted[: len(X), 0])
        free[probes.outside] = values[probes.outside]
        with np.errstate(divide="ignore", invalid="ignore"):
            points = self.inputs.apply(X[far := self.box.beyond(X)])
        valid = np.isfinite(points).all(axis=1)  # A log has no value below zero.
        if len(far := far[valid]):
            free[far] = target.unguarded(
                self.curve.predict(points[valid]) + effects[far].sum(axis=1)
            )
        return values, free

    def leverage_of(self, frame: pl.DataFrame, encoded: Floats) -> Floats:
        """The variance that is in doubt at each row, over that of the noise."""
        leverage = self.leverage.at(encoded[:, : len(self.box.low)])
        for levels, spread in zip(self.encoder.categories, self.unseen, strict=False):
            if spread:
                leverage += spread * (levels.slots(column_of(frame, levels.column)) < 0)
        return leverage + self.effects.at(frame)[1] if self.effects.parts else leverage

    def affordable_rows(self, budget: float) -> int:
        """How many rows can be predicted for a budget, counted in cells passed over."""
        return int(budget / (1 + 3 * len(self.encoder.terms) + self.curve.cost()))

    def doubts(self, frame: pl.DataFrame) -> Iterator[Doubt]:
        """A category with effects knows its rare levels by them."""
        shrunken = [part.column for part in self.effects.parts]
        doubts = self.encoder.doubts(frame)
        yield from (doubt for doubt in doubts if doubt[0] != UNSEEN or doubt[1] not in shrunken)
        categories = [levels.column for levels in self.encoder.categories]
        yield from (doubt for doubt in self.effects.doubts(frame) if doubt[1] in categories)

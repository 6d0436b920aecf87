"""What an interval must know of a target that is a count, a share or an amount."""

import msgspec
import numpy as np

from leastwise.families import Family
from leastwise.inputs import SMALLEST
from leastwise.linalg.arrays import Floats

_BINS, _ROWS_PER_BIN = 10, 25
# A prediction near an end of the range may be wrong, so it has the noise of one that is this share
# of the usual distance away; for counts, of a few events at most.
_NEAREST, _FEW_EVENTS = 0.02, 5.0


class Support(msgspec.Struct, frozen=True):
    """The target's `family`, and the share of `zeros` among held-out rows `at` some predictions.

    A `two_valued` target is only ever 0 or 1. Where errors are `scaled` by the family's standard
    deviation, no prediction counts as under `least` from an end.
    """

    family: Family
    two_valued: bool
    scaled: bool
    at: Floats
    zeros: Floats
    least: float

    @classmethod
    def of(
        cls, family: Family, scaled: bool, y: Floats, predictions: Floats, weights: Floats
    ) -> "Support":
        """`y` may be a rounding from the true targets."""
        zero = np.abs(y) <= 1e-12 * np.abs(predictions)
        two_valued = family.is_binomial and bool(np.all(zero | (np.abs(y - 1) <= 1e-12)))
        bins = np.array_split(np.argsort(predictions), np.clip(len(y) // _ROWS_PER_BIN, 1, _BINS))
        at, zeros = (
            np.array([np.average(values[own], weights=weights[own]) for own in bins])
            for values in (predictions, zero)
        )
        usual = float(np.minimum(predictions, family.most - predictions).mean())
        usual = min(usual, _FEW_EVENTS) if family.name == "poisson" else usual
        return cls(
            family,
            two_valued,
            scaled,
            at,
            zeros,
            max(_NEAREST * usual * bool(zero.any() or family.is_binomial), SMALLEST),
        )

    def unit(self, predictions: Floats) -> Floats | float:
        if not self.scaled:
            return 1.0
        near = np.clip(predictions, self.least, self.family.most - max(self.least, 1e-12))
        return np.sqrt(self.family.variance(near))

    def leverage(self, leverage: Floats, predictions: Floats) -> Floats:
        """The fit's error is a share of the mean, so at a large mean it outgrows the noise."""
        if not self.scaled or self.family.is_binomial:
            return leverage
        ratios = np.maximum(predictions / max(self.at.mean(), SMALLEST), 1.0)
        return leverage * ratios ** (2 - self.family.power)

    def share_of_zeros(self, predictions: Floats) -> Floats:
        """Past the largest that was seen, it falls as a Poisson count's does."""
        shares = np.interp(predictions, self.at, self.zeros)
        return (
            shares
            ** np.maximum(predictions / max(self.at[-1], SMALLEST), 1.0)
            ** (2 - self.family.power)
        )

    def held(self, ends: Floats, predictions: Floats, from_zero: np.ndarray) -> Floats:
        """Within the range, and around the prediction."""
        positive = self.family.power == 2
        lower = np.clip(ends[:, 0], 1e-3 * predictions * positive, predictions) * ~from_zero
        return np.column_stack([lower, np.clip(ends[:, 1], predictions, self.family.most)])

    def outcomes(self, chances: Floats, level: float) -> Floats:
        """An interval reaches each outcome unless the other alone is as likely as the level."""
        return np.column_stack(
            [
                np.where(chances >= max(level, 0.5), chances, 0.0),
                np.where(1 - chances > max(level, 0.5), chances, 1.0),
            ]
        )

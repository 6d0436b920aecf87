"""The penalty that every penalised solver takes, and the conditions for its optimum.

With μ = λ/2 and the correlations c = Zᵀ(t − Zθ), θ is optimal exactly when no coefficient is pulled
in a direction that its bounds allow: cⱼ − 2μ·l2ⱼ·θⱼ is μ·l1ⱼ·sign θⱼ, or within ±μ·l1ⱼ at zero.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Indices, Mask, frozen
from leastwise.linalg.jit import kernel, step_kernel

TOLERANCE = 1e-9  # The worst breach of those conditions, as a share of the largest correlation.
L1, L2, LOWER, UPPER = range(4)


@dataclass(frozen=True)
class Penalty:
    """λ Σ (l1ⱼ |θⱼ| + l2ⱼ θⱼ²), with lowerⱼ ≤ θⱼ ≤ upperⱼ. Those four are the rows of `table`."""

    table: Floats

    @classmethod
    def of(
        cls,
        width: int,
        l1: float,
        l2: float,
        weights: Floats | None = None,
        bounds: tuple[Floats, Floats] | None = None,
    ) -> "Penalty":
        """An infinite weight holds its coefficient as near zero as the bounds allow."""
        table = np.empty((4, width))
        table[:] = [[l1], [l2], [-np.inf], [np.inf]]
        if bounds is not None:
            table[LOWER], table[UPPER] = bounds
        if weights is None:
            return cls(table)
        table[:LOWER] *= np.where(weights < np.inf, weights, 1.0)
        return cls(table).holding(weights == np.inf)

    @cached_property
    def has_l1(self) -> bool:
        return bool(self.table[L1].any())

    @cached_property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.table[LOWER:]).any())

    @property
    def is_smooth(self) -> bool:
        return not self.has_l1 and not self.is_bounded

    @cached_property
    def is_plain_lasso(self) -> bool:
        return (
            not self.is_bounded and not self.table[L2].any() and bool(np.all(self.table[L1] == 1))
        )

    @cached_property
    def penalised(self) -> Mask:
        return self.table[L1] + self.table[L2] > 0

    @cached_property
    def rest(self) -> Floats:
        """Where an infinite λ puts each penalised coefficient."""
        return np.clip(0.0, self.table[LOWER], self.table[UPPER])

    def take(self, columns: Indices) -> "Penalty":
        return Penalty(self.table.take(columns, axis=1))

    def holding(self, columns: Mask, values: Floats | None = None) -> "Penalty":
        """With these coefficients fixed, by default at their `rest`."""
        table = self.table.copy()
        table[LOWER:, columns] = (self.rest if values is None else values)[columns]
        return Penalty(table)

    def scaled(self, scale: Floats) -> "Penalty":
        """For the coefficients of columns that were divided by `scale`. Only the bounds move."""
        if not self.is_bounded:
            return self
        return Penalty(np.vstack([self.table[:LOWER], self.table[LOWER:] * scale]))

    def in_units(self, units: Floats) -> "Penalty":
        """The same penalty, as a function of θ × units."""
        return Penalty(self.table * np.array([1 / units, units**-2, units, units]))

    def snapped(self, coefs: Floats, columns: Indices | slice = slice(None)) -> Floats:
        """With each that a change of units has left a rounding from its bound put exactly there."""
        for bound in self.table[LOWER:, columns] if self.is_bounded else ():
            coefs = np.where(np.abs(coefs - bound) <= 8 * EPS * np.abs(coefs), bound, coefs)
        return coefs.clip(*self.table[LOWER:, columns]) if self.is_bounded else coefs

    def sizes(self, thetas: Floats) -> Floats:
        """The penalty on each row of coefficients, at λ = 1."""
        return np.abs(thetas) @ self.table[L1] + thetas**2 @ self.table[L2]

    def breaches(self, correlations: Floats, thetas: Floats, levels: Floats) -> Floats:
        """How far each cⱼ is from its condition, with a row for each level μ."""
        return np.abs(self.pulls(correlations, thetas, levels))

    def pulls(self, correlations: Floats, thetas: Floats, levels: Floats) -> Floats:
        """The same, with the sign of the way in which each θⱼ should move."""
        found = np.empty(thetas.shape)
        table, c, thetas, levels = map(as_argument, (self.table, correlations, thetas, levels))
        _pulls(table, c, thetas, levels, found)
        return found

    def entry_levels(self, correlations: Floats) -> Floats:
        """The μ below which each column would leave its `rest`; infinite if l1ⱼ is 0."""
        pulls = self.breaches(correlations[None], self.rest[None], np.zeros(1))[0]
        l1 = self.table[L1]
        return np.divide(pulls, l1, out=np.full(len(l1), np.inf), where=l1 > 0)


def as_argument(array: Floats) -> Floats:
    """One array type for every caller, so that the kernels compile once."""
    return frozen(np.ascontiguousarray(array, dtype=np.float64))


@step_kernel
def pull(table: Floats, j: int, c: float, theta: float, mu: float) -> float:
    """The part of a correlation that neither the penalty nor a bound holds back."""
    c -= 2 * mu * table[L2, j] * theta
    kink = mu * table[L1, j]
    up, down = c - (kink if theta >= 0 else -kink), c - (kink if theta > 0 else -kink)
    up = up if up > 0 and theta < table[UPPER, j] else 0.0
    return down if down < 0 and theta > table[LOWER, j] else up


@step_kernel
def stretch(table: Floats, j: int, theta: float, way: float) -> tuple[float, float, float]:
    """The slope of l1ⱼ|θ|, and how far down and up it holds, for a move that way from θ."""
    l1, lower, upper = table[L1, j], table[LOWER, j], table[UPPER, j]
    if l1 == 0:
        return 0.0, lower, upper
    if theta > 0 or (theta == 0 and way > 0):
        return l1, max(lower, 0.0), upper
    return -l1, lower, min(upper, 0.0)


@kernel
def _pulls(table: Floats, c: Floats, thetas: Floats, levels: Floats, found: Floats) -> None:
    for k in range(len(levels)):
        for j in range(thetas.shape[1]):
            # Adding zero times c carries a NaN through.
            found[k, j] = pull(table, j, c[k, j], thetas[k, j], levels[k]) + 0.0 * c[k, j]

"""Gaussian bumps beside the linear terms."""

from collections.abc import Sequence
from typing import ClassVar

import msgspec
import numpy as np

from leastwise.features.basis import Basis
from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import parallel_map, spans


class Bumps(Basis, msgspec.Struct, frozen=True, tag="bumps"):
    """The inputs, then exp(−‖u − c‖² / 2·width²) for each centre c, with u = (x − mean) / unit.

    `mixing` whitens the bumps, so that a ridge penalty on them is the Gaussian kernel's norm.
    """

    reveals: ClassVar[str] = "cluster centres, and some may be single training rows"

    mean: Floats
    spread: Floats
    unit: Floats
    centres: Floats
    width: float
    mixing: Floats | None = None

    def expand(self, X: Floats) -> Floats:
        inputs = X.shape[1]
        expanded = np.empty((len(X), inputs + len(self.centres)))
        expanded[:, :inputs] = X

        def fill(part: slice) -> None:
            bumps = gaussian((X[part] - self.mean) / self.unit, self.centres, self.width)
            expanded[part, inputs:] = bumps if self.mixing is None else bumps @ self.mixing

        parallel_map(fill, spans(len(X), 512))
        return expanded

    def names(self, inputs: Sequence[str]) -> list[str]:
        return [*inputs, *(f"bump {k + 1}" for k in range(len(self.centres)))]

    def raw(self) -> "Bumps":
        return Bumps(self.mean, self.spread, self.unit, self.centres, self.width)

    def scale(self) -> Floats:
        return np.concatenate([self.spread, np.ones(len(self.centres))])

    def to_raw(self, pair: Floats, intercept: bool) -> None:
        if self.mixing is not None:
            bumps = pair[:, 1 + len(self.mean) :]
            bumps[:] = self.mixing @ bumps


def squared_distances(points: Floats, centres: Floats) -> Floats:
    squares = points @ (-2 * centres.T)
    squares += np.einsum("ij,ij->i", centres, centres)
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    return squares


def gaussian(points: Floats, centres: Floats, width: float) -> Floats:
    exponents = squared_distances(points, centres)
    exponents *= -0.5 / width**2
    # The floor keeps the products of far bumps clear of slow subnormal numbers.
    return np.exp(np.clip(exponents, -100.0, 0.0, out=exponents), out=exponents)

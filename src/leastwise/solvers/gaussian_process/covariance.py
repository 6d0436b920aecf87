"""The prior covariance of the curve at two rows."""

import msgspec
import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import parallel_map, spans
from leastwise.solvers.gaussian_process.coordinates import Coordinates, Points
from leastwise.solvers.gaussian_process.pairs import fill_covariance

PANEL = 128  # Rows that one thread takes at a time.

# Matérn kernels of order 1/2, 3/2 and 9/2 are these polynomials in the distance r, times e⁻ʳ.
MATERN = np.array([[1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [1, 1, 3 / 7, 2 / 21, 1 / 105]])


class Covariance(msgspec.Struct, frozen=True):
    """A sum of five kernels, for a target of unit variance.

        constant + Σ linearₖ xₖx′ₖ + Σ additiveₖ (1 − δₖ) + steps · exp(−Σ ratesₖ δₖ) + Matérn(r)

    δₖ is the distance between two places, which is 1 for different levels. r is the Euclidean
    distance between warped values, where different levels lie `apart`. `matern` has the variance of
    each order.
    """

    coordinates: Coordinates
    constant: float
    linear: Floats
    additive: Floats
    steps: float
    rates: Floats
    matern: Floats
    apart: Floats

    def __post_init__(self) -> None:
        inputs, numbers = len(self.coordinates), len(self.coordinates.numbers)
        shapes = [own.shape for own in (self.linear, self.additive, self.rates, self.apart)]
        if shapes != [(numbers,), (inputs,), (inputs,), (inputs - numbers,)]:
            raise ValueError("a kernel's sizes do not match its inputs")

    @property
    def arguments(self) -> tuple[Floats, Floats]:
        """Its `sizes` and `mixture`, as the loops over pairs take them."""
        sizes = np.array([self.additive, self.rates, np.r_[self.linear, self.apart**2]])
        return sizes, np.r_[self.constant + self.additive.sum(), self.steps, self.matern @ MATERN]

    def between(
        self, first: Points, second: Points | None = None, dtype: type = np.float64
    ) -> np.ndarray:
        """Without `second`, the lower triangle among the first."""
        others, arguments = second or first, self.arguments
        out: np.ndarray = np.zeros((first[2].shape[1], others[2].shape[1]), dtype)

        def fill(part: slice) -> None:
            fill_covariance(first, others, *arguments, part.start, second is None, out[part])

        parallel_map(fill, spans(len(out), PANEL)[::-1])
        return out

    def variances(self, points: Points) -> Floats:
        return self.arguments[1][:3].sum() + self.linear @ points[0] ** 2

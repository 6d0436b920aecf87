"""Curves in one number, in the bases of R's `bs`, `ns` and orthogonal `poly`."""

from typing import Any

import msgspec
import numpy as np

from leastwise.errors import InputError
from leastwise.linalg.arrays import Floats


class Spline(msgspec.Struct, frozen=True):
    """The B-splines of one `input`, mixed into columns. `natural` ones go on along a line."""

    input: int
    knots: Floats
    degree: int
    mixing: Floats
    natural: bool = False

    @classmethod
    def of(cls, input: int, inner: Floats, ends: Floats, degree: int, natural: bool) -> "Spline":
        """The first B-spline is left out, as the intercept stands for it."""
        if not np.all((ends[0] < inner) & (inner < ends[1])) or not ends[0] < ends[1]:
            raise InputError(
                f"its knots must lie between {ends[0]:g} and {ends[1]:g}, but are "
                f"{inner.tolist()}. "
                "Give other knots, or a smaller df."
            )
        knots = np.sort(np.concatenate([ends.repeat(degree + 1), inner]))
        mixing = np.eye(len(knots) - degree - 1)[:, 1:]
        if natural:
            bends = _curves(knots, mixing, degree)(ends, 2)
            mixing = mixing @ np.linalg.qr(bends.T, mode="complete")[0][:, 2:]
        return cls(input, knots, degree, mixing, natural)

    @classmethod
    def orthogonal(cls, input: int, x: Floats, degree: int) -> "Spline":
        """Polynomials of rising degree that are orthonormal over x, and lead with a plus."""
        if len(np.unique(x)) <= degree:
            raise InputError("its degree must be below the number of distinct values.")
        knots = np.array([x.min(), x.max()]).repeat(degree + 1)
        q, r = np.linalg.qr(
            np.polynomial.chebyshev.chebvander(np.interp(x, knots[[0, -1]], [-1, 1]), degree)
        )
        columns = _curves(knots, np.eye(degree + 1), degree)(x)
        return cls(
            input,
            knots,
            degree,
            np.linalg.lstsq(columns, (q * np.sign(r.diagonal()))[:, 1:])[0].astype(np.float64),
        )

    def at(self, x: Floats) -> Floats:
        curves = _curves(self.knots, self.mixing, self.degree)
        if not self.natural:
            return curves(x)
        inside = x.clip(self.knots[0], self.knots[-1])
        return curves(inside) + (x - inside)[:, None] * curves(inside, 1)


def _curves(knots: Floats, mixing: Floats, degree: int) -> Any:
    from scipy.interpolate import BSpline  # It is slow to import, and few formulas need it.

    return BSpline(knots, mixing, degree)

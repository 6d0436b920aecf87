"""A linear problem in centred, scaled form: what the solvers on moments start from."""

from functools import cached_property
from typing import Any

import numpy as np

from leastwise.linalg.arrays import EPS, Floats
from leastwise.linalg.line import Line
from leastwise.linalg.moments import Moments, column_squares, moments_of
from leastwise.linalg.rows import Mean, Rows, centre_on, centre_on_mean
from leastwise.linalg.sparse import SparseRows
from leastwise.linalg.threads import parallel_map, spans

Scaling = bool | Floats
"""Scale each column by its own spread (True), by nothing (False), or by the values given."""

# Below this, a sum of squares has lost digits to underflow.
_SMALLEST_SQUARE = 1e-280


class Problem:
    """‖t − Zθ‖², with Z = √w (X − centre) / scale and t = √w (y − level).

    A tall problem holds ZᵀZ, from moments, and a wide one holds Z. Sparse rows, and those that are
    asked to be `lazy`, give either only when it is needed. Without an intercept nothing is centred.
    A column that varies by no more than its own rounding counts as zeros.
    """

    def __init__(
        self,
        rows: Rows,
        intercept: bool,
        scaling: Scaling,
        moments: Moments | None = None,
        lazy: bool = False,
    ) -> None:
        self.rows, self.intercept = rows, intercept
        self.sparse = isinstance(rows, SparseRows)
        self.wide = moments is None and rows.width > len(rows)
        if moments is None and (lazy or self.sparse):
            mean, squares = column_squares(rows)
            squares = squares if intercept else squares + mean.weight * mean.point**2
            self.mean: Mean = mean if intercept else mean.zeroed()
        elif self.wide:
            self._block, mean = centre_on_mean(rows)
            self.mean = mean if intercept else mean.zeroed()
            if not intercept:
                self._block = centre_on(rows, self.mean)
            squares = np.einsum("ij,ij->j", self._block, self._block)
        else:
            moments = moments or moments_of(rows)
            self.mean = moments.mean if intercept else moments.mean.zeroed()
            self.scatter = self._about_mean(moments)
            squares = self.scatter.diagonal()
        self.weight = self.mean.weight
        self.total = float(squares[-1])
        point = self.mean.point
        low = (self.mean.origin - point) + self.mean.offset
        self.centre, self.level = point[:-1], float(point[-1])
        self.centre_low = low[:-1]  # What the rounded centre lacks of the true mean.
        self.norms = np.sqrt(squares[:-1])
        self.rounding = np.abs(self.centre) * (EPS * self.weight**0.5)
        self.varying = self.norms > self.rounding + _SMALLEST_SQUARE**0.5
        self._scaling = scaling
        self.spectrum: Any = None  # Kept here by `quick_spectrum`.

    @cached_property
    def scatter(self) -> Floats:
        return self._about_mean(moments_of(self.rows))

    @cached_property
    def _block(self) -> Floats:
        return centre_on(self.rows, self.mean)

    def _about_mean(self, moments: Moments) -> Floats:
        return moments.scatter if self.intercept else moments.about(self.mean)

    @cached_property
    def spread(self) -> Floats:
        """Each column's weighted population standard deviation, or its root mean square."""
        return np.where(self.varying, self.norms / self.weight**0.5, 0.0)

    @cached_property
    def scale(self) -> Floats:
        if isinstance(self._scaling, np.ndarray):
            return self._scaling
        return (
            np.where(self.varying, self.spread, 1.0) if self._scaling else np.ones_like(self.norms)
        )

    @cached_property
    def inverse_scale(self) -> Floats:
        """1 / scale, but 0 for constant columns."""
        return self.varying / self.scale

    @cached_property
    def gram(self) -> Floats:
        """ZᵀZ of a tall problem."""
        gram = self.scatter[:-1, :-1] * self.inverse_scale
        gram *= self.inverse_scale[:, None]
        return gram

    @cached_property
    def diagonal(self) -> Floats:
        """The diagonal of ZᵀZ."""
        return (self.norms * self.inverse_scale) ** 2

    @cached_property
    def cross(self) -> Floats:
        """Zᵀt."""
        if self.sparse:
            return self.correlations(np.zeros(self.rows.width))
        return (
            self.response @ self.matrix if self.wide else self.scatter[-1, :-1] * self.inverse_scale
        )

    @cached_property
    def matrix(self) -> Floats:
        """Z of a wide problem. It is scaled in place, as nothing else reads those columns."""
        matrix = self._block[:, :-1]
        if np.any(self.inverse_scale != 1):
            matrix *= self.inverse_scale
        return matrix

    @cached_property
    def response(self) -> Floats:
        """t of a wide problem."""
        return self._block[:, -1].copy()

    def correlations(self, theta: Floats) -> Floats:
        """Zᵀ(t − Zθ)."""
        if not isinstance(rows := self.rows, SparseRows):
            return self.cross - (
                self.matrix @ theta @ self.matrix if self.wide else self.gram @ theta
            )
        left = rows.targets() - self.level
        if theta.any():
            left -= rows.along(self.centre, (theta * self.inverse_scale)[None])[0]
        left *= rows.row_weights()
        gaps = (rows.X.origin - self.centre) - self.centre_low
        return (rows.weighted_sums(left) + left.sum() * gaps) * self.inverse_scale

    def kernel(self) -> Floats:
        """ZZᵀ of a wide problem."""
        Z = self.matrix
        halves = spans(Z.shape[1], max(2048, -(-Z.shape[1] // 2)))
        return sum(parallel_map(lambda part: Z[:, part] @ Z[:, part].T, halves), np.zeros(1))

    def unscale(self, scaled: Floats) -> tuple[Floats, Floats]:
        """The levels at the centre, and the coefficients in the columns' own units."""
        coefs = scaled * self.inverse_scale
        return self.level - coefs @ self.centre_low, coefs

    def line(self, scaled: Floats) -> Line:
        level, coef = self.unscale(scaled)
        return Line(self.centre, float(level), coef)

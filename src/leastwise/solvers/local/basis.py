"""The regressors in the form that the solvers use.

The columns are [1, design, y] (the 1 only with an intercept), divided by powers of two so that each
ranges over less than 1. A column of ones, whether the intercept or the user's own, is the *level*.
Where there is one, subtracting a multiple of it from the others changes no fit, provided that the
queries and the penalty are shifted alike; this removes offsets before they can cancel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg

from leastwise.linalg.arrays import EPS, Floats, Mask
from leastwise.solvers.local.neighbours import Neighbours, power_of_two_above

MOST_NARROW_TERMS = 48  # Past this, the rows' outer products cost more than they save.
ARITHMETIC_NOISE = 16 * EPS
_MOST_STORED_PRODUCTS = 2**23
_QUERY_LIMIT = 1e250  # Leaves room for sums and slopes before they overflow.
_COARSEST_GRAIN = 1e-6  # Whole numbers stay distinct on top of any offset.


@dataclass(frozen=True)
class RowSpace:
    """Orthonormal axes for the span of the rows, which holds every penalised solution."""

    origin: Floats
    scale: Floats
    axes: Floats
    noise: Floats

    def project(self, design: Floats) -> tuple[Floats, Mask]:
        """The rows' coordinates on the axes, and which rows reach outside their span."""
        scaled = ((design - self.origin) / self.scale).clip(-_QUERY_LIMIT, _QUERY_LIMIT)
        coordinates = scaled @ self.axes
        size = np.abs(self.axes)
        noise = self.noise + ARITHMETIC_NOISE * np.abs(scaled)
        outside = np.abs(scaled - coordinates @ self.axes.T) > noise + (noise @ size) @ size.T
        return coordinates, np.asarray(outside.any(axis=1))


@dataclass(frozen=True)
class LocalColumns:
    """`columns` has one line per term and then y. The penalty is λ Σ (rootsⱼ θⱼ)².

    `centre` is a typical row (0 at the level, and everywhere if there is no level). `y_spread` is a
    typical distance of y from it. `noise` is the rounding that projection on the row space left in
    each term.
    """

    columns: Floats
    units: Floats
    roots: Floats
    level: int | None
    intercept: bool
    centre: Floats
    y_spread: float
    noise: Floats
    row_space: RowSpace | None

    @property
    def terms(self) -> int:
        return len(self.roots)

    @property
    def narrow(self) -> bool:
        return self.terms <= MOST_NARROW_TERMS

    @cached_property
    def varying(self) -> Mask:
        """Every term but the level."""
        return np.arange(self.terms) != self.level

    def query_rows(self, design: Floats) -> tuple[Floats, Mask]:
        """Queries as rows of `columns` with y = 0, and which were cut down to the row space."""
        outside = np.zeros(len(design), bool)
        if self.row_space is not None:
            design, outside = self.row_space.project(design)
        rows = np.zeros((len(design), self.terms + 1))
        rows[:, 0] = 1.0
        rows[:, self.intercept : -1] = design / self.units[self.intercept : -1]
        return rows.clip(-_QUERY_LIMIT, _QUERY_LIMIT), outside

    def user_slopes(self, coefficients: Floats) -> Floats:
        slopes = (coefficients * (self.units[-1] / self.units[:-1]))[:, self.intercept :]
        if self.row_space is None:
            return slopes
        return slopes @ self.row_space.axes.T / self.row_space.scale

    def shift(self, rows: Floats, origin: Floats) -> Floats:
        """`rows` as seen from `origin`."""
        return rows if self.level is None else rows - rows[..., self.level, None] * origin

    def origins(self, rows: Floats) -> Floats:
        """Data rows made fit to be shifted by: the level stays, or without one everything does."""
        if self.level is None:
            return np.zeros_like(rows)
        return rows * np.append(self.varying, True)

    def grain(self, origins: Floats) -> Floats:
        """The rounding already present in each term of the rows near `origins`."""
        return np.minimum(EPS * np.abs(origins[..., :-1]), _COARSEST_GRAIN) + self.noise

    @cached_property
    def centred(self) -> Floats:
        return self.columns - self.centre[:, None]

    @cached_property
    def coefficient_rows(self) -> Floats:
        """The matrix that takes [θ, −1] of the centred columns to θ of `columns`."""
        return self.shift(np.eye(self.terms, self.terms + 1), self.centre)

    @cached_property
    def penalty_moments(self) -> Floats:
        """What a penalty of 1 adds to the moments of the centred columns."""
        rows = self.roots[:, None] * self.coefficient_rows
        return rows.T @ rows

    def products(self, rows: slice) -> Floats:
        """The lower triangle of each centred row's outer product, then a 1; a column per row."""
        if self._stored_products is None:
            return _products(self.centred[:, rows])
        return self._stored_products[:, rows]

    @cached_property
    def _stored_products(self) -> Floats | None:
        fits = self.columns.size * (self.terms + 2) // 2 <= _MOST_STORED_PRODUCTS
        return _products(self.centred) if fits else None


def _products(lines: Floats) -> Floats:
    count = len(lines)
    products = np.empty((count * (count + 1) // 2 + 1, lines.shape[1]))
    for j in range(count):
        start = j * (j + 1) // 2
        np.multiply(lines[: j + 1], lines[j], out=products[start : start + j + 1])
    products[-1] = 1.0
    return products


def _row_space(design: Floats, scale: Floats, intercept: bool) -> RowSpace:
    origin = _medians(design.T) if intercept else np.zeros_like(scale)
    scaled = (design - origin) / scale
    sizes = np.abs(scaled).max(axis=0)
    noise = ARITHMETIC_NOISE * sizes + np.minimum(
        EPS * np.abs(origin) / scale, _COARSEST_GRAIN * sizes
    )
    # Taking the largest columns first, with pivoting, keeps the small ones accurate too.
    order = np.argsort(-sizes)
    sorted_axes, triangle, _ = scipy.linalg.qr(scaled.T[order], mode="economic", pivoting=True)
    axes = sorted_axes[np.argsort(order)]
    real = np.abs(triangle.diagonal()) > noise @ np.abs(axes)
    real[0] = True
    return RowSpace(origin, scale, axes[:, real], noise)


def _medians(lines: Floats) -> Floats:
    """A middle value of each line, from a sample: no outlier moves it, and ties become exact 0."""
    sample = np.sort(lines[:, :: max(lines.shape[1] // 500, 1)], axis=1)
    return sample[:, sample.shape[1] // 2]


def make_basis(
    design: Floats, y: Floats, scale: Floats, intercept: bool, neighbours: Neighbours
) -> LocalColumns:
    row_space = None
    noise = np.zeros_like(scale)
    if design.shape[1] > max(len(y), MOST_NARROW_TERMS):
        row_space = _row_space(design, scale, intercept)
        design = row_space.project(design)[0]
        noise = row_space.noise @ np.abs(row_space.axes)
        scale = np.ones_like(noise)
    if intercept:
        scale, noise = np.append(0.0, scale), np.append(0.0, noise)

    columns = np.empty((len(scale) + 1, len(y)))
    columns[0] = 1.0
    columns[intercept:-1] = design.T
    columns[-1] = y
    if isinstance(neighbours.order, np.ndarray):
        columns = columns.take(neighbours.order, axis=1)
    low, high = columns.min(axis=1), columns.max(axis=1)
    constants = np.flatnonzero(((low == high) & (high != 0))[:-1])
    level = int(constants[0]) if len(constants) else None

    sizes = np.maximum(-low, high) if level is None else high - low
    units = power_of_two_above(np.where(sizes > 0, sizes, np.append(scale, np.abs(high[-1]))))
    if level is not None:
        units[level] = high[level]
    columns /= units[:, None]
    centre = np.zeros_like(units)
    if level is not None:
        centre = _medians(columns).copy()
        centre[level] = 0.0
    deviations = np.abs(columns[-1] - centre[-1])
    deviations = deviations[deviations > 0]
    return LocalColumns(
        columns=columns,
        units=units,
        roots=scale / np.abs(units[:-1]),
        level=level,
        intercept=intercept,
        centre=centre,
        y_spread=float(_medians(deviations[None])[0]) if len(deviations) else 0.0,
        noise=noise / np.abs(units[:-1]),
        row_space=row_space,
    )

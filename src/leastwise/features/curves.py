"""A natural cubic spline for each input, split into a straight line and ever rougher curves."""

from collections.abc import Sequence

import msgspec
import numpy as np
from scipy.linalg import eigh, solve

from leastwise.features.basis import Basis
from leastwise.linalg.arrays import Floats
from leastwise.linalg.jit import kernel
from leastwise.linalg.moments import column_moments, moments_of
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import parallel_map, spans


class Curves(msgspec.Struct, frozen=True):
    """Piecewise cubics of one input, straight beyond the outer knots.

    `pieces[i, power, curve]` multiplies (x − knots[i − 1])^power for x between knots i − 1 and i.
    The first piece is measured from the first knot.
    """

    input: int
    knots: Floats
    pieces: Floats

    def __post_init__(self) -> None:
        if self.knots.ndim != 1 or self.pieces.shape[:-1] != (len(self.knots) + 1, 4):
            raise ValueError("a spline's pieces do not match its knots")

    @property
    def count(self) -> int:
        return self.pieces.shape[2]

    def write(self, x: Floats, out: Floats, first_column: int) -> None:
        _evaluate(np.array(x, dtype=np.float64), self.knots, self.pieces, out, first_column)


class SplineBasis(Basis, msgspec.Struct, frozen=True, tag="splines"):
    """The inputs themselves, then each input's curves in that input's units."""

    spread: Floats
    curves: tuple[Curves, ...]

    def expand(self, X: Floats) -> Floats:
        starts = np.cumsum([X.shape[1], *(curves.count for curves in self.curves)]).tolist()
        expanded = np.empty((len(X), starts[-1]))

        def fill(part: slice) -> None:
            expanded[part, : X.shape[1]] = X[part]
            for curves, start in zip(self.curves, starts, strict=False):
                curves.write(X[part, curves.input], expanded[part], start)

        parallel_map(fill, spans(len(X), 2048))
        return expanded

    def names(self, inputs: Sequence[str]) -> list[str]:
        bends = [f"{inputs[c.input]} curve {k + 1}" for c in self.curves for k in range(c.count)]
        return [*inputs, *bends]

    def scale(self) -> Floats:
        shared = [np.full(curves.count, self.spread[curves.input]) for curves in self.curves]
        return np.concatenate([self.spread, *shared])


def default_knots(inputs: int) -> int:
    return int(np.clip(120 // max(inputs, 1), 5, 20))


def learn_splines(
    rows: Rows, count: int, stiffness: float, distinct: Sequence[Floats] | None = None
) -> SplineBasis:
    """`count` knots for each input. `distinct` has each input's sorted values, if at hand."""
    spread = column_moments(rows)[1][:-1]

    def learn_curves(j: int) -> Curves | None:
        knots = _place_knots(distinct[j] if distinct else np.unique(rows.X[:, j]), count)
        return _learn_curves(rows, j, knots, spread[j] / stiffness) if len(knots) > 2 else None

    curves = tuple(filter(None, parallel_map(learn_curves, range(rows.width))))
    return SplineBasis(np.where(spread > 0, spread, 1.0), curves)


def _place_knots(distinct: Floats, count: int) -> Floats:
    places = np.linspace(0, len(distinct) - 1, min(count, len(distinct)))
    knots = np.interp(places, np.arange(len(distinct)), distinct)
    # Knots that nearly coincide would make the curves ill-conditioned.
    apart = np.diff(knots) > 1e-7 * (knots[-1] - knots[0])
    return np.concatenate([knots[:1], knots[1:][apart]])


def _learn_curves(rows: Rows, j: int, knots: Floats, size: float) -> Curves:
    """The Demmler–Reinsch basis: orthogonal on the data, and in order of ∫f″²."""
    cardinal, roughness = _cardinal_splines(knots)
    inner = len(knots) - 2
    columns = np.empty((len(rows), inner))
    Curves(j, knots, cardinal).write(rows.X[:, j], columns, 0)
    moments = moments_of(Rows(columns, rows.X[:, j] - knots[0], rows.weights))
    covariance = moments.scatter / moments.mean.weight
    mean = moments.mean.point
    slopes = covariance[-1, :-1] / covariance[-1, -1]
    curved = covariance[:-1, :-1] - np.outer(slopes, covariance[-1, :-1])
    variances, shapes = eigh(curved, roughness)
    usable = np.flatnonzero(variances > 1e-13 * abs(variances[-1]))[::-1]
    # On evenly spread data, the roughness of curve k grows as (k + ½)⁴.
    sizes = size * (1.5 / (np.arange(len(usable)) + 1.5)) ** 2
    shapes = shapes[:, usable] * (sizes / np.sqrt(variances[usable]))
    anchors = np.concatenate([knots[:1], knots]) - knots[0]
    cardinal[:, 0] -= mean[:-1] + np.outer(anchors - mean[-1], slopes)
    cardinal[:, 1] -= slopes
    pieces = cardinal @ shapes
    return Curves(j, knots, pieces * np.where(pieces[-1, 0] < 0, -1.0, 1.0))


def _cardinal_splines(knots: Floats) -> tuple[Floats, Floats]:
    """The natural splines that are 1 at one inner knot and 0 at the others, and their ∫f″g″."""
    gaps = np.diff(knots)[:, None]
    values = np.eye(len(knots))[:, 1:-1]
    chords = np.diff(values, axis=0) / gaps
    kinks = np.diff(chords, axis=0)
    beside = np.diag(gaps[1:-1, 0], 1) / 6
    overlap = np.diag((gaps[:-1, 0] + gaps[1:, 0]) / 3) + beside + beside.T
    second = np.zeros(values.shape)
    second[1:-1] = solve(overlap, kinks, assume_a="pos", check_finite=False)
    pieces = np.zeros((len(knots) + 1, 4, len(knots) - 2))
    pieces[1:-1, 0] = values[:-1]
    pieces[1:-1, 1] = chords - gaps * (2 * second[:-1] + second[1:]) / 6
    pieces[1:-1, 2] = second[:-1] / 2
    pieces[1:-1, 3] = np.diff(second, axis=0) / (6 * gaps)
    pieces[0, 1] = pieces[1, 1]
    pieces[-1, 1] = chords[-1] + gaps[-1] * second[-2] / 6
    return pieces, kinks.T @ second[1:-1]


@kernel
def _evaluate(x: Floats, knots: Floats, pieces: Floats, out: Floats, first_column: int) -> None:
    for i in range(len(x)):
        piece = 0
        for k in range(len(knots)):
            piece += x[i] >= knots[k]
        t = x[i] - knots[max(piece - 1, 0)]
        for k in range(pieces.shape[2]):
            cubic = pieces[piece, 2, k] + t * pieces[piece, 3, k]
            out[i, first_column + k] = pieces[piece, 0, k] + t * (pieces[piece, 1, k] + t * cubic)

"""Distances from queries to rows, and bounds that show which rows are too light to matter.

A row's distance is kept as its *excess* over the nearest row x₀,

    eᵢ = ‖x − xᵢ‖² − ‖x − x₀‖² = (xᵢ − x₀)·(xᵢ − x₀ + 2(x₀ − x)),

which does not cancel however far the query is. With the *rate* 1/2τ², log aᵢ = log wᵢ − rate·eᵢ up
to a constant. Each run of `BOX_ROWS` rows has a bounding box. The rows are sorted into the
leaves of a tree, so that the boxes are small, and a small bandwidth visits only a few of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.jit import kernel

BOX_ROWS = 512
_TILE = 2**17  # Entries of a working array that stays in cache.

# Beyond these, nothing changes at working precision. Within them, rate·eᵢ cannot overflow.
_RATE_LIMIT = 1e180
_QUERY_LIMIT = 1e100


@kernel
def _fill_excess(
    positions: Floats,
    metric: Floats,
    points: Floats,
    anchors: Floats,
    starts: Indices,
    excess: Floats,
) -> None:
    for query in range(excess.shape[0]):
        for run in range(excess.shape[1]):
            out = excess[query, run]
            start = starts[query, run]
            for axis in range(len(metric)):
                line = positions[axis][start:]
                anchor = anchors[query, axis]
                reach = 2.0 * (anchor - points[query, axis])
                stretch = metric[axis]
                for i in range(len(out)):
                    step = line[i] - anchor
                    out[i] += step * (step + reach) * stretch


@dataclass(frozen=True)
class Located:
    """Queries, each with its nearest row and the least excess that each box can hold."""

    points: Floats
    nearest: Indices
    anchors: Floats
    squared_distance: Floats
    box_excess: Floats


@dataclass(frozen=True)
class Neighbours:
    """The rows' positions, one input per line, rescaled exactly by the powers of two `units`.

    A squared distance in the user's scale is `length`² Σ metricₖ (difference in line k)².
    """

    order: Indices | slice
    positions: Floats
    units: Floats
    metric: Floats
    length: float
    log_weights: Floats
    box_low: Floats
    box_high: Floats
    box_log_weights: Floats

    @property
    def rows(self) -> int:
        return self.positions.shape[1]

    def rates(self, bandwidths: Floats) -> Floats:
        return np.clip(0.5 * (self.length / bandwidths) ** 2, 1 / _RATE_LIMIT, _RATE_LIMIT)

    def points(self, query_positions: Floats) -> Floats:
        return np.clip(query_positions / self.units, -_QUERY_LIMIT, _QUERY_LIMIT, order="C")

    def excess(self, points: Floats, anchors: Floats, starts: Indices, width: int) -> Floats:
        """eᵢ over `anchors`, for the runs of `width` rows that begin at each query's `starts`."""
        excess = np.zeros((*starts.shape, width))
        _fill_excess(self.positions, self.metric, points, anchors, starts, excess)
        return excess.reshape(len(points), -1)

    def excess_in(self, rows: slice, points: Floats, anchors: Floats) -> Floats:
        starts = np.full((len(points), 1), rows.start)
        return self.excess(points, anchors, starts, rows.stop - rows.start)

    def runs(self, wanted: Mask) -> Iterator[tuple[slice, Indices]]:
        """Runs of rows, each with the lines of `wanted` that ask for one of its boxes."""
        boxes = min(max(_TILE // (BOX_ROWS * len(wanted)), 1), 16)
        end = 0
        for box in np.flatnonzero(wanted.any(axis=0)).tolist():
            if box >= end:
                end = box + boxes
                rows = slice(box * BOX_ROWS, min(end * BOX_ROWS, self.rows))
                yield rows, np.flatnonzero(wanted[:, box:end].any(axis=1))

    def locate(self, points: Floats) -> Located:
        box_distance = self._box_distance(points)
        limit = np.full(len(points), np.inf)
        if isinstance(self.order, np.ndarray):
            starts = np.minimum(box_distance.argmin(axis=1) * BOX_ROWS, self.rows - BOX_ROWS)
            limit = self.excess(points, points, starts[:, None].copy(), BOX_ROWS).min(axis=1)
        nearest = np.zeros(len(points), np.intp)
        least = np.full(len(points), np.inf)
        for rows, queries in self.runs(box_distance <= limit[:, None]):
            asking = points[queries]
            distance = self.excess_in(rows, asking, asking)
            best = distance.argmin(axis=1)
            found = distance[np.arange(len(best)), best]
            nearest[queries] = np.where(found < least[queries], rows.start + best, nearest[queries])
            least[queries] = np.minimum(found, least[queries])
        anchors = np.ascontiguousarray(self.positions[:, nearest].T)
        return Located(points, nearest, anchors, least, box_distance - least[:, None])

    def _box_distance(self, points: Floats) -> Floats:
        """A lower bound, rounding included, on the squared distance to each box."""
        lines = points[:, :, None]
        outside = lines - np.minimum(np.maximum(lines, self.box_low), self.box_high)
        return (self.metric * (1 - 1e-12)) @ (outside * outside)

    def box_bounds(self, located: Located, queries: Indices, rates: Floats) -> Floats:
        """For each system, a bound on log Σ wᵢ exp(−rate·eᵢ) over the rows of each box."""
        return self.box_log_weights - rates[:, None] * located.box_excess[queries]


def power_of_two_above(values: Floats) -> Floats:
    """A unit to divide by without rounding; 1 for a value of zero."""
    return np.ldexp(1.0, np.minimum(np.frexp(values)[1], 1023))


def spatial_order(lines: Floats, metric: Floats, group: int) -> Indices:
    """Sort points, one input per line, into the leaves of a k-d tree: compact runs of `group`."""
    order = np.arange(lines.shape[1])
    pending = [order]
    while pending:
        if len(members := pending.pop()) > group:
            glimpse = lines.take(members[:: len(members) // 128 + 1], axis=1)
            widest = lines[np.argmax(metric * glimpse.var(axis=1))]
            half = group * (-(-len(members) // group) // 2)
            members[:] = members[np.argpartition(widest[members], half)]
            pending += [members[:half], members[half:]]
    return order


def make_neighbours(positions: Floats, scale: Floats, weights: Floats | None) -> Neighbours:
    rows, inputs = positions.shape
    lines = np.array(positions.T, order="C")
    ranges = np.ptp(lines, axis=1)
    units = power_of_two_above(np.where(ranges > 0, ranges, scale))
    lines /= units[:, None]
    length = float(np.max(units / scale, where=ranges > 0, initial=0)) or 1.0
    metric = np.minimum(units / scale / length, 1e30) ** 2

    order: Indices | slice = slice(None)
    if inputs and rows > 8 * BOX_ROWS:
        order = spatial_order(lines, metric, BOX_ROWS)
        lines = lines.take(order, axis=1)
    log_weights = np.zeros(rows) if weights is None else np.log(weights[order])
    starts = np.arange(0, rows, BOX_ROWS)
    return Neighbours(
        order=order,
        positions=lines,
        units=units,
        metric=metric,
        length=length,
        log_weights=log_weights,
        box_low=np.minimum.reduceat(lines, starts, axis=1),
        box_high=np.maximum.reduceat(lines, starts, axis=1),
        box_log_weights=np.maximum.reduceat(log_weights, starts) + np.log(BOX_ROWS),
    )

"""The weighted moments Σ aᵢ zᵢzᵢᵀ of the centred rows zᵢ, for a batch of systems."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.linalg.exponential import exponentiate
from leastwise.linalg.jit import kernel
from leastwise.linalg.threads import spans
from leastwise.solvers.local.basis import LocalColumns
from leastwise.solvers.local.neighbours import Located, Neighbours

# Log weights are held within this of the nearest row's, so no product is denormal or infinite.
_LOG_LIMIT = 300.0
_NEGLIGIBLE = 1e-6 * EPS  # The share of the weight that may be skipped.
_TILE = 2**17  # Weights held at once.


@kernel
def _fill_weights(
    excess: Floats, lines: Indices, rates: Floats, offsets: Floats, log_w: Floats, out: Floats
) -> None:
    for system in range(len(lines)):
        line = lines[system]
        rate = rates[system]
        offset = offsets[system]
        for i in range(len(log_w)):
            value = log_w[i] - offset - rate * excess[line, i]
            value = value if value > -_LOG_LIMIT else -_LOG_LIMIT
            out[system, i] = value if value < _LOG_LIMIT else _LOG_LIMIT
        exponentiate(out[system], len(log_w))


class Systems:
    """Pairs of a located query and a rate, with weights relative to the query's nearest row.

    `skipped` bounds the weight that `tiles` leaves out or misstates.
    """

    def __init__(
        self, neighbours: Neighbours, located: Located, queries: Indices, rates: Floats
    ) -> None:
        self.neighbours, self.located = neighbours, located
        self.queries, self.rates = queries, rates
        self._offsets = neighbours.log_weights[located.nearest[queries]]
        bounds = neighbours.box_bounds(located, queries, rates) - self._offsets[:, None]
        self._wanted = bounds > np.log(_NEGLIGIBLE / bounds.shape[1])
        heaviest = bounds.max(axis=1, where=~self._wanted, initial=-_LOG_LIMIT)
        self.skipped = neighbours.rows * np.exp(-_LOG_LIMIT) + bounds.shape[1] * np.exp(heaviest)

    def tiles(self) -> Iterator[tuple[slice, Indices | slice, Floats]]:
        """Rows, systems, and the weights that those systems give those rows."""
        for rows, systems in self.neighbours.runs(self._wanted):
            everyone = len(systems) == len(self.rates)
            queries = self.queries[systems]
            first = np.append(True, queries[1:] != queries[:-1])
            lines, distinct = first.cumsum() - 1, queries[first]
            points, anchors = self.located.points[distinct], self.located.anchors[distinct]
            excess = self.neighbours.excess_in(rows, points, anchors)
            log_w = self.neighbours.log_weights[rows]
            for part in spans(len(systems), max(_TILE // len(log_w), 128)):
                chosen = part if everyone else systems[part]
                weights = np.empty((part.stop - part.start, len(log_w)))
                rates, offsets = self.rates[chosen], self._offsets[chosen]
                _fill_weights(excess, lines[part], rates, offsets, log_w, weights)
                yield rows, chosen, weights


@dataclass(frozen=True)
class LocalMoments:
    """Each system's lower triangle, to be divided by its `mass`, and the share that it lacks."""

    packed: Floats
    mass: Floats
    skipped: Floats


@cache
def lower_triangle(size: int) -> Indices:
    """Where the packed entries lie in a flattened square matrix."""
    return np.flatnonzero(np.tri(size))


def local_moments(basis: LocalColumns, systems: Systems) -> LocalMoments:
    triangle = lower_triangle(basis.terms + 1)
    sums = np.zeros((len(systems.rates), len(triangle) + 1))
    skipped = systems.skipped.copy()
    current = None
    for rows, chosen, weights in systems.tiles():
        if basis.narrow:
            if rows is not current:
                current, products = rows, basis.products(rows).T
            sums[chosen] += weights @ products
            continue
        lines = np.ascontiguousarray(basis.centred[:, rows].T)
        light = weights < _NEGLIGIBLE / systems.neighbours.rows
        skipped[chosen] += weights.sum(axis=1, where=light)
        sums[chosen, -1] += weights.sum(axis=1)
        for system, weight, keep in zip(np.arange(len(sums))[chosen], weights, ~light, strict=True):
            if keep.any():
                scaled = lines[keep]
                scaled *= np.sqrt(weight[keep])[:, None]
                sums[system, :-1] += (scaled.T @ scaled).take(triangle)
    mass = sums[:, -1].copy()
    capped = mass > np.exp(_LOG_LIMIT - 1)
    return LocalMoments(sums, mass, np.where(capped, np.inf, skipped / mass))


def local_spreads(
    basis: LocalColumns, systems: Systems, mass: Floats, duals: Floats
) -> tuple[Floats, Floats]:
    """Σ aᵢ²/wᵢ and Σ lᵢ²/wᵢ, where lᵢ = aᵢ zᵢᵀu for each system's line u of `duals`."""
    concentration, variance = np.zeros((2, len(mass)))
    for rows, chosen, weights in systems.tiles():
        weights *= np.exp(-0.5 * systems.neighbours.log_weights[rows])
        weights *= 1 / mass[chosen, None]
        concentration[chosen] += np.vecdot(weights, weights)
        weights *= duals[chosen] @ basis.centred[:-1, rows]
        variance[chosen] += np.vecdot(weights, weights)
    return concentration, variance

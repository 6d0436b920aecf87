"""Candidates for local regression, and how many held-out rows it can afford to score."""

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.moments import column_moments
from leastwise.linalg.rows import Rows
from leastwise.solvers.local import LocalData
from leastwise.tuning.search import Grid

_PENALTIES = np.array([1.0, 1e-1, 1e-2, 1e-3, 1e-6])
_MULTIPLY_ADDS = 4e9


def bandwidth_grid(data: LocalData) -> Grid:
    """Two bandwidths an octave, around the rate n^(−1/(d + 4)) that suits d smooth inputs."""
    spread = _spread(data, data.positions) / data.position_scale
    radius = float(np.linalg.norm(spread)) or 1.0
    rows = len(data.y) if data.weights is None else max(data.weights.sum(), 1.0)
    typical = radius * rows ** (-1 / (np.count_nonzero(spread) + 4))
    octaves = np.array([4.0, 3.0, *np.arange(2, -2.1, -0.5)])
    return Grid(typical * 2**octaves, (1e-4 * typical, 1e3 * typical), ratio=2.0, steps=3)


def penalty_candidates(data: LocalData) -> Floats:
    """Shares of the terms' mean variance, which is what a penalty competes with."""
    spread = _spread(data, data.design) / data.design_scale
    return _PENALTIES * (np.mean(spread[spread > 0] ** 2) if spread.any() else 1.0)


def affordable_queries(data: LocalData) -> int:
    rows, terms = data.design.shape
    return max(500, int(_MULTIPLY_ADDS / (rows * ((terms + 1) ** 2 / 2 + 20))))


def _spread(data: LocalData, columns: Floats) -> Floats:
    return column_moments(Rows(columns, data.y, data.weights))[1][:-1]

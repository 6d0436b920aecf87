"""A small linear programme that stands in for all rows near a plane.

A step δ changes the objective by −g·δ, plus a kink for each row that it crosses. The band keeps g
exact, keeps the kinks of all rows close to the plane, and samples the farther kinks, weighted by
the inverse of their chance. If the band's optimum crosses only close rows it is the true optimum,
as in Portnoy and Koenker's reduction; otherwise it is a much better plane for the next band.
Chances grow with leverage and weight, so that rare levels and heavy rows are never missed.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.threads import parallel_map, spans
from leastwise.solvers.quantile import scans
from leastwise.solvers.quantile.problem import Problem, middle, scores


@dataclass(frozen=True)
class Band:
    """Minimise Σ wᵢ ρ_q(rᵢ − zᵢ·δ) − outside·δ over δ, where every zᵢ has length 1."""

    rows: Indices
    Z: Floats
    r: Floats
    w: Floats
    q: float
    outside: Floats


def draw_band(problem: Problem, pull: Floats | None, close: int, far: int, draw: int) -> Band:
    """The `close` rows nearest the plane of `problem.residuals`, and a sample of about `far`.

    Without a `pull` the sample stands alone. `draw` numbers independent samples.
    """
    if covers_all(problem, close, far):
        rows = np.flatnonzero(problem.reach)
        chances = np.ones(len(rows))
    else:
        rows, chances = _sample(problem, close, far, draw)
    Z = problem.whitened(slice(None) if len(rows) == problem.n else rows)
    reach = problem.reach[rows].astype(float)
    Z /= reach[:, None]
    r, w = problem.residuals[rows] / reach, problem.weights(rows) * reach / chances
    outside = np.zeros(problem.k) if pull is None else pull - (w * scores(r, problem.q)) @ Z
    return Band(rows, Z, r, w, problem.q, outside)


def covers_all(problem: Problem, close: int, far: int) -> bool:
    """Whether a band of this size would save too little to be worth sampling."""
    return 2 * (2 * close + far) >= problem.n


def _sample(problem: Problem, close: int, far: int, draw: int) -> tuple[Indices, Floats]:
    width, tied_width = _widths(problem, close)
    floor = far / (problem.n * problem.k)  # The mean of reach² is k.

    def sample(span: slice) -> tuple[Indices, Floats]:
        r = problem.residuals[span]
        rows, chances = np.empty(len(r), np.intp), np.empty(len(r))
        first_key = (draw + 1) * problem.n + span.start
        reach, emphasis = problem.reach[span], problem.emphasis[span]
        count = scans.draw_rows(
            r, reach, emphasis, width, tied_width, floor, first_key, rows, chances
        )
        return rows[:count] + span.start, chances[:count].copy()

    rows, chances = zip(*parallel_map(sample, spans(problem.n, 2**16)), strict=True)
    return np.concatenate(rows), np.concatenate(chances)


def _widths(problem: Problem, close: int) -> tuple[float, float]:
    """The distances |rᵢ| / reachᵢ within which `close` untied rows, and `close` tied rows, lie."""
    if not close:
        return 0.0, 0.0
    # Enough rows that some dozens of them are close.
    count = min(problem.n, 50 * problem.n // close)
    rows = slice(None) if 4 * count > problem.n else scans.scattered(problem.n, count)
    r, reach = abs(problem.residuals[rows]), problem.reach[rows]
    wanted = close * len(r) / problem.n

    def width(group: np.ndarray) -> float:
        distances = r[group] / reach[group]
        return middle(distances, wanted / len(distances)) if len(distances) else 0.0

    movable = (reach > 0) & (r > 0)
    return width(movable & (r >= scans.TIED)), width(movable & (r < scans.TIED))

"""A small linear programme that stands in for all rows near a plane.

A step δ changes the objective by −g·δ, plus a kink for each row that it crosses. The band keeps g
exact, keeps the kinks of all rows close to the plane, and samples the farther kinks, weighted by
the inverse of their chance. If the band's optimum crosses only close rows it is the true optimum,
as in Portnoy and Koenker's reduction; otherwise it is a much better plane for the next band.
Chances grow with leverage and weight, so that rare levels and heavy rows are never missed.
"""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.threads import parallel_map, spans
from leastwise.solvers.quantile import scans
from leastwise.solvers.quantile.problem import Programme, middle, scores
from leastwise.solvers.quantile.vertex import invert


@dataclass(frozen=True)
class Band:
    """Minimise Σ wᵢ ρ_q(rᵢ − zᵢ·δ) − outside·δ over δ, where every zᵢ has length 1."""

    rows: Indices
    reach: Floats  # What each row was divided by.
    Z: Floats
    r: Floats
    w: Floats
    q: float
    outside: Floats

    def pull(self, r: Floats) -> Floats:
        """g at the step where the residuals are r."""
        return self.outside + (self.w * scores(r, self.q)) @ self.Z


def draw_band(problem: Programme, pull: Floats | None, close: int, far: int, draw: int) -> Band:
    """The `close` rows nearest the plane of `problem.residuals`, and a sample of about `far`.

    Without a `pull` the sample stands alone. `draw` numbers independent samples.
    """
    if covers_all(problem, close, far):
        rows = np.flatnonzero(problem.reach)
        chances = np.ones(len(rows))
    else:
        floor = far / (problem.n * problem.k)  # The mean of reach² is k.
        rows, chances = draw_rows(problem, widths(problem, close), floor, (draw + 1) * problem.n)
    return band_of(problem, rows, chances, pull)


def band_of(problem: Programme, rows: Indices, chances: Floats, pull: Floats | None) -> Band:
    """The band of these rows, which were drawn with these chances."""
    Z = problem.whitened(slice(None) if len(rows) == problem.n else rows)
    reach = problem.reach[rows].astype(float)
    Z /= reach[:, None]
    r, w = problem.residuals[rows] / reach, problem.weights(rows) * reach / chances
    outside = np.zeros(problem.k) if pull is None else pull - (w * scores(r, problem.q)) @ Z
    return Band(rows, reach, Z, r, w, problem.q, outside)


def seen_from(problem: Programme, band: Band, basis: Indices, tolerance: float) -> Band | None:
    """The band's residuals at a vertex, with ties broken as a sweep would; None if it has none."""
    u = scans.tie_breakers(problem.numbers(band.rows)) / band.reach
    values = np.column_stack([band.r, u])
    r, sides = (values - band.Z @ (invert(band.Z[basis]) @ values[basis])).T
    tied = abs(r) <= tolerance
    tied[basis] = False
    return replace(band, r=np.where(tied, scans.INFINITESIMAL * sides, r)) if tied.any() else None


def covers_all(problem: Programme, close: int, far: int) -> bool:
    """Whether a band of this size would save too little to be worth sampling."""
    return 2 * (2 * close + far) >= problem.n


def draw_rows(
    problem: Programme, widths: tuple[float, float], floor: float, salt: int
) -> tuple[Indices, Floats]:
    """The rows that `scans.draw_rows` takes, and their chances. `salt` is added to their keys."""

    def sample(span: slice) -> tuple[Indices, Floats]:
        r = problem.residuals[span]
        rows, chances = np.empty(len(r), np.intp), np.empty(len(r))
        keys = salt + problem.numbers(np.arange(span.start, span.stop))
        reach, emphasis = problem.reach[span], problem.emphasis[span]
        count = scans.draw_rows(r, reach, emphasis, *widths, floor, keys, rows, chances)
        return rows[:count] + span.start, chances[:count].copy()

    rows, chances = zip(*parallel_map(sample, spans(problem.n, 2**16)), strict=True)
    return np.concatenate(rows), np.concatenate(chances)


def widths(problem: Programme, close: int) -> tuple[float, float]:
    """The distances |rᵢ| / reachᵢ within which `close` untied rows, and `close` tied rows, lie."""
    if not close:
        return 0.0, 0.0
    # Enough rows that some dozens of them are close.
    count = min(problem.n, 50 * problem.n // close)
    rows = slice(None) if 4 * count > problem.n else scans.scattered(problem.n, count)
    r, reach = abs(problem.residuals[rows]), problem.reach[rows]
    wanted = close * len(r) / problem.n

    def width(group: Mask) -> float:
        distances = r[group] / reach[group]
        if not len(distances):
            return scans.INFINITESIMAL
        distance = middle(distances, wanted / len(distances))
        for _ in range(8):  # Discrete residuals can crowd at or just beyond that distance.
            drawn = np.sum(np.minimum(distance / distances, 1.0) ** 2)
            if drawn < 3 * wanted:
                break
            distance *= np.sqrt(2 * wanted / drawn)
        return distance

    movable = (reach > 0) & (r > 0)
    return width(movable & (r >= scans.TIED)), width(movable & (r < scans.TIED))

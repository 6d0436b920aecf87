"""The certified optimum over rows that come in batches, holding only a band of them.

Each pass does two jobs for one plane: it sums the pull of every row, which is the check of every
sign, and it draws the band for the next plane. The first plane comes from a sample. While a plane
is still far from the optimum, the rows that it may cross outnumber the band, and are thinned.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.batches import Batch, Pass
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import serial_blas
from leastwise.solvers.quantile.band import band_of, draw_rows, widths
from leastwise.solvers.quantile.problem import Plane, Programme, Sweep, Units
from leastwise.solvers.quantile.scans import tie_breakers
from leastwise.solvers.quantile.solve import FIRST_SLACK, QuantileFit, band_optimum
from leastwise.solvers.quantile.uniqueness import is_only_optimum
from leastwise.solvers.quantile.vertex import Vertex, certify
from leastwise.solvers.quantile.whitening import Whitening

_BAND_CELLS, _MOST_CLOSE_ROWS = 1_500_000, 60_000
_MOST_PASSES = 30
_MOST_GROWTH = 3.0
# A width is read off the sample where this many of its rows lie within it, and scaled from there.
_CLOSE_IN_SAMPLE = 100


@dataclass(frozen=True)
class _Setting:
    quantile: float
    centre: Floats | None
    units: Units

    def problem(self, rows: Rows, numbers: Indices) -> Programme:
        shared = self.quantile, self.centre, self.units
        return Programme(rows.X, rows.y, rows.weights, *shared, numbers)


@dataclass(frozen=True)
class _Request:
    """What a pass is asked. Rows are drawn as in `draw_rows`, and then a `share` of them kept."""

    plane: Plane
    basis: Indices  # By their numbers. They are always drawn.
    widths: tuple[float, float]
    floor: float
    share: float
    salt: int


@dataclass(frozen=True)
class _Drawn:
    """The sums over all rows, and each batch's drawn X, y, w, numbers, residuals and chances."""

    pull: Floats
    objective: float
    pull_error: float
    pieces: list[tuple[np.ndarray, ...]]

    def merge(self, other: "_Drawn") -> "_Drawn":
        return _Drawn(
            self.pull + other.pull,
            self.objective + other.objective,
            self.pull_error + other.pull_error,
            self.pieces + other.pieces,
        )


class _Window(Programme):
    """The drawn rows, standing for the whole table at the plane that they were drawn for."""

    def __init__(self, setting: _Setting, drawn: _Drawn) -> None:
        X, y, w, numbers, residuals, chances = map(np.concatenate, zip(*drawn.pieces, strict=True))
        super().__init__(X, y, w, setting.quantile, setting.centre, setting.units, numbers)
        self.residuals, self.chances, self.held = residuals, chances, numbers
        self.pull_error, self.swept = drawn.pull_error, Sweep(drawn.pull, drawn.objective)

    def sweep(self, plane: Plane) -> Sweep:
        return self.swept


def solve_quantile_in_batches(
    run: Pass,
    count: int,
    sample: Batch,
    whitening: Whitening,
    quantile: float,
    centre: Floats | None,
) -> QuantileFit:
    """As `solve_quantile`, for `count` rows with this whitening and this uniform sample.

    The result's `basis` holds the numbers of its rows.
    """
    with serial_blas, np.errstate(all="ignore"):
        rows = sample.rows.dense()
        setting = _Setting(
            quantile, centre, Units.of(whitening, rows.y, rows.weights, centre is not None)
        )
        few = setting.problem(rows, sample.numbers)
        k = few.k
        close = max(min(_BAND_CELLS // k, _MOST_CLOSE_ROWS), 20 * k)
        flat = Plane(np.zeros(1 + rows.width), np.zeros(1 + rows.width), 0.0)

        few.sweep(flat)
        alone = band_of(few, np.arange(few.n), np.ones(few.n), None)
        vertex: Vertex | None = band_optimum(few, alone, None, FIRST_SLACK)
        basis = np.empty(0, np.intp) if vertex is None else sample.numbers[vertex.basis]
        # About how many rows lie between the plane and the optimum.
        crossed, growth, slack = 1.5 * count * (k / few.n) ** 0.5, 1.0, FIRST_SLACK

        for number in range(_MOST_PASSES):
            plane, size = flat if vertex is None else vertex.plane, growth * close
            near = 0.0 if vertex is None else max(size, min(crossed, count))
            share = size / max(near, size)
            far = size * (2.0 if vertex is None else 0.5)
            sizes = _widths(few, plane, near / count)
            request = _Request(
                plane, basis, sizes, far / (share * count * k), share, (number + 1) << 44
            )
            window = _Window(setting, run(partial(_draw, setting, request), _Drawn.merge))
            pull, start, certified, unique = None, None, False, False
            if vertex is not None:
                start = np.searchsorted(window.held, basis)
                here = replace(vertex, basis=start)
                certificate = certify(window, here)
                pull, certified = certificate.sweep.pull, certificate.holds
                unique = certified and is_only_optimum(window, here, certificate)
            level, coef, objective = window.in_user_units(plane, window.swept)
            fit = QuantileFit(level, coef, window.kept, objective, certified, basis, slack, unique)
            if certified:
                break
            band = band_of(window, np.arange(window.n), window.chances, pull)
            # From afar, pivoting takes longer than starting afresh.
            better = band_optimum(window, band, start if share == 1 else None, slack)
            if better is None or share == 1:
                growth = min(1.25 * growth, _MOST_GROWTH)
            if better is not None:
                if vertex is not None:
                    crossed *= min(3 * (k / size) ** 0.5, 0.5)
                    slack *= 1.25 if share == 1 else 1.0
                vertex, basis = better, window.held[better.basis]
    return fit


def _widths(sample: Programme, plane: Plane, share: float) -> tuple[float, float]:
    """The distances from the plane within which this share of the table's rows lies."""
    if not share:
        return 0.0, 0.0
    sample.sweep(plane)
    close = max(int(share * sample.n), _CLOSE_IN_SAMPLE, 4 * sample.k)
    untied, tied = widths(sample, close)
    scale = share * sample.n / close
    return untied * scale, tied * scale


def _draw(setting: _Setting, request: _Request, batch: Batch) -> _Drawn:
    with np.errstate(all="ignore"):
        rows, numbers = batch.rows.dense(), batch.numbers
        problem = setting.problem(rows, numbers)
        sweep = problem.sweep(request.plane)
        drawn, found = draw_rows(problem, request.widths, request.floor, request.salt)
    # The floor was raised to allow for the thinning, so a row whose leverage alone would have it
    # drawn for certain stays so.
    leverage = problem.reach[drawn].astype(np.float64) ** 2
    if len(problem.emphasis):
        leverage *= problem.emphasis[drawn]
    kept = np.clip(request.share * request.floor * leverage, request.share, 1.0)
    lucky = tie_breakers(numbers[drawn] - request.salt) + 0.5 < kept
    chances = np.zeros(problem.n)
    chances[drawn[lucky]] = (found * kept)[lucky]
    chances[np.isin(numbers, request.basis)] = 1.0
    columns = rows.X, rows.y, rows.row_weights(), numbers, problem.residuals, chances
    piece = tuple(column[chances > 0] for column in columns)
    return _Drawn(sweep.pull, sweep.objective, problem.pull_error, [piece])

"""The rows of a problem, left where they are, and the passes that read them block by block."""

from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.linalg.threads import parallel_map, spans
from leastwise.solvers.quantile import scans
from leastwise.solvers.quantile.whitening import Whitening, whiten

_PROBE_ROWS = 4096
_BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class Plane:
    """A candidate fit, with the rule that puts each row on one side of it.

    A row within reachᵢ × `tolerance` of the plane is tied. It takes the sign of uᵢ − (1, xᵢ)·tilt,
    its residual in a target y + εu with infinitesimal ε, which has no ties. Where
    `sides` lists a residual for each row, it takes the sign of that instead.
    """

    theta: Floats  # The level, then the coefficients.
    tilt: Floats
    tolerance: float
    sides: Floats | None = None


@dataclass(frozen=True)
class Sweep:
    """What one pass learns of a plane. Sums over separate blocks of rows add up."""

    pull: Floats  # g = Σ wᵢ ψᵢ zᵢ, minus the gradient of the objective.
    objective: float


@dataclass(frozen=True)
class Units:
    """The coordinates and scales of a problem. Batches of one table's rows share them."""

    whitening: Whitening
    y_origin: float
    y_unit: float
    weight_unit: float
    mean_weight: float  # In that unit.

    @classmethod
    def of(cls, whitening: Whitening, y: Floats, weights: Floats | None, centred: bool) -> "Units":
        probed = y[scans.scattered(len(y), _PROBE_ROWS)]
        origin = middle(probed) if centred else 0.0
        deviations = abs(probed - origin)
        typical = middle(deviations[deviations > 0]) if deviations.any() else abs(y - origin).max()
        weight_unit = 1.0 if weights is None else _power_of_two(weights.max())
        mean_weight = 1.0 if weights is None else float(weights.mean()) / weight_unit
        return cls(whitening, origin, _power_of_two(typical), weight_unit, mean_weight)


class Programme:
    """Rows (zᵢ, yᵢ, wᵢ) with z whitened on demand, and y and w scaled by powers of two.

    `reach` holds ‖zᵢ‖, which bounds how far a unit step moves each row's residual. `residuals`
    belongs to the latest `sweep`. Rows of a larger table come with its `units`, and with their
    `numbers` in it, which break ties and decide draws.
    """

    def __init__(
        self,
        X: Floats,
        y: Floats,
        weights: Floats | None,
        quantile: float,
        centre: Floats | None,
        units: Units | None = None,
        numbers: Indices | None = None,
    ) -> None:
        units = units or Units.of(whiten(X, centre), y, weights, centre is not None)
        whitening, self._numbers = units.whitening, numbers
        self.X, self.q, self.kept = X, float(quantile), whitening.kept
        self.n, self.k = len(X), whitening.transform.shape[1]
        self.blocks = spans(self.n, max(_BLOCK_CELLS // (1 + X.shape[1]), 1024))
        self.probe = scans.scattered(self.n, _PROBE_ROWS)

        self.transform, self._origin = whitening.transform, whitening.origin
        self._unsubtracted = np.zeros(X.shape[1])
        if centre is not None and whitening.origin is None:
            self._unsubtracted = centre
        self.noise = EPS * whitening.gain  # The rounding error of zᵢ, relative to its length.

        self._y_origin, self.y_unit = units.y_origin, units.y_unit
        self.y = y - self._y_origin
        self.y /= self.y_unit
        self.residuals = np.empty(self.n)

        self.reach = np.empty(self.n, np.float32)
        parallel_map(self._measure_reach, self.blocks)

        self._weights = weights
        self._weight_unit, self.mean_weight = units.weight_unit, units.mean_weight
        self.emphasis = np.empty(0 if weights is None else self.n, np.float32)
        if weights is None:
            mass = float(self.reach.sum())
        else:
            mass = 0.0
            for rows in self.blocks:
                w = self.weights(rows)
                self.emphasis[rows] = np.maximum(w / self.mean_weight, 1.0)
                mass += float(w @ self.reach[rows])
        self.pull_error = self.noise * mass  # Σ wᵢ‖zᵢ‖ bounds the pull, so scales its rounding.

    def numbers(self, rows: Indices) -> Indices:
        return rows if self._numbers is None else self._numbers[rows]

    def inputs(self, rows: slice | Indices) -> Floats:
        """The rows of X that `theta[1:]` multiplies."""
        return self.X[rows] if self._origin is None else self.X[rows] - self._origin

    def whitened(self, rows: slice | Indices) -> Floats:
        """The rows zᵢ, in Fortran order."""
        columns = self.transform[1:].T @ self.inputs(rows).T
        columns += self.transform[0][:, None]
        return columns.T

    def weights(self, rows: slice | Indices) -> Floats:
        if self._weights is None:
            return np.ones(len(self.y[rows]))
        return self._weights[rows] / self._weight_unit

    def sweep(self, plane: Plane) -> Sweep:
        """Find every row's residual and side."""
        sums = np.sum(parallel_map(lambda rows: self._sweep(plane, rows), self.blocks), axis=0)
        return Sweep(sums[1:] @ self.transform, float(sums[0]))

    def in_user_units(self, plane: Plane, sweep: Sweep) -> tuple[float, Floats, float]:
        """The level at the centre, the coefficients and the objective."""
        theta = plane.theta * self.y_unit
        level = float(theta[0] + self._unsubtracted @ theta[1:]) + self._y_origin
        return level, theta[1:], sweep.objective * self.y_unit * self._weight_unit

    def _measure_reach(self, rows: slice) -> None:
        scans.row_norms(self.inputs(rows) @ self.transform[1:], self.transform[0], self.reach[rows])

    def _sweep(self, plane: Plane, rows: slice) -> Floats:
        """The block's objective, then its Σ wᵢ ψᵢ (1, xᵢ)."""
        block, r = self.inputs(rows), self.residuals[rows]
        psi = np.empty(len(r))
        np.matmul(block, plane.theta[1:], out=r)
        ties = scans.score_rows(
            r, self.y[rows], plane.theta[0], self.reach[rows], plane.tolerance, self.q, psi
        )
        if ties:
            tied = np.flatnonzero(r == 0)
            if plane.sides is None:
                sides = scans.tie_breakers(self.numbers(tied + rows.start)) - plane.tilt[0]
                sides -= block[tied] @ plane.tilt[1:]
            else:
                sides = np.sign(plane.sides[rows][tied])
            psi[tied] = self.q - (sides < 0)
        if self._weights is not None:
            psi *= self.weights(rows)
        sums = np.empty(2 + block.shape[1])
        sums[0], sums[1], sums[2:] = psi @ r, psi.sum(), psi @ block
        if ties:
            r[tied] = np.copysign(abs(sides) + EPS, sides) * scans.INFINITESIMAL
        return sums


def scores(r: Floats, q: float) -> Floats:
    """ψᵢ = q − [rᵢ < 0], and 0 for the rows that hold the plane, whose residual is exactly 0."""
    return q * (r > 0) + (q - 1) * (r < 0)


def middle(values: Floats, share: float = 0.5) -> float:
    """The element with this share of the values below it."""
    rank = min(int(share * len(values)), len(values) - 1)
    return float(np.partition(values, rank)[rank])


def _power_of_two(size: float) -> float:
    return float(np.ldexp(0.5, np.frexp(size)[1]))

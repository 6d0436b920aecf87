"""The posterior of the curve: exact on thousands of rows, and through centres on more.

Through centres, the curve is a combination of their kernels. That is Bayesian linear regression on
a feature map, so one pass of sums over the rows decides it.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import msgspec
import numpy as np

from leastwise.linalg import triangles
from leastwise.linalg.arrays import EPS, Floats
from leastwise.linalg.batches import Batch, Pass, add_by_name
from leastwise.linalg.threads import parallel_map, serial_blas, spans
from leastwise.solvers.gaussian_process.coordinates import Points
from leastwise.solvers.gaussian_process.covariance import Covariance
from leastwise.solvers.gaussian_process.evidence import USUAL_ROWS, precision_for
from leastwise.solvers.gaussian_process.observations import Noise, Observations

_BLOCK_ROWS = 1024
_QUERY_CELLS = 1 << 19
_FEWEST_CENTRES, _PROBES = 500, 256


class KernelSum(msgspec.Struct, frozen=True, dict=True):
    """level + Σ coefficientⱼ k(x, centreⱼ)."""

    covariance: Covariance
    centres: Floats
    coefficients: Floats
    level: float

    @cached_property
    def points(self) -> Points:
        return self.covariance.coordinates.points(self.centres)

    @serial_blas
    def at(self, X: Floats) -> Floats:
        return self.level + self.by_block(lambda _, kernels: kernels @ self.coefficients, X)

    def by_block(self, function: Callable[[Points, Floats], Floats], X: Floats) -> Floats:
        """A value for each row, from its point and its covariance with the centres."""

        def of_block(part: slice) -> Floats:
            points = self.covariance.coordinates.points(X[part].astype(np.float64, copy=False))
            return function(points, self.covariance.between(points, centres))

        centres, size = self.points, max(_QUERY_CELLS // len(self.centres), 512)
        return np.concatenate([[], *parallel_map(of_block, spans(len(X), size))])


@dataclass(frozen=True)
class Posterior:
    """Its `mean`, in the target's units, and what its spread follows from.

    The centres are the `observed` rows. If they are not all the rows, `precision_root` is the
    factor of the coefficients' precision.
    """

    mean: KernelSum
    noise: Noise
    observed: Observations
    log_evidence: float
    precision_root: Floats | None = None

    @property
    def noise_variance(self) -> float:
        """That of a row of weight 1, in the target's units."""
        return float(self._noise_at(1.0)) * self.observed.unit**2

    def _noise_at(self, weights: Floats | float) -> Floats:
        weights = np.asarray(weights) / self.observed.usual_weight
        return np.where(weights < np.inf, self.noise.variances(weights), 0.0)

    @cached_property
    def _root(self) -> Floats:
        noise = self.noise if self.precision_root is None else None
        return _factored(partial(_among, self.mean.covariance, self.observed, noise))

    @serial_blas
    def deviation(self, X: Floats, weights: Floats | float) -> Floats:
        """The standard deviation of a new target of this weight or, for infinity, of the curve."""

        def variance(points: Points, kernels: Floats) -> Floats:
            found = self.mean.covariance.variances(points)
            if self.precision_root is not None:
                found += _explained(self.precision_root, kernels.copy()).sum(axis=1)
            return np.maximum(found - _explained(root, kernels).sum(axis=1), 0.0)

        root, noise = self._root, self._noise_at(weights)
        return self.observed.unit * np.sqrt(self.mean.by_block(variance, X) + noise)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def exact_posterior(
    covariance: Covariance, noise: Noise, observed: Observations, rough: bool = False
) -> Posterior:
    points = covariance.coordinates.points(observed.X)
    precision = precision_for(covariance, noise, observed, points) if rough else np.float64
    root = _factored(partial(_among, covariance, observed, noise, precision))
    alpha = triangles.solve(root, observed.y)
    evidence = _log_density(alpha @ observed.y, _log_determinant(root), len(observed), observed)
    mean = KernelSum(covariance, observed.X, observed.unit * alpha, observed.level)
    return Posterior(mean, noise, observed, evidence)


def centred_posterior(
    covariance: Covariance, noise: Noise, sample: Observations, most: int, rows: int, run: Pass
) -> Posterior:
    """From a pass over all the `rows`, with at most `most` of the `sample` as centres."""
    centres, prior_determinant = _choose_centres(covariance, noise, sample, most, rows)
    sums = run(partial(_sums, covariance, noise, centres), add_by_name)

    def precision() -> Floats:
        matrix = _among(covariance, centres, None)
        matrix += sums["products"]
        return matrix

    root = _factored(precision)
    solved = triangles.solve(root, sums["targets"])
    determinant = _log_determinant(root) - prior_determinant + sums["log variances"]
    evidence = _log_density(sums["squares"] - solved @ sums["targets"], determinant, rows, sample)
    mean = KernelSum(covariance, centres.X, sample.unit * solved, sample.level)
    return Posterior(mean, noise, centres, evidence, root)


def _choose_centres(
    covariance: Covariance, noise: Noise, sample: Observations, most: int, rows: int
) -> tuple[Observations, float]:
    """The centres, and the log determinant of their covariance.

    Rows that a pilot fit misses are the likelier to be drawn. Their number doubles until the
    variance that they leave unexplained is below the error of estimating so many coefficients.
    """
    probes = covariance.coordinates.points(sample.X[-_PROBES:])
    if len(sample) > most + _PROBES:
        pilot = exact_posterior(covariance, noise, sample.take(slice(USUAL_ROWS)), True).mean
        sample = sample.take(slice(min(len(sample) - _PROBES, 8 * most)))
        missed = np.abs(sample.y - (pilot.at(sample.X) - sample.level) / sample.unit)
        chances = (missed + missed.mean() / 2 + EPS) ** 2
        waits = np.random.default_rng(0).exponential(size=len(sample)) / chances
        sample = sample.take(np.argsort(waits, kind="stable"))
    most, count = min(most, len(sample)), _FEWEST_CENTRES
    while True:
        centres = sample.take(slice(count := most if 1.5 * count > most else count))
        root = _factored(partial(_among, covariance, centres, None))
        kernels = covariance.between(probes, covariance.coordinates.points(centres.X))
        left = covariance.variances(probes) - _explained(root, kernels).sum(axis=1)
        unexplained = float(left.mean())
        if count == most or unexplained < (noise.own + noise.shared) / 2 * count / rows:
            return centres, _log_determinant(root)
        count *= 2


def _sums(covariance: Covariance, noise: Noise, centres: Observations, batch: Batch) -> dict:
    coordinates, count = covariance.coordinates, len(centres)
    points, products, targets = coordinates.points(centres.X), np.zeros((count, count)), 0.0
    variances = noise.variances(batch.rows.row_weights() / centres.usual_weight)
    y = (batch.rows.targets() - centres.level) / centres.unit / np.sqrt(variances)
    for part in spans(len(y), _BLOCK_ROWS):
        kernels = covariance.between(points, coordinates.points(batch.rows.take(part).dense().X))
        kernels /= np.sqrt(variances[part])
        targets += kernels @ y[part]
        triangles.add_products(products, kernels)
    totals = {"squares": y @ y, "log variances": np.log(variances).sum()}
    return {"products": products, "targets": targets, **totals}


def _among(
    covariance: Covariance,
    observed: Observations,
    noise: Noise | None,
    precision: type = np.float64,
) -> np.ndarray:
    matrix = covariance.between(covariance.coordinates.points(observed.X), dtype=precision)
    if noise:
        noise.add_to(matrix, observed)
    return matrix


def _factored(make: Callable[[], np.ndarray]) -> np.ndarray:
    """The factor of a matrix, with the least jitter that rounding demands."""
    for jitter in 0.0, *10.0 ** np.arange(-14, 1, 2):
        matrix = make()
        matrix.flat[:: len(matrix) + 1] += jitter * (matrix.diagonal() + 1.0)
        if triangles.factor(matrix):
            return matrix
    raise FloatingPointError("The covariance of the rows is not finite.")


def _explained(root: Floats, kernels: Floats) -> Floats:
    triangles.whiten(root, kernels)
    return np.square(kernels, out=kernels)


def _log_determinant(root: np.ndarray) -> float:
    return 2 * float(np.log(root.diagonal(), dtype=np.float64).sum())


def _log_density(squares: float, determinant: float, count: int, observed: Observations) -> float:
    return float(
        -(squares + determinant + count * np.log(2 * np.pi)) / 2 - count * np.log(observed.unit)
    )

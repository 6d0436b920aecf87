"""Standard errors, tests and influence for least squares, from one pass over the rows."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import null_space
from scipy.special import fdtrc

from leastwise.linalg.arrays import Floats
from leastwise.linalg.batches import Batch, KeyedSums, add_by_name, merge_all
from leastwise.linalg.moments import target_moments
from leastwise.linalg.threads import parallel_map, spans
from leastwise.solvers.least_squares import CELLS_TOO_FEW_TO_COST, LeastSquaresFit, exact_residuals
from leastwise.training import Training
from leastwise.uncertainty.covariance import (
    Coordinates,
    Covariance,
    ErrorOptions,
    orthonormalise,
    square_root,
)
from leastwise.uncertainty.dependent import dependent_scores, row_scores

# A row with less slack than this is fitted exactly whatever its target.
SMALLEST_SLACK = 1e-10
_BLOCK_CELLS, _MOST_CANCELLED = 1 << 18, 300
_SLACK_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}


@dataclass(frozen=True)
class _Influence:
    """The number, fit, residual, weighted residual and leverage of the `most` influential rows."""

    columns: Floats
    most: int

    def trimmed(self) -> "_Influence":
        *_, weighted, leverage = self.columns
        if len(leverage) <= self.most:
            return self
        cook = weighted**2 * leverage / np.maximum(1 - leverage, SMALLEST_SLACK) ** 2
        return _Influence(self.columns[:, np.sort(np.argsort(-cook)[: self.most])], self.most)

    def __add__(self, other: "_Influence") -> "_Influence":
        return _Influence(np.hstack([self.columns, other.columns]), self.most).trimmed()


class Inference:
    """What the residuals say of a fit. With frequencies, a weight counts as that many rows."""

    def __init__(
        self, training: Training, fit: LeastSquaresFit, options: ErrorOptions, rows: bool = True
    ) -> None:
        """Without `rows`, there is no `influence`."""
        self.training, self.basis = training, orthonormalise(training)
        self.rank = self.basis.coordinates.rank
        self.count = float(training.problem.weight if options.frequencies else len(training))
        # n − k; NaN where nothing is left to estimate the noise from.
        self.freedom = self.count - self.rank if self.count > self.rank else np.nan
        if np.isnan(self.freedom):
            options = ErrorOptions("classical", frequencies=options.frequencies)
        self.options, self.origin = options, float(training.prepared.rows.targets().mean())
        shared = (
            self.basis.coordinates,
            fit,
            options,
            self.origin,
            len(training.prepared.rows) * rows,
        )
        self.sums = training.run(partial(_sums, *shared), add_by_name, options.units)
        self.variance = float(self.sums["squares"]) / self.freedom

    @cached_property
    def covariance(self) -> Covariance:
        if self.options.units:
            scores = self.sums["scores"], self.options, self.count, self.freedom
            return dependent_scores(self.training, self.basis, *scores)
        if self.options.errors == "classical":
            root, text = np.eye(self.rank) * self.variance**0.5, "classical"
        else:  # A row that is fitted exactly says nothing of its noise, so it gets the pooled one.
            kind = self.options.errors if self.options.errors in _SLACK_POWERS else "HC3"
            meat = self.sums["meat"] + self.variance * self.sums["exact"]
            root = square_root(meat * (self.count / self.freedom if kind == "HC1" else 1.0))
            text = f"robust to uneven noise ({kind})"
        return Covariance(self.basis, root, self.freedom, text)

    @cached_property
    def constant(self) -> Floats | None:
        """The coordinates of the unit constant column, if the design spans it."""
        direction = self.sums["ones"] / self.training.problem.weight**0.5
        return direction if direction @ direction > 1 - 1e-11 else None

    def statistics(self, covariance: Covariance | None = None) -> dict[str, float]:
        """The F test takes this covariance, or else its own."""
        covariance = covariance or self.covariance
        target, centred = self.sums["target"], self.constant is not None
        total = float((target.scatter if centred else target.about(target.mean.zeroed()))[0, 0])
        unexplained = float(self.sums["squares"]) / total if total else np.nan
        f, tested = self._wald(
            self.sums["fitted"] + (not centred) * self.origin * self.sums["ones"], covariance
        )
        return {
            "n": self.count,
            "rank": self.rank,
            "df_residual": self.count - self.rank,
            "residual_sd": self.variance**0.5,
            "r2": 1 - unexplained,
            "adjusted_r2": 1 - unexplained * (self.count - centred) / self.freedom,
            "f": f,
            "f_p_value": float(fdtrc(tested, covariance.freedom, f)),
        }

    def likelihood(self) -> dict[str, float]:
        """As R gives it, with the noise among the parameters."""
        return normal_likelihood(
            float(self.sums["squares"]), self.count, self.rank + 1, self.sums["log_weights"]
        )

    def influence(self) -> dict[str, Any]:
        numbers, fitted, residuals, weighted, leverage = self.sums["influence"].columns
        slack = np.where(1 - leverage < SMALLEST_SLACK, np.nan, 1 - leverage)
        with np.errstate(divide="ignore", invalid="ignore"):
            scaled = weighted / np.sqrt(self.variance * slack)
            cook = scaled**2 * leverage / (slack * self.rank)
        return {
            "row": numbers.astype(np.intp),
            "fitted": fitted,
            "residual": residuals,
            "standardized_residual": scaled,
            "leverage": leverage,
            "cooks_distance": cook,
        }

    def inflation(self) -> Floats:
        """How many times collinearity multiplies each term's variance; NaN for the intercept."""
        prepared, weight = self.training.prepared, self.training.problem.weight
        mean, spread = (moment[:-1] for moment in self.training.raw_moments)
        size = spread if prepared.intercept else np.hypot(mean, spread)
        if self.constant is not None and not prepared.intercept:
            # A term is measured about its mean only if the other terms make up the constant.
            ones = self.basis.spread(self.constant[:, None] * weight**0.5)
            parts = prepared.raw_coefficients(ones.centre, ones.loadings)[1:, 0]
            size = np.where((np.abs(parts) * size > 1e-6) & (spread > 0), size, spread)
        unit_errors = self.basis.standard_errors(np.eye(self.rank))[1:]
        return np.r_[np.nan, (unit_errors * np.where(size > 0, size, np.nan)) ** 2 * weight]

    def _wald(self, coordinates: Floats, covariance: Covariance) -> tuple[float, int]:
        """The F statistic against a constant fit, and its numerator's degrees of freedom."""
        tested = np.eye(self.rank) if self.constant is None else null_space(self.constant[None])
        count, root = tested.shape[1], covariance.root
        if not count or not np.isfinite(root).all() or np.isnan(covariance.freedom):
            return np.nan, count
        scaled, _, rank, _ = np.linalg.lstsq(tested.T @ root, tested.T @ coordinates, rcond=1e-7)
        return (float(scaled @ scaled) / count if rank == count else np.nan), count


def normal_likelihood(
    squares: float, count: float, parameters: int, log_weights: float
) -> dict[str, float]:
    found = float(log_weights - count * (np.log(2 * np.pi * (squares or np.nan) / count) + 1)) / 2
    penalties = {"aic": 2.0, "bic": float(np.log(count))}
    return {"log_likelihood": found} | {
        name: own * parameters - 2 * found for name, own in penalties.items()
    }


def _sums(
    coordinates: Coordinates,
    fit: LeastSquaresFit,
    options: ErrorOptions,
    origin: float,
    most_rows: int,
    batch: Batch,
) -> dict[str, Any]:
    """By blocks that stay in the cache. What has a value for each row is joined once."""

    def of_block(part: slice) -> dict[str, Any]:
        return _block_sums(coordinates, fit, options, origin, bool(most_rows), batch.within(part))

    size = max(_BLOCK_CELLS // (batch.rows.width + 4), 4 * batch.rows.width)
    sums = merge_all(parallel_map(of_block, spans(len(batch.rows), size)), add_by_name)
    if most_rows:
        sums["influence"] = _Influence(np.hstack(sums["influence"]), most_rows).trimmed()
    if options.units:
        sums["scores"] = KeyedSums(batch.labels, np.vstack(sums["scores"])).reduced()
    return sums


def _residuals(batch: Batch, fit: LeastSquaresFit, compensated: bool) -> Floats:
    """Plain arithmetic keeps 13 digits, unless the residuals are what a cancellation left."""
    rows, line = batch.rows, fit.line
    if not compensated and len(rows) * rows.width > CELLS_TOO_FEW_TO_COST:
        residuals = rows.y - line.predict(rows.X)
        sizes = np.abs(rows.X[:100] - line.centre) @ np.abs(line.coef) + abs(line.level)
        if sizes.mean() < _MOST_CANCELLED * np.median(np.abs(residuals[:100])):
            return residuals
    return exact_residuals(rows, batch.low, fit.centre, fit.solution)[0]


def _block_sums(
    coordinates: Coordinates,
    fit: LeastSquaresFit,
    options: ErrorOptions,
    origin: float,
    each_row: bool,
    batch: Batch,
) -> dict[str, Any]:
    q, y, weights = coordinates(batch), batch.rows.targets(), batch.rows.row_weights()
    residuals = _residuals(batch, fit, coordinates.compensated)
    roots, leverage = np.sqrt(weights), np.einsum("ij,ij->i", q, q)
    weighted = residuals if options.frequencies else roots * residuals
    if options.frequencies:
        leverage /= weights
    sums: dict[str, Any] = {"squares": weights @ residuals**2, "ones": roots @ q}
    sums["log_weights"] = 0.0 if batch.rows.weights is None else np.log(weights).sum()
    if each_row:
        sums["influence"] = [
            np.array([batch.numbers, y - residuals, residuals, weighted, leverage])
        ]
    sums |= {"target": target_moments(y, weights), "fitted": (roots * (y - origin)) @ q}
    if options.units:
        sums["scores"] = [row_scores(q, roots * residuals)]
    elif options.errors != "classical":
        power = _SLACK_POWERS.get(options.errors, 1.0)
        exact = (1 - leverage < SMALLEST_SLACK) & bool(power)
        sums["exact"] = q[exact].T @ q[exact]
        q *= np.where(exact, 0.0, weighted / np.maximum(1 - leverage, SMALLEST_SLACK) ** power)[
            :, None
        ]
        sums["meat"] = q.T @ q
    return sums

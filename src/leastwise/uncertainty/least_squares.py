"""Standard errors, tests and influence for least squares."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from leastwise.features.prepared import Prepared
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.moments import column_moments
from leastwise.solvers.least_squares import LeastSquaresFit, exact_residuals
from leastwise.uncertainty.covariance import (
    Meat,
    Orthonormal,
    clustered_meat,
    independent_meat,
    orthonormalise,
    serial_meat,
)

# A row with less slack than this is fitted exactly whatever its target.
_SMALLEST_SLACK = 1e-10


@dataclass(frozen=True)
class Inference:
    """`copies` is how many observations each row stands for: 1, or its weight as a frequency."""

    basis: Orthonormal
    residuals: Floats
    weights: Floats
    copies: Floats

    @classmethod
    def of(cls, prepared: Prepared, fit: LeastSquaresFit, frequencies: bool) -> "Inference":
        residuals = exact_residuals(prepared.rows, prepared.low_parts, fit.centre, fit.solution)[0]
        weights = prepared.rows.row_weights()
        copies = weights if frequencies else np.ones(len(weights))
        return cls(orthonormalise(prepared), residuals, weights, copies)

    @property
    def rank(self) -> int:
        return self.basis.q.shape[1]

    @property
    def freedom(self) -> float:
        """n − k; NaN where nothing is left to estimate the noise from."""
        left = float(self.copies.sum()) - self.rank
        return left if left > 0 else np.nan

    @property
    def squares(self) -> float:
        return float(self.weights @ self.residuals**2)

    @property
    def variance(self) -> float:
        return self.squares / self.freedom

    def leverage(self) -> Floats:
        """That of one observation of each row."""
        return np.einsum("ij,ij->i", self.basis.q, self.basis.q) / self.copies

    def meat(self, errors: str, groups: Indices | None = None, lags: int | None = None) -> Meat:
        if errors == "classical" or np.isnan(self.freedom):
            return Meat(np.eye(self.rank) * self.variance**0.5, self.freedom, "classical")
        if errors == "robust":
            slack = 1 - self.leverage()
            held_out = self.residuals * np.sqrt(self.weights / self.copies)
            held_out /= np.maximum(slack, _SMALLEST_SLACK)
            # Such a row's residual says nothing of its noise, so it gets the pooled one.
            held_out[slack < _SMALLEST_SLACK] = self.variance**0.5
            scores = self.basis.q * held_out[:, None]
            return independent_meat(scores, self.freedom, "robust to uneven noise (HC3)")
        scores = self.basis.q * (np.sqrt(self.weights) * self.residuals)[:, None]
        if errors == "cluster":
            return clustered_meat(scores, groups, float(self.copies.sum()), self.freedom)
        return serial_meat(scores, lags, self.freedom)

    def statistics(self, meat: Meat) -> dict[str, float]:
        targets = self.basis.problem.rows.targets()
        centred = self.basis.constant() is not None
        if centred:
            targets = targets - targets[self.weights.argmax()]
            targets -= np.average(targets, weights=self.weights)
        total, count = float(self.weights @ targets**2), float(self.copies.sum())
        unexplained = self.squares / total if total else np.nan
        f, tested = self.basis.wald((np.sqrt(self.weights) * targets) @ self.basis.q, meat.root)
        return {
            "n": count,
            "rank": self.rank,
            "df_residual": count - self.rank,
            "residual_sd": self.variance**0.5,
            "r2": 1 - unexplained,
            "adjusted_r2": 1 - unexplained * (count - centred) / self.freedom,
            "f": f,
            "f_p_value": float(fdtrc(tested, meat.freedom, f)),
        }

    def influence(self) -> dict[str, Floats]:
        leverage = self.leverage()
        slack = np.where(1 - leverage < _SMALLEST_SLACK, np.nan, 1 - leverage)
        with np.errstate(divide="ignore", invalid="ignore"):
            scaled = self.residuals * np.sqrt(self.weights / self.copies / (self.variance * slack))
            cook = scaled**2 * leverage / (slack * self.rank)
        return {
            "residual": self.residuals,
            "standardized_residual": scaled,
            "leverage": leverage,
            "cooks_distance": cook,
        }

    def inflation(self) -> Floats:
        """How many times collinearity multiplies each term's variance; NaN for the intercept."""
        prepared, constant = self.basis.prepared, self.basis.constant()
        mean, spread = (moment[:-1] for moment in column_moments(prepared.raw_rows()))
        size = spread if prepared.intercept else np.hypot(mean, spread)
        if constant is not None and not prepared.intercept:
            # A term is measured about its mean only if the other terms make up the constant.
            ones = self.basis.spread(constant[:, None] * self.basis.problem.weight**0.5)
            parts = prepared.raw_coefficients(ones.centre, ones.loadings)[1:, 0]
            size = np.where((np.abs(parts) * size > 1e-6) & (spread > 0), size, spread)
        unit_errors = self.basis.standard_errors(np.eye(self.rank))[1:]
        inflation = (
            unit_errors * np.where(size > 0, size, np.nan)
        ) ** 2 * self.basis.problem.weight
        return np.r_[np.nan, inflation]

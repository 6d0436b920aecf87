"""Huber's robust regression."""

from dataclasses import dataclass
from typing import Any

from leastwise.estimators.unpenalised import UnpenalisedRegressor
from leastwise.inputs import positive_number
from leastwise.methods.huber import METHOD, THRESHOLD, ScaledFit
from leastwise.training import Training


@dataclass(eq=False, repr=False)
class HuberRegression(UnpenalisedRegressor):
    """Minimises Σ wᵢ ρ(rᵢ), where ρ(r) is r²/2 up to kσ and grows as kσ|r| beyond.

    The scale σ is the weighted median of |rᵢ| over 0.6745, at the fit itself.

    Parameters
    ----------
    threshold : float
        k. The default keeps 95% of least squares' efficiency where the noise is normal.
    features, fit_intercept, standardize, cv
        As for `LeastSquares`.

    Attributes
    ----------
    coef_, intercept_, scale_
        θ, b and σ.
    rank_, dependent_columns_
        As for `LeastSquares`.
    """

    _method = METHOD
    _interval_methods = {"observation": ("conformal",), "mean": ("robust", "classical")}  # noqa: RUF012

    threshold: float = THRESHOLD

    def _settings(self, training: Training) -> dict[str, Any]:
        return {"threshold": positive_number("threshold", self.threshold)}

    def _expose(self, training: Training, fit: ScaledFit) -> None:
        super()._expose(training, fit)
        self.scale_ = fit.scale

"""Bayesian linear regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.posterior import PosteriorRegressor
from leastwise.features.prepared import raw_coefficients
from leastwise.inputs import read_candidates
from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import serial_blas
from leastwise.methods.bayesian import METHOD, PosteriorFit
from leastwise.training import Training
from leastwise.uncertainty.conformal import check_level
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.summary import Summary


@dataclass(eq=False, repr=False)
class BayesianRegression(PosteriorRegressor):
    """The posterior for θ ~ N(0, αI) and y ~ N(b + φ(x)ᵀθ, σ²), with a flat prior on b.

    Parameters
    ----------
    prior_variance, noise_variance : float, sequence or None
        α and σ², or candidates for them. The marginal likelihood chooses whatever is open.
    features : feature map, transformer, function or None
        φ.
    fit_intercept : bool
        Whether to fit b.
    standardize : bool
        Whether the prior acts on columns scaled by their standard deviation.
    cv : int, splitter, list of splits or None
        The folds that calibrate conformal intervals.

    Attributes
    ----------
    coef_, intercept_, coef_covariance_
        The posterior means, and the covariance of θ.
    prior_variance_, noise_variance_, log_evidence_
        α, σ² and the log marginal likelihood.
    candidates_, log_evidences_
        Each (α, σ²) tried, with one axis for each sequence given.
    boundary_
        "prior" or "noise" if the evidence rises as that variance goes to 0; else None.
    """

    _method = METHOD

    prior_variance: Any = None
    noise_variance: Any = None

    @property
    def coef_covariance_(self) -> Floats:
        self._check_fitted()
        basis, posterior = self.curve_.basis, self._posterior
        root = raw_coefficients(basis, self._has_intercept, posterior.centre, posterior.root())[1:]
        return root @ root.T

    def summary(self, errors: str | None = None, *, level: float = 0.95) -> Summary:
        """Posterior means and standard deviations, with credible intervals at `level`."""
        check_level(level)
        if errors is not None and ErrorOptions(self._choose_errors(errors)).units:
            raise InputError(
                f"A posterior takes the rows to be independent, so it has no errors={errors!r}. "
                "Use LeastSquares or QuantileRegression for those."
            )
        self._check_fitted()
        return self._summary(ErrorOptions(self._usual_errors, level))

    def _settings(self, training: Training) -> dict[str, Any]:
        names, problem = METHOD.hyperparameters, training.problem
        settings = {name: read_candidates(name, getattr(self, name), zero=False) for name in names}
        if len(training) > 1 and problem.weight <= problem.intercept * (1 + 1e-9):
            raise InputError(
                f"The weights sum to {problem.weight:g}, which counts as at most one observation. "
                "Scale them to a mean of 1."
            )
        return settings

    def _expose(self, training: Training, fit: PosteriorFit) -> None:
        super()._expose(training, fit)
        solved, best, problem = fit.solved, fit.solved.best, training.problem
        self.penalty_, self.boundary_ = best.penalty, best.edge
        self.log_evidence_ = best.log_evidence
        self.effective_parameters_ = solved.effective_parameters + problem.intercept
        shape = [*np.shape(self.prior_variance), *np.shape(self.noise_variance)] or [1]
        self.candidates_ = np.reshape([(c.prior, c.noise) for c in solved.candidates], (*shape, 2))
        self.log_evidences_ = np.reshape([c.log_evidence for c in solved.candidates], shape)
        self._noise = best.noise
        self._posterior, self._has_intercept = solved.spread(problem), problem.intercept

    @serial_blas
    def _deviation(self, X: Floats, weights: Floats | float) -> Floats:
        variance = self._posterior.variance(self.curve_.basis.expand(X.astype(float, copy=False)))
        return np.sqrt(variance + self._noise / weights)

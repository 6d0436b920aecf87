"""Bayesian linear regression."""

import warnings
from typing import Any

import numpy as np
from scipy.special import ndtri

from leastwise.errors import BoundaryWarning, InputError
from leastwise.estimators.base import Regressor, read_candidates
from leastwise.estimators.curve import Linear
from leastwise.estimators.terms import effect_table, term_table
from leastwise.estimators.training import Recipe, Training
from leastwise.features.prepared import Prepared, raw_coefficients
from leastwise.inputs import caller_level, input_names
from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import serial_blas
from leastwise.solvers.bayesian import solve_bayesian
from leastwise.solvers.ridge import ridge_path
from leastwise.uncertainty.conformal import check_level
from leastwise.uncertainty.reach import shrinkage_of
from leastwise.uncertainty.summary import Summary

_EDGES = {
    "prior": "The evidence is highest as the prior variance goes to 0: the inputs explain nothing, "
    "and the fit is flat. `prior_variance_` is the edge of its range.",
    "noise": "The evidence is highest as the noise variance goes to 0: the fit passes through "
    "every row. `noise_variance_` is the edge of its range; set it if you know the noise.",
}


class BayesianRegression(Regressor):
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

    _interval_methods = {  # noqa: RUF012
        "observation": ("conformal", "posterior"),
        "mean": ("posterior",),
    }

    def __init__(
        self,
        prior_variance: Any = None,
        noise_variance: Any = None,
        *,
        features: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        cv: Any = None,
    ) -> None:
        self.prior_variance = prior_variance
        self.noise_variance = noise_variance
        self.features = features
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv

    def predict(self, X: Any, return_std: bool = False, *, noise: bool = True) -> Any:
        """The predictive mean and, on request, standard deviation, with or without the noise."""
        X = self._queries(X)
        mean = self.curve_.predict(X)
        return (mean, self._deviation(X, noise)) if return_std else mean

    @property
    def coef_covariance_(self) -> Floats:
        self._check_fitted()
        root = self._raw_root()[1:]
        return root @ root.T

    def summary(self, errors: str | None = None, *, level: float = 0.95) -> Summary:
        """Posterior means and standard deviations, with credible intervals at `level`."""
        check_level(level)
        self._choose_errors(errors, None, None)
        return self._once(("summary", level), lambda training: self._describe(training, level))

    def _fit(self, training: Training, prepared: Prepared) -> tuple[Linear, Recipe]:
        priors = read_candidates("prior_variance", self.prior_variance, zero=False)
        noises = read_candidates("noise_variance", self.noise_variance, zero=False)
        problem = prepared.problem()
        if len(problem.rows) > 1 and problem.weight <= problem.intercept * (1 + 1e-9):
            raise InputError(
                f"The weights sum to {problem.weight:g}, which counts as at most one observation. "
                "Scale them to a mean of 1."
            )
        fit = solve_bayesian(
            problem, *([None] if v is None else v.ravel().tolist() for v in (priors, noises))
        )
        best = fit.best
        self.prior_variance_, self.noise_variance_ = best.prior, best.noise
        self.penalty_, self.log_evidence_, self.boundary_ = (
            best.penalty,
            best.log_evidence,
            best.edge,
        )
        self.effective_parameters_ = fit.effective_parameters + problem.intercept
        shape = [len(v) for v in (priors, noises) if v is not None and v.ndim] or [1]
        self.candidates_ = np.reshape([(c.prior, c.noise) for c in fit.candidates], (*shape, 2))
        self.log_evidences_ = np.reshape([c.log_evidence for c in fit.candidates], shape)
        self._posterior, self._has_intercept = fit.spread(problem), problem.intercept
        if best.edge:
            warnings.warn(_EDGES[best.edge], BoundaryWarning, stacklevel=caller_level())
        recipe = Recipe.at_penalty(ridge_path, best.penalty, shrinkage_of(problem, best.penalty))
        return self._expose(prepared, problem.line(fit.coef)), recipe

    @serial_blas
    def _deviation(self, X: Floats, noise: bool) -> Floats:
        variance = self._posterior.variance(self.curve_.basis.expand(X.astype(float, copy=False)))
        return np.sqrt(variance + self.noise_variance_ * noise)

    def _margin(self, X: Floats, level: float, method: str, of: str) -> Floats:
        return ndtri((1 + level) / 2) * self._deviation(X, of == "observation")

    def _raw_root(self) -> Floats:
        posterior = self._posterior
        return raw_coefficients(
            self.curve_.basis, self._has_intercept, posterior.centre, posterior.root()
        )

    def _describe(self, training: Training, level: float) -> Summary:
        prepared, inputs = training.prepare(), input_names(self)
        estimates = np.r_[self.intercept_, self.coef_]
        if training.design.features is None:  # On wide data the whole root would be too large.
            deviations = np.sqrt(self._posterior.coefficient_variances())
        else:
            deviations = np.linalg.norm(self._raw_root(), axis=1)
        margin = ndtri((1 + level) / 2) * deviations
        table = term_table(
            prepared,
            inputs,
            estimates,
            std_error=deviations,
            lower=estimates - margin,
            upper=estimates + margin,
        )
        return Summary(
            f"Bayesian regression. `std_error` is the posterior standard deviation; "
            f"credible intervals are {100 * level:g}%.",
            table,
            effect_table(prepared, inputs, self.curve_, table),
            {
                "n": len(prepared.rows),
                "prior_variance": self.prior_variance_,
                "noise_variance": self.noise_variance_,
                "log_evidence": self.log_evidence_,
                "effective_parameters": self.effective_parameters_,
            },
            (_EDGES[self.boundary_],) if self.boundary_ else (),
        )

"""Bayesian linear regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from leastwise.errors import BoundaryWarning
from leastwise.features.basis import Identity
from leastwise.methods.base import Fit, Method
from leastwise.methods.curve import Linear
from leastwise.methods.terms import term_table
from leastwise.notes import Note
from leastwise.solvers.bayesian import BayesianFit, solve_bayesian
from leastwise.training import Training
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.leverage import shrinkage_of
from leastwise.uncertainty.summary import Summary

_EDGES = {
    "prior": "The evidence is highest as the prior variance goes to 0: the inputs explain nothing, "
    "and the fit is flat. `prior_variance_` is the edge of its range.",
    "noise": "The evidence is highest as the noise variance goes to 0: the fit passes through "
    "every row. `noise_variance_` is the edge of its range; set it if you know the noise.",
}
_INDEPENDENT = (
    "The posterior takes the rows to be independent. Where those of a group or a series share "
    "their errors, these intervals are too narrow; least squares allows for that."
)


@dataclass(frozen=True, kw_only=True)
class PosteriorFit(Fit):
    """The posterior mean, and the solver's result, from which its spread follows."""

    solved: BayesianFit


class BayesianMethod(Method):
    """The posterior under a normal prior, at the variances with the most evidence."""

    name, label = "bayesian", "Bayesian regression"
    estimator = "leastwise.estimators.bayesian:BayesianRegression"
    hyperparameters, inference = ("prior_variance", "noise_variance"), "posterior"

    def fit(self, training: Training, **settings: Any) -> PosteriorFit:
        given = (np.ravel(settings.get(name, [None])).tolist() for name in self.hyperparameters)
        problem = training.problem
        solved = solve_bayesian(problem, *given)
        best = solved.best
        return PosteriorFit(
            curve=Linear(training.prepared.basis, problem.line(solved.coef)),
            settings={"prior_variance": best.prior, "noise_variance": best.noise},
            cautions={BoundaryWarning: Note(_EDGES[best.edge])} if best.edge else {},
            shrinkage=shrinkage_of(problem, best.penalty),
            solved=solved,
        )

    def summary(self, training: Training, fit: PosteriorFit, options: ErrorOptions) -> Summary:
        prepared, estimates = training.prepared, fit.estimates(training)
        posterior = fit.solved.spread(training.problem)
        if isinstance(prepared.basis, Identity):  # On wide data the whole root would be too large.
            deviations = np.sqrt(posterior.coefficient_variances())
        else:
            root = prepared.raw_coefficients(posterior.centre, posterior.root())
            deviations = np.linalg.norm(root, axis=1)
        margin = ndtri((1 + options.level) / 2) * deviations
        ends = {"lower": estimates - margin, "upper": estimates + margin}
        statistics = fit.settings | {
            "log_evidence": fit.solved.best.log_evidence,
            "effective_parameters": fit.solved.effective_parameters + prepared.intercept,
        }
        title = (
            "Bayesian regression. `std_error` is the posterior standard deviation; "
            f"credible intervals are {100 * options.level:g}%."
        )
        table = term_table(training, estimates, std_error=deviations, **ends)
        notes = [_INDEPENDENT] * bool(options.units)
        return self.summarised(training, fit, table, statistics, *notes, title=title)


METHOD = BayesianMethod()

"""Gaussian process regression."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import msgspec
import numpy as np

from leastwise.features.basis import Basis
from leastwise.linalg.arrays import Floats
from leastwise.methods.base import Fit, Method
from leastwise.methods.curve import HOLDS_ROWS, Curve
from leastwise.methods.terms import term_table
from leastwise.solvers.gaussian_process.anatomy import take_apart
from leastwise.solvers.gaussian_process.coordinates import learn_coordinates
from leastwise.solvers.gaussian_process.evidence import USUAL_ROWS, tune
from leastwise.solvers.gaussian_process.observations import Observations, draw_rows
from leastwise.solvers.gaussian_process.posterior import (
    KernelSum,
    Posterior,
    centred_posterior,
    exact_posterior,
)
from leastwise.solvers.gaussian_process.priors import Prior
from leastwise.training import Training
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.summary import Summary, tidy

_SAMPLE_ROWS = 50_000  # Centres and knots are taken from so many at most.
_SHARES = (
    "`importance` is the share of the fit's variance that involves an input; with interactions, "
    "these add up to more than 1. `estimate` is the nearest straight line to the fit. The curve "
    "can change its shape within about a `length_scale`."
)
_CENTRES = "It is a sum over {:,} centres, whose coefficients were learned from all the rows."


@dataclass(frozen=True)
class Effort:
    """How many distinct rows a fit tunes on, and takes exactly; and the range of its centres.

    Within that range, the pass over the rows takes at most `multiply_adds`.
    """

    tuning_rows: int
    exact_rows: int
    centres: tuple[int, int]
    multiply_adds: float

    def most_centres(self, rows: int) -> int:
        return int(np.clip((2 * self.multiply_adds / rows) ** 0.5, *self.centres))


FULL = Effort(2 * USUAL_ROWS, 8000, (3000, 6000), 3e11)
ROUGH = Effort(USUAL_ROWS, 6500, (1500, 3000), 3.5e10)  # For a fit that only predicts a fold.


class Kernel(Curve, msgspec.Struct, frozen=True, tag="kernel"):
    """A sum of kernels around centres, in the terms of a basis."""

    reveals: ClassVar[str] = HOLDS_ROWS

    basis: Basis
    kernels: KernelSum

    def predict(self, X: Floats) -> Floats:
        return self.kernels.at(self.basis.expand(X))

    def at_terms(self, terms: Floats) -> Floats:
        return self.kernels.at(terms)

    def cost(self) -> float:
        return len(self.kernels.centres) * (1 + len(self.kernels.covariance.coordinates) / 8) / 2


@dataclass(frozen=True, kw_only=True)
class KernelFit(Fit):
    """The posterior mean, and the posterior."""

    posterior: Posterior


class GaussianProcessMethod(Method):
    """The posterior under a kernel whose hyperparameters have the most evidence."""

    name, label = "gaussian-process", "a Gaussian process"
    estimator = "leastwise.estimators.gaussian_process:GaussianProcess"
    nonparametric, warps, most_inputs = True, True, 80

    def fit(self, training: Training, learned: Any = None, **settings: Any) -> KernelFit:
        prepared, effort = training.prepared, ROUGH if training.rough else FULL
        sample = draw_rows(len(prepared.rows), _SAMPLE_ROWS)
        groups = None if training.groups is None else training.groups[sample]
        observed = Observations.of(prepared.rows.take(sample), groups, prepared.intercept)
        if learned is None:
            options = prepared.intercept, prepared.standardize
            coordinates = learn_coordinates(observed.X, training.categories, *options)
            prior = Prior.of(coordinates, prepared.intercept, len(observed))
            learned = tune(prior, observed, effort.tuning_rows)
        covariance, noise = learned
        if len(sample) == len(training) and len(observed) <= effort.exact_rows:
            posterior = exact_posterior(covariance, noise, observed, training.rough)
        else:
            sizes = effort.most_centres(len(training)), len(training)
            posterior = centred_posterior(covariance, noise, observed, *sizes, training.run)
        curve = Kernel(prepared.basis, posterior.mean)
        return KernelFit(curve=curve, learned=learned, shrinkage=1.0, posterior=posterior)

    def summary(self, training: Training, fit: KernelFit, options: ErrorOptions) -> Summary:
        posterior, prepared = fit.posterior, training.prepared
        rows, mean = (
            prepared.rows.take(draw_rows(len(prepared.rows), _SAMPLE_ROWS)).dense(),
            posterior.mean,
        )
        anatomy = take_apart(mean, rows)
        line = np.r_[anatomy.intercept, anatomy.slopes][:, None]
        estimates = prepared.raw_coefficients(np.zeros(rows.width), line)[:, 0]
        columns = {"importance": anatomy.importance, "length_scale": length_scales(mean)}
        at_hand = Training(training.design, prepared, names=training.names)
        table = term_table(at_hand, estimates, **{k: np.r_[np.nan, v] for k, v in columns.items()})
        statistics = {
            "log_evidence": posterior.log_evidence,
            "noise_variance": posterior.noise_variance,
            "linear_share": anatomy.linear,
            "additive_share": anatomy.additive,
            "interaction_share": anatomy.interaction,
        }
        notes = [_CENTRES.format(len(mean.centres))] * (posterior.precision_root is not None)
        found = self.summarised(
            training, fit, table, statistics, _SHARES, *notes, title="Gaussian process."
        )
        if prepared.rows is not prepared.inputs:
            return found
        # A curve can matter much and have no slope.
        sizes = np.sqrt(anatomy.importance) * anatomy.spread / posterior.observed.unit
        effects = tidy(
            input=training.input_names, standardized_effect=np.copysign(sizes, anatomy.slopes)
        )
        return replace(found, effects=effects[np.argsort(-sizes, kind="stable")])


def length_scales(mean: KernelSum) -> Floats:
    """For each column, how far it must go, on average, to add 1 to the Matérn distance."""
    lengths, covariance = np.full(mean.centres.shape[1], np.inf), mean.covariance
    for scale in covariance.coordinates.numbers:
        lengths[scale.column] = np.ptp(scale.knots) / scale.warped[-1]
    for columns, apart in zip(covariance.coordinates.categories, covariance.apart, strict=True):
        lengths[list(columns)] = 1 / apart
    return lengths


METHOD = GaussianProcessMethod()

"""The marginal likelihood of Bayesian regression over its two variances."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.estimators.bayesian import BayesianRegression
from leastwise.experiments.arguments import Data, read_data, read_numbers
from leastwise.experiments.models import configured, final_key, final_step, fitted, named_models
from leastwise.experiments.result import Experiment, experiment, least
from leastwise.linalg.arrays import Floats

_FALL = 30.0  # A default axis ends where the log evidence is this far below its peak,
_FLAT_REACH = np.log(1e3)  # or this far out, in log variance, where it never falls so far.
_STEPS = 20


@experiment
def evidence_surface(
    estimators: Any,
    X: Any,
    y: Any,
    *,
    prior_variances: Any = None,
    noise_variances: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
) -> Experiment:
    """log p(y | X, α, σ²) on a grid, for each `BayesianRegression` or pipeline that ends in one.

    The default grid passes through the peak and reaches well down its sides. No rows are held out.
    """
    models = named_models(estimators, seed)
    data = read_data(X, y, sample_weight).counted()
    priors = _read_axis("prior_variances", prior_variances)
    noises = _read_axis("noise_variances", noise_variances)
    for name, model in models.items():
        if not isinstance(final_step(model), BayesianRegression):
            raise InputError(
                f"{name} has no marginal likelihood over α and σ². Give "
                "leastwise.BayesianRegression, or use tuning_curves for this method."
            )
    tables = [_surface(name, model, data, priors, noises) for name, model in models.items()]
    return Experiment(pl.concat(tables))


def _read_axis(name: str, values: Any) -> Any:
    wanted = "positive numbers", lambda value: 0 < value < np.inf
    return None if values is None else sorted(read_numbers(name, values, *wanted))


def _surface(name: str, model: Any, data: Data, priors: Any, noises: Any) -> pl.DataFrame:
    def fit(prior: Any, noise: Any) -> BayesianRegression:
        keys = final_key(model, "prior_variance"), final_key(model, "noise_variance")
        variant = configured(model, dict(zip(keys, (prior, noise), strict=True)))
        return final_step(fitted(variant, data))

    peak = fit(priors, noises)
    if priors is None:
        priors = _axis(partial(fit, noise=peak.noise_variance_), peak.prior_variance_, peak)
    if noises is None:
        noises = _axis(partial(fit, peak.prior_variance_), peak.noise_variance_, peak)
    surface = fit(priors, noises)
    pairs, evidence = surface.candidates_.reshape(-1, 2), surface.log_evidences_.ravel()
    columns = {"prior_variance": pairs[:, 0], "noise_variance": pairs[:, 1]}
    return pl.DataFrame(
        {"method": name, **columns, "log_evidence": evidence, "best": least(list(-evidence))}
    )


def _axis(
    fit: Callable[[Floats], BayesianRegression], centre: float, peak: BayesianRegression
) -> Floats:
    distances = np.geomspace(1e-3, 80, 120)
    sides = []
    for sign in (-1, 1):
        fallen = fit(centre * np.exp(sign * distances)).log_evidences_ < peak.log_evidence_ - _FALL
        reach = distances[fallen.argmax()] if fallen.any() else _FLAT_REACH
        sides.append(np.linspace(0, sign * reach, _STEPS + 1))
    return centre * np.exp(np.unique(sides))

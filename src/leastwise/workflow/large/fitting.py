"""The winner of the search, fitted on every row of a large table."""

import warnings
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as amend

from leastwise.errors import AccuracyWarning
from leastwise.estimators.curve import Linear
from leastwise.features.design import Design
from leastwise.features.prepared import Prepared
from leastwise.linalg.batches import Batch, Parts
from leastwise.linalg.line import Line
from leastwise.linalg.problem import Problem
from leastwise.linalg.rank import factorise, minimum_norm
from leastwise.solvers.bayesian import solve_bayesian
from leastwise.solvers.least_squares import solve_least_squares
from leastwise.solvers.quantile.batched import solve_quantile_in_batches
from leastwise.solvers.quantile.whitening import whitening_of
from leastwise.tuning.held_out import Fold
from leastwise.uncertainty.reach import Reach, fit_reach
from leastwise.workflow.contest import Field
from leastwise.workflow.encoded import REACH_SHRINKAGE, Encoded, fit_predictor, needs_factor
from leastwise.workflow.large.folds import Parting, cluster_parting, fold_parting
from leastwise.workflow.large.summary import BatchedFit, Errors, posterior_errors, sandwich_errors
from leastwise.workflow.large.training import Large, Recipe
from leastwise.workflow.methods import Family, Settings
from leastwise.workflow.options import Options
from leastwise.workflow.predictor import Predictor
from leastwise.workflow.schemes import Scheme
from leastwise.workflow.winner import PATHS, Winner, rescaled, retunes, tune_penalty

# Each batch in flight holds a matrix of moments for every part.
_MOST_CELLS_OF_MOMENTS = 1 << 24
_STAGE = "Fitting the winner on all rows"


def fit_large(
    data: Large, family: Family, settings: Settings, scheme: Scheme, field: Field, options: Options
) -> Winner:
    encoded, method = data.encoded(family.log), family.method
    if method in ("mean", "local"):
        predictor, estimator = fit_predictor(
            encoded, family, settings, options.metric, field.local_rows
        )
        if isinstance(curve := predictor.curve, Linear):
            curve = amend(curve, line=amend(curve.line, level=data.mean))
        return Winner(
            amend(predictor, curve=curve, reach=_reach(encoded, data)), estimator, settings
        )

    view, features = encoded.survey.design(family.features, local=False)
    prepared = Design(features, penalised=method in (*PATHS, "bayesian")).prepare(
        encoded.rows(view)
    )
    parting = Parting()
    if retunes(family, options):
        affordable = _MOST_CELLS_OF_MOMENTS // (prepared.rows.width + 1) ** 2
        count = max(min(options.folds or 5, affordable), 2)
        parting = fold_parting(data.sample, scheme, count, options.seed)
    shared = data.sample.plan, data.encoder, encoded.guard, view, prepared.basis
    recipe = Recipe(*shared, data.mean_weight, parting)
    parts = Parts(data.passes(recipe, _STAGE))
    problem, errors, folds = parts.problem(prepared.scaling), Errors(), 0

    if method in PATHS:
        splits = parting.splits(parts.sizes)
        if folds := len(splits):

            def fold(number: int) -> Fold:
                train, held = splits[number]
                others = parts.problem(prepared.scaling, train)
                return Fold(others, parts.rows([held]), parts.moments[held])

            penalty = tune_penalty(method, problem, map(fold, range(folds)), scheme.ordered)
            settings = {"penalty": penalty}
        else:
            settings = rescaled(family, settings, options, len(data) / len(data.sample))
        line = problem.line(PATHS[method](problem, np.array([settings["penalty"]]))[0])
    elif method == "bayesian":
        given = ([settings.get(name)] for name in ("prior_variance", "noise_variance"))
        posterior = solve_bayesian(problem, *given)
        line, errors = problem.line(posterior.coef), posterior_errors(prepared, problem, posterior)
    else:
        fit = _fit_robust if method == "robust" else _fit_least_squares
        line = fit(data, recipe, prepared, problem)
        clusters = cluster_parting(data.sample, scheme)
        run = data.passes(replace(recipe, parting=clusters or Parting()), "Finding standard errors")
        errors = sandwich_errors(run, prepared, problem, line, method, clusters)

    curve, factor = Linear(prepared.basis, line), 1.0
    if needs_factor(family, options.metric):
        fitted = curve.predict(prepared.inputs.X[encoded.factor_rows])
        factor = float(encoded.factors(fitted[:, None])[0])
    predictor = Predictor(data.encoder, encoded.guard, view, curve, factor, _reach(encoded, data))
    estimator = BatchedFit.of(method, prepared, problem, curve, settings, errors)
    return Winner(predictor, estimator, settings, folds)


def _fit_least_squares(data: Large, recipe: Recipe, prepared: Prepared, problem: Problem) -> Line:
    fit = solve_least_squares(problem)
    if not fit.converged:
        _doubt("Least squares could not reach full accuracy: the columns are almost dependent.")
    return fit.line


def _fit_robust(data: Large, recipe: Recipe, prepared: Prepared, problem: Problem) -> Line:
    columns = problem
    if data.sample.weights is not None:  # Weights play no part in the whitening.
        columns = Parts(data.passes(replace(recipe, mean_weight=None), _STAGE)).problem(True)
    whitening = whitening_of(columns, factorise(columns), problem.centre)
    sample = Batch(prepared.rows, data.sample.places, np.zeros(len(data.sample), np.intp))
    if data.sample.plan.time:
        order = np.argsort(sample.numbers)
        sample = Batch(sample.rows.take(order), sample.numbers[order], sample.labels)
    run = data.passes(recipe, _STAGE)
    fit = solve_quantile_in_batches(run, len(data), sample, whitening, 0.5, problem.centre)
    if not fit.certified:
        _doubt("Quantile regression could not certify that its answer is optimal.")
    coef = fit.coef
    if len(fit.kept) < len(coef):
        coef = minimum_norm(problem, factorise(problem), coef)
    return Line(problem.centre, float(fit.level + problem.centre_low @ (fit.coef - coef)), coef)


def _reach(encoded: Encoded, data: Large) -> Reach:
    """A row's leverage in the sample, scaled to what it is among all rows."""
    reach = fit_reach(Design().prepare(encoded.survey.rows), REACH_SHRINKAGE)
    share, spread = len(data.sample) / len(data), reach.spread
    outside = spread.outside and amend(spread.outside, variance=spread.outside.variance * share)
    return amend(
        reach, spread=amend(spread, loadings=spread.loadings * share**0.5, outside=outside)
    )


def _doubt(message: str) -> None:
    warnings.warn(f"{message} Drop redundant columns.", AccuracyWarning, stacklevel=3)

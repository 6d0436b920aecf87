"""From a statement and its rows to a fit, by any method."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace as amend

from leastwise.errors import InputError
from leastwise.features.design import Design
from leastwise.formulas.coding import Coder
from leastwise.formulas.layout import Layout
from leastwise.formulas.levels import in_order
from leastwise.inputs import check_fittable
from leastwise.linalg.rank import later_dependent
from leastwise.linalg.rows import Rows
from leastwise.methods.base import Fit
from leastwise.methods.curve import Linear
from leastwise.methods.resampling import bootstrapped
from leastwise.selection.batched import BatchedTraining
from leastwise.selection.schemes import FoldRule
from leastwise.specified.choices import Choices
from leastwise.specified.fitted import Fitted
from leastwise.specified.rows import Complete, Steps, solver_rows
from leastwise.specified.sampling import UNKNOWN, Sampling, cluster_codes, two_way
from leastwise.specified.statement import Statement
from leastwise.text import quote
from leastwise.training import Training
from leastwise.tuning.folds import DEFAULT_FOLDS
from leastwise.uncertainty.covariance import Covariance, ErrorOptions
from leastwise.uncertainty.generalised import likelihood_statistics
from leastwise.uncertainty.least_squares import Inference


def lay_out(statement: Statement, data: Complete, orders: dict[str, list[str]]) -> Layout:
    """`orders` has the levels of the columns that came with an order of their own."""
    levels = {node: in_order(own, orders.get(str(node), [])) for node, own in data.distinct.items()}
    for node, own in levels.items():
        if len(own) < 2:
            raise InputError(
                f"{quote(node)} is {quote(own[0])} in every complete row. Take it out of the "
                "formula."
            )
    return Coder(statement.variables, levels, data.ends, data.sample.frame).layout(
        statement.terms, statement.intercept
    )


def without(layout: Layout, columns: Any) -> Layout:
    return amend(layout, columns=tuple(c for j, c in enumerate(layout.columns) if j not in columns))


def fit_stated(
    statement: Statement, choices: Choices, options: ErrorOptions, data: Complete, layout: Layout
) -> Fitted:
    rows = solver_rows(statement, data.sample, layout.inputs(data.sample.frame))
    check_fittable(rows.y, "The response")
    check_fittable(rows.X[:, : len(layout.numbers)], "The table", list(map(str, layout.numbers)))
    groups, dropped = cluster_codes(statement.clusters, data.sample.frame), list[str]()
    if not layout.columns and not (statement.intercept and choices.is_unbiased):
        raise InputError("The formula has no term to fit. Name an input after its ~.")
    while True:
        if choices.is_unbiased:  # A penalty acts on the terms as they are written.
            layout = layout.centred(
                rows.X[:: len(rows) // 2000 + 1, : len(layout.numbers)].mean(axis=0),
                statement.intercept,
            )
        training = _training(statement, choices, data, layout, rows, next(iter(groups), None))
        if not choices.is_unbiased or not len(later := later_dependent(training.problem)):
            break
        dropped, layout = dropped + [layout.columns[j].name for j in later], without(layout, later)
    fit = choices.method.fit(training, **choices.settings)
    estimates = fit.estimates(training) if isinstance(fit.curve, Linear) else np.empty(0)
    estimates = estimates[:, vars(fit)["central"]] if estimates.ndim > 1 else estimates
    made = partial(
        Fitted,
        statement,
        choices,
        options,
        data,
        layout,
        training,
        fit,
        estimates,
        dropped=tuple(dropped),
    )
    if not choices.is_unbiased:
        return made(
            _posterior(training, fit),
            choices.method.summary(training, fit, ErrorOptions()).statistics,
        )
    found, statistics = _covariance(choices, training, fit, options)
    if len(groups) > 1:
        found = two_way(
            found, training, groups[1], lambda own: _covariance(choices, own, fit, options)[0]
        )
    elif options.errors == "bootstrap":
        found = bootstrapped(choices.method, training, fit, found.basis)
    return made(
        Sampling.of(found),
        statistics(found),
        unit=found.basis.spread(np.eye(found.basis.coordinates.rank)),
    )


def _same(layout: Layout, rows: Rows, raw: bool) -> Layout:
    return layout


def _training(
    statement: Statement, choices: Choices, data: Complete, layout: Layout, rows: Rows, groups: Any
) -> Training:
    design = Design(partial(_same, layout), statement.intercept)
    sets: dict[str, list[int]] = {}
    for j, column in enumerate(layout.columns):
        sets.setdefault(column.term, []).extend([j] * (bool(column.levels) and not column.values))
    categories = [tuple(own) for own in sets.values() if len(own) > 1]
    training = Training(
        design, design.prepare(rows), groups, numbers=data.sample.places, categories=categories
    )
    if data.in_memory:
        return training
    rule = FoldRule() if choices.is_unbiased else FoldRule.shuffling(data.sample, DEFAULT_FOLDS, 0)
    cuts = max(choices.method.chunks // rule.count, 1)
    return BatchedTraining(
        **vars(training), table=data, steps=Steps(statement, layout), rule=rule, cuts=cuts
    )


def _covariance(
    choices: Choices, training: Training, fit: Any, options: ErrorOptions
) -> tuple[Covariance, Callable[[Covariance], dict[str, float]]]:
    """The sandwich, and the figures of the whole fit, given the covariance that is used."""
    method: Any = choices.method
    if choices.name == "least-squares" and not choices.family:
        inference = Inference(training, fit.solved, options, rows=False)
        return (
            inference.covariance,
            lambda used: inference.statistics(used) | inference.likelihood(),
        )
    return method.covariance(training, fit, options)[0], lambda used: _figures(training, fit)


def _figures(training: Training, fit: Any) -> dict[str, float]:
    figures = {"n": len(training), "rank": fit.rank, "df_residual": len(training) - fit.rank}
    if fit.family:
        return figures | likelihood_statistics(training, fit.line, fit.rank)
    return (
        figures
        | fit.settings
        | fit.options
        | ({"scale": fit.scale} if hasattr(fit, "scale") else {})
    )


def _posterior(training: Training, fit: Fit) -> Sampling:
    if not hasattr(solved := vars(fit).get("solved"), "spread"):
        return UNKNOWN
    spread = solved.spread(training.problem)  # type: ignore[union-attr]
    root = training.prepared.raw_coefficients(spread.centre, spread.root())
    return Sampling(
        amend(spread, loadings=spread.root(), outside=None),
        root,
        np.inf,
        "posterior standard deviations",
        tests=False,
    )


def at_quantile(fitted: Fitted, quantile: float) -> Fitted:
    choices = Choices.of("robust", None, None, {"quantile": quantile})
    options = (
        fitted.options
        if fitted.choices.is_unbiased
        else replace(fitted.options, errors=fitted.training.usual_errors)
    )
    return fit_stated(fitted.statement, choices, options, fitted.data, fitted.layout)

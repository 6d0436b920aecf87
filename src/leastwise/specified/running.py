"""From a formula and a table to the fit, and from the fit to the model that is saved."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace as amend

from leastwise.errors import LeastwiseWarning, RankWarning
from leastwise.estimators.intervals import Intervals
from leastwise.formulas.expressions import name
from leastwise.formulas.grammar import parse_formula
from leastwise.io.dataset import one_table
from leastwise.io.keywords import reading_keywords
from leastwise.io.passes import Progress, open_table, silent
from leastwise.io.runners import connect
from leastwise.io.sources import Source
from leastwise.linalg.threads import serial_blas
from leastwise.model.stated import Classical, Conformal, Stated
from leastwise.notes import Note
from leastwise.specified.absorbing import fit_absorbed
from leastwise.specified.choices import SETTINGS, Choices
from leastwise.specified.fitted import Fitted
from leastwise.specified.fitting import fit_stated, lay_out
from leastwise.specified.rows import read_complete
from leastwise.specified.statement import Statement
from leastwise.specified.suspects import suspects

_DEPENDENT = (
    "Dropped {terms:quoted 12}: each is constant, or follows from the terms before "
    "it{effects:if  and the absorbed effects}."
)
_FEWEST_FOR_INTERVALS = 4

Caution = tuple[type[Warning], Note]


def run_regression(
    formula: str,
    source: Source,
    family: Any = None,
    method: Any = "least-squares",
    weights: Any = None,
    offset: Any = None,
    cluster: Any = None,
    errors: Any = None,
    level: float = 0.95,
    lags: Any = None,
    power: Any = None,
    scheduler: Any = None,
    progress: Progress = silent,
    **keywords: Any,
) -> tuple[Fitted, list[Caution]]:
    parse_formula(formula)  # A slip in it should not wait for the table.
    settings = {word: value for word in SETTINGS if (value := keywords.pop(word, None)) is not None}
    choices, reading = Choices.of(method, family, power, settings), reading_keywords(keywords)
    with connect(scheduler, source) as runner, serial_blas:
        opened = open_table(source, runner, progress, **reading)
        head = opened.whole or one_table(opened.head, None, None).table
        statement = Statement.of(formula, head, choices.family, weights, offset, cluster)
        options = choices.errors(statement, errors, lags, level)
        whole = (
            bool(statement.absorbed) or options.errors == "bootstrap" or len(statement.clusters) > 1
        )
        data = read_complete(opened, statement, whole)
        layout = lay_out(statement, data, _level_orders(source, statement))
        fitted = (fit_absorbed if statement.absorbed else fit_stated)(
            statement, choices, options, data, layout
        )
        cautions: list[Caution] = [(LeastwiseWarning, note) for note in suspects(statement, data)]
        opened.progress = silent
    if fitted.dropped:
        cautions.append(
            (RankWarning, Note(_DEPENDENT, terms=fitted.dropped, effects=bool(fitted.effects)))
        )
    figures = fitted.statistics | {"dropped": fitted.data.dropped}
    return replace(fitted, statistics=figures, notes=data.notes + fitted.notes), cautions + list(
        fitted.fit.cautions.items()
    )


def _level_orders(source: Source, statement: Statement) -> dict[str, list[str]]:
    """Those of a frame's categorical columns."""
    found = {}
    for column in map(str, statement.categories):
        if isinstance(source, pl.DataFrame) and isinstance(
            kind := source.schema.get(column), pl.Enum
        ):
            found[column] = kind.categories.to_list()
        elif (
            hasattr(source, "iloc") and column in source.columns and hasattr(source[column], "cat")
        ):
            found[column] = list(map(str, source[column].cat.categories))
    return found


@serial_blas
def stated_model(fitted: Fitted) -> Stated:
    """Least squares and absorbed effects have classical intervals; others are conformal."""
    statement, choices, figures, data = (
        fitted.statement,
        fitted.choices,
        fitted.statistics,
        fitted.data,
    )
    noise: Classical | Conformal | None = None
    if fitted.unit and (fitted.effects or "residual_sd" in figures):
        variance = figures["pearson_dispersion"] if choices.family else figures["residual_sd"] ** 2
        noise = (
            Classical(fitted.unit, variance, figures["df_residual"])
            if np.isfinite(variance)
            else None
        )
    elif data.rows >= _FEWEST_FOR_INTERVALS and fitted.layout.columns:
        found = Intervals.of(choices.method, fitted.training, fitted.fit)
        noise = Conformal(found.leverage, found.calibration)
    plan = amend(
        statement.plan, repeated=(), usual_target=data.sample.mean if choices.family else 0.0
    )
    ranges = {column: data.ends(name(column)) for column in statement.quantities}
    parts = (
        statement.response,
        statement.offset,
        statement.weights,
        fitted.fit.curve,
        fitted.effects,
        noise,
        ranges,
    )
    return Stated(statement.text, choices.name, fitted.fit.settings, data.rows, plan, *parts)

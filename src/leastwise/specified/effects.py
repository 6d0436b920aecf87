"""What each input does to the prediction: its curve, and its average slope or contrasts."""

from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.formulas.expressions import name, undone
from leastwise.formulas.levels import coded, in_order
from leastwise.io.column_types import as_text
from leastwise.io.names import find_name
from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import spans
from leastwise.specified.fitted import Fitted

_POINTS, _BLOCK_CELLS = 101, 1 << 21
_STEP = 2e-5  # Of an input's spread. A central difference then keeps about ten digits.
_MOST_CURVED_ROWS = 2000  # A method without an equation is slow to predict.
_DAY = 86_400e6


def curve_of(
    fitted: Fitted, column: str, at: Any, given: dict[str, Any], level: float
) -> pl.DataFrame:
    """The mean along one input. Others are as `given`, or else at their mean or commonest level."""
    statement, frame = fitted.statement, fitted.data.sample.frame
    settable = [*statement.inputs, *(statement.offset.columns if statement.offset else [])]
    column, *others = (
        find_name(str(own), settable, "effect", "the formula", "input") for own in (column, *given)
    )
    if at is not None:
        values = _as_given(fitted, column, np.ravel(at).tolist())
    elif (levels := _levels(fitted, column)) is not None:
        values = levels
    else:
        values = _like(frame[column], np.linspace(*fitted.data.ends(name(column)), _POINTS))
    usual = {own: _usual(fitted, own) for own in settable}
    usual |= {
        own: _as_given(fitted, own, [value])
        for own, value in zip(others, given.values(), strict=True)
    }
    points = pl.DataFrame(
        {own: value.new_from_index(0, len(values)) for own, value in usual.items()}
        | {column: values}
    )
    X, sampling, family = fitted.layout.inputs(points), fitted.sampling, fitted.choices.family
    if (X[:, len(fitted.layout.numbers) :] < 0).any() or not np.isfinite(X).all():
        raise InputError(
            "The model has no value at some of these points: a level is unknown, or a term is "
            "not finite."
        )
    line = fitted.fit.curve.predict(X) + (
        statement.offset.numbers(points) if statement.offset else 0.0
    )
    terms = fitted.layout.expand(X)
    errors = np.sqrt(sampling.spread.variance(terms)) if sampling.has_errors else line * np.nan
    if separation := vars(fitted.fit).get("separation"):
        errors[separation.moves(terms)] = np.nan
    found = sampling.rows(line, errors, level)

    def back(values: Floats) -> Floats:
        return undone(statement.response)[1](family.mean(values) if family else values)

    rates = (back(line + 1e-4 * errors) - back(line - 1e-4 * errors)) / 2e-4
    plain = not family and undone(statement.response)[0] == statement.response
    ends = {end: back(found[end].to_numpy()) for end in ("lower", "upper")}
    table = pl.DataFrame(
        {"estimate": back(line), "std_error": errors if plain else rates, **ends}
    ).fill_nan(None)
    shown = as_text(values) if column not in statement.quantities else values
    return table.insert_column(
        0, shown.alias(column if column not in table.columns else f"{column}_")
    )


def slopes_of(fitted: Fitted, level: float) -> pl.DataFrame:
    """Over the rows at hand, the mean slope in each number, and each level's gain on the first."""
    data, names, found = fitted.data.sample, [], []
    data = data if len(fitted.estimates) else data.thinned(_MOST_CURVED_ROWS, 0)
    frame, weights = data.frame, data.row_weights() / data.row_weights().sum()
    for column in fitted.statement.inputs:
        levels, statement = _levels(fitted, column), fitted.statement
        if (
            column not in statement.quantities
            and name(column) not in statement.categories
            and (levels is None or levels.dtype.is_numeric())
        ):
            continue  # A number that only sorts the rows into levels has no slope.
        if levels is not None:
            base, *others = (
                _averaged(
                    fitted, frame, levels.new_from_index(k, len(frame)).alias(column), weights
                )
                for k in range(len(levels))
            )
            names += (
                [column]
                if column in fitted.statement.quantities
                else [f"{column}[{own}]" for own in as_text(levels)[1:]]
            )
            found += [own - base for own in others]
            continue
        x = name(column).numbers(frame)
        steps = _STEP * np.clip(np.abs(x), 1e-3 * x.std(), x.std())
        steps = np.maximum(steps, 1e-3) if frame[column].dtype.is_temporal() else steps
        up, down = (_like(frame[column], x + sign * steps) for sign in (1, -1))
        shares = weights / np.subtract(
            *(name(column).numbers(own.to_frame()) for own in (up, down))
        )
        names.append(column)
        found.append(_averaged(fitted, frame, up, shares, down))
    table = np.array(found).reshape(len(names), len(fitted.layout.columns) + 2)
    errors = (
        table[:, 0] * np.nan
        if not fitted.sampling.has_errors
        else np.linalg.norm(table[:, 1:] @ fitted.sampling.spread.loadings, axis=1)
    )
    return fitted.sampling.rows(table[:, 0], errors, level).insert_column(
        0, pl.Series("term", names, pl.String)
    )


def _averaged(
    fitted: Fitted,
    frame: pl.DataFrame,
    values: pl.Series,
    shares: Floats,
    less: pl.Series | None = None,
) -> Floats:
    """Σ share × [the mean, its gradient in the level and the coefficients], with one column set."""
    layout, family, total = (
        fitted.layout,
        fitted.choices.family,
        np.zeros(len(fitted.layout.columns) + 2),
    )
    centre = 0.0 if not fitted.sampling.has_errors else fitted.sampling.spread.centre

    def at(part: slice, own: pl.Series) -> Floats:
        X = layout.inputs(frame[part].with_columns(own[part]))
        if not (fine := np.isfinite(X).all()):
            X = layout.inputs(frame[part])
        line = fitted.fit.curve.predict(X) + (fitted.known(frame[part]) if family else 0.0)
        means = family.mean(line) if family else line
        rates = (
            np.ones(len(X)) if not family else means * (1 - means) if family.is_binomial else means
        )
        return np.column_stack([means, rates, rates[:, None] * (layout.expand(X) - centre)]) * (
            1.0 if fine else np.nan
        )

    for part in spans(len(frame), _BLOCK_CELLS // len(total)):
        total += shares[part] @ (at(part, values) - (0.0 if less is None else at(part, less)))
    return total


def _levels(fitted: Fitted, column: str) -> pl.Series | None:
    """Those of an input that is a category or an indicator, in order; None for a quantity."""
    values = fitted.data.sample.frame[column]
    grouped = next((own for own in fitted.layout.categories if own.source == name(column)), None)
    if column in fitted.statement.quantities and not grouped:
        two = (
            values.dtype.is_numeric()
            and fitted.data.ends(name(column)) == (0, 1)
            and values.n_unique() == 2
        )
        return values.unique().sort() if two else None
    distinct = fitted.data.distinct[name(column)] if grouped else coded(values)[1]
    if not grouped and distinct.dtype.is_numeric() and len(distinct) > _POINTS:
        return None
    order = grouped.levels.to_list() if grouped else in_order(distinct, [])
    if grouped:  # Its reference comes first.
        place = fitted.layout.categories.index(grouped)
        shown = {code for own in fitted.layout.columns for k, code in own.levels if k == place}
        order = [order[code] for code in sorted(range(len(order)), key=lambda code: code in shown)]
    places = {level: k for k, level in enumerate(as_text(distinct))}
    return distinct.gather([places[level] for level in order]).alias(column)


def _usual(fitted: Fitted, column: str) -> pl.Series:
    data = fitted.data.sample
    values, grouped = (
        data.frame[column],
        any(column in own.columns for own in fitted.statement.categories),
    )
    if grouped or not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        codes, distinct = coded(values)
        return distinct.gather([int(np.bincount(codes, data.weights).argmax())])
    return _like(
        values, np.array([np.average(name(column).numbers(data.frame), weights=data.weights)])
    )


def _like(column: pl.Series, numbers: Floats) -> pl.Series:
    if column.dtype.is_temporal():
        return pl.Series(column.name, np.rint(numbers * _DAY).astype(np.int64)).cast(
            pl.Datetime("us")
        )
    return pl.Series(column.name, numbers)


def _as_given(fitted: Fitted, column: str, values: list[Any]) -> pl.Series:
    kind, given = fitted.data.sample.frame[column].dtype, pl.Series(column, values, strict=False)
    if kind.is_temporal() and given.dtype == pl.String:
        return given.str.to_datetime(strict=False)
    return (
        given.cast(pl.Float64, strict=False)
        if kind.is_numeric()
        else given
        if kind.is_temporal()
        else as_text(given)
    )

"""The folds, rows, scores and input values that the diagnostics have in common."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from leastwise.columns.calendar import days_of, years_of
from leastwise.columns.labelled import Labelled
from leastwise.errors import LeastwiseWarning
from leastwise.io.column_types import as_text
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.threads import serial_blas
from leastwise.selection.cross_validation import losses_of
from leastwise.selection.outcome import Outcome

_MOST_TERMS_FOR_ALL_FOLDS = 1000
_MOST_FOLDS = 10


def spaced(count: int, most: int) -> Indices:
    """At most `most` evenly spaced positions below `count`, both ends among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def some_folds(outcome: Outcome) -> list[int]:
    """The folds that costly diagnostics visit: all, unless they or the columns are very many."""
    wide = len(outcome.best.predictor.encoder.terms) > _MOST_TERMS_FOR_ALL_FOLDS
    return spaced(len(outcome.fold_models), 3 if wide else _MOST_FOLDS).tolist()


def positions_of(outcome: Outcome, rows: Labelled) -> Indices:
    """Where some of the sample's rows lie in it."""
    order = np.argsort(outcome.sample.places)
    return order[np.searchsorted(outcome.sample.places, rows.places, sorter=order)]


def scores_and_changes(
    outcome: Outcome, errors: Floats, positions: Indices
) -> tuple[Floats, Floats, Floats]:
    """Each column's score, its standard error, and that of its difference from the first column.

    `errors` has a row for each of the sample's `positions`, which may repeat. Rows that the
    validation treats as one unit count as one here too.
    """
    metric, unit = outcome.options.metric, outcome.selection.scores.unit
    losses = losses_of(errors / unit, unit, outcome.sample, outcome.scheme.units, positions, metric)
    scores = losses.scores(metric)
    shares = losses.sums(metric) / (losses.weights.sum() * (2 * scores if metric == "rmse" else 1))
    changes = losses.noise(shares - shares[:, :1], np.ones(len(shares)))
    return scores * unit, losses.standard_errors(metric) * unit, changes * unit


def equal_parts(values: Floats, count: int) -> Indices:
    """Labels from 0, rising with the values, for near-equal parts. Ties stay together."""
    below = np.searchsorted(np.sort(values), values)
    return np.unique(below * count // len(values), return_inverse=True)[1]


def means_by(parts: Indices, values: Floats, weights: Floats) -> Floats:
    return np.bincount(parts, weights * values) / np.bincount(parts, weights)


@contextmanager
def refitting() -> Iterator[None]:
    """Rank and boundary warnings are routine on a few rows, and no fit here is kept."""
    with serial_blas, warnings.catch_warnings():
        warnings.simplefilter("ignore", LeastwiseWarning)
        yield


_PARTS, _ROWS_PER_PART = 10, 8


def quantity(data: Labelled, name: str) -> Floats:
    """A column of numbers, or of dates in years, with NaN where it is missing."""
    values = column_of(data.frame, name)
    if name in data.plan.names("date"):
        return years_of(days_of(values))
    return values.cast(pl.Float64).to_numpy()


def levels_of(data: Labelled, name: str) -> pl.Series:
    """A category as text, with "" where it is missing."""
    return as_text(column_of(data.frame, name)).fill_null("").str.strip_chars()


def target_by_level(data: Labelled, name: str) -> pl.DataFrame:
    """Each `level` of a category, the commonest first, with the target there."""
    table = pl.DataFrame(
        {"level": levels_of(data, name), "y": data.y, "weight": data.row_weights()}
    )
    y, weight = pl.col("y"), pl.col("weight")
    quartiles = {"lower": 0.25, "median": 0.5, "upper": 0.75}
    found = table.group_by("level").agg(
        rows=pl.len(),
        weight=weight.cum_sum().last(),  # A plain sum may add in any order, and not repeat.
        **{label: y.quantile(share, "linear") for label, share in quartiles.items()},
    )
    return found.sort("rows", "level", descending=[True, False])


def running_mean(x: Floats, y: Floats, weights: Floats) -> pl.DataFrame:
    """The means of x and y within up to ten near-equal parts of the rows, in order of x."""
    parts = equal_parts(x, int(np.clip(len(x) // _ROWS_PER_PART, 1, _PARTS)))
    return pl.DataFrame({"x": means_by(parts, x, weights), "y": means_by(parts, y, weights)})

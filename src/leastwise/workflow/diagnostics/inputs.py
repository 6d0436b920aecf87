"""An input's own values, and how the target runs with them before any model is fitted."""

import numpy as np
import polars as pl

from leastwise.linalg.arrays import Floats
from leastwise.tables.calendar import days_of, years_of
from leastwise.tables.cells import as_text
from leastwise.tables.table import column_of
from leastwise.workflow.data import Labelled
from leastwise.workflow.diagnostics.shared import equal_parts, means_by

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

"""A fit's values and residuals at its own rows."""

import numpy as np
import polars as pl

from leastwise.methods.base import Fit
from leastwise.training import Training
from leastwise.uncertainty.summary import tidy


def fitted_values(training: Training, fit: Fit, standardized: bool = False) -> pl.DataFrame:
    """Of the rows at hand. A standardized residual is in units of their weighted spread."""
    rows, family = training.prepared.inputs, fit.family
    rows = rows if rows.index is None else rows.compact()
    fitted = fit.curve.predict(rows.X)
    fitted = family.mean(fitted + rows.row_offsets()) if family else fitted
    numbers = np.arange(len(rows)) if training.numbers is None else training.numbers
    table = tidy(row=numbers, fitted=fitted, residual=rows.y - fitted)
    if not standardized:
        return table
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = (rows.y - fitted) * np.sqrt(
            rows.row_weights() / (family.variance(fitted) if family else 1.0)
        )
        return table.with_columns(standardized_residual=scaled / np.sqrt(np.nanmean(scaled**2)))

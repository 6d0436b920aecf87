"""The tables that every method's summary has."""

import numpy as np
import polars as pl

from leastwise.features.basis import Identity
from leastwise.linalg.arrays import Floats
from leastwise.linalg.moments import column_moments
from leastwise.methods.curve import Curve
from leastwise.training import Training
from leastwise.uncertainty.summary import INTERCEPT, tidy

_EFFECT_POINTS = 64


def term_table(
    training: Training, estimates: Floats, linked: bool = False, /, **columns: Floats
) -> pl.DataFrame:
    """A row for each raw term. Every array begins with the intercept's entry.

    The effects of a `linked` fit are on its link's scale, which has no units.
    """
    prepared, spread = training.prepared, training.raw_moments[1]
    effects = estimates * np.r_[np.nan, spread[:-1]] / (1.0 if linked else spread[-1] or np.nan)
    columns = {"std_error": np.full(len(estimates), np.nan), **columns}
    terms = [INTERCEPT, *prepared.basis.names(training.input_names)]
    table = tidy(term=terms, estimate=estimates, **columns, standardized_effect=effects)
    return table if prepared.intercept else table[1:]


def effect_table(
    training: Training, curve: Curve, terms: pl.DataFrame, linked: bool
) -> pl.DataFrame:
    """How far each input moves the prediction, in standard deviations of the target.

    With a feature map, the input runs over its own values while the others stay at their means;
    the sign is that of the overall trend. For a straight line, that is slope × sd(x) / sd(y).
    """
    prepared, inputs = training.prepared, training.input_names
    if isinstance(prepared.basis, Identity):
        effects = terms["standardized_effect"].to_numpy()[-len(inputs) :]
    else:
        rows = prepared.inputs
        mean, spread = column_moments(rows)
        shares = (np.arange(_EFFECT_POINTS) + 0.5) / _EFFECT_POINTS
        effects = np.zeros(rows.width)
        for j, column in enumerate(rows.X.T):
            values = np.quantile(column, shares, weights=rows.weights, method="inverted_cdf")
            if values[0] == values[-1]:
                values = np.linspace(column.min(), column.max(), _EFFECT_POINTS)
            if spread[j] > 0:
                points = np.tile(mean[:-1], (_EFFECT_POINTS, 1))
                points[:, j] = values
                predictions = curve.predict(points)
                trend = (values - values.mean()) @ (predictions - predictions.mean())
                effects[j] = np.copysign(predictions.std() * spread[j] / values.std(), trend)
        effects /= 1.0 if linked else spread[-1] or np.nan
    table = tidy(input=inputs, standardized_effect=effects)
    return table.sort(
        pl.col("standardized_effect").abs(), descending=True, nulls_last=True, maintain_order=True
    )

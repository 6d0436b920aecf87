"""The winner's coefficients, where its terms are ones that a person can read."""

import polars as pl

from leastwise.diagnostics.shared import refitting
from leastwise.methods.curve import Linear
from leastwise.selection.outcome import Outcome

_INFERENCE_MULTIPLY_ADDS = 5e8


def coefficients(outcome: Outcome) -> pl.DataFrame | None:
    """The summary's `term` and `estimate`, and `per_sd`: the intercept, then the strongest first.

    `per_sd` is the estimate times the term's standard deviation. `lower` and `upper`, a 95%
    interval, are there when the method has one and it is cheap. There is no table for the mean,
    splines, or a model with no equation.
    """
    winner, curve = outcome.winner, outcome.best.predictor.curve
    alone = outcome.beats_the_mean and not outcome.best.members
    if not alone or not isinstance(curve, Linear) or not curve.basis.readable:
        return None
    cheap = outcome.table.rows * len(curve.line.coef) ** 2 <= _INFERENCE_MULTIPLY_ADDS
    with refitting():
        if intervals := winner.has_intervals and cheap:
            table = winner.summary().table
        else:
            table = winner.specification.method.coefficients(winner.training, winner.fit)
        per_sd = pl.col("standardized_effect") * (
            1.0 if winner.fit.family else winner.training.raw_moments[1][-1]
        )
    table = table.select(
        "term", "estimate", per_sd.alias("per_sd"), *["lower", "upper"] * intervals
    )
    return table.sort(pl.col("per_sd").abs(), descending=True, maintain_order=True)

"""The winner's coefficients, where its terms are ones that a person can read."""

from collections import Counter

import numpy as np
import polars as pl

from leastwise.diagnostics.shared import refitting, spaced
from leastwise.features.basis import Identity
from leastwise.features.monomials import Monomials
from leastwise.linalg.moments import column_moments
from leastwise.linalg.rows import Rows
from leastwise.methods.curve import Linear
from leastwise.selection.outcome import Outcome
from leastwise.text import number
from leastwise.uncertainty.summary import INTERCEPT, tidy

_SPREAD_CELLS = 4_000_000
_INFERENCE_MULTIPLY_ADDS = 5e8


def coefficients(outcome: Outcome) -> pl.DataFrame | None:
    """`term`, `estimate` and `per_sd`: the intercept, then the strongest term first.

    `per_sd` is the estimate times the term's standard deviation. `lower` and `upper`, a 95%
    interval, are there when the method has one and it is cheap. There is no table for the mean,
    local regression, splines or radial features.
    """
    predictor, sample = outcome.best.predictor, outcome.sample
    curve, encoder = predictor.curve, predictor.encoder
    if not outcome.beats_the_mean or not isinstance(curve, Linear):
        return None
    basis, line, names = curve.basis, curve.line, predictor.inputs.names(encoder.terms)
    if not basis.readable:
        return None
    rows = sample.take(spaced(len(sample), max(_SPREAD_CELLS // len(line.coef), 100)))
    X = np.clip(encoder.transform(rows.frame), predictor.box.low, predictor.box.high)
    terms = basis.expand(predictor.inputs.apply(X))
    spread = column_moments(Rows(terms, rows.y, rows.weights))[1][:-1]
    labels, units = basis.fitted_terms(names)
    labels = _products(basis, names) if isinstance(basis, Monomials) else labels
    estimates = np.r_[line.level - line.centre @ line.coef, line.coef / units]
    table = tidy(
        term=[INTERCEPT, *labels], estimate=estimates, per_sd=np.r_[np.nan, line.coef * spread]
    )
    cheap = outcome.table.rows * len(line.coef) ** 2 <= _INFERENCE_MULTIPLY_ADDS
    # A posterior takes the rows to be independent, while sandwich errors allow for the scheme.
    valid = ["sandwich", *["posterior"] * (outcome.scheme.name == "shuffled")]
    if (
        outcome.winner.specification.method.inference in valid
        and isinstance(basis, Identity)
        and cheap
    ):
        with refitting():
            table = table.hstack(outcome.winner.summary().table.select("lower", "upper"))
    return table.sort(pl.col("per_sd").abs(), descending=True, maintain_order=True)


def _products(basis: Monomials, inputs: list[str]) -> list[str]:
    """Such as "(age − 41.2)²": each input is measured from its mean, as it was in the fit."""
    centred = [
        f"({name} {'−' if centre > 0 else '+'} {number(abs(centre), 6)})" if centre else name
        for name, centre in zip(inputs, basis.centre, strict=True)
    ]
    return [
        " × ".join(centred[j] + {1: "", 2: "²"}.get(k, f"^{k}") for j, k in Counter(term).items())
        for term in basis.terms
    ]

"""The winner's coefficients, where its terms are ones that a person can read."""

from collections import Counter

import numpy as np
import polars as pl

from leastwise.estimators.curve import Linear
from leastwise.features.basis import Basis
from leastwise.features.monomials import Monomials
from leastwise.linalg.moments import column_moments
from leastwise.linalg.rows import Rows
from leastwise.text import number
from leastwise.uncertainty.summary import INTERCEPT
from leastwise.workflow.diagnostics.shared import refitting, spaced
from leastwise.workflow.outcome import Outcome
from leastwise.workflow.predictor import encode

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
    if outcome.best.method == "mean" or not isinstance(curve, Linear):
        return None
    basis, line, names = curve.basis, curve.line, predictor.view.names(encoder.terms)
    if type(basis) is not Basis and not isinstance(basis, Monomials):
        return None
    rows = sample.take(spaced(len(sample), max(_SPREAD_CELLS // len(line.coef), 100)))
    X = np.clip(encode(encoder, rows.frame), predictor.guard.low, predictor.guard.high)
    terms = basis.expand(predictor.view.apply(X))
    spread = column_moments(Rows(terms, rows.y, rows.weights))[1][:-1]
    table = pl.DataFrame(
        {
            "term": [
                INTERCEPT,
                *(_products(basis, names) if isinstance(basis, Monomials) else names),
            ],
            "estimate": np.r_[
                line.level - line.centre @ line.coef, line.coef / basis.fitted_terms(names)[1]
            ],
            "per_sd": np.r_[np.nan, line.coef * spread],
        }
    ).fill_nan(None)
    cheap = outcome.validation["rows"] * len(line.coef) ** 2 <= _INFERENCE_MULTIPLY_ADDS
    plain = type(basis) is Basis and outcome.estimator is not None
    # A posterior takes the rows to be independent, while sandwich errors allow for the scheme.
    methods = ["least-squares", "robust", *["bayesian"] * (outcome.scheme.name == "shuffled")]
    if outcome.best.method in methods and plain and cheap:
        with refitting():
            table = table.hstack(outcome.summary().table.select("lower", "upper"))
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

"""A readable model as an equation, and what it costs beside the chosen one."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.diagnostics.shared import refitting
from leastwise.features.curves import SplineBasis
from leastwise.methods.curve import Linear
from leastwise.selection.outcome import Outcome
from leastwise.selection.winner import Winner
from leastwise.text import number

_CURVE_POINTS, _DIGITS = 80, 6


@dataclass(frozen=True)
class Equation:
    """The target, or its log, is the `constant` plus the `terms`, the strongest first.

    A term with a coefficient of None is one of the `curves`, each of which has an `x` and a `y`.
    """

    left: str
    constant: float
    terms: list[tuple[float | None, str]]
    curves: dict[str, pl.DataFrame]

    def lines(self, most: int | None = None) -> list[str]:
        """The left side with the constant, and then each of the `most` strongest terms."""
        found = [f"{self.left} = {number(self.constant, _DIGITS)}"]
        for size, name in self.terms[:most]:
            if size is None:
                found.append(f"+ f({name})")
            else:
                term = f"[{name}]" if "=" in name else name
                found.append(f"{'+' if size > 0 else '-'} {number(abs(size), _DIGITS)} × {term}")
        more = len(self.terms) + 1 - len(found)
        return found + [f"+ … ({more:,} more)"] * bool(more)


def readable_winner(outcome: Outcome) -> Winner | None:
    """The chosen model if it has an equation, and else the best that has, if any was tried."""
    return (
        outcome.winner if outcome.selection.specification.is_readable else outcome.search.readable
    )


def equation_of(winner: Winner, target: str) -> Equation:
    training, curve = winner.training, winner.fit.curve
    left = f"log({target})" if winner.specification.log else target
    assert isinstance(curve, Linear)
    if winner.specification.is_baseline:
        return Equation(left, curve.line.level, [], {})
    if not isinstance(curve.basis, SplineBasis):
        with refitting():
            table = winner.specification.method.coefficients(training, winner.fit)
        terms = table[1:].filter(pl.col("estimate") != 0)
        terms = terms.sort(
            pl.col("standardized_effect").abs(), descending=True, maintain_order=True
        )
        return Equation(left, table["estimate"][0], terms.select("estimate", "term").rows(), {})
    X, names = training.prepared.inputs.dense().X, training.input_names
    bent = [curves.input for curves in curve.basis.curves]
    origin, sizes, curves = (
        np.zeros(X.shape[1]),
        np.abs(curve.line.coef[: len(names)]) * X.std(axis=0),
        {},
    )
    origin[bent] = np.median(X[:, bent], axis=0)
    constant = float(curve.predict(origin[None])[0])
    for j in bent:
        points = np.tile(origin, (_CURVE_POINTS, 1))
        points[:, j] = np.linspace(X[:, j].min(), X[:, j].max(), _CURVE_POINTS)
        heights = curve.predict(points) - constant
        curves[j], sizes[j] = (
            pl.DataFrame({"x": points[:, j], "y": heights}),
            np.interp(X[:, j], points[:, j], heights).std(),
        )
    order = [j for j in np.argsort(-sizes, kind="stable").tolist() if sizes[j]]
    listed = [(None if j in curves else float(curve.line.coef[j]), names[j]) for j in order]
    return Equation(left, constant, listed, {names[j]: curves[j] for j in order if j in curves})

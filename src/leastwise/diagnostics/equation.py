"""A readable model as an equation, and what it costs beside the chosen one."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from leastwise.diagnostics.shared import refitting
from leastwise.features.curves import SplineBasis
from leastwise.io.offsets import Offset
from leastwise.methods.curve import Linear
from leastwise.methods.glm import GeneralizedFit
from leastwise.methods.penalised import PathFit
from leastwise.model.target import TargetScale
from leastwise.notes import Note
from leastwise.selection.outcome import Outcome
from leastwise.selection.winner import Winner
from leastwise.text import number
from leastwise.training import Training

_CURVE_POINTS, _DIGITS = 80, 6
_ENDLESS = "the estimates of {terms:quoted 6} do not exist: any larger ones would predict the same"


@dataclass(frozen=True)
class Equation:
    """The `left` side is the `constant`, plus the `terms`, the strongest first, plus some `others`.

    A term with a coefficient of None is one of the `curves`, each of which has an `x` and a `y`.
    Terms that cancel need more `digits`.
    """

    left: str
    others: list[str]
    bounds: str
    constant: float
    terms: list[tuple[float | None, str]] = field(default_factory=list)
    curves: dict[str, pl.DataFrame] = field(default_factory=dict)
    digits: int = _DIGITS

    def lines(self, most: int | None = None) -> list[str]:
        """The left side with the constant, and then each of the `most` strongest terms."""
        found = [f"{self.left} = {number(self.constant, self.digits)}"]
        for size, name in self.terms[:most]:
            if size is None:
                found.append(f"+ f({name})")
            else:
                term = f"[{name}]" if "=" in name else name
                found.append(
                    f"{'+' if size > 0 else '-'} {number(abs(size), self.digits)} × {term}"
                )
        more = len(self.terms) + 1 - len(found)
        found += [f"+ … ({more:,} more)"] * bool(more)
        found += [f"+ {part}" for part in self.others]
        return found + [f"({self.bounds})"] * bool(self.bounds)


def readable_winner(outcome: Outcome) -> Winner | None:
    """The chosen model if it has an equation, and else the best that has, if any was tried."""
    return (
        outcome.winner if outcome.selection.specification.is_readable else outcome.search.readable
    )


def equation_of(winner: Winner, target: str) -> Equation:
    training, curve, scale = winner.training, winner.fit.curve, winner.predictor.target
    assert isinstance(curve, Linear)
    if winner.specification.is_baseline:
        if (offset := winner.predictor.offset) and offset.family and not offset.multiplies:
            level = float(offset.family.link(np.array(curve.line.level + scale.shift)))
            return Equation(f"logit({target})", [str(offset)], "", level)
        return Equation(
            _left_side(target, scale, winner.predictor.offset)[0], [], "", curve.line.level
        )
    ends = {"at least": scale.floor if scale.firm else None, "at most": scale.cap}
    bounds = " and ".join(
        f"{side} {number(end, _DIGITS)}" for side, end in ends.items() if end is not None
    )
    effects = [part.column for part in winner.predictor.effects.parts]
    left, known = _left_side(target, scale, winner.predictor.offset)
    held = f"{target} is held to {bounds}" * bool(
        bounds and not scale.link and not winner.predictor.offset
    )
    if isinstance(winner.fit, GeneralizedFit) and (endless := winner.fit.separated(training)):
        held = str(Note(_ENDLESS, terms=endless))
    made = partial(Equation, left, known + [f"the effect of {name}" for name in effects], held)
    if isinstance(curve.basis, SplineBasis):
        constant, listed, curves = _additive(training, curve, curve.basis)
        size = abs(constant)
    else:
        with refitting():
            # Where an estimate does not exist, the value that predictions use stands for it.
            fit = (
                replace(winner.fit, separation=None)
                if isinstance(winner.fit, PathFit)
                else winner.fit
            )
            table = winner.specification.method.coefficients(training, fit)
        terms, strength = (
            table[1:].filter(pl.col("estimate") != 0),
            pl.col("standardized_effect").abs(),
        )
        listed = (
            terms.sort(strength, descending=True, maintain_order=True)
            .select("estimate", "term")
            .rows()
        )
        constant, curves = table["estimate"][0], {}
        size = max(
            abs(constant),
            np.abs(training.raw_moments[0][:-1] * table["estimate"][1:].to_numpy()).max(),
        )
    cancelling = size / (1.0 if scale.link else training.prepared.rows.targets().std() or np.inf)
    return made(constant, listed, curves, min(_DIGITS + int(np.log10(max(cancelling / 10, 1))), 17))


def _left_side(target: str, scale: TargetScale, offset: Offset | None) -> tuple[str, list[str]]:
    """What the terms add up to before the way back to the target's units, and any offset's term."""
    if scale.link:
        return f"{'logit' if scale.link.is_binomial else 'log'}({target})", [str(offset)] * bool(
            offset
        )
    if offset:
        target = (
            f"({target} / {offset.exposure})" if offset.multiplies else f"({target} - {offset})"
        )
    if scale.shift:
        target = f"({target} {'-' if scale.shift > 0 else '+'} {number(abs(scale.shift), _DIGITS)})"
    if scale.factor != 1:
        target = f"{target} / {number(scale.factor, _DIGITS)}"
    return f"log({target})" if scale.is_log else target, []


def _additive(
    training: Training, curve: Linear, basis: SplineBasis
) -> tuple[float, list[tuple[float | None, str]], dict[str, pl.DataFrame]]:
    """A spline model's constant, terms and curves. Each curve is 0 at its input's median."""
    X, names = training.prepared.inputs.dense().X, training.input_names
    bent = [curves.input for curves in basis.curves]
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
    return constant, listed, {names[j]: curves[j] for j in order if j in curves}

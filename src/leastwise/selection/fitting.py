"""Training rows as numbers, and the fit of one candidate to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
from msgspec.structs import replace as amend

from leastwise.columns.encoding import Encoder
from leastwise.columns.labelled import Labelled
from leastwise.features.design import Design
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.rows import Rows
from leastwise.maps.screening import Screening
from leastwise.maps.transform import InputTransform
from leastwise.methods.base import Fit
from leastwise.model.extrapolation import Box
from leastwise.model.predictor import Predictor
from leastwise.model.random_effects import RandomEffects
from leastwise.model.target import TargetScale
from leastwise.selection.candidates import MEAN, Candidate, Specification
from leastwise.selection.pilot import learn_effects
from leastwise.solvers.likelihood.lines import level_alone
from leastwise.training import Training
from leastwise.uncertainty.leverage import fit_leverage

_LEVERAGE_SHRINKAGE = 0.05
_FACTOR_ROWS = 4000
_STRETCH_ROWS = 2000  # Two numbers need no more.

EffectSource = Callable[[bool], RandomEffects]
"""The random effects on the log of the target or on the target, where other rows have a say."""


@dataclass(frozen=True)
class Encoded:
    """Training rows as numbers, with the target on one scale.

    They may be a sample of the rows that the encoder, the target's `ends` and the `pooled` effects
    come from. Those ends are `net` of any offset, as the target is unless a family is `linked`.
    """

    data: Labelled
    encoder: Encoder
    X: Floats
    ends: tuple[float, float]
    pooled: EffectSource | None = None
    log: bool = False
    linked: bool = False

    @classmethod
    def of(
        cls, data: Labelled, pooled: EffectSource | None = None, encoder: Encoder | None = None
    ) -> "Encoded":
        encoder = encoder or Encoder.fit(data.frame, data.plan, data.weights, data.encoder)
        ends = float((y := data.net().y).min()), float(y.max())
        return cls(data, encoder, encoder.transform(data.frame), ends, pooled)

    def on_scale(self, log: bool) -> "Encoded":
        return self if log == self.log else self._on_other_scale

    @cached_property
    def _on_other_scale(self) -> "Encoded":
        return replace(self, log=not self.log)

    def seen_by(self, spec: Specification) -> "Encoded":
        return self.on_scale(False)._with_link if spec.family else self.on_scale(spec.log)

    @cached_property
    def _with_link(self) -> "Encoded":
        return replace(self, linked=True, pooled=lambda log: self.effects)

    @cached_property
    def net(self) -> Labelled:
        return self.data.net()

    def for_model(self, spec: Specification, alone: bool = True) -> "Encoded":
        """As a model that is kept sees them.

        A reference level makes no odds to the search, and the members of a blend share one encoder.
        """
        encoded = self.seen_by(spec)
        if spec.is_baseline:
            encoder = self.encoder.without_levels()
            X = encoder.transform(self.data.frame)
            return replace(encoded, encoder=encoder, X=X, pooled=lambda log: RandomEffects())
        if (
            not alone
            or spec.method.penalised
            or (encoder := self.encoder.with_references()) == self.encoder
        ):
            return encoded
        X, effects = encoder.transform(self.data.frame), encoded.effects
        return replace(encoded, encoder=encoder, X=X, pooled=lambda log: effects)

    @cached_property
    def box(self) -> Box:
        return Box.of(self.encoder, self.data.plan.time)

    @cached_property
    def target(self) -> TargetScale:
        family, usual = self.data.plan.family, self.net.mean
        if family and self.linked:
            usual = usual if 0 < usual < family.most else self.data.plan.usual_target
            return TargetScale.linked(family, usual, self.ends[1])
        return TargetScale.of(self.net.y, *self.ends, self.log, bool(family and family.is_binomial))

    @cached_property
    def whole(self) -> Screening:
        """The rows with their whole target."""
        y = self.target.working(self.net.y)
        return Screening(self.encoder.terms, Rows(self.X, y, self.net.weights))

    @cached_property
    def effects(self) -> RandomEffects:
        return (
            self.pooled(self.log)
            if self.pooled
            else learn_effects(self.data, self.encoder, self.whole)
        )

    @cached_property
    def screening(self) -> Screening:
        """The rows with what the random effects leave of their target."""
        if not self.effects.parts:
            return self.whole
        rows = self.whole.rows
        return Screening(
            self.encoder.terms, replace(rows, y=rows.y - self.effects.total(self.data.frame))
        )

    @cached_property
    def groups(self) -> Indices | None:
        return self.data.groups()

    def training(
        self, spec: Specification, inputs: InputTransform | None = None
    ) -> tuple[InputTransform, Training]:
        """The rows as a specification sees them."""
        screening, rows, method = self.screening, self.screening.rows, spec.method
        inputs = inputs or screening.transform(
            spec.map.takes_logs, method.most_columns, method.most_inputs
        )
        design = Design(spec.map.expansion(screening).learn)
        rows = (
            fitted_rows(inputs.apply(rows.X), self.data, self.target, self.effects)
            if self.linked
            else replace(rows, X=inputs.apply(rows.X))
        )
        prepared = design.prepare(rows)
        categories = inputs.categories(self.encoder) if method.nonparametric else ()
        groups = self.groups if method.nonparametric else None
        return inputs, Training(design, prepared, groups, rough=True, categories=categories)

    def corrections(
        self,
        spec: Specification,
        metric: str,
        training: Training,
        evaluate: Callable[[Floats], Floats],
    ) -> tuple[Floats | float, Floats | float]:
        """The shift and the factor of each model that `evaluate` has a column for.

        A median already minimises absolute error. A costly model that has many candidates goes
        without.
        """
        target, rows = self.target, training.prepared.rows
        if spec.is_baseline:
            return self.baseline - self.net.mean, 1.0
        if spec.method.nonparametric and spec.axes:
            return 0.0, 1.0
        if spec.log and metric != "mae":
            if spec.method.nonparametric:
                rows = rows.take(slice(None, None, len(rows) // _FACTOR_ROWS + 1)).dense()
            weights = rows.row_weights()
            fitted = target.original(evaluate(rows.dense().X))
            return 0.0, weights @ np.exp(rows.y) / (weights @ fitted)
        if not target.is_flattened(self.net.y):
            return 0.0, 1.0
        some = slice(None, None, len(rows) // _STRETCH_ROWS + 1)
        rows, y = rows.take(some).dense(), self.net.y[some]
        return target.stretches(evaluate(rows.X) + (y - rows.y)[:, None], y, rows.row_weights())

    def predictor(
        self, spec: Specification, inputs: InputTransform, training: Training, fit: Fit, metric: str
    ) -> Predictor:
        """Around a fit of these rows, or of the table that they are a sample of."""
        found = self.corrections(spec, metric, training, fit.as_column)
        shift, factor = (float(np.ravel(value)[0]) for value in found)
        target = amend(self.target, shift=shift, factor=factor)
        leverage = fit_leverage(Design().prepare(self.screening.rows), _LEVERAGE_SHRINKAGE)
        leverage = leverage.among_more(min(len(self.data) / len(training), 1.0))
        return Predictor(
            self.encoder,
            self.box,
            inputs,
            fit.curve,
            self.effects,
            target,
            leverage,
            offset=self.data.plan.offset,
        )

    @cached_property
    def baseline(self) -> float:
        """The target's mean at an offset of 0. An offset on the log odds cannot be divided out."""
        data, family = self.data, self.data.plan.family
        if not data.plan.offset or not family or not family.is_binomial or not 0 < data.mean < 1:
            return self.net.mean
        rows = Rows(np.zeros((len(data), 1)), data.y, data.weights, offsets=data.offsets())
        return float(family.mean(np.array(level_alone(rows, family, True).level)))


def fitted_rows(X: Floats, data: Labelled, target: TargetScale, effects: RandomEffects) -> Rows:
    """The columns X, with what a method is to make of the rows' target."""
    known = effects.total(data.frame)
    if not target.link:
        data = data.net()
        return Rows(X, target.working(data.y) - known, data.weights)
    if (offsets := data.offsets()) is None and not effects.parts:
        return Rows(X, data.y, data.weights)
    offsets = (0.0 if offsets is None else offsets) + target.on_curve(known)
    return Rows(X, data.y, data.weights, offsets=offsets)


def fit_members(
    encoded: Encoded,
    members: Sequence[Candidate],
    metric: str,
    fits: Sequence[Fit | None] = (),
    like: Predictor | None = None,
) -> tuple[Predictor, list[Any]]:
    """A candidate or a blend, fitted to rows in memory, and what each member `learned`.

    A member is fitted unless its entry of `fits` has been. What one has `learned` already
    belongs to the columns that it has in the model that it is `like`. Where no input varies,
    every candidate is the mean.
    """
    members = members if encoded.X.shape[1] else [Candidate(MEAN, {})]
    predictors, learned = [], []
    views = chain([member.inputs for member in like.members] if like else (), repeat(None))
    for (spec, settings, _), fit, view in zip(
        members, chain(fits, repeat(None)), views, strict=False
    ):
        own = encoded.for_model(spec, alone=len(members) == 1)
        inputs, training = own.training(spec, view if "learned" in settings else None)
        fit = fit or spec.method.fit(training, **settings, **spec.options)
        predictors.append(own.predictor(spec, inputs, training, fit, metric))
        learned.append(fit.learned)
    return Predictor.blended(
        predictors, [member.share for member in members], encoded.ends
    ), learned

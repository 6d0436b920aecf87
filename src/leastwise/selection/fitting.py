"""Training rows as numbers, and the fit of one candidate to them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from msgspec.structs import replace as amend

from leastwise.columns.encoding import Encoder
from leastwise.columns.labelled import Labelled
from leastwise.features.design import Design
from leastwise.linalg.arrays import Floats
from leastwise.linalg.rows import Rows
from leastwise.maps.screening import Screening
from leastwise.maps.transform import InputTransform
from leastwise.methods.base import Fit, Settings
from leastwise.model.extrapolation import Box
from leastwise.model.pipeline import Predictor
from leastwise.model.target import TargetScale
from leastwise.selection.candidates import MEAN, Specification
from leastwise.training import Training
from leastwise.uncertainty.leverage import fit_leverage

_LEVERAGE_SHRINKAGE = 0.05


@dataclass(frozen=True)
class Encoded:
    """Training rows as numbers, with the target on one scale.

    They may be a sample of the rows that the encoder and the target's `ends` come from.
    """

    data: Labelled
    encoder: Encoder
    X: Floats
    ends: tuple[float, float]
    log: bool = False

    @classmethod
    def of(cls, data: Labelled) -> "Encoded":
        encoder = Encoder.fit(data.frame, data.plan, data.weights)
        ends = float(data.y.min()), float(data.y.max())
        return cls(data, encoder, encoder.transform(data.frame), ends)

    def on_scale(self, log: bool) -> "Encoded":
        return self if log == self.log else replace(self, log=log)

    @cached_property
    def box(self) -> Box:
        return Box.of(self.encoder.terms)

    @cached_property
    def target(self) -> TargetScale:
        return TargetScale.of(*self.ends, self.log)

    @cached_property
    def screening(self) -> Screening:
        y = self.target.working(self.data.y)
        return Screening(self.encoder.terms, Rows(self.X, y, self.data.weights))

    def training(self, spec: Specification) -> tuple[InputTransform, Training]:
        """The rows as a specification sees them: all, or a seeded sample of as many as it may."""
        screening, rows = self.screening, self.screening.rows
        inputs = screening.transform(spec.map.takes_logs, spec.method.most_columns)
        if spec.most_rows is not None and spec.most_rows < len(rows):
            chosen = np.random.default_rng(0).choice(len(rows), spec.most_rows, replace=False)
            rows = rows.take(np.sort(chosen)).dense()
        design = Design(spec.map.expansion(screening).learn)
        prepared = design.prepare(Rows(inputs.apply(rows.X), rows.y, rows.weights))
        return inputs, Training(design, prepared, rough=True)

    def factors(self, training: Training, evaluate: Callable[[Floats], Floats]) -> Floats:
        """What makes the mean of each of some log models, at the rows at hand, the target's."""
        rows = training.prepared.rows.dense()
        weights = rows.row_weights()
        return weights @ np.exp(rows.y) / (weights @ self.target.original(evaluate(rows.X)))

    def predictor(
        self, spec: Specification, inputs: InputTransform, training: Training, fit: Fit, metric: str
    ) -> Predictor:
        """Around a fit of these rows, or of the table that they are a sample of."""
        target, share = self.target, min(len(self.data) / len(training), 1.0)
        if needs_factor(spec, metric):
            target = amend(target, factor=float(self.factors(training, fit.curve.at_terms)))
        leverage = fit_leverage(Design().prepare(self.screening.rows), _LEVERAGE_SHRINKAGE)
        return Predictor(
            self.encoder, self.box, inputs, fit.curve, target, leverage.among_more(share)
        )


def needs_factor(spec: Specification, metric: str) -> bool:
    """The median already minimises absolute error, and a flexible fit flatters its own rows."""
    return spec.log and metric == "rmse" and not spec.method.nonparametric


def fit_predictor(
    encoded: Encoded, spec: Specification, settings: Settings, metric: str
) -> Predictor:
    """A candidate fitted to rows in memory. Where no input varies, every candidate is the mean."""
    spec = spec if encoded.X.shape[1] else MEAN
    encoded = encoded.on_scale(spec.log)
    inputs, training = encoded.training(spec)
    return encoded.predictor(spec, inputs, training, spec.method.fit(training, **settings), metric)

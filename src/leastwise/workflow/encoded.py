"""Training rows as numbers, and the fit of one candidate to them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.estimators.base import Regressor
from leastwise.estimators.curve import Curve, Linear
from leastwise.features.basis import Basis
from leastwise.features.design import Design
from leastwise.linalg.arrays import Floats
from leastwise.linalg.line import Line
from leastwise.linalg.rows import Rows
from leastwise.tables.encoding import Encoder
from leastwise.uncertainty.reach import fit_reach
from leastwise.workflow.data import Labelled
from leastwise.workflow.guard import Guard
from leastwise.workflow.maps import Survey
from leastwise.workflow.methods import ESTIMATORS, Family, Settings
from leastwise.workflow.predictor import Predictor, encode
from leastwise.workflow.view import View

_FACTOR_ROWS = 50_000
REACH_SHRINKAGE = 0.05


@dataclass(frozen=True)
class Encoded:
    """Training rows as numbers, with the target on one scale.

    If they are a sample of the rows that the encoder knows, `ends` is the target's range there.
    """

    data: Labelled
    encoder: Encoder
    X: Floats
    log: bool = False
    ends: tuple[float, float] | None = None

    @classmethod
    def of(cls, data: Labelled) -> "Encoded":
        encoder = Encoder.fit(data.frame, data.plan, data.weights)
        X = encode(encoder, data.frame)
        return cls(data, encoder, X)

    def on_scale(self, log: bool) -> "Encoded":
        return self if log == self.log else replace(self, log=log)

    @cached_property
    def guard(self) -> Guard:
        return Guard.fit(self.encoder.terms, np.array(self.ends or self.data.y), self.log)

    @cached_property
    def survey(self) -> Survey:
        return Survey(
            self.encoder.terms, Rows(self.X, self.guard.working(self.data.y), self.data.weights)
        )

    def rows(self, view: View, most: int | None = None) -> Rows:
        """The rows as a model sees them: all, or a seeded sample of `most`."""
        rows = self.survey.rows
        if most is not None and most < len(rows):
            chosen = np.random.default_rng(0).choice(len(rows), most, replace=False)
            rows = rows.take(np.sort(chosen)).dense()
        return Rows(view.apply(rows.X), rows.y, rows.weights)

    @property
    def factor_rows(self) -> slice:
        return slice(None, None, len(self.X) // _FACTOR_ROWS + 1)

    def factors(self, fitted: Floats) -> Floats:
        """What makes the mean of each column of values, at `factor_rows`, that of the target."""
        weights = self.data.row_weights()[self.factor_rows]
        return weights @ self.data.y[self.factor_rows] / (weights @ self.guard.original(fitted))


def needs_factor(family: Family, metric: str) -> bool:
    """The median already minimises absolute error, and local fits have no honest training error."""
    return family.log and metric == "rmse" and family.method != "local"


def fit_predictor(
    encoded: Encoded, family: Family, settings: Settings, metric: str, local_rows: int
) -> tuple[Predictor, Regressor | None]:
    """The predictor, and the estimator behind it; the baseline has none."""
    family = family if encoded.X.shape[1] else Family("mean", "none", False)
    encoded, local = encoded.on_scale(family.log), family.method == "local"
    view, estimator, factor = View(), None, 1.0
    if family.method == "mean":
        zeros = np.zeros(encoded.X.shape[1])
        curve: Curve = Linear(Basis(), Line(zeros, encoded.data.mean, zeros))
    else:
        view, features = encoded.survey.design(family.features, local)
        rows = encoded.rows(view, local_rows if local else None)
        estimator = ESTIMATORS[family.method](**settings, features=features)
        groups = None if local else encoded.data.codes(encoded.data.plan.group)
        curve = estimator.fit(rows.X, rows.y, rows.weights, groups).curve_
        if needs_factor(family, metric):
            factor = float(encoded.factors(curve.predict(rows.X[encoded.factor_rows])[:, None])[0])
    reach = fit_reach(Design().prepare(encoded.survey.rows), REACH_SHRINKAGE)
    return Predictor(encoded.encoder, encoded.guard, view, curve, factor, reach), estimator

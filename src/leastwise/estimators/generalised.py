"""Generalised linear models."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import r2_score

from leastwise.errors import NoteWarning
from leastwise.estimators.by_term import differs_by_term
from leastwise.estimators.penalised import PathRegressor
from leastwise.estimators.unpenalised import UnpenalisedRegressor
from leastwise.families import USUAL_POWER, Family
from leastwise.features.design import Design
from leastwise.inputs import caller_level, check_aligned, read_offsets
from leastwise.linalg.arrays import Floats
from leastwise.methods.glm import METHOD, GeneralizedFit
from leastwise.training import Training

_NO_OFFSET = (
    "This model was fitted with an offset, and none was given, so these are the means at an offset "
    "of 0: for one unit of exposure. Pass offset=, or offset=0 if that is what you want."
)


@dataclass(eq=False, repr=False)
class _Family:
    """It puts the family first among the parameters."""

    family: str = "poisson"


@dataclass(eq=False, repr=False)
class GeneralizedLinear(PathRegressor, UnpenalisedRegressor, _Family):
    """Minimises the weighted deviance of the means g⁻¹(b + φ(x)ᵀθ + offset), plus any penalty.

    Parameters
    ----------
    family : "poisson", "binomial", "gamma" or "tweedie"
        The link g is the logit for "binomial", and else the log. A binomial target is 0 or 1, or a
        share with its count of trials as the weight.
    penalty, l1_ratio
        As for `ElasticNet`, but there is none by default. Tuning minimises the held-out deviance.
    power : float
        For "tweedie", the power of the mean that the variance follows, from 1 to 2.
    features, fit_intercept, standardize, cv, rule, penalty_weights, bounds
        As for `Ridge`.

    Attributes
    ----------
    coef_, intercept_
        θ and b. One that does not exist is NaN.
    separated_terms_
        The names of those.
    rank_, dependent_columns_
        As for `LeastSquares`, if there is no penalty. The others are those of `ElasticNet`.
    """

    _method = METHOD
    _interval_methods = {"observation": ("conformal",), "mean": ("robust", "classical")}  # noqa: RUF012

    penalty: Any = 0
    l1_ratio: Any = 0
    power: float = USUAL_POWER

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None
    ) -> Self:
        """As for the other estimators. `offset` is a known part of each row's linear predictor."""
        return self._fit(X, y, sample_weight, groups, offset)

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The mean: an expected count or amount, or a probability."""
        check_aligned(X=X, offset=offset)
        X = self._queries(X)
        return self._means(self.curve_.predict(X) + self._offsets(offset, len(X)))

    def predict_interval(
        self,
        X: Any,
        level: float = 0.9,
        *,
        method: str | None = None,
        of: str = "observation",
        sample_weight: Any = None,
        offset: Any = None,
    ) -> Floats:
        """As for the other estimators. Both ends lie within the family's range.

        Where a mean rests on an estimate that does not exist, its interval is that whole range.
        """
        check_aligned(X=X, offset=offset)
        X = self._queries(X)
        ends = self._interval(X, level, method, of, sample_weight, self._offsets(offset, len(X)))
        if of == "mean" and self._separation:
            ends[self._separation.moves(self.curve_.basis.expand(X))] = 0.0, self._family.most
        return ends

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R² on these rows."""
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        return float(r2_score(y, self.predict(X, offset), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def _design(self, X: Any) -> Design:
        """Without a penalty, the basis may change as that of least squares does."""
        design = super()._design(X)
        limited = differs_by_term(self.penalty_weights, None) or self.bounds is not None
        plain = np.isscalar(self.penalty) and self.penalty == 0 and not limited
        return replace(design, changes_basis=self._spans_constant) if plain else design

    def _settings(self, training: Training) -> dict[str, Any]:
        family, rows = Family.named(self.family, self.power), training.prepared.inputs
        if not (allowed := family.allows(rows.y)).all():
            row = int(allowed.argmin())
            raise family.refusal(f"y is {rows.y[row]:g} in row {row}", rows.y[row])
        return super()._settings(training) | {"family": family.name, "power": self.power}

    def _expose(self, training: Training, fit: GeneralizedFit) -> None:
        super()._expose(training, fit)
        self.separated_terms_, self._family = list(fit.separated(training)), fit.family
        self._separation = fit.separation
        self._has_offset = training.prepared.inputs.offsets is not None

    def _means(self, fitted: Floats) -> Floats:
        return self._family.mean(fitted)

    def _offsets(self, offset: Any, count: int) -> Floats | float:
        if offset is None and self._has_offset:
            warnings.warn(_NO_OFFSET, NoteWarning, stacklevel=caller_level())
        offsets = read_offsets(offset, count)
        return 0.0 if offsets is None else offsets

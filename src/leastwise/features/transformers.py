"""The feature maps as scikit-learn transformers."""

from dataclasses import dataclass
from math import comb
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from leastwise import inputs
from leastwise.errors import InputError
from leastwise.features.basis import Basis
from leastwise.features.bumps import Bumps
from leastwise.features.centres import DEFAULT_CENTRES, learn_bumps
from leastwise.features.curves import SplineBasis, default_knots, learn_splines
from leastwise.features.design import Learner, check_size
from leastwise.features.monomials import Monomial, Monomials
from leastwise.linalg.arrays import Floats, Mask
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import parallel_map


class FeatureMap(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that an estimator can also ask for a better basis."""

    def learn(self, rows: Rows, *, raw: bool, has_target: bool = True) -> Basis:
        """The basis for these dense rows. With `raw`, it is the one that `transform` gives."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        inputs.forget_fit(self)
        uses_target = y is not None and self._uses_target()
        target = (
            y if uses_target else np.zeros((X if hasattr(X, "shape") else np.asarray(X)).shape[:1])
        )
        rows = inputs.read_sample(self, X, target, sample_weight).rows.dense()
        self.basis_ = self.learn(rows, raw=True, has_target=uses_target)
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self, "basis_")
        matrix = inputs.read_queries(self, X).astype(np.float64, copy=False)
        check_size(self, len(matrix), self.basis_.size(matrix.shape[1]))
        return self.basis_.expand(matrix)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self, "basis_")
        names = inputs.input_names(self) if input_features is None else list(input_features)
        if len(names) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to {self.n_features_in_}.")
        if names != list(getattr(self, "feature_names_in_", names)):
            raise InputError("input_features is not equal to feature_names_in_.")
        return np.array(self.basis_.names(names), dtype=object)

    def _uses_target(self) -> bool:
        return False


@dataclass(eq=False, repr=False)
class LearnedMap(FeatureMap):
    """The feature map that a comparison chose, as a transformer."""

    learner: Learner

    def learn(self, rows: Rows, *, raw: bool, has_target: bool = True) -> Basis:
        return self.learner(rows, raw=raw)

    def _uses_target(self) -> bool:
        return True


@dataclass(eq=False, repr=False)
class Polynomial(FeatureMap):
    """Powers of each input up to `degree`, in rising order. Powers of 0/1 columns are skipped.

    Parameters
    ----------
    degree : int
        The highest total power.
    interactions : bool
        Add every product of inputs up to that total power.
    constant : bool
        Begin with a column of ones, for models with `fit_intercept=False`.
    """

    degree: int = 2
    interactions: bool = False
    constant: bool = False

    def learn(self, rows: Rows, *, raw: bool, has_target: bool = True) -> Monomials:
        degree = inputs.whole_number("degree", self.degree, 0 if self.constant else 1, 100)
        binary = binary_columns(rows.X)
        flags, numbers = int(binary.sum()), int((~binary).sum())
        count = flags * (degree > 0) + numbers * degree
        if self.interactions:
            sizes = range(min(flags, degree) + 1)
            count = sum(comb(flags, k) * comb(numbers + degree - k, numbers) for k in sizes) - 1
        check_size(self, len(rows), count + bool(self.constant))

        def factors(term: Monomial) -> range:
            if not term:
                return range(rows.width)
            last = term[-1]
            return range(last + int(binary[last]), rows.width if self.interactions else last + 1)

        layer: list[Monomial] = [()]
        terms = list(layer) if self.constant else []
        for _ in range(degree):
            layer = [(*term, j) for term in layer for j in factors(term)]
            terms += layer
        return Monomials.learn(terms, rows, raw or not degree)


def binary_columns(X: Floats) -> Mask:
    """The columns that hold only 0 and 1."""
    binary = ((X[:64] == 0) | (X[:64] == 1)).all(axis=0)
    suspects = X[:, binary]
    binary[binary] = ((suspects == 0) | (suspects == 1)).all(axis=0)
    return binary


@dataclass(eq=False, repr=False)
class Splines(FeatureMap):
    """A smooth additive curve for each input, linear beyond the training data.

    Each input gives itself and curves that are uncorrelated with it and with each other. Rougher
    curves are smaller, so a growing penalty removes them first and leaves a straight line.

    Parameters
    ----------
    knots : int or None
        Knots per input, at quantiles of its distinct values. None takes from 20 for a few inputs
        down to 5 for many.
    stiffness : float
        How many times smaller the gentlest curve is than the straight line.
    """

    knots: int | None = None
    stiffness: float = 30.0

    def learn(self, rows: Rows, *, raw: bool, has_target: bool = True) -> SplineBasis:
        stiffness = inputs.positive_number("stiffness", self.stiffness)
        distinct = parallel_map(np.unique, rows.X.T)
        curved = [j for j, values in enumerate(distinct) if len(values) > 2]
        if self.knots is None:
            count = default_knots(len(curved))
        else:
            count = inputs.whole_number("knots", self.knots, 3, 1000)
        bends = sum(min(count, len(distinct[j])) - 2 for j in curved)
        check_size(self, len(rows), rows.width + bends)
        return learn_splines(rows, count, stiffness, distinct)


@dataclass(eq=False, repr=False)
class RadialBasis(FeatureMap):
    """The inputs, and Gaussian bumps that give a penalised model smooth interactions.

    Distances are measured in standard deviations; a two-valued input counts one unit per change.

    Parameters
    ----------
    centers : int
        The most bumps. They are placed by k-means, and number at most half the distinct rows.
    width : float or None
        The bumps' standard deviation. None takes the width with the most Bayesian evidence or,
        without a target, the typical distance of a row from the mean.
    """

    centers: int = DEFAULT_CENTRES
    width: float | None = None

    def learn(self, rows: Rows, *, raw: bool, has_target: bool = True) -> Bumps:
        most = inputs.whole_number("centers", self.centers, 1, 5000)
        check_size(self, len(rows), rows.width + most)
        width = None if self.width is None else inputs.positive_number("width", self.width)
        return learn_bumps(rows, most, width, raw=raw, has_target=has_target)

    def _uses_target(self) -> bool:
        return self.width is None

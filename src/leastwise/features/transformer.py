"""What the feature maps share as scikit-learn transformers."""

from decimal import Decimal
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from leastwise.errors import InputError
from leastwise.features.basis import Basis
from leastwise.inputs import forget_fit, input_names, read_queries, read_sample
from leastwise.linalg.arrays import Floats
from leastwise.linalg.rows import Rows

MOST_TERMS = 200_000


MOST_CELLS = 500_000_000


class FeatureMap(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that an estimator can also ask for a better basis."""

    def learn(self, rows: Rows, *, raw: bool, has_target: bool = True) -> Basis:
        """The basis for these dense rows. With `raw`, it is the one that `transform` gives."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        forget_fit(self)
        uses_target = y is not None and self._uses_target()
        target = (
            y
            if uses_target
            else np.zeros(np.asarray(X).shape[:1] if not hasattr(X, "shape") else X.shape[:1])
        )
        rows = read_sample(self, X, target, sample_weight).rows.dense()
        self.basis_ = self.learn(rows, raw=True, has_target=uses_target)
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self, "basis_")
        matrix = read_queries(self, X).astype(np.float64, copy=False)
        check_size(self, len(matrix), self.basis_.size(matrix.shape[1]))
        return self.basis_.expand(matrix)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self, "basis_")
        names = input_names(self) if input_features is None else list(input_features)
        if len(names) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to {self.n_features_in_}.")
        if names != list(getattr(self, "feature_names_in_", names)):
            raise InputError("input_features is not equal to feature_names_in_.")
        return np.array(self.basis_.names(names), dtype=object)

    def _uses_target(self) -> bool:
        return False


def check_size(feature_map: FeatureMap, rows: int, terms: int) -> None:
    if terms > MOST_TERMS or rows * terms > MOST_CELLS:
        gigabytes = Decimal(8 * rows * terms) / 10**9
        count = f"{terms:,}" if terms < 10**15 else f"{Decimal(terms):.2e}"
        raise InputError(
            f"{feature_map!r} would make {count} terms: {gigabytes:,.3g} GB "
            f"for {rows:,} rows. The limits are {MOST_TERMS:,} terms and "
            f"{8 * MOST_CELLS // 10**9} GB. Use fewer inputs or a smaller map."
        )

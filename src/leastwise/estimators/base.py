"""What the six estimators share: fitting, predicting, intervals and pickling."""

import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import NotFittedError

from leastwise.errors import InputError, LeastwiseWarning, RankWarning
from leastwise.estimators.curve import Curve, Intervals, Linear
from leastwise.estimators.training import Recipe, Training
from leastwise.features.design import Design
from leastwise.features.prepared import Prepared
from leastwise.features.transformer import FeatureMap
from leastwise.inputs import (
    caller_level,
    forget_fit,
    input_names,
    read_groups,
    read_queries,
    read_sample,
)
from leastwise.linalg.arrays import Floats, Mask
from leastwise.linalg.line import Line
from leastwise.linalg.threads import serial_blas
from leastwise.text import listing
from leastwise.uncertainty.conformal import check_level
from leastwise.uncertainty.summary import Summary

ERRORS = ("robust", "classical", "cluster", "serial")
Result = TypeVar("Result")


class Regressor(RegressorMixin, BaseEstimator):
    """A scikit-learn regressor with intervals and a summary."""

    features: Any
    fit_intercept: bool
    standardize: bool
    cv: Any
    _training: Training | None
    _derived: dict[Hashable, Any]

    _read_sample = staticmethod(read_sample)
    _penalised: ClassVar[bool] = True
    # The interval methods for an observation and for the mean. The first of each is the default.
    _interval_methods: ClassVar[dict[str, tuple[str, ...]]] = {"observation": ("conformal",)}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model, tuning whatever was left open.

        A weight counts as that many copies of its row. Rows with the same label in `groups` stay
        together in every fold, and standard errors are then clustered.
        """
        try:
            self._train(X, y, sample_weight, groups)
        except BaseException:
            forget_fit(self)
            self._training, self._derived = None, {}
            self.__dict__.pop("_recipe", None)
            raise
        return self

    def _train(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        for name in ("fit_intercept", "standardize"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise InputError(
                    f"{name}={getattr(self, name)!r} is not allowed. Give True or False."
                )
        with serial_blas:
            sample = self._read_sample(self, X, y, sample_weight)
            labels = None if groups is None else read_groups(groups, len(sample.rows.y))
            options = bool(self.fit_intercept), bool(self.standardize), self._penalised
            design = Design(_own_copy(self.features), *options, self._framing(X))
            prepared = design.prepare(sample.rows)
            cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv
            training = Training(sample, design, prepared.basis, cv, labels)
            self._training = training
            self._grouped = groups is not None
            self._derived = {}
            self.curve_, self._recipe = self._fit(training, prepared)

    def predict(self, X: Any) -> Floats:
        X = self._queries(X)
        return self.curve_.predict(X)

    def predict_interval(
        self, X: Any, level: float = 0.9, *, method: str | None = None, of: str = "observation"
    ) -> Floats:
        """The lower and upper end for each row, as an (n, 2) array.

        `of` is "observation", for a new target, or "mean", for the fitted curve. The default
        `method` for an observation is "conformal", which needs neither normal nor even noise.
        """
        X = self._queries(X)
        check_level(level)
        methods = self._interval_methods.get(of, ())
        if not methods or method not in (None, *methods):
            choices = [
                f'of="{kind}", method="{name}"'
                for kind, names in self._interval_methods.items()
                for name in names
            ]
            raise InputError(
                f"{type(self).__name__} has no interval for of={of!r}, method={method!r}. "
                f"It has: {'; '.join(choices)}."
            )
        method = method or methods[0]
        with serial_blas:
            if method == "conformal":
                return self._intervals().around(self.curve_, X, self.curve_.predict(X), level)
            margin = self._margin(X.astype(np.float64, copy=False), level, method, of)
        return self.curve_.predict(X)[:, None] + margin[:, None] * [-1, 1]

    def summary(self, errors: str | None = None) -> Summary:
        """The fit in tidy tables. This method has no choice of standard errors."""
        self._choose_errors(errors, None, None)
        return self._once(("summary",), self._summarise)

    def __sklearn_is_fitted__(self) -> bool:
        return "curve_" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        """Work out what needs the training rows, then leave those rows behind."""
        if not self.__sklearn_is_fitted__() or self._training is None:
            return super().__getstate__()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", LeastwiseWarning)
            for derive in self._worth_keeping():
                with suppress(InputError):  # Asking the copy raises instead.
                    derive()
        derived = {
            key: replace(value, rows=None) if isinstance(value, Summary) else value
            for key, value in self._derived.items()
        }
        return {**super().__getstate__(), "_training": None, "_recipe": None, "_derived": derived}

    def _fit(self, training: Training, prepared: Prepared) -> tuple[Curve, Recipe]:
        """Set the fitted attributes."""
        raise NotImplementedError

    def _summarise(self, training: Training) -> Summary:
        raise NotImplementedError

    def _margin(self, X: Floats, level: float, method: str, of: str) -> Floats:
        """Half the width of an interval that is not conformal."""
        raise NotImplementedError

    def _worth_keeping(self) -> list[Callable[[], object]]:
        return [self._intervals, self.summary]

    def _intervals(self) -> Intervals:
        return self._once("intervals", lambda training: training.intervals(self._recipe))

    def _once(self, key: Hashable | None, derive: Callable[[Training], Result]) -> Result:
        """Derive something from the training rows, and keep it unless the key is None."""
        self._check_fitted()
        if key in self._derived:
            return self._derived[key]
        if self._training is None:
            raise InputError(
                "This result needs the training rows, which a pickled or copied model does not "
                "hold. Ask for it before pickling, or fit again."
            )
        with serial_blas:
            self._training.check_unchanged()
            result = derive(self._training)
        return result if key is None else self._derived.setdefault(key, result)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _queries(self, X: Any) -> Floats:
        self._check_fitted()
        return read_queries(self, X)

    def _framing(self, X: Any) -> Callable[[Floats], Any] | None:
        if self.features is None or not hasattr(self, "feature_names_in_"):
            return None
        names, kind = input_names(self), cast(Callable[..., Any], type(X))
        if hasattr(X, "iloc"):
            return partial(kind, columns=names)
        return partial(kind, schema=names, orient="row")

    def _expose(self, prepared: Prepared, line: Line, low: Floats | None = None) -> Linear:
        """Set `coef_` and `intercept_`, which belong to the raw terms."""
        high = np.concatenate(([line.level], line.coef))[:, None]
        raw = prepared.raw_coefficients(line.centre, high, None if low is None else low[:, None])
        self.intercept_: Any = float(raw[0, 0])
        self.coef_ = raw[1:, 0]
        return Linear(prepared.basis, line)

    def _choose_errors(self, errors: str | None, groups: Any, lags: int | None) -> str:
        self._check_fitted()
        if not isinstance(lags, int | np.integer | None):
            raise InputError(f"lags={lags!r} is not allowed. Give a whole number.")
        if errors is None:
            grouped = groups is not None or self._grouped
            return "serial" if lags is not None else "cluster" if grouped else "robust"
        if errors not in ERRORS:
            raise InputError(f"errors={errors!r} is not known. Choose from {listing(ERRORS)}.")
        for name, value, kind in (("groups", groups, "cluster"), ("lags", lags, "serial")):
            if value is not None and errors != kind:
                raise InputError(
                    f'{name}= has no effect on errors={errors!r}. Use errors="{kind}".'
                )
        return errors

    def _report_rank(self, prepared: Prepared, rank: int, dependent: Mask) -> None:
        self.rank_ = rank + prepared.intercept
        self.dependent_columns_: list[str] = []
        if dependent.any():
            names = prepared.basis.names(input_names(self))
            self.dependent_columns_ = [names[j] for j in dependent.nonzero()[0]]
            warnings.warn(self._rank_notes()[0], RankWarning, stacklevel=caller_level())

    def _rank_notes(self) -> list[str]:
        if not self.dependent_columns_:
            return []
        return [
            f"These columns are constant or depend linearly on others: "
            f"{listing([repr(name) for name in self.dependent_columns_], 12)}. The fitted values "
            "are unique but their coefficients are not, so those of least norm are given. Drop "
            "the redundant columns, or use Ridge."
        ]


def _own_copy(features: Any) -> Any:
    """A transformer that later calls to `set_params` do not reach."""
    if isinstance(features, FeatureMap):
        return copy(features)
    is_transformer = hasattr(features, "fit") and not isinstance(features, type)
    return clone(features, safe=False) if is_transformer else features


def read_candidates(name: str, value: Any, *, zero: bool, infinite: bool = False) -> Floats | None:
    """A hyperparameter as an array: 0-d if it is fixed, 1-d if it lists candidates."""
    if value is None:
        return None
    try:
        values = np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    allowed = (values >= 0 if zero else values > 0) & ((values < np.inf) | infinite)
    if values.ndim > 1 or not values.size or not allowed.all() or isinstance(value, str | bool):
        least = "of 0 or more" if zero else "above 0"
        raise InputError(
            f"{name}={value!r} is not allowed. Give a number {least}, "
            "a sequence of such candidates, or None to take candidates from the data."
        )
    return values

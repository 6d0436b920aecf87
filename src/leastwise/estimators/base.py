"""What the estimators share: fitting, predicting, intervals and pickling."""

import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import NotFittedError

from leastwise.errors import InputError, LeastwiseWarning
from leastwise.estimators.intervals import Intervals
from leastwise.features.custom import CustomBasis, CustomDesign
from leastwise.features.design import Design
from leastwise.features.transformers import FeatureMap, LearnedMap
from leastwise.inputs import (
    Sample,
    as_table,
    check_aligned,
    forget_fit,
    input_names,
    read_candidates,
    read_groups,
    read_queries,
    read_sample,
    read_weights,
)
from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import serial_blas
from leastwise.methods.base import Fit, Method, Settings
from leastwise.methods.residuals import fitted_values
from leastwise.text import listing
from leastwise.training import Training
from leastwise.tuning.splitters import make_folds
from leastwise.uncertainty.conformal import check_level
from leastwise.uncertainty.covariance import ERRORS, ErrorOptions
from leastwise.uncertainty.summary import Summary

Result = TypeVar("Result")


@dataclass(eq=False, repr=False, kw_only=True)
class _Parameters:
    """Those of every estimator."""

    features: Any = None
    fit_intercept: bool = True
    standardize: bool = True
    cv: Any = None


class Regressor(_Parameters, RegressorMixin, BaseEstimator):
    """A scikit-learn regressor with intervals and a summary."""

    _method: ClassVar[Method]
    _switches: ClassVar[tuple[str, ...]] = "fit_intercept", "standardize"
    _sparse: ClassVar[bool] = False
    _read_sample = staticmethod(read_sample)
    # The interval methods for an observation and for the mean. The first of each is the default.
    _interval_methods: ClassVar[dict[str, tuple[str, ...]]] = {"observation": ("conformal",)}

    # What a summary or intervals are worked out from, on first use. A pickle leaves them behind.
    _fitted: tuple[Training, Any] | None
    _sample: Sample | None
    _derived: dict[Hashable, Any]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model, tuning whatever was left open.

        A weight counts as that many copies of its row. Rows with the same label in `groups` stay
        together in every fold, and standard errors are then clustered.
        """
        return self._fit(X, y, sample_weight, groups)

    @property
    def takes_sparse(self) -> bool:
        """Whether X may be a SciPy sparse matrix."""
        return self._sparse and self.features is None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.takes_sparse
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, offset: Any = None) -> Self:
        try:
            self._train(X, y, sample_weight, groups, offset)
        except BaseException:
            forget_fit(self)
            self._fitted, self._sample, self._derived = None, None, {}
            raise
        return self

    def _train(self, X: Any, y: Any, sample_weight: Any, groups: Any, offset: Any) -> None:
        for name in self._switches:
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise InputError(
                    f"{name}={getattr(self, name)!r} is not allowed. Give True or False."
                )
        check_aligned(
            X=(X := as_table(X)), y=y, sample_weight=sample_weight, groups=groups, offset=offset
        )
        with serial_blas:
            sample = self._read_sample(self, X, y, sample_weight, offset)
            rows, design = sample.rows, self._design(X)
            labels = None if groups is None else read_groups(groups, len(rows.y))
            cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv
            training = Training(
                design,
                design.prepare(rows),
                None if labels is None else labels[rows.positions()],
                partial(make_folds, cv, rows, labels),
                getattr(self, "feature_names_in_", None),
                rows.index,
            )
            fit = self._method.fit(training, **self._settings(training))
            self._adopt(training, fit, sample)
        fit.warn()

    def predict(self, X: Any) -> Floats:
        X = self._queries(X)
        return self.curve_.predict(X)

    def predict_interval(
        self,
        X: Any,
        level: float = 0.9,
        *,
        method: str | None = None,
        of: str = "observation",
        sample_weight: Any = None,
    ) -> Floats:
        """The lower and upper end for each row, as an (n, 2) array.

        `of` is "observation", for a new target, or "mean", for the fitted curve. The default
        `method` for an observation is "conformal", which needs neither normal nor even noise.
        The other methods give an observation the noise of its `sample_weight`.
        """
        return self._interval(self._queries(X), level, method, of, sample_weight)

    def _interval(
        self,
        X: Floats,
        level: float,
        method: str | None,
        of: str,
        sample_weight: Any,
        offsets: Floats | float = 0.0,
    ) -> Floats:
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
        if sample_weight is not None and (method == "conformal" or of == "mean"):
            raise InputError(f'sample_weight= has no effect on of="{of}", method="{method}".')
        fitted = self.curve_.predict(X) + offsets
        with serial_blas:
            if method == "conformal":
                return self._intervals().around(self.curve_, X, self._means(fitted), level)
            weights = np.inf if of == "mean" else self._new_weights(sample_weight, len(X), method)
            margin = self._margin(
                X.astype(np.float64, copy=False) if isinstance(X, np.ndarray) else X,
                level,
                method,
                weights,
            )
        return self._means(fitted[:, None] + margin[:, None] * [-1, 1])

    def _means(self, fitted: Floats) -> Floats:
        """The curve's values in the target's units."""
        return fitted

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on these rows."""
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def summary(self, errors: str | None = None) -> Summary:
        """The fit in tidy tables. This method has no choice of standard errors."""
        self._choose_errors(errors)
        return self._summary(ErrorOptions(self._usual_errors))

    def plot(self) -> Any:
        """The usual plots of the training rows' residuals, as a Matplotlib figure."""
        from leastwise.plots.checks import residual_plots

        rows = self._once(None, lambda training, fit: fitted_values(training, fit, True))
        if (
            self._method.plainest
            and (more := self.summary().rows) is not None
            and len(more) == len(rows)
        ):
            rows = rows.with_columns(more["leverage"], more["standardized_residual"])
        return residual_plots(rows)

    def __sklearn_is_fitted__(self) -> bool:
        return "curve_" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        """Work out what needs the training rows, then leave those rows behind."""
        if not self.__sklearn_is_fitted__() or self._fitted is None:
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
        return {**super().__getstate__(), "_fitted": None, "_sample": None, "_derived": derived}

    def _settings(self, training: Training) -> dict[str, Any]:
        """The method's hyperparameters, checked."""
        names = self._method.hyperparameters
        return {name: read_candidates(name, getattr(self, name), zero=True) for name in names}

    def _adopt(self, training: Training, fit: Fit, sample: Sample | None) -> None:
        self._expose(training, fit)
        for name in self._method.hyperparameters:
            setattr(self, f"{name}_", fit.settings[name])
        # A fresh copy drops the problem, which on wide data is as large as the input.
        training = replace(training) if training.prepared.rows.width > len(training) else training
        self._fitted, self._sample, self._derived = (training, fit), sample, {}
        weights = training.prepared.rows.weights
        self._weighted = weights is not None and bool(np.any((weights != 1) & (weights != 0)))
        self.curve_, self._usual_errors = fit.curve, training.usual_errors

    def _expose(self, training: Training, fit: Any) -> None:
        """Set the fitted attributes. `coef_` and `intercept_` belong to the raw terms."""
        estimates = fit.estimates(training)
        self.intercept_: Any = float(estimates[0])
        self.coef_ = estimates[1:]

    def _summary(self, options: ErrorOptions, groups: Any = None) -> Summary:
        def summarise(training: Training, fit: Fit) -> Summary:
            if groups is not None:
                if self._sample is None:
                    raise InputError(
                        "A comparison's groups come from its table. Pass group= there."
                    )
                rows = self._sample.rows
                labels = read_groups(groups, len(rows.y))[rows.positions()]
                training = replace(training, groups=labels)
            return self._summarise(training, fit, options)

        return self._once(options if groups is None else None, summarise)

    def _summarise(self, training: Training, fit: Fit, options: ErrorOptions) -> Summary:
        found = self._method.summary(training, fit, options)
        has_them = found.rows is not None and "fitted" in found.rows.columns
        if has_them or self._method.nonparametric or not training.in_memory:
            return found
        rows = fitted_values(training, fit)
        return replace(
            found, rows=rows if found.rows is None else found.rows.with_columns(rows["fitted"])
        )

    def _margin(self, X: Floats, level: float, method: str, weights: Floats | float) -> Floats:
        """Half the width of an interval that is not conformal. A mean has infinite weight."""
        raise NotImplementedError

    def _new_weights(self, sample_weight: Any, count: int, method: str) -> Floats | float:
        if sample_weight is None:
            if self._weighted and method == "classical":
                raise InputError(
                    "This fit was weighted, so a new row's noise depends on its weight. Pass "
                    "sample_weight=, on the scale of the training weights."
                )
            return 1.0
        if not (weights := read_weights(sample_weight, count)).all():
            raise InputError(f"sample_weight is 0 in row {weights.argmin()}. Give a positive one.")
        return weights

    def _worth_keeping(self) -> list[Callable[[], object]]:
        return [self._intervals, self.summary]

    def _intervals(self) -> Intervals:
        return self._once("intervals", partial(Intervals.of, self._method))

    def _once(self, key: Hashable | None, derive: Callable[[Training, Any], Result]) -> Result:
        """Derive something from the training rows, and keep it unless the key is None."""
        self._check_fitted()
        if key in self._derived:
            return self._derived[key]
        if self._fitted is None:
            raise InputError(
                "This result needs the training rows, which a pickled or copied model does not "
                "hold. Ask for it before pickling, or fit again."
            )
        training, fit = self._fitted
        with serial_blas:
            if self._sample and not self._sample.unchanged():
                raise InputError(
                    "The training arrays have changed since fit, and this result is worked out "
                    "from them on first use. Fit again, or fit on a copy."
                )
            result = derive(replace(training), fit)
        return result if key is None else self._derived.setdefault(key, result)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _queries(self, X: Any) -> Floats:
        self._check_fitted()
        return read_queries(self, X)

    @property
    def _spans_constant(self) -> bool:
        """Centred powers span the raw ones only together with a constant."""
        return bool(self.fit_intercept or getattr(self.features, "constant", False))

    def _design(self, X: Any) -> Design:
        """From a copy of the feature map, which later calls to `set_params` do not reach."""
        features, intercept, standardize = self.features, self.fit_intercept, self.standardize
        changes_basis = (
            intercept and standardize if self._method.penalised else self._spans_constant
        )
        options = bool(intercept), bool(standardize), bool(changes_basis)
        if features is None or isinstance(features, FeatureMap):
            return Design(None if features is None else copy(features).learn, *options)
        if hasattr(features, "fit") and not isinstance(features, type):
            features = clone(features, safe=False)
        return CustomDesign(partial(CustomBasis.learn, features, self._framing(X)), *options)

    def _framing(self, X: Any) -> Callable[[Floats], Any] | None:
        if not hasattr(self, "feature_names_in_"):
            return None
        names, kind = input_names(self), cast(Callable[..., Any], type(X))
        if hasattr(X, "iloc"):
            return partial(kind, columns=names)
        return partial(kind, schema=names, orient="row")

    def _choose_errors(
        self, errors: str | None, groups: Any = None, lags: int | None = None
    ) -> str:
        self._check_fitted()
        if not isinstance(lags, int | np.integer | None):
            raise InputError(f"lags={lags!r} is not allowed. Give a whole number.")
        if errors is None:
            usual = self._usual_errors if groups is None else "cluster"
            return usual if lags is None else "serial"
        if errors not in ERRORS:
            raise InputError(f"errors={errors!r} is not known. Choose from {listing(ERRORS, 20)}.")
        for name, value, kind in (("groups", groups, "cluster"), ("lags", lags, "serial")):
            if value is not None and ErrorOptions(errors).units != kind:
                raise InputError(
                    f'{name}= has no effect on errors={errors!r}. Use errors="{kind}".'
                )
        return errors


def estimator_of(
    method: Method, settings: Settings, training: Training, fit: Fit, summaries: dict[Any, Summary]
) -> Regressor:
    """A method's estimator, holding a fit that was made without it and any summaries of that."""
    learn = training.design.learn
    estimator = resolve_name(method.estimator)(
        **settings, **fit.options, features=learn and LearnedMap(learn)
    )
    estimator.n_features_in_ = training.prepared.inputs.width
    estimator._adopt(training, fit, None)
    estimator._derived |= summaries
    return estimator

"""What the estimators with sandwich errors share: a rank, and intervals for the mean."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import stdtrit

from leastwise.errors import InputError
from leastwise.estimators.base import Regressor
from leastwise.linalg.arrays import Floats
from leastwise.linalg.spread import Spread
from leastwise.methods.resampling import bootstrapped
from leastwise.methods.unpenalised import UnpenalisedFit
from leastwise.training import Training
from leastwise.uncertainty.conformal import check_level
from leastwise.uncertainty.covariance import Covariance, ErrorOptions
from leastwise.uncertainty.summary import Summary, tidy


class UnpenalisedRegressor(Regressor):
    """An estimator whose coefficients are unbiased, if they are unique."""

    _method: ClassVar[Any]

    def _expose(self, training: Training, fit: Any) -> None:
        super()._expose(training, fit)
        self.rank_, self.dependent_columns_ = fit.rank, list(fit.dependent)

    def summary(
        self,
        errors: str | None = None,
        *,
        level: float = 0.95,
        groups: Any = None,
        lags: int | None = None,
    ) -> Summary:
        """Estimates with sandwich standard errors. The options are those of `LeastSquares`."""
        check_level(level)
        errors = self._choose_errors(errors, groups, lags)
        return self._summary(ErrorOptions(errors, level, lags=lags), groups)

    def covariance(self, errors: str | None = None) -> Floats:
        """That of the intercept and then `coef_`. `errors` is as for `summary`."""
        options = ErrorOptions(self._choose_errors(errors))

        def derive(training: Training, fit: UnpenalisedFit) -> Floats:
            found = self._covariance(training, fit, options)
            root = (
                found.basis.to_raw(found.root)
                + 0 * found.basis.standard_errors(found.root)[:, None]
            )
            return root @ root.T

        return self._once(("covariance", options), derive)

    def _covariance(
        self, training: Training, fit: UnpenalisedFit, options: ErrorOptions
    ) -> Covariance:
        if fit.rank is None:
            raise InputError("Only a fit without a penalty or bounds has a covariance.")
        found = self._method.covariance(training, fit, options)[0]
        return (
            bootstrapped(self._method, training, fit, found.basis)
            if options.errors == "bootstrap"
            else found
        )

    def _summarise(self, training: Training, fit: Any, options: ErrorOptions) -> Summary:
        found = super()._summarise(training, fit, options)
        if options.errors != "bootstrap" or fit.rank is None:
            return found
        if "quantile" in found.table.columns:
            raise InputError('errors="bootstrap" is for one quantile at a time.')
        own = self._covariance(training, fit, options)
        columns = tidy(**own.columns(fit.estimates(training).reshape(-1), options.level))
        table = found.table.with_columns(columns.tail(len(found.table))).drop(
            "ratio_lower", "ratio_upper", strict=False
        )
        figures = {
            name: value
            for name, value in found.statistics.items()
            if name not in ("f", "f_p_value")
        }
        title = found.title.partition("Standard errors")[0] + own.sentence(options.level)
        return replace(found, title=title, table=table, statistics=figures)

    def _margin(self, X: Floats, level: float, method: str, weights: Floats | float) -> Floats:
        spread, noise, freedom = self._spread(method)
        if np.isnan(freedom):
            raise InputError(
                f'method="{method}" needs more rows than parameters, and no term that one group '
                'alone decides. Use method="conformal".'
            )
        variance = spread.variance(self.curve_.basis.expand(X)) + noise / weights
        return stdtrit(freedom, (1 + level) / 2) * np.sqrt(variance)

    def _spread(self, method: str) -> tuple[Spread, float, float]:
        """The spread of the fit, the noise of a row of weight 1, and the degrees of freedom."""

        def derive(training: Training, fit: UnpenalisedFit) -> tuple[Spread, float, float]:
            if fit.rank is None:
                raise InputError(
                    "An interval for the mean needs a fit without a penalty or bounds, on no more "
                    'sparse columns than can be factored. Use method="conformal".'
                )
            options = ErrorOptions(self._usual_errors if method == "robust" else method)
            found, noise = self._method.covariance(training, fit, options)
            return found.basis.spread(found.root), noise, found.freedom

        return self._once(("spread", method), derive)

    def _worth_keeping(self) -> list[Callable[[], object]]:
        summaries = [partial(self.summary, errors) for errors in ("robust", "classical")]
        spreads = [partial(self._spread, method) for method in self._interval_methods["mean"]]
        return [*super()._worth_keeping(), *summaries, *spreads]

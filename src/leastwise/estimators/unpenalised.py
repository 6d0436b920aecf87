"""What the estimators with sandwich errors share: a rank, and intervals for the mean."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import stdtrit

from leastwise.errors import InputError
from leastwise.estimators.base import Regressor
from leastwise.linalg.arrays import Floats
from leastwise.linalg.spread import Spread
from leastwise.methods.unpenalised import UnpenalisedFit
from leastwise.training import Training
from leastwise.uncertainty.conformal import check_level
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.summary import Summary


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

"""Ordinary and weighted least squares."""

from typing import Any

from leastwise.errors import InputError
from leastwise.estimators.unpenalised import UnpenalisedRegressor
from leastwise.methods.least_squares import METHOD
from leastwise.uncertainty.conformal import check_level
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.summary import Summary


class LeastSquares(UnpenalisedRegressor):
    """Minimises Σ wᵢ rᵢ², with rᵢ = yᵢ − b − φ(xᵢ)ᵀθ.

    Where columns are dependent it warns, names them, and returns the θ of least norm.

    Parameters
    ----------
    features : feature map, transformer, function or None
        φ. None uses the inputs as they are.
    fit_intercept : bool
        Whether to fit b.
    standardize : bool
        Whether that norm is measured on columns scaled by their standard deviation.
    cv : int, splitter, list of splits or None
        The folds that calibrate `predict_interval`.

    Attributes
    ----------
    coef_, intercept_
        θ and b.
    rank_
        The rank of the design, the intercept included.
    dependent_columns_
        The names of the terms whose coefficients are not unique.
    """

    _method, _sparse = METHOD, True
    _interval_methods = {  # noqa: RUF012
        "observation": ("conformal", "classical"),
        "mean": ("robust", "classical"),
    }

    def summary(
        self,
        errors: str | None = None,
        *,
        level: float = 0.95,
        weights: str = "precision",
        groups: Any = None,
        lags: int | None = None,
    ) -> Summary:
        """Estimates with standard errors, tests and diagnostics.

        Parameters
        ----------
        errors : "robust", "classical", "HC0" to "HC3", "cluster", "CR1", "serial" or "bootstrap"
            The default is "robust" (HC3), or "cluster" where there are groups.
        level : float
            The confidence of `lower` and `upper`.
        weights : "precision" or "frequency"
            Whether a weight is a row's inverse variance, or a count of observations.
        groups : array or None
            A cluster label for each training row, in place of those given to `fit`.
        lags : int or None
            How far serial correlation reaches. None estimates it.
        """
        check_level(level)
        if weights not in ("precision", "frequency"):
            raise InputError(f'weights={weights!r} is not known. Give "precision" or "frequency".')
        errors = self._choose_errors(errors, groups, lags)
        return self._summary(ErrorOptions(errors, level, weights == "frequency", lags), groups)

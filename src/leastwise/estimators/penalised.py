"""Ridge regression and the LASSO."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.base import Regressor
from leastwise.methods import lasso, ridge
from leastwise.methods.penalised import PathFit
from leastwise.training import Training


@dataclass(eq=False, repr=False)
class PathRegressor(Regressor):
    """An estimator that chooses its penalty by cross-validation, and keeps the whole path."""

    penalty: Any = None
    rule: str = field(default="min", kw_only=True)

    def _settings(self, training: Training) -> dict[str, Any]:
        if self.rule not in ("min", "one-se"):
            raise InputError(f'rule={self.rule!r} is not known. Give "min" or "one-se".')
        return super()._settings(training) | {"rule": self.rule}

    def _expose(self, training: Training, fit: PathFit) -> None:
        super()._expose(training, fit)
        found, path = fit.searched, np.vstack([fit.levels, fit.coefs.T])
        raw = training.prepared.raw_coefficients(fit.curve.line.centre, path)
        self.candidates_, self.intercept_path_, self.coef_path_ = fit.penalties, raw[0], raw[1:].T
        self.cv_error_, self.cv_std_error_ = found and found.errors, found and found.standard_errors


class Ridge(PathRegressor):
    """Minimises Σ wᵢ rᵢ² + λ‖θ‖², with rᵢ = yᵢ − b − φ(xᵢ)ᵀθ.

    Parameters
    ----------
    penalty : float, sequence or None
        λ, or candidates for it. None takes candidates from the data.
    features : feature map, transformer, function or None
        φ. It is fitted anew in each fold.
    fit_intercept : bool
        Whether to fit b, which is never penalised.
    standardize : bool
        Whether the penalty acts on columns scaled by their standard deviation in each fold.
    cv : int, "loo", splitter, list of splits or None
        The folds; five shuffled ones by default. "loo" is exact leave-one-out, by a shortcut.
    rule : "min" or "one-se"
        Take the least held-out error, or the largest λ within one standard error of it.

    Attributes
    ----------
    coef_, intercept_, penalty_
        θ, b and λ.
    candidates_, cv_error_, cv_std_error_
        Each λ tried, with its pooled held-out squared error.
    coef_path_, intercept_path_
        The fit on all rows at each candidate.
    """

    _method = ridge.METHOD


class Lasso(PathRegressor):
    """Minimises Σ wᵢ rᵢ² + λ‖θ‖₁ exactly, with rᵢ = yᵢ − b − φ(xᵢ)ᵀθ.

    λ is 2·Σw times scikit-learn's `alpha`. The parameters and attributes are those of `Ridge`.
    """

    _method = lasso.METHOD

"""Ridge regression, the LASSO and the elastic net."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.base import Regressor
from leastwise.estimators.by_term import (
    LearnedOnce,
    differs_by_term,
    read_bounds,
    read_penalty_weights,
)
from leastwise.features.custom import CustomDesign
from leastwise.features.design import Design
from leastwise.linalg.arrays import Floats
from leastwise.linalg.sparse import SparseRows
from leastwise.methods import elastic_net, lasso, ridge
from leastwise.methods.penalised import PathFit
from leastwise.solvers.lines import Lines
from leastwise.training import Training


@dataclass(eq=False, repr=False)
class PathRegressor(Regressor):
    """An estimator that chooses its penalty by cross-validation, and keeps the whole path."""

    _sparse = True

    penalty: Any = None
    rule: str = field(default="min", kw_only=True)
    penalty_weights: Any = field(default=None, kw_only=True)
    bounds: Any = field(default=None, kw_only=True)

    @property
    def intercept_path_(self) -> Floats:
        return self._raw_path()[0]

    @property
    def coef_path_(self) -> Any:
        return self._raw_path()[1]

    def _raw_path(self) -> tuple[Floats, Any]:
        def solve(training: Training, fit: PathFit) -> tuple[Floats, Any]:
            return _in_raw_terms(training, fit.all_lines(training))

        self._check_fitted()
        return self._path or self._once("path", solve)

    def _worth_keeping(self) -> list[Callable[[], object]]:
        dense = self._fitted and not isinstance(self._fitted[0].prepared.rows, SparseRows)
        return super()._worth_keeping() + [self._raw_path] * bool(dense)

    def _design(self, X: Any) -> Design:
        design = super()._design(X)
        if design.learn is None or not differs_by_term(self.penalty_weights, self.bounds):
            return design
        learn = design.learn if isinstance(design, CustomDesign) else LearnedOnce(design.learn)
        return replace(design, learn=learn, changes_basis=False)

    def _settings(self, training: Training) -> dict[str, Any]:
        if self.rule not in ("min", "one-se"):
            raise InputError(f'rule={self.rule!r} is not known. Give "min" or "one-se".')
        settings, basis = super()._settings(training), training.prepared.basis
        if np.any((ratios := settings.get("l1_ratio")) is not None and ratios > 1):
            raise InputError(
                f"l1_ratio={ratios} is not allowed. Give a share from 0 (ridge) to 1 (LASSO)."
            )
        terms = training.prepared.rows.width, lambda: basis.names(training.input_names)
        weights, bounds = (
            read_penalty_weights(self.penalty_weights, *terms),
            read_bounds(self.bounds, *terms),
        )
        return settings | {"rule": self.rule, "penalty_weights": weights, "bounds": bounds}

    def _expose(self, training: Training, fit: Any) -> None:
        super()._expose(training, fit)
        found, self.candidates_ = fit.searched, fit.penalties
        if len(fit.penalties) == 1:
            self._path: Any = np.array([self.intercept_]), self.coef_[None]
        else:
            self._path = fit.lines and _in_raw_terms(training, fit.lines)
        self.cv_error_, self.cv_std_error_ = found and found.errors, found and found.standard_errors


def _in_raw_terms(training: Training, lines: Lines) -> tuple[Floats, Any]:
    if training.design.learn is None:
        return lines.levels - lines.coefs @ lines.centre, lines.coefs
    raw = training.prepared.raw_coefficients(lines.centre, np.vstack([lines.levels, lines.coefs.T]))
    return raw[0], raw[1:].T


class Ridge(PathRegressor):
    """Minimises Σ wᵢ rᵢ² + λ Σ vⱼ θⱼ², with rᵢ = yᵢ − b − φ(xᵢ)ᵀθ.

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
    penalty_weights : float, array, mapping by term, or None
        The vⱼ, which are 1 by default. 0 leaves a term unpenalised, and infinity leaves it out.
    bounds : (lower, upper) or None
        Limits on `coef_`. Each is None, a number, an array or a mapping by term.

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
    """Minimises Σ wᵢ rᵢ² + λ Σ vⱼ |θⱼ| exactly, with rᵢ = yᵢ − b − φ(xᵢ)ᵀθ.

    λ is 2·Σw times scikit-learn's `alpha`. The parameters and attributes are those of `Ridge`.
    """

    _method = lasso.METHOD


@dataclass(eq=False, repr=False)
class ElasticNet(PathRegressor):
    """Minimises Σ wᵢ rᵢ² + λ Σ vⱼ (a |θⱼ| + (1 − a) θⱼ²) exactly, with rᵢ = yᵢ − b − φ(xᵢ)ᵀθ.

    Parameters
    ----------
    l1_ratio : float, sequence or None
        a, or candidates for it: 1 is `Lasso`, and 0 is `Ridge`. The two parts have different units,
        so what a given a does depends on those of the target. None tunes it, in any units alike.
    penalty, features, fit_intercept, standardize, cv, rule, penalty_weights, bounds
        As for `Ridge`.

    Attributes
    ----------
    l1_ratio_
        a. The other attributes are those of `Ridge`, at that a.
    """

    _method = elastic_net.METHOD

    l1_ratio: Any = 0.5

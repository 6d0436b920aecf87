"""The LASSO."""

import warnings

import numpy as np
import polars as pl

from leastwise.errors import AccuracyWarning
from leastwise.estimators.curve import Linear
from leastwise.estimators.penalised import NO_TESTS, PathRegressor
from leastwise.estimators.terms import effect_table, term_table
from leastwise.estimators.training import Training
from leastwise.features.bumps import Bumps
from leastwise.features.monomials import Monomials
from leastwise.features.prepared import Prepared
from leastwise.inputs import caller_level, input_names
from leastwise.linalg.arrays import Floats
from leastwise.linalg.moments import column_moments
from leastwise.linalg.problem import Problem
from leastwise.solvers.lasso import TOLERANCE, gram_path, wide_path
from leastwise.tuning.penalties import lasso_grid
from leastwise.uncertainty.selection import RESAMPLES, selection_shares
from leastwise.uncertainty.summary import Summary


def lasso_path(problem: Problem, penalties: Floats) -> Floats:
    """θ for each penalty, as rows."""
    order = np.argsort(-penalties, kind="stable")
    if problem.wide:
        path = wide_path(problem.matrix, problem.response, penalties[order])
    else:
        path = gram_path(problem.gram, problem.cross, penalties[order])
    if not path.violation.max() <= TOLERANCE:
        warnings.warn(
            f"LASSO met its optimality conditions only to {path.violation.max():.1e} of the "
            "largest useful penalty. Drop nearly dependent columns, or use a larger penalty.",
            AccuracyWarning,
            stacklevel=caller_level(),
        )
    return path.coefs[np.argsort(order)]


class Lasso(PathRegressor):
    """Minimises Σ wᵢ rᵢ² + λ‖θ‖₁ exactly, with rᵢ = yᵢ − b − φ(xᵢ)ᵀθ.

    λ is 2·Σw times scikit-learn's `alpha`. The parameters and attributes are those of `Ridge`.
    """

    _path = staticmethod(lasso_path)
    _grid = staticmethod(lasso_grid)

    def _shrinkage(self, problem: Problem) -> float:
        return 0.1

    def _summarise(self, training: Training) -> Summary:
        prepared, inputs = training.prepare(), input_names(self)
        active = np.count_nonzero(lasso_path(prepared.problem(), self.candidates_), axis=1)
        path = self._path_table(active + float(prepared.intercept))
        shares = selection_shares(prepared, lasso_path, self.penalty_, training.kept_groups())
        estimates = np.r_[self.intercept_, self.coef_]
        table = term_table(prepared, inputs, estimates, selected=np.r_[np.nan, shares])
        effects = effect_table(prepared, inputs, self.curve_, table)
        notes = [
            f"`selected` is the share of {RESAMPLES} random halves of the rows that keep a term."
        ]
        if isinstance(prepared.basis, Monomials | Bumps) and training.design.changes_basis:
            assert isinstance(self.curve_, Linear)
            table = _in_fitted_basis(table, prepared, inputs, self.curve_)
            notes.append("The terms are those that were penalised. `raw_estimate` is `coef_`.")
        statistics = self._statistics(prepared, path)
        return Summary("LASSO.", table, effects, statistics, (*notes, NO_TESTS), path=path)


def _in_fitted_basis(
    table: pl.DataFrame, prepared: Prepared, inputs: list[str], curve: Linear
) -> pl.DataFrame:
    """The table for the terms on which the penalty acted, where its zeros are."""
    line, basis = curve.line, prepared.basis
    spread = column_moments(prepared.rows)[1]
    names, units = basis.fitted_terms(inputs)
    return table.with_columns(
        term=pl.Series([table["term"][0], *names]),
        estimate=np.r_[line.level - line.centre @ line.coef, line.coef / units],
        standardized_effect=np.r_[np.nan, line.coef * spread[:-1] / (spread[-1] or np.nan)],
        raw_estimate=table["estimate"],
    ).fill_nan(None)

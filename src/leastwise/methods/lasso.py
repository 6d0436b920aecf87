"""The LASSO."""

from typing import Any

import numpy as np
import polars as pl

from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.sparse import SparseRows
from leastwise.linalg.threads import parallel_map
from leastwise.methods.base import Axes, Settings, Size
from leastwise.methods.curve import Linear
from leastwise.methods.paths import Paths
from leastwise.methods.penalised import NO_TESTS, PathFit, PathMethod
from leastwise.training import Training
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.summary import Summary

_RESAMPLES, _CHUNKS = 100, 40
_MOST_RESAMPLED = 200_000  # Sparse values. The halves have no moments to share.
_SELECTED = f"`selected` is the share of {_RESAMPLES} random halves of the rows that keep a term."
_PENALISED_TERMS = "The terms are those that were penalised. `raw_estimate` is `coef_`."


class LassoMethod(PathMethod):
    """The least Σ wᵢ rᵢ² + λ Σ vⱼ |θⱼ|."""

    name, label = "lasso", "LASSO"
    estimator = "leastwise.estimators.penalised:Lasso"
    chunks = _CHUNKS

    def objectives(
        self, training: Training, penalty_weights: Any = None, bounds: Any = None, **settings: Any
    ) -> list[Paths]:
        return [Paths(1.0, 0.0, penalty_weights, bounds)]

    def grid(self, size: Size) -> Axes:
        """From the largest penalty that could leave a standardised column in."""
        return {"penalty": 2 * size.rows * (size.spread or 1.0) * np.logspace(0, -4.5, 37)}

    def rescaled(self, settings: Settings, growth: float) -> Settings:
        """The noise that the penalty must hold back grows as √n."""
        return settings | {"penalty": settings["penalty"] * growth**0.5}

    def coefficients(self, training: Training, fit: PathFit) -> pl.DataFrame:
        table, basis = super().coefficients(training, fit), training.prepared.basis
        changed = basis.raw() is not basis and training.design.changes_basis
        return _in_fitted_basis(table, training, fit.curve) if changed else table

    def summary(self, training: Training, fit: PathFit, options: ErrorOptions) -> Summary:
        table = self.coefficients(training, fit)
        path, statistics = fit.path_table(self._freedom(training, fit))
        shares = np.r_[np.nan, self._selection_shares(training, fit)]
        table = table.insert_column(
            3, pl.Series("selected", shares[-len(table) :], nan_to_null=True)
        )
        notes = [_SELECTED, *[_PENALISED_TERMS] * ("raw_estimate" in table.columns)]
        return self.summarised(training, fit, table, statistics, *notes, NO_TESTS, path=path)

    def _freedom(self, training: Training, fit: PathFit) -> Floats:
        return fit.counts(training)

    def _selection_shares(self, training: Training, fit: PathFit) -> Floats:
        """Each half is made of chunks of rows, and keeps the whole fit's penalty per row."""
        rows, penalty = training.prepared.rows, fit.settings["penalty"]
        if len(training) < 4 or (
            isinstance(rows, SparseRows) and rows.X.given.nnz > _MOST_RESAMPLED
        ):
            return np.full(rows.width, np.nan)
        (count, problem_of), total = training.chunks(_CHUNKS), training.problem.weight

        def selected(half: Indices) -> Mask:
            problem = problem_of(half)
            own = np.array([penalty * problem.weight / total])
            return fit.paths.solve(problem, own, "fold").line(0).coef != 0

        random = np.random.default_rng(0)
        orders = [random.permutation(count) for _ in range(_RESAMPLES // 2)]
        halves = [half for order in orders for half in np.array_split(order, 2)]
        return np.mean(parallel_map(selected, halves), axis=0)


def _in_fitted_basis(table: pl.DataFrame, training: Training, curve: Linear) -> pl.DataFrame:
    """The table for the terms on which the penalty acted, where its zeros are."""
    line, spread = curve.line, training.problem.spread
    names, units = curve.basis.fitted_terms(training.input_names)
    effects = line.coef * spread / (training.raw_moments[1][-1] or np.nan)
    return table.with_columns(
        term=pl.Series([table["term"][0], *names]),
        estimate=np.r_[line.level - line.centre @ line.coef, line.coef / units],
        standardized_effect=np.r_[np.nan, effects],
        raw_estimate=table["estimate"],
    ).fill_nan(None)


METHOD = LassoMethod()

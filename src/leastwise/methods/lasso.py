"""The LASSO."""

import warnings

import numpy as np
import polars as pl

from leastwise.errors import AccuracyWarning
from leastwise.inputs import caller_level
from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.problem import Problem
from leastwise.linalg.threads import parallel_map
from leastwise.methods.base import Axes, Settings, Size
from leastwise.methods.curve import Linear
from leastwise.methods.penalised import NO_TESTS, PathFit, PathMethod
from leastwise.solvers.lasso import TOLERANCE, gram_path, wide_path
from leastwise.training import Training
from leastwise.tuning.search import Grid
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.summary import Summary

_RESAMPLES, _CHUNKS = 100, 40
_SELECTED = f"`selected` is the share of {_RESAMPLES} random halves of the rows that keep a term."
_PENALISED_TERMS = "The terms are those that were penalised. `raw_estimate` is `coef_`."


class LassoMethod(PathMethod):
    """The least Σ wᵢ rᵢ² + λ‖θ‖₁."""

    name, label = "lasso", "LASSO"
    estimator = "leastwise.estimators.penalised:Lasso"
    chunks = _CHUNKS

    def path(self, problem: Problem, penalties: Floats, rough: bool = False) -> Floats:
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

    def grid(self, size: Size) -> Axes:
        """From the largest penalty that could leave a standardised column in."""
        return {"penalty": 2 * size.rows * (size.spread or 1.0) * np.logspace(0, -4.5, 37)}

    def penalties_for(self, problem: Problem) -> Grid:
        """100, falling from the largest useful one by three decades, or by two on wide data."""
        top = 2 * float(np.abs(problem.cross).max(initial=0.0)) or 1.0
        lengths = np.sqrt(problem.diagonal[problem.varying] if problem.varying.any() else [1.0])
        # A column in small units enters the path only at a penalty as small.
        bottom = top * (1e-2 if problem.wide else 1e-3) * max(lengths.min() / lengths.max(), 1e-20)
        steps = 10 if problem.wide else 30
        return Grid(np.geomspace(top, bottom, 100), (1e-12 * bottom, 4 * top), 10**0.1, steps)

    def shrinkage(self, problem: Problem, penalty: float) -> float:
        return 0.1

    def rescaled(self, settings: Settings, growth: float) -> Settings:
        """The noise that the penalty must hold back grows as √n."""
        return {"penalty": settings["penalty"] * growth**0.5}

    def coefficients(self, training: Training, fit: PathFit) -> pl.DataFrame:
        table, basis = super().coefficients(training, fit), training.prepared.basis
        changed = basis.raw() is not basis and training.design.changes_basis
        return _in_fitted_basis(table, training, fit.curve) if changed else table

    def summary(self, training: Training, fit: PathFit, options: ErrorOptions) -> Summary:
        active, table = np.count_nonzero(fit.coefs, axis=1), self.coefficients(training, fit)
        path, statistics = fit.path_table(active + float(training.prepared.intercept))
        shares = np.r_[np.nan, self._selection_shares(training, fit.settings["penalty"])]
        table = table.insert_column(
            3, pl.Series("selected", shares[-len(table) :], nan_to_null=True)
        )
        notes = [_SELECTED, *[_PENALISED_TERMS] * ("raw_estimate" in table.columns)]
        return self.summarised(training, fit, table, statistics, *notes, NO_TESTS, path=path)

    def _selection_shares(self, training: Training, penalty: float) -> Floats:
        """Each half is made of chunks of rows, and keeps the whole fit's penalty per row."""
        if len(training) < 4:
            return np.full(training.prepared.rows.width, np.nan)
        (count, problem_of), total = training.chunks(_CHUNKS), training.problem.weight

        def selected(half: Indices) -> Mask:
            problem = problem_of(half)
            return self.path(problem, np.array([penalty * problem.weight / total]))[0] != 0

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

"""Locally weighted regression."""

import warnings
from typing import Any

import numpy as np

from leastwise.errors import FallbackWarning, SamplingWarning
from leastwise.estimators.base import Regressor, read_candidates
from leastwise.estimators.curve import Local
from leastwise.estimators.terms import effect_table, term_table
from leastwise.estimators.training import Recipe, Training, thinned
from leastwise.features.prepared import Prepared
from leastwise.inputs import caller_level, input_names, owned_sample
from leastwise.linalg.arrays import Floats, Indices
from leastwise.solvers.local import FAR_BANDWIDTHS, LocalFlag
from leastwise.text import counted
from leastwise.tuning.bandwidths import affordable_queries, bandwidth_grid, penalty_candidates
from leastwise.tuning.search import Errors, Grid, search
from leastwise.uncertainty.summary import Summary

_FLAGS = {
    LocalFlag.FAR: f"more than {FAR_BANDWIDTHS:g} bandwidths from every training row, where the "
    "value is an extrapolation",
    LocalFlag.UNDETERMINED: "not determined by the rows nearby, so the local fit with the smallest "
    "slopes was used",
}


class LocalRegression(Regressor):
    """At each query x, minimises Σ aᵢ rᵢ² + λ‖θ‖², with aᵢ ∝ wᵢ exp(−‖x − xᵢ‖² / 2τ²), Σ aᵢ = 1.

    The model keeps its own copy of the training rows.

    Parameters
    ----------
    bandwidth, penalty : float, sequence or None
        τ and λ, or candidates for them. None takes candidates from the data.
    features : feature map, transformer, function or None
        The terms of each local fit. Distances are always measured between the inputs.
    fit_intercept : bool
        Whether each local fit has an unpenalised constant.
    standardize : bool
        Whether distances and the penalty act on columns scaled by their standard deviation.
    cv : int, splitter, list of splits or None
        The folds; five shuffled ones by default.

    Attributes
    ----------
    bandwidth_, penalty_
        τ and λ.
    candidates_
        The bandwidths tried or, if the bandwidth is fixed, the penalties.
    penalty_candidates_
        The penalties tried.
    cv_error_
        The pooled held-out squared error, with an axis for each thing searched.
    tuning_rows_
        How many held-out rows that error was measured on.
    """

    curve_: Local
    _read_sample = staticmethod(owned_sample)

    def __init__(
        self,
        bandwidth: Any = None,
        penalty: Any = None,
        *,
        features: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        cv: Any = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.penalty = penalty
        self.features = features
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv

    def predict(self, X: Any, return_flags: bool = False) -> Any:
        """The value at each row. Doubtful ones cause a warning, or are flagged on request.

        A flag is 0 (fine), 1 (far from the data) or 2 (not determined, so a fallback).
        """
        X = self._queries(X)
        values, flags = self.curve_.flagged(X)
        if return_flags:
            return values, flags
        for flag, meaning in _FLAGS.items() if flags.any() else ():
            if len(rows := np.flatnonzero(flags == flag)):
                warnings.warn(
                    f"{counted(len(rows), 'row')}, from row {rows[0]}: {meaning}. "
                    "predict(X, return_flags=True) marks them.",
                    FallbackWarning,
                    stacklevel=caller_level(),
                )
        return values

    def _fit(self, training: Training, prepared: Prepared) -> tuple[Local, Recipe]:
        bandwidths = read_candidates("bandwidth", self.bandwidth, zero=False, infinite=True)
        penalties = read_candidates("penalty", self.penalty, zero=True)
        searched = [values is None or values.ndim == 1 for values in (bandwidths, penalties)]
        data = Local.of(prepared, np.nan, np.nan).data
        grid = bandwidth_grid(data) if bandwidths is None else Grid(np.atleast_1d(bandwidths))
        penalties = penalty_candidates(data) if penalties is None else np.atleast_1d(penalties)
        self.cv_error_: Floats | None = None
        self.tuning_rows_, self.penalty_candidates_ = 0, penalties
        bandwidths, bandwidth, penalty = grid.values, grid.values.max(), penalties.max()
        if any(searched) and len(training.folds):
            tests = self._sample_tests(training, affordable_queries(data))
            found = search(
                grid,
                lambda values: _held_out(training, tests, values, penalties),
                second_axis=penalties,
            )
            bandwidths, bandwidth, penalty = found.candidates, found.value, penalties[found.best[1]]
            self.cv_error_ = found.errors if all(searched) else found.errors.ravel()
        self.candidates_ = penalties if searched == [False, True] else bandwidths
        self.bandwidth_, self.penalty_ = chosen = float(bandwidth), float(penalty)
        recipe = Recipe(lambda others: Local.of(others, *chosen), 1.0, 2 * affordable_queries(data))
        return Local.of(prepared, *chosen), recipe

    def _sample_tests(self, training: Training, most: int) -> list[Indices]:
        tests = thinned(training.folds.tests, most)
        self.tuning_rows_, available = (sum(map(len, t)) for t in (tests, training.folds.tests))
        if self.tuning_rows_ < available:
            warnings.warn(
                f"Local regression was tuned on {self.tuning_rows_:,} of {available:,} held-out "
                "rows, drawn at random. Every fit still uses all its training rows.",
                SamplingWarning,
                stacklevel=caller_level(),
            )
        return tests

    def _summarise(self, training: Training) -> Summary:
        prepared, inputs = training.prepare(), input_names(self)
        (sample,) = thinned([np.arange(len(prepared.rows))], affordable_queries(self.curve_.data))
        rows, terms = prepared.inputs.take(sample).dense(), prepared.rows.take(sample).dense().X
        found, weights = self.curve_.diagnostics(rows.X), rows.row_weights()
        intercepts = found.values - np.einsum("ij,ij->i", terms, found.slopes)
        local = prepared.raw_coefficients(
            np.zeros(terms.shape[1]), np.vstack([intercepts, found.slopes.T])
        )
        mean = np.average(local, axis=1, weights=weights)
        spread = np.sqrt(np.average((local - mean[:, None]) ** 2, axis=1, weights=weights))
        low, middle, high = np.quantile(
            local, [0.1, 0.5, 0.9], axis=1, weights=weights, method="inverted_cdf"
        )
        table = term_table(prepared, inputs, mean, spread=spread, p10=low, median=middle, p90=high)
        statistics = {
            "n": len(prepared.rows),
            "bandwidth": self.bandwidth_,
            "penalty": self.penalty_,
        }
        statistics["effective_neighbours"] = float(np.median(found.effective_neighbours))
        statistics["fewest_effective_neighbours"] = float(found.effective_neighbours.min())
        if self.cv_error_ is not None:
            statistics["cv_rmse"] = float(self.cv_error_.min()) ** 0.5
        note = (
            f"`estimate` is the mean local slope at {counted(len(sample), 'training row')}; "
            "`spread` and the percentiles show how it varies between them."
        )
        effects = effect_table(prepared, inputs, self.curve_, table)
        return Summary("Local regression.", table, effects, statistics, (note,))


def _held_out(
    training: Training, tests: list[Indices], bandwidths: Floats, penalties: Floats
) -> Errors:
    def score(fold: int) -> Errors:
        test = training.sample.rows.take(tests[fold]).dense()
        curve = Local.of(training.prepare(fold), np.nan, np.nan)
        residuals = curve.over_grid(test.X, bandwidths, penalties).values - test.y[:, None, None]
        weights = test.row_weights()
        errors = np.average(residuals**2, axis=0, weights=weights)
        return Errors.of(np.array([weights.sum()]), errors[None])

    # The solver shares each fold's queries among the threads, which splits more evenly than folds.
    return Errors.pooled([score(fold) for fold in range(len(tests))])

"""Locally weighted regression."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import msgspec
import numpy as np
from msgspec.structs import replace as amend
from numpy.typing import NDArray

from leastwise.errors import SamplingWarning
from leastwise.features.basis import Basis
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.moments import column_moments
from leastwise.linalg.rows import Rows
from leastwise.methods.base import Axes, Fit, Method, Settings, Size
from leastwise.methods.curve import HOLDS_ROWS, Curve
from leastwise.methods.terms import term_table
from leastwise.notes import Note
from leastwise.solvers.local import predict as solver
from leastwise.solvers.local.cells import cell_means
from leastwise.solvers.local.data import LocalData
from leastwise.solvers.local.relevance import learn_relevance
from leastwise.text import counted
from leastwise.training import Training
from leastwise.tuning.folds import thinned
from leastwise.tuning.search import FoldErrors, Grid, Search, search
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.leverage import Leverage
from leastwise.uncertainty.summary import Summary

_PENALTIES = np.array([0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-5])
_TUNING_MULTIPLY_ADDS, _SEARCH_MULTIPLY_ADDS = 4e9, 3e9
_NEGLIGIBLE_SCALE = 0.25  # An input with less of the largest scale adds no dimension.
_FEWEST_CELLS, _FINAL_CELLS = 1024, 16_384
_SAMPLED = (
    "Local regression was tuned on {used:,} of {held_out:,} held-out rows, drawn at random. Every "
    "fit still uses all its training rows."
)


class Local(Curve, msgspec.Struct, frozen=True, dict=True, tag="local"):
    """The training rows, or the means of their cells, since each prediction is a fit of its own.

    Distances are between inputs times their `relevance`. Cells spread less than their rows, and
    weigh more, so they come with the rows' `units` and `usual_weight`.
    """

    reveals: ClassVar[str] = HOLDS_ROWS

    basis: Basis
    X: Floats
    y: Floats
    weights: Floats | None
    intercept: bool
    standardize: bool
    bandwidth: float
    penalty: float
    relevance: Floats | None = None
    units: Floats | None = None
    usual_weight: float | None = None

    @classmethod
    def of(cls, training: Training, relevance: Floats | None, cells: int | None) -> "Local":
        """With its bandwidth and penalty still open."""
        prepared, rows = training.prepared, training.prepared.inputs.dense()
        options = prepared.intercept, prepared.standardize, np.nan, np.nan, relevance
        found = cls(prepared.basis, rows.X, rows.y, rows.weights, *options)
        if cells is None or (training.in_memory and len(rows) <= cells):
            return found
        units = found.scale_of(rows.X)
        means = cell_means(rows, found.data.position_scale, cells, training.run)
        return amend(
            found,
            X=means.X,
            y=means.y,
            weights=means.weights,
            units=units,
            usual_weight=float(rows.row_weights().mean()),
        )

    @cached_property
    def data(self) -> LocalData:
        design = self.basis.expand(self.X)
        units = self.scale_of(self.X) if self.units is None else self.units
        fixed = self.basis.scale() if self.standardize else None
        terms = units if design is self.X else self.scale_of(design) if fixed is None else fixed
        distances = units if self.relevance is None else units / self.relevance
        return LocalData(self.X, design, self.y, self.weights, self.intercept, distances, terms)

    def over_grid(self, X: Floats, bandwidths: Floats, penalties: Floats) -> solver.LocalPrediction:
        X = X.astype(np.float64, copy=False)
        return solver.local_predict(self.data, X, self.basis.expand(X), bandwidths, penalties)

    def flagged(self, X: Floats) -> tuple[Floats, NDArray[np.int8]]:
        found = self.over_grid(X, np.array([self.bandwidth]), np.array([self.penalty]))
        return found.values[:, 0, 0], found.flags[:, 0, 0]

    def predict(self, X: Floats) -> Floats:
        return self.flagged(X)[0]

    def diagnostics(self, X: Floats) -> solver.LocalDiagnostics:
        X = X.astype(np.float64, copy=False)
        return solver.local_diagnostics(
            self.data, X, self.basis.expand(X), self.bandwidth, self.penalty
        )

    def leverage(self, leverage: Leverage, X: Floats) -> Floats:
        return Curve.leverage(self, leverage, X) + self.variance_factor(X)

    def variance_factor(self, X: Floats) -> Floats:
        """The variance of the fit, over that of a row of the usual weight."""
        usual = self.usual_weight or (1.0 if self.weights is None else self.weights.mean())
        return self.diagnostics(X).variance_factor * usual

    def bias(self, X: Floats) -> Floats:
        """Its size. It grows as the penalty and the bandwidth's square, so changing both shows it.

        Halving them sees fine detail, and doubling them sees past a gap in the rows.
        """
        factors = np.array([0.5, 1.0, 2.0])
        found = self.over_grid(X, self.bandwidth * np.sqrt(factors), self.penalty * factors).values
        finer, own, coarser = found.diagonal(axis1=1, axis2=2).T
        return np.hypot(2 * (own - finer), coarser - own)

    def cost(self) -> float:
        return len(self.X) * (1 + self.X.shape[1] / 8)

    def scale_of(self, columns: Floats) -> Floats:
        if not self.standardize:
            return np.ones(columns.shape[1])
        mean, spread = np.array(column_moments(Rows(columns, self.y, self.weights)))[:, :-1]
        if not self.intercept:
            return np.where((mean != 0) | (spread > 0), np.hypot(mean, spread), 1.0)
        return np.where(spread > np.abs(np.spacing(mean)), spread, np.maximum(np.abs(mean), 1.0))


@dataclass(frozen=True, kw_only=True)
class LocalFit(Fit):
    """A fit, with the values that it was chosen from and how many rows scored them."""

    curve: Local
    bandwidths: Floats
    penalties: Floats
    searched: Search | None
    tuning_rows: int


class LocalMethod(Method):
    """A ridge fit at each query, with Gaussian weights on the rows."""

    name, label = "local", "local regression"
    estimator = "leastwise.estimators.local:LocalRegression"
    hyperparameters, nonparametric, most_columns = ("bandwidth", "penalty"), True, 15

    def grid(self, size: Size) -> Axes:
        """Scales may leave one input that counts, or all of them."""
        widest, finest = (_bandwidth_grid(size.rows, d, d**0.5).values for d in (size.columns, 1))
        count = int(np.ceil(1.5 * np.log2(widest[0] / finest[-1])))
        return {"bandwidth": np.geomspace(widest[0], finest[-1], count), "penalty": _PENALTIES}

    def options(self, size: Size, fixed: Collection[str], final: bool) -> dict[str, Any]:
        """A bandwidth that the user gives is in standard deviations of every input."""
        cost = size.rows * ((size.columns + 1) ** 2 / 2 + 30)
        cells = _FINAL_CELLS if final else max(_FEWEST_CELLS, int(_SEARCH_MULTIPLY_ADDS / cost))
        return {"learn_scales": "bandwidth" not in fixed, "cells": cells}

    def rescaled(self, settings: Settings, growth: float) -> Settings:
        """At the rate that suits four inputs, which is cautious for fewer."""
        return settings | {"bandwidth": settings["bandwidth"] * growth ** (-1 / 8)}

    def along(self, training: Training, axes: Axes, **options: Any) -> Callable[[Floats], Floats]:
        curve, values = _open_curve(training, **options), (axes["bandwidth"], axes["penalty"])
        return lambda X: curve.over_grid(X, *values).values.reshape(len(X), -1)

    def fit(
        self, training: Training, bandwidth: Any = None, penalty: Any = None, **options: Any
    ) -> LocalFit:
        curve = _open_curve(training, **options)
        data = curve.data
        grid = (
            _bandwidths_for(data, curve.relevance is not None)
            if bandwidth is None
            else Grid(np.atleast_1d(bandwidth))
        )
        penalties = _penalty_candidates(data) if penalty is None else np.atleast_1d(penalty)
        chosen, found, used, held_out = (grid.values.max(), penalties.max()), None, 0, 0
        is_open = any(given is None or np.ndim(given) for given in (bandwidth, penalty))
        if is_open and len(data.y) > 1:
            tests = thinned(training.folds.tests, _affordable_queries(data))
            used, held_out = (sum(map(len, rows)) for rows in (tests, training.folds.tests))
            scores = partial(
                self._held_out, training, tests, penalties, options | {"learned": curve.relevance}
            )
            found = search(grid, scores, second_axis=penalties)
            chosen = found.value, penalties[found.best[1]]
        sampled = Note(_SAMPLED, used=used, held_out=held_out)
        return LocalFit(
            curve=amend(curve, bandwidth=float(chosen[0]), penalty=float(chosen[1])),
            learned=curve.relevance,
            options={name: options[name] for name in options.keys() - {"learned"}},
            settings=dict(zip(self.hyperparameters, map(float, chosen), strict=True)),
            cautions={SamplingWarning: sampled} if used < held_out else {},
            shrinkage=1.0,
            most_held_out=2 * _affordable_queries(data),
            bandwidths=found.candidates if found else grid.values,
            penalties=penalties,
            searched=found,
            tuning_rows=used,
        )

    def summary(self, training: Training, fit: LocalFit, options: ErrorOptions) -> Summary:
        prepared = training.prepared
        (sample,) = thinned([np.arange(len(prepared.rows))], _affordable_queries(fit.curve.data))
        rows, terms = prepared.inputs.take(sample).dense(), prepared.rows.take(sample).dense().X
        found, weights = fit.curve.diagnostics(rows.X), rows.row_weights()
        intercepts = found.values - np.einsum("ij,ij->i", terms, found.slopes)
        slopes = prepared.raw_coefficients(
            np.zeros(terms.shape[1]), np.vstack([intercepts, found.slopes.T])
        )
        mean = np.average(slopes, axis=1, weights=weights)
        spread = np.sqrt(np.average((slopes - mean[:, None]) ** 2, axis=1, weights=weights))
        low, middle, high = np.quantile(
            slopes, [0.1, 0.5, 0.9], axis=1, weights=weights, method="inverted_cdf"
        )
        at_hand = Training(training.design, prepared, names=training.names)
        table = term_table(at_hand, mean, spread=spread, p10=low, median=middle, p90=high)
        statistics = fit.settings | {
            "effective_neighbours": float(np.median(found.effective_neighbours)),
            "fewest_effective_neighbours": float(found.effective_neighbours.min()),
        }
        if fit.searched:
            statistics["cv_rmse"] = float(fit.searched.errors.min()) ** 0.5
        note = (
            f"`estimate` is the mean local slope at {counted(len(sample), 'training row')}; "
            "`spread` and the percentiles show how it varies between them."
        )
        return self.summarised(training, fit, table, statistics, note)

    def _held_out(
        self,
        training: Training,
        tests: list[Indices],
        penalties: Floats,
        options: dict[str, Any],
        bandwidths: Floats,
    ) -> FoldErrors:
        def score(fold: int) -> FoldErrors:
            test = training.prepared.inputs.take(tests[fold]).dense()
            others, weights = training.part(training.folds.train(fold)), test.row_weights()
            values = self.along(others, {"bandwidth": bandwidths, "penalty": penalties}, **options)(
                test.X
            )
            errors = np.average((values - test.y[:, None]) ** 2, axis=0, weights=weights)
            return FoldErrors.of(np.array([weights.sum()]), errors.reshape(1, len(bandwidths), -1))

        # The solver shares each fold's queries among the threads, which is more even than folds.
        return FoldErrors.pooled([score(fold) for fold in range(len(tests))])


def _open_curve(
    training: Training, learn_scales: bool = False, cells: int | None = None, learned: Any = None
) -> Local:
    if learn_scales and learned is None:
        plain = Local.of(training, None, None)
        learned = learn_relevance(
            training.prepared.inputs, plain.scale_of(plain.X), training.groups
        )
    return Local.of(training, learned, cells)


def _bandwidth_grid(rows: float, inputs: int, radius: float) -> Grid:
    """Two bandwidths an octave, around the rate n^(−1/(d + 4)) that suits d smooth inputs.

    `radius` is the rows' typical distance from their mean. Few inputs can support finer detail.
    """
    typical = radius * rows ** (-1 / (inputs + 4))
    octaves = np.array([2, 1, 0.5, 0, -0.5, -1, -1.5, *([-2, -2.5, -3, -4] if inputs < 4 else [])])
    return Grid(typical * 2**octaves, (1e-4 * typical, 1e3 * typical), ratio=2.0, steps=3)


def _bandwidths_for(data: LocalData, learned: bool) -> Grid:
    spread = _spread(data, data.positions) / data.position_scale
    rows = len(data.y) if data.weights is None else max(data.weights.sum(), 1.0)
    radius = float(np.linalg.norm(spread)) or 1.0
    counts = spread > _NEGLIGIBLE_SCALE * spread.max(initial=0.0) if learned else spread > 0
    return _bandwidth_grid(rows, int(counts.sum()), radius)


def _penalty_candidates(data: LocalData) -> Floats:
    """Shares of the terms' mean variance, which is what a penalty competes with."""
    spread = _spread(data, data.design) / data.design_scale
    return _PENALTIES * (np.mean(spread[spread > 0] ** 2) if spread.any() else 1.0)


def _affordable_queries(data: LocalData) -> int:
    rows, terms = data.design.shape
    return max(500, int(_TUNING_MULTIPLY_ADDS / (rows * ((terms + 1) ** 2 / 2 + 20))))


def _spread(data: LocalData, columns: Floats) -> Floats:
    return column_moments(Rows(columns, data.y, data.weights))[1][:-1]


METHOD = LocalMethod()

"""The coefficients of a fit on a large table, with standard errors from one more pass."""

from dataclasses import dataclass, field
from functools import partial
from operator import add
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array
from scipy.special import ndtri

from leastwise.errors import InputError
from leastwise.estimators.base import Regressor
from leastwise.estimators.curve import Linear
from leastwise.estimators.penalised import NO_TESTS
from leastwise.estimators.terms import effect_table, term_table
from leastwise.features.basis import Basis
from leastwise.features.prepared import Prepared
from leastwise.inputs import input_names
from leastwise.linalg.arrays import Floats
from leastwise.linalg.batches import Batch, Pass, merge_keyed
from leastwise.linalg.line import Line
from leastwise.linalg.problem import Problem
from leastwise.linalg.rank import factorise
from leastwise.linalg.rows import Mean, centre_on
from leastwise.solvers.bayesian import BayesianFit
from leastwise.solvers.quantile.sandwich import bandwidth, kernel_density
from leastwise.uncertainty.covariance import Orthonormal, clustered_meat
from leastwise.uncertainty.summary import Summary, inference_columns
from leastwise.workflow.large.folds import Parting
from leastwise.workflow.methods import Settings

_LEVEL = 0.95
_SMALLEST_SLACK = 1e-10
_TITLES = {
    "least-squares": "Least squares.",
    "ridge": "Ridge regression.",
    "lasso": "LASSO.",
    "robust": "Quantile regression at 0.5.",
    "bayesian": "Bayesian regression.",
}


@dataclass(frozen=True)
class Errors:
    """The standard errors of the intercept and the raw terms. A posterior's have no `freedom`."""

    values: Floats | None = None
    freedom: float | None = None
    description: str = ""
    statistics: dict[str, float] = field(default_factory=dict)


class BatchedFit(Regressor):
    """A linear fit that was made in passes. It predicts and summarises, but cannot be refitted."""

    @classmethod
    def of(
        cls,
        method: str,
        sample: Prepared,
        problem: Problem,
        curve: Linear,
        settings: Settings,
        errors: Errors,
    ) -> "BatchedFit":
        fit = cls()
        fit.curve_ = fit._expose(sample, curve.line)
        fit.n_features_in_ = sample.inputs.width
        fit._training, fit._derived = None, {}
        statistics = {"n": len(problem.rows), **settings, **errors.statistics}
        spreads = problem.spread / ((problem.total / problem.weight) ** 0.5 or np.nan)
        fit._found = method, sample, errors, statistics, spreads
        return fit

    n_features_in_: int
    _found: tuple[str, Prepared, Errors, dict[str, Any], Floats]

    def summary(self, errors: str | None = None) -> Summary:
        if errors is not None:
            raise InputError(
                "The standard errors of a large table were chosen to suit its groups or order. "
                "For another kind, fit the estimator itself on rows in memory."
            )
        method, sample, found, statistics, spreads = self._found
        estimates, columns, notes = np.r_[self.intercept_, self.coef_], {}, [NO_TESTS]
        if found.values is not None and found.freedom is not None:
            columns, notes = inference_columns(estimates, found.values, found.freedom, _LEVEL), []
        elif found.values is not None:
            margin, notes = ndtri((1 + _LEVEL) / 2) * found.values, []
            ends = {"lower": estimates - margin, "upper": estimates + margin}
            columns = {"std_error": found.values, **ends}
        inputs = input_names(self)
        table = term_table(sample, inputs, estimates, **columns)
        if type(sample.basis) is Basis:
            effects = np.r_[np.nan, self.coef_ * spreads]
            table = table.with_columns(standardized_effect=effects).fill_nan(None)
        else:
            notes.append(f"The effects use the spreads in a sample of {len(sample.rows):,} rows.")
        title = f"{_TITLES[method]} {found.description}".strip()
        effect = effect_table(sample, inputs, self.curve_, table)
        return Summary(title, table, effect, statistics, tuple(notes))


def posterior_errors(sample: Prepared, problem: Problem, fit: BayesianFit) -> Errors:
    root = sample.raw_coefficients(problem.centre, fit.spread(problem).root())
    statistics = {
        "prior_variance": fit.best.prior,
        "noise_variance": fit.best.noise,
        "log_evidence": fit.best.log_evidence,
        "effective_parameters": fit.effective_parameters + 1,
    }
    text = "`std_error` is the posterior standard deviation; credible intervals are 95%."
    return Errors(np.linalg.norm(root, axis=1), None, text, statistics)


@dataclass(frozen=True)
class _Sandwich:
    """With q = √w [1, x − centre]·`rough`, which has orthonormal columns, a row's score is q s.

    For least squares s = √w r, and for the median, which has a kernel `width`, s = √w sign(r) / 2.
    """

    mean: Mean
    rough: Floats
    line: Line
    width: float | None
    clustered: bool

    def __call__(self, batch: Batch) -> dict[Any, Any]:
        """Sums over the batch, by name; and each cluster's sum of scores, by its label."""
        rows = batch.rows
        roots, r = np.sqrt(rows.row_weights()), rows.y - self.line.predict(rows.X)
        q = centre_on(rows, self.mean)[:, :-1] @ self.rough[1:]
        q[:, 0] = roots * self.rough[0, 0]
        sums: dict[Any, Any] = {"squares": np.sum((roots * r) ** 2), "sizes": roots**2 @ abs(r)}
        s = roots * (r if self.width is None else np.copysign(0.5, r))
        if self.width is not None:
            sums["bread"] = q.T @ (q * kernel_density(r, self.width)[:, None])
        if self.clustered:
            labels, codes = np.unique(batch.labels, return_inverse=True)
            totals = csr_array((s, (codes, np.arange(len(s))))) @ q
            return sums | dict(zip(labels.tolist(), totals, strict=True))
        if self.width is None:
            slack = 1 - np.einsum("ij,ij->i", q, q)
            # A row that is fitted exactly whatever its target gets the pooled noise, later.
            exact = slack < _SMALLEST_SLACK
            sums["exact"] = q[exact].T @ q[exact]
            s = np.where(exact, 0.0, s / np.maximum(slack, _SMALLEST_SLACK))
        q *= s[:, None]
        return sums | {"meat": q.T @ q}


def sandwich_errors(
    run: Pass, sample: Prepared, problem: Problem, line: Line, method: str, clusters: Parting | None
) -> Errors:
    """HC3 for least squares and Powell's sandwich for the median, or either by `clusters`."""
    factor, count = factorise(problem), len(problem.rows)
    rank = len(factor.kept) + 1
    rough = np.zeros((problem.rows.width + 1, rank))
    inverse = solve_triangular(factor.triangle, np.eye(rank - 1), check_finite=False)
    rough[factor.kept + 1, 1:] = inverse / problem.norms[factor.kept, None]
    rough[0] = -problem.centre_low @ rough[1:]
    rough[0, 0] = problem.weight**-0.5
    width = None
    if method == "robust":
        rows = sample.rows.dense()
        r = rows.y - line.predict(rows.X)
        width = bandwidth(r, 0.5, count) if r.any() else np.nan
    sandwich = _Sandwich(problem.mean, rough, line, width, clusters is not None)
    sums = run(sandwich, partial(merge_keyed, add))

    freedom = float(count - rank) if count > rank else np.nan
    statistics = {"rank": rank, "objective": sums["sizes"] / 2}
    if width is None:
        r2 = 1 - sums["squares"] / problem.total if problem.total else np.nan
        statistics = {"rank": rank, "residual_sd": (sums["squares"] / freedom) ** 0.5, "r2": r2}
    totals = np.array([value for key, value in sums.items() if isinstance(key, int)])
    if clusters is None:
        meat = sums["meat"] + sums.get("exact", 0.0) * sums["squares"] / (count - rank or 1)
        values, vectors = np.linalg.eigh(meat)
        root = vectors * np.sqrt(np.maximum(values, 0.0))
        kind = f"robust to uneven noise ({'HC3' if width is None else 'sandwich'})"
    elif len(totals) > 1 and count > rank:
        found = clustered_meat(totals, np.arange(len(totals)), count, freedom)
        root, freedom, kind = found.root, found.freedom, found.description
        if clusters.groups is None:
            kind = f"robust to serial correlation, from {len(totals)} blocks of neighbouring rows"
    else:
        root, kind = np.full((rank, rank), np.nan), "not determined"
    if width is not None:
        determined = np.isfinite(sums["bread"]).all() and np.isfinite(root).all()
        root = np.linalg.lstsq(sums["bread"], root)[0] if determined else root * np.nan
    basis = Orthonormal(sample, problem, factor, np.empty((0, rank)), rough, np.eye(rank))
    text = f"Standard errors are {kind}; intervals are 95%."
    return Errors(basis.standard_errors(root), freedom, text, statistics)

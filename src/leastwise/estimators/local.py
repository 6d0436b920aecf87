"""Locally weighted regression."""

import warnings
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from scipy.special import ndtri

from leastwise.errors import FallbackWarning, InputError
from leastwise.estimators.base import Regressor
from leastwise.inputs import caller_level, owned_sample, read_candidates, whole_number
from leastwise.linalg.arrays import Floats
from leastwise.methods.local import METHOD, Local, LocalFit
from leastwise.solvers.local.predict import FAR_BANDWIDTHS, LocalFlag
from leastwise.text import counted
from leastwise.training import Training

_FLAGS = {
    LocalFlag.FAR: f"more than {FAR_BANDWIDTHS:g} bandwidths from every training row, where the "
    "value is an extrapolation",
    LocalFlag.UNDETERMINED: "not determined by the rows nearby, so the local fit with the smallest "
    "slopes was used",
}


@dataclass(eq=False, repr=False)
class LocalRegression(Regressor):
    """At each query x, minimises Σ aᵢ rᵢ² + λ‖θ‖², with aᵢ ∝ wᵢ exp(−‖x − xᵢ‖² / 2τ²), Σ aᵢ = 1.

    The model keeps its own copy of the training rows.

    Parameters
    ----------
    bandwidth, penalty : float, sequence or None
        τ and λ, or candidates for them. None takes candidates from the data.
    learn_scales : bool
        Whether to learn how much each input counts in distances. τ then applies to the one that
        counts most, and inputs that are irrelevant or linear no longer dilute the neighbours.
    cells : int or None
        With more rows than this, the means of so many small cells stand in for them. It is faster
        and smaller, and still learns from every row. None keeps the rows, and the fit exact.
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
    scales_
        What each standardised input is multiplied by in distances. All are 1 unless learned.
    candidates_
        The bandwidths tried or, if the bandwidth is fixed, the penalties.
    penalty_candidates_
        The penalties tried.
    cv_error_
        The pooled held-out squared error, with an axis for each thing searched.
    tuning_rows_
        How many held-out rows that error was measured on.
    """

    _method = METHOD
    _read_sample = staticmethod(owned_sample)
    _interval_methods = {"observation": ("conformal",), "mean": ("band",)}  # noqa: RUF012
    _switches = (*Regressor._switches, "learn_scales")

    bandwidth: Any = None
    penalty: Any = None
    learn_scales: bool = field(default=False, kw_only=True)
    cells: int | None = field(default=None, kw_only=True)

    def predict(self, X: Any, return_flags: bool = False) -> Any:
        """The value at each row. Doubtful ones cause a warning, or are flagged on request.

        A flag is 0 (fine), 1 (far from the data) or 2 (not determined, so a fallback).
        """
        X = self._queries(X)
        values, flags = cast(Local, self.curve_).flagged(X)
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

    def _settings(self, training: Training) -> dict[str, Any]:
        if self.cells is not None:
            whole_number("cells", self.cells, 2, 2**24)
            if self.features is not None:
                raise InputError(
                    "A cell's mean cannot stand for its terms. Drop cells= or features=."
                )
        return {
            "learn_scales": bool(self.learn_scales),
            "cells": None if self.cells is None else int(self.cells),
            "bandwidth": read_candidates("bandwidth", self.bandwidth, zero=False, infinite=True),
            "penalty": read_candidates("penalty", self.penalty, zero=True),
        }

    def _expose(self, training: Training, fit: LocalFit) -> None:
        searched = [given is None or np.ndim(given) > 0 for given in (self.bandwidth, self.penalty)]
        found, self.tuning_rows_ = fit.searched, fit.tuning_rows
        self.cv_error_ = found and (found.errors if all(searched) else found.errors.ravel())
        self.candidates_ = fit.penalties if searched == [False, True] else fit.bandwidths
        self.penalty_candidates_ = fit.penalties
        self.scales_ = np.ones(fit.curve.X.shape[1]) if fit.learned is None else fit.learned

    def _margin(self, X: Floats, level: float, method: str, weights: Floats | float) -> Floats:
        """The noise near each row, as far as it reaches the fit, and the bias of smoothing."""
        if self._usual_errors != "robust":
            raise InputError(
                "The band takes the rows to be independent, and those of a group or a series are "
                "not. Fit on one row for each group, such as its mean."
            )
        curve = cast(Local, self.curve_)
        if curve.units is not None:
            raise InputError("Cells hide how much they blur the curve. For a band, use cells=None.")
        noise = self._intervals().calibration.deviation(X, curve.predict(X))
        spread = np.hypot(noise * np.sqrt(curve.variance_factor(X)), curve.bias(X))
        return ndtri((1 + level) / 2) * spread

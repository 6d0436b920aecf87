"""Whether neighbouring rows share their errors, so that shuffled folds would flatter a model."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.columns.labelled import Labelled
from leastwise.columns.leaks import rank_correlation
from leastwise.columns.sampling import RUN_LENGTH, RUNS
from leastwise.selection.candidates import list_candidates
from leastwise.selection.cross_validation import cross_validate
from leastwise.selection.fitting import Encoded
from leastwise.selection.options import Options
from leastwise.selection.schemes import Scheme, make_scheme

THRESHOLD = 0.4
_MOST_SECTIONS = 6


@dataclass(frozen=True)
class Dependence:
    """The lag-1 rank `correlation` of a flexible model's held-out residuals, and if it is high."""

    correlation: float | None
    found: bool


def choose_scheme(sample: Labelled, runs: Labelled, options: Options) -> tuple[Scheme, Dependence]:
    """The folds of a sample, and what `runs` of neighbouring rows showed, if that was left open."""
    open_question = options.validation == "auto" and not (sample.plan.time or sample.plan.group)
    dependence = _find_dependence(runs) if open_question else Dependence(None, False)
    contiguous = dependence.found or options.validation == "contiguous"
    return make_scheme(sample, contiguous, options.folds, options.seed), dependence


def _find_dependence(data: Labelled) -> Dependence:
    if len(data) > RUNS * RUN_LENGTH:
        starts = np.linspace(0, len(data) - RUN_LENGTH, RUNS).astype(np.intp)
        data = data.take((starts[:, None] + np.arange(RUN_LENGTH)).ravel())
    if _sorted_by_target(data):
        return Dependence(None, False)
    encoded = Encoded.of(data)
    # A curve that the model missed would look like dependence in a file sorted by that input.
    maps = ("linear", "splines", "radial") if encoded.X.shape[1] <= 2 else ("linear", "splines")
    options = Options(methods=("bayesian",), features=maps, log_target=False)
    specs = list_candidates(encoded.screening, options, len(data), data.y.min())[0]
    scores = cross_validate(data, make_scheme(data, False, 5, 0).folds, specs, options.metric)
    losses = np.mean(np.square(scores.errors, dtype=np.float64), axis=0)
    residuals = pl.Series(scores.residuals(int(losses.argmin()))[np.argsort(scores.rows)])
    correlation = rank_correlation(residuals[1:], residuals[:-1])
    # What a near-perfect fit leaves is smooth, but it is not noise.
    if correlation is None or losses.min() < 1e-5 * losses[0]:
        return Dependence(None, False)
    return Dependence(correlation, correlation > max(THRESHOLD, 2.5 / len(data) ** 0.5))


def _sorted_by_target(data: Labelled) -> bool:
    """Whether the target runs one way, in the whole file or within each of a few sections.

    A series that only ever rises, beside dates in order, was not sorted by its target.
    """
    steps = np.diff(data.y)
    against, along = sorted([np.sum(steps > 0), np.sum(steps < 0)])
    if against > min(_MOST_SECTIONS - 1, along / 20):
        return False
    dates = (data.frame.get_column(name).drop_nulls() for name in data.plan.names("date"))
    return not any(column.is_sorted() or column.is_sorted(descending=True) for column in dates)

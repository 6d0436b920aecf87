"""Whether neighbouring rows share their errors, so that shuffled folds would flatter a model."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leastwise.tables.leaks import rank_correlation
from leastwise.workflow.contest import make_field, run_contest
from leastwise.workflow.data import Labelled
from leastwise.workflow.encoded import Encoded
from leastwise.workflow.options import Options
from leastwise.workflow.schemes import make_scheme

THRESHOLD = 0.4
_MOST_SECTIONS = 6
RUNS, RUN_LENGTH = 20, 200


@dataclass(frozen=True)
class Dependence:
    """`correlation` is the lag-1 rank correlation of a flexible model's held-out residuals."""

    correlation: float | None
    found: bool


def find_dependence(data: Labelled) -> Dependence:
    if len(data) > RUNS * RUN_LENGTH:
        starts = np.linspace(0, len(data) - RUN_LENGTH, RUNS).astype(np.intp)
        data = data.take((starts[:, None] + np.arange(RUN_LENGTH)).ravel())
    if _sorted_by_target(data):
        return Dependence(None, False)
    encoded = Encoded.of(data)
    # A curve that the model missed would look like dependence in a file sorted by that input.
    maps = ("linear", "splines", "radial") if encoded.X.shape[1] <= 2 else ("linear", "splines")
    options = replace(Options(), methods=("bayesian",), features=maps, log_target=False)
    field, scheme = make_field(encoded, options, data), make_scheme(data, False, 5, 0)
    contest = run_contest(data, scheme, field, options, lambda *_: None)
    losses = np.mean(np.square(contest.errors, dtype=np.float64), axis=0)
    residuals = pl.Series(contest.residuals(int(losses.argmin()))[np.argsort(contest.rows)])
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

"""Whether rows share their errors, so that shuffled folds would flatter a model, and how.

They may be copies, the visits of a subject, a series that drifts, or just neighbours in the file.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from msgspec.structs import replace as amend

from leastwise.columns.guessing import named_as_calendar
from leastwise.columns.labelled import Labelled
from leastwise.columns.leaks import rank_correlation
from leastwise.columns.sampling import RUN_LENGTH, RUNS
from leastwise.columns.tally import values_of
from leastwise.io.plan import ColumnPlan
from leastwise.linalg.arrays import Floats
from leastwise.notes import Note
from leastwise.selection.candidates import list_candidates
from leastwise.selection.cross_validation import cross_validate
from leastwise.selection.fitting import Encoded
from leastwise.selection.options import Options
from leastwise.selection.pilot import DRIFT_GAIN, pilot_on, possible_components, tuned_drift
from leastwise.selection.repeats import Repeats, find_repeats
from leastwise.selection.schemes import Scheme, make_scheme
from leastwise.solvers.mixed import EffectSmoother, RandomFactor, agreement, backfit, tuned

THRESHOLD = 0.4
_MOST_SECTIONS = 6
_MOST_ROWS = RUNS * RUN_LENGTH
# A drift, and subjects, matter from these shares of the noise's variance.
_MATERIAL, _MATERIAL_SUBJECTS = 0.1, 0.2
_SHARED = 3.0  # In standard errors.
_MOST_CLOCKS = 3
_NEAR_PERFECT = 1e-5  # What such a fit leaves of the variance is smooth, but it is not noise.


@dataclass(frozen=True)
class Dependence:
    """What was found, and the `plan` that allows for it.

    `correlation` is the lag-1 rank correlation of a flexible model's held-out residuals.
    """

    plan: ColumnPlan
    repeats: Repeats | None = None
    subjects: bool = False  # A group's rows err together, so a known one is easier to predict.
    neighbours: bool = False
    correlation: float | None = None

    @property
    def copies(self) -> bool:
        return self.repeats is not None and self.repeats.kind == "copies"

    def scheme(self, sample: Labelled, options: Options) -> Scheme:
        contiguous = self.neighbours or options.validation == "contiguous"
        return make_scheme(sample, contiguous, options.folds, options.seed)


def find_dependence(sample: Labelled, runs: Labelled, rows: int, options: Options) -> Dependence:
    """In a `sample` and in `runs` of neighbours from so many `rows`, unless the user has said."""
    plan = sample.plan
    if options.validation != "auto" or plan.time or plan.group:
        return Dependence(plan)
    repeats, subjects = None, False
    for found in find_repeats(sample, rows):
        subjects = found.kind != "copies" and _err_together(sample, found)
        if subjects or found.kind in ("copies", "replicates"):
            repeats = found
            break
    grouped = plan if repeats is None else _grouped(plan, repeats)
    groups = replace(sample, plan=grouped).groups()
    clocks = plan.names("date") + [name for name in plan.names("number") if named_as_calendar(name)]
    for name in clocks[:_MOST_CLOCKS]:
        if _drifts(sample, name, groups, repeats is not None and repeats.kind == "copies"):
            return Dependence(amend(plan, time=name, drifts=True))
    correlation = _neighbour_correlation(replace(runs, plan=grouped))
    alike = (correlation or 0.0) > max(THRESHOLD, 2.5 / min(len(runs), _MOST_ROWS) ** 0.5)
    if alike and not (repeats and repeats.kind in ("copies", "key")):
        return Dependence(plan, None, False, True, correlation)
    return Dependence(grouped, repeats, subjects, False, correlation)


def as_identifiers(plan: ColumnPlan, names: Sequence[str]) -> ColumnPlan:
    reason = Note("labels the subjects or copies")
    columns = [
        amend(column, role="identifier", reason=reason)
        if column.name in names and column.name in plan.inputs
        else column
        for column in plan.columns
    ]
    return amend(plan, columns=tuple(columns)) if set(plan.inputs) - set(names) else plan


def _grouped(plan: ColumnPlan, repeats: Repeats) -> ColumnPlan:
    """A key is no input to the model for new subjects."""
    keys = (
        repeats.columns
        if len(repeats.columns) == 1 and repeats.columns[0] in plan.names("category")
        else ()
    )
    return as_identifiers(amend(plan, repeated=repeats.columns), [*keys, *repeats.counters])


def _err_together(sample: Labelled, repeats: Repeats) -> bool:
    data = replace(sample, plan=_grouped(sample.plan, repeats))
    groups = data.groups()
    assert groups is not None
    # Groups with one row in the sample say nothing, so they are the last to be kept.
    sizes = np.bincount(groups)[groups]
    kept = np.sort(np.lexsort((groups, sizes == 1))[:_MOST_ROWS])
    if (
        len(np.unique(groups[kept])) < 5
        or (residuals := _held_out_residuals(data.take(kept))) is None
    ):
        return False
    factor, residuals = RandomFactor(groups[kept], groups.max() + 1), _tamed(residuals)
    shared = tuned(factor, residuals, np.ones(len(kept)))[0].variance
    return shared > _MATERIAL_SUBJECTS and agreement(factor, residuals) > _SHARED


def _drifts(sample: Labelled, name: str, groups: np.ndarray | None, copies: bool) -> bool:
    """Whether the target wanders along a column, about a straight line in it.

    A smooth curve counts only along the dates of a series, and not along dates of birth.
    """
    is_date = name in sample.plan.names("date")
    times = values_of(sample.frame, name, is_date)
    series = is_date and _is_series(times)
    rows = np.flatnonzero(~np.isnan(times))
    if groups is not None and (
        copies or len(np.unique(np.c_[groups, times][rows], axis=0)) <= groups.max() + 1
    ):
        rows = np.intersect1d(rows, np.unique(groups, return_index=True)[1])
        groups = None
    if np.isnan(times).mean() > _MATERIAL or len(rows) < 30:
        return False
    rows = rows[:: len(rows) // (2 * _MOST_ROWS) + 1]
    encoded = Encoded.of(data := sample.take(rows))
    timed = replace(data, plan=amend(data.plan, time=name))
    found = [c.factor for c in possible_components(timed, encoded.encoder) if c.names is None]
    if not found or not np.ptp(data.y):
        return False
    weights, time = data.row_weights(), encoded.encoder.position(name)

    def wanders(residuals: Floats) -> bool:
        if groups is not None:
            own = tuned(RandomFactor(groups[rows], groups.max() + 1), residuals, weights)[0]
            residuals = backfit([EffectSmoother(own, weights)], residuals)[1]
        factor, gain = tuned_drift(found[0], residuals := _tamed(residuals), weights)
        left = backfit([EffectSmoother(factor, weights)], residuals)[1]
        return gain > DRIFT_GAIN and residuals.var() > (1 + _MATERIAL) * left.var()

    def straight(encoded: Encoded) -> bool:
        screening = encoded.screening
        maps = ("linear", "splines") if encoded.X.shape[1] <= 50 else ("linear",)
        pilot = max((pilot_on(m, screening, [], time, True) for m in maps), key=lambda f: f[1])[0]
        residuals = screening.rows.y - pilot.predict(encoded.X)
        return residuals.var() > _NEAR_PERFECT * screening.rows.y.var() and wanders(residuals)

    if not all(straight(encoded.on_scale(log)) for log in {False, bool(data.y.min() > 0)}):
        return False
    return series or ((residuals := _held_out_residuals(data)) is not None and wanders(residuals))


def _is_series(times: Floats) -> bool:
    """Whether times come in order, or at even steps."""
    steps = np.diff(times := times[~np.isnan(times)])
    gaps = np.diff(np.unique(times))
    if len(gaps) < 2:
        return False
    ordered = max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.95
    return bool(ordered or np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.15) > 0.75)


def _tamed(residuals: Floats) -> Floats:
    """So that a few large ones decide nothing."""
    return np.clip(residuals, *np.quantile(residuals, [0.02, 0.98]))


def _held_out_residuals(data: Labelled) -> Floats | None:
    """Those of a flexible model, in the rows' order; None if it leaves no noise."""
    encoded = Encoded.of(data)
    if not encoded.X.shape[1]:
        return None
    # A curve that the model missed would look like dependence in a file sorted by that input.
    maps = ("linear", "splines", "radial") if encoded.X.shape[1] <= 2 else ("linear", "splines")
    options = Options(methods=("bayesian",), features=maps, log_target=False)
    specs = list_candidates(encoded.whole, options, len(data), data.y.min())[0]
    scores = cross_validate(data, make_scheme(data, False, 5, 0).folds, specs, options.metric)
    losses = np.mean(np.square(scores.errors, dtype=np.float64), axis=0)
    if losses.min() < _NEAR_PERFECT * losses[0]:
        return None
    return scores.residuals(int(losses.argmin()))[np.argsort(scores.rows)]


def _neighbour_correlation(data: Labelled) -> float | None:
    """Between neighbours that are not of one group."""
    if len(data) > _MOST_ROWS:
        starts = np.linspace(0, len(data) - RUN_LENGTH, RUNS).astype(np.intp)
        data = data.take((starts[:, None] + np.arange(RUN_LENGTH)).ravel())
    groups = data.groups()
    apart = np.ones(len(data) - 1, bool) if groups is None else np.diff(groups) != 0
    if _sorted_by_target(data) or (groups is not None and apart.sum() < 50):
        return None
    if (residuals := _held_out_residuals(data)) is None:
        return None
    return rank_correlation(pl.Series(residuals[1:][apart]), pl.Series(residuals[:-1][apart]))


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

"""Roles that the target decides: whole numbers that are codes, and categories that tell nothing."""

from dataclasses import replace

import numpy as np
from msgspec.structs import replace as amend

from leastwise.columns.guessing import NUMBERS, named_as_calendar
from leastwise.columns.labelled import Labelled
from leastwise.columns.levels import FEW_LEVELS, distinct_levels
from leastwise.columns.roles import SET_BY
from leastwise.columns.training_table import TrainingTable
from leastwise.io.plan import ColumnPlan, Role
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Floats, Indices
from leastwise.notes import Note
from leastwise.selection.candidates import list_candidates
from leastwise.selection.cross_validation import cross_validate
from leastwise.selection.fitting import Encoded
from leastwise.selection.options import Options
from leastwise.selection.pilot import SUPPORT, pilot_on
from leastwise.selection.schemes import make_scheme
from leastwise.solvers.mixed import RandomFactor, agreement

CODES = Note("codes: held-out rows fit them better as levels than as a quantity")
IDLE = Note("its levels have no effect on held-out rows")
_MOST_TRIED, _MOST_ROWS, _MOST_TERMS = 3, 4000, 300
# The levels' effects leave a line by so many standard errors, and by such a share of the noise.
_UNEVEN, _MATERIAL = 4.0, 0.1
# The mean squared step between neighbouring effects, over their variance, is 2 in a random order.
_JAGGED = 0.9
# The ratio of held-out errors that codes must reach: if their effects zigzag, and if they do not.
_ZIGZAG_RATIO, _SMOOTH_RATIO = 1.01, 0.9


def find_coded(sample: Labelled, copies: bool) -> list[str]:
    """The columns of whole numbers whose order means nothing to the target."""
    plan, groups = sample.plan, sample.groups()
    if groups is not None and copies:
        sample, groups = sample.take(np.sort(np.unique(groups, return_index=True)[1])), None
    names = [
        column.name
        for column in plan.columns
        if column.reason == NUMBERS
        and not named_as_calendar(column.name)
        and (values := column_of(sample.frame, column.name)).dtype.is_integer()
        and 3 <= values.drop_nulls().n_unique() <= len(sample) / 3
    ]
    if (
        not names
        or not np.ptp(sample.y)
        or (encoded := Encoded.of(sample)).X.shape[1] > _MOST_TERMS
    ):
        return []
    pilot = pilot_on("linear", encoded.screening, [], None, False)[0]
    residuals = encoded.screening.rows.y - pilot.predict(encoded.X)
    suspects = {}
    for name in names:
        x = encoded.X[:, (j := encoded.encoder.position(name))]
        rows: Indices | slice = slice(None)
        if groups is not None and len(np.unique(np.c_[groups, x], axis=0)) < 1.1 * (
            groups.max() + 1
        ):
            # A subject's age tells the subjects apart, so each of them counts once.
            rows = np.unique(groups, return_index=True)[1]
        if uneven := _unevenness(x[rows], residuals[rows], float(pilot.line.coef[j])):
            suspects[name] = uneven
    found: list[str] = []
    for name in sorted(suspects, key=suspects.__getitem__, reverse=True)[:_MOST_TRIED]:
        data = _some_levels(replace(sample, plan=with_role(plan, found, "category", CODES)), name)
        coded = replace(data, plan=with_role(data.plan, [name], "category", CODES))
        if _held_out_error(coded) < _held_out_error(data) * (
            _ZIGZAG_RATIO if suspects[name][1] else _SMOOTH_RATIO
        ):
            found.append(name)
    return found


def find_idle(table: TrainingTable) -> list[str]:
    """The categories of dozens of levels with indicators, whose rows agree no more than others."""
    sample, plan = table.sample, table.sample.plan
    given = [column.name for column in plan.columns if column.reason.kind == SET_BY]
    names = [
        levels.column
        for levels in table.encoder.categories
        if len(levels.kept) > FEW_LEVELS and levels.column not in given
    ]
    if not names or len(names) == len(plan.inputs) or not np.ptp(sample.y):
        return []
    encoded = Encoded.of(replace(sample, plan=with_role(plan, names, "ignored", IDLE)))
    if not encoded.X.shape[1]:
        return []
    residuals = []
    for log in {False, bool(table.ends[0] > 0)}:
        screening = encoded.on_scale(log).screening
        curve = "splines" if encoded.X.shape[1] <= _MOST_TERMS // 10 else "linear"
        residuals.append(
            screening.rows.y - pilot_on(curve, screening, [], None, False)[0].predict(encoded.X)
        )

    def tells(name: str) -> bool:
        levels, places = distinct_levels(column_of(sample.frame, name))
        return any(
            agreement(RandomFactor(places, len(levels)), left) > SUPPORT for left in residuals
        )

    return [name for name in names if not tells(name)]


def with_role(plan: ColumnPlan, names: list[str], role: Role, reason: Note) -> ColumnPlan:
    columns = [amend(c, role=role, reason=reason) if c.name in names else c for c in plan.columns]
    return amend(plan, columns=tuple(columns))


def _unevenness(x: Floats, residuals: Floats, slope: float) -> tuple[float, bool] | None:
    """How surely the levels' effects are jagged, and whether they zigzag; None if they are not."""
    values, codes = np.unique(x, return_inverse=True)
    counts, noise = np.bincount(codes), residuals.var()
    means = np.bincount(codes, residuals) / counts
    between = np.average(means**2 - noise / counts, weights=counts)
    surety = agreement(RandomFactor(codes, len(values)), residuals)
    if surety < _UNEVEN or between < _MATERIAL * noise:
        return None
    effects, errors = means + slope * values, (noise - between) / counts
    steps, doubts = np.diff(effects), errors[1:] + errors[:-1]
    if np.mean(steps**2 - doubts) < _JAGGED * (effects.var(ddof=1) - errors.mean()):
        return None
    turns = np.count_nonzero(np.diff(np.sign(steps[steps**2 > 4 * doubts])))
    return surety, bool(turns >= 2)


def _some_levels(sample: Labelled, name: str) -> Labelled:
    """A few thousand rows: all those of some levels, if each has few."""
    values = column_of(sample.frame, name)
    if len(sample) <= _MOST_ROWS or 10 * values.n_unique() < _MOST_ROWS:
        return sample.thinned(_MOST_ROWS, 0)
    return sample.take(np.sort(values.arg_sort().to_numpy()[:_MOST_ROWS].astype(np.intp)))


def _held_out_error(data: Labelled) -> float:
    """The least RMSE of Bayesian regression on a few maps."""
    options = Options(methods=("bayesian",), features=("linear", "categories", "cross", "splines"))
    specs = list_candidates(Encoded.of(data).whole, options, len(data), data.y.min())[0]
    scores = cross_validate(data, make_scheme(data, False, 5, 0).folds, specs, options.metric)
    return float(np.mean(np.square(scores.errors, dtype=np.float64), axis=0).min() ** 0.5)

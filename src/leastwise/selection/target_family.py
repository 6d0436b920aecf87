"""What kind of number the target is: a count, a 0/1 outcome, a share or an amount."""

from functools import partial

import numpy as np
from msgspec.structs import replace
from scipy.special import logsumexp

from leastwise.columns.census import usable_batch
from leastwise.columns.training_table import TrainingTable
from leastwise.errors import InputError
from leastwise.families import GAUSSIAN, USUAL_POWER, Family
from leastwise.inputs import LARGEST_OFFSET
from leastwise.io.offsets import Offset
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import Table
from leastwise.linalg.arrays import Floats
from leastwise.notes import Note
from leastwise.selection.options import Options
from leastwise.text import quote

_USUAL_COUNT = 1000  # Whole numbers whose median is larger are amounts.
_SMALL_COUNT = 20  # Counts that reach zero also have values as small as this.
# Squared error can hardly tell a chance of 0.1% from one of 1%, and misses a strong effect.
_RARE = 0.02
RARE = Note(
    "The outcome is rare, so models are ranked by deviance, which tells small chances apart. "
    "--metric rmse overrules that."
)
SHARE = Note(
    "The target lies within 0 and 1, so it was taken as a share, and predictions stay within those "
    "limits. If it is not one, pass --family gaussian."
)


def with_family(table: TrainingTable, options: Options) -> TrainingTable:
    """With the target's family in its plan, and what any offset then does."""
    sample, plan = table.sample, table.sample.plan
    if options.family is None:
        family = recognised(sample.y, *table.ends)
        reason = (
            Note("{kind} to be predicted", kind=_kind(family, sample.y, plan)) if family else None
        )
    else:
        family = (
            None
            if options.family == GAUSSIAN
            else Family.named(options.family, options.power or USUAL_POWER)
        )
        reason = Note("to be predicted; {family} by --family", family=options.family)
    if family and not family.allows(np.array(table.ends)).all():
        table.source.total("Checking the target", partial(_check_range, plan, family), max, plan)
    columns = tuple(
        replace(c, reason=reason) if c.role == "target" and reason else c for c in plan.columns
    )
    offset = plan.offset and _measured(plan.offset, family, plan.offset.given(sample.frame))
    usual = sample.mean if family else 0.0
    if family and not 0 < usual < family.most:
        usual = 0.5  # Every target is at one end of the range.
    return table.replanned(
        replace(plan, columns=columns, family=family, usual_target=usual, offset=offset)
    )


def recognised(y: Floats, least: float, most: float) -> Family | None:
    """`y` may be a sample of the rows whose ends are given."""
    if least < 0 or least == most:
        return None
    if most <= 1:
        return Family.named("binomial")
    positive = y[y > 0]
    whole = np.all(y == np.rint(y)) and len(positive) and np.median(positive) <= _USUAL_COUNT
    if whole and (least > 0 or np.quantile(positive, 0.05) <= _SMALL_COUNT):
        return Family.named("poisson")
    return Family.named("gamma" if least > 0 else "tweedie")


def is_share(plan: ColumnPlan, y: Floats) -> bool:
    """Whether the target lies within 0 and 1, and is not always one of them."""
    return bool(plan.family and plan.family.is_binomial and np.any((y > 0) & (y < 1)))


def is_rare(plan: ColumnPlan, y: Floats) -> bool:
    """Whether a count or a 0/1 outcome is nearly always at one end of its range."""
    if not (family := plan.family) or family.has_dispersion:
        return False
    return bool(min(np.mean(y > 0), np.mean(y < family.most)) < _RARE)


def _kind(family: Family, y: Floats, plan: ColumnPlan) -> str:
    if not family.is_binomial:
        return {"poisson": "counts", "gamma": "positive amounts"}.get(
            family.name, "amounts with zeros"
        )
    (truths,) = (c.spelling.truths for c in plan.columns if c.role == "target")
    if np.any((y > 0) & (y < 1)):
        return "shares"
    return f"the chance of {quote(truths[1])}" if truths else "the chance of a 1"


def _measured(offset: Offset, family: Family | None, offsets: Floats) -> Offset:
    if family and np.abs(offsets).max() > LARGEST_OFFSET:
        raise InputError(
            f"--offset {quote(offset)} reaches {np.abs(offsets).max():g}, and is added on the "
            f"link's scale. For an exposure, pass --offset {quote(f'log({offset.column})')}."
        )
    offset = replace(offset, family=family)
    usual = logsumexp(offsets) - np.log(len(offsets)) if offset.multiplies else offsets.mean()
    return replace(offset, usual=float(usual))


def _check_range(plan: ColumnPlan, family: Family, cells: Table, first: int) -> int:
    data, *_, typed = usable_batch(cells, first, plan)
    for row in np.flatnonzero(~family.allows(data.y))[:1]:
        place, value = typed.place(int(data.places[row]) - first), data.y[row]
        raise family.refusal(f"{place}: {quote(plan.target)} is {value:g}", value)
    return 0

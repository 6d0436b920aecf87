"""Numbers such as −999 that stand for a missing value."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
from msgspec.structs import replace as amend

from leastwise.columns.labelled import Labelled
from leastwise.columns.tally import values_of
from leastwise.io.column_types import as_written, is_among
from leastwise.io.plan import ColumnPlan
from leastwise.io.reading import without_codes
from leastwise.io.table import Table, column_of
from leastwise.linalg.arrays import Floats

# Such as 9, 98, 777, 9999.9, −1, −200, and the ends of 8-, 16- and 32-bit integers.
_CUSTOMARY = re.compile(
    r"-?(9+(\.9+)?|9+[5-8]|77+|88+|6666*|1111+|255|3276[78]|65535|214748364[78]|\d(\.\d{1,5})?e\+[23]\d)"
    r"|-[1-9](00+)?"
)
_MOST_AT_AN_END = 4  # Surveys tell "refused" from "does not know".
_CONTINUOUS = 20  # So many distinct values are not the levels of a design.
# The gap to the other values, in their ranges: for a customary code, and for any other number.
_NEAR, _FAR = 0.95, 10.0
_COMMON, _CLEAR = 0.3, 3.0  # A round number in such a share of the targets must lie this far out.


def find_codes(data: Labelled) -> dict[str, tuple[float, ...]]:
    """Those of the target and of each number. A code of one column holds wherever it is as far."""
    columns = {}
    for name in data.plan.names("number", "target"):
        values = values_of(data.frame, name, False)
        if name != data.plan.time:
            columns[name] = np.unique(values[~np.isnan(values)], return_counts=True)
    found = {name: _codes(*counted, name == data.plan.target) for name, counted in columns.items()}
    shared = {code for codes in found.values() for code in codes if _is_customary(code)}
    for name, (values, _) in columns.items() if shared else ():
        if (
            len(rest := values[~is_among(pl.Series(values), [*shared, *found[name]]).to_numpy()])
            > 1
        ):
            found[name] += [code for code in shared if _distance(code, rest) > _FAR]
    return {name: tuple(sorted(set(codes))) for name, codes in found.items() if codes}


def with_codes(plan: ColumnPlan, codes: dict[str, tuple[float, ...]]) -> ColumnPlan:
    columns = (amend(c, codes=(*c.codes, *codes.get(c.name, ()))) for c in plan.columns)
    return amend(plan, columns=tuple(columns))


def blanked(data: Labelled, plan: ColumnPlan) -> Labelled:
    """The rows as they are read under a plan with more codes."""
    frame = without_codes(Table(data.frame), plan).frame
    known = column_of(frame, str(plan.target)).is_not_null().arg_true().to_numpy()
    return replace(data, plan=plan, frame=frame).take(known)


def _codes(values: Floats, counts: np.ndarray, is_target: bool) -> list[float]:
    """The most of a column's distinct values, from either end, that are all codes."""
    ends = range(_MOST_AT_AN_END + 1)
    for low, high in sorted(product(ends, ends), key=sum, reverse=True):
        if low + high and len(rest := values[low : max(len(values) - high, 0)]) > 1:
            outer = np.r_[:low, len(values) - high : len(values)]
            if all(_is_code(values[k], counts[k], rest, counts, is_target) for k in outer):
                repeated = counts[outer].sum() > 1
                return [as_written(value) for value in values[outer]] if repeated else []
    return []


def _is_code(value: float, count: int, rest: Floats, counts: np.ndarray, is_target: bool) -> bool:
    distance, wrong_sign = _distance(value, rest), value < 0 <= rest[0]
    if distance < _NEAR and not wrong_sign:
        return False
    if not _is_customary(value):
        # An input loses nothing by a wrong guess, as it gains an indicator. A target loses rows.
        far = distance > _FAR and not is_target
        return far and len(rest) >= _CONTINUOUS and count >= 3 * np.median(counts)
    priced = value > 0 and np.mean([f"{other:.12g}".endswith("9") for other in rest[-20:]]) > 0.6
    common = is_target and count > _COMMON * counts.sum() and distance < _CLEAR
    if priced or (common and not f"{abs(value):g}".startswith("99")):
        return False  # The dearest in a list of prices, or a lost stake.
    step = np.diff(rest).max()
    if wrong_sign and rest[0] - value > 3 * np.median(np.diff(rest)) and count > 1:
        return len(rest) >= _CONTINUOUS or distance >= _NEAR
    # Doses of 1, 3 and 9 are each as far from the rest as a code would be.
    return distance >= _NEAR and distance * np.ptp(rest) > 3 * step


def _is_customary(value: float) -> bool:
    return bool(_CUSTOMARY.fullmatch(f"{as_written(value):.12g}"))


def _distance(value: float, rest: Floats) -> float:
    """How many times their range a value lies beyond some others, which are in order."""
    return float(max(rest[0] - value, value - rest[-1]) / (rest[-1] - rest[0]))

"""One number for a row's values in some columns, the same in every batch, process and release."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import polars as pl

from leastwise.columns.levels import distinct_levels, loose_name
from leastwise.columns.tally import values_of
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import column_of
from leastwise.linalg.arrays import Indices

_NOISY_BITS = 8  # Two exports of one number may differ in these.
_KEPT_BITS = 52  # A float holds so many, and so does JSON.


def fingerprints(
    frame: pl.DataFrame, columns: Sequence[str], plan: ColumnPlan | None = None
) -> Indices:
    """The plan is needed for identifiers and groups, whose type may differ from file to file."""
    mixed = np.zeros(frame.height, np.uint64)
    for name in columns:
        mixed = (mixed ^ _bits(frame, plan, name)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return (mixed >> np.uint64(64 - _KEPT_BITS)).astype(np.intp)


def _bits(frame: pl.DataFrame, plan: ColumnPlan | None, name: str) -> np.ndarray:
    kind, labels = frame.schema[name], plan.names("identifier", "group") if plan else ()
    if name not in labels and (kind.is_numeric() or kind == pl.Datetime):
        values = values_of(frame, name, kind == pl.Datetime)
        bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
        return (bits + np.uint64(1 << (_NOISY_BITS - 1))) >> np.uint64(_NOISY_BITS)
    levels, places = distinct_levels(column_of(frame, name))
    names = levels if plan and name == plan.group else map(loose_name, levels)
    digests = b"".join(blake2b(level.encode(), digest_size=8).digest() for level in names)
    return np.frombuffer(digests, "<u8")[places]

"""A pandas or Polars frame as a table. pandas is never imported."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.io.limits import check_width
from leastwise.io.names import distinct_names
from leastwise.io.table import ReadOptions, Table


def from_frame(frame: Any, name: str, options: ReadOptions) -> Table:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if type(frame).__module__.startswith("pandas") and hasattr(frame, "to_frame"):
        frame = frame.to_frame("y" if frame.name is None else frame.name)
    if isinstance(frame, pl.Series):
        frame = frame.to_frame(frame.name or "y")
    if isinstance(frame, pl.DataFrame):
        check_width(frame.width, name)
        labels, columns = frame.columns, frame.get_columns()
    elif hasattr(frame, "iloc"):
        check_width(frame.shape[1], name)
        pairs = [*_index_columns(frame), *frame.items()]
        labels, columns = [str(label) for label, _ in pairs], [_from_pandas(v) for _, v in pairs]
    else:
        raise InputError(
            f"A table is a path, or a pandas or Polars frame, not a {type(frame).__name__}."
        )
    named = [c.alias(label) for c, label in zip(columns, distinct_names(labels), strict=True)]
    return Table(pl.DataFrame(named), name, options=options)


def _index_columns(frame: Any) -> Iterator[tuple[Any, Any]]:
    """The levels of a pandas index that say more than a row's position."""
    for level, label in enumerate(frame.index.names):
        values = frame.index.get_level_values(level).to_series()
        if label is None and values.dtype.kind not in "iu":
            label = "date" if values.dtype.kind == "M" else "rownames"
        if label is not None and label not in frame.columns:
            yield label, values


def _from_pandas(values: Any) -> pl.Series:
    """A pandas column, without pyarrow."""
    kind = values.dtype.kind
    if values.dtype.name == "category":
        levels = _from_pandas(values.cat.categories.to_series())
        if levels.dtype.is_float():
            levels = levels.cast(pl.String).str.strip_suffix(".0")
        codes = pl.Series(values.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None)
        return levels.cast(pl.String).gather(codes).cast(pl.Categorical)
    if kind == "M":
        if getattr(values.dt, "tz", None) is not None:
            values = values.dt.tz_convert(None)
        return pl.Series(values.to_numpy(dtype="datetime64[us]"))
    if kind == "m":
        return pl.Series(values.to_numpy(dtype="timedelta64[us]"))
    if kind == "f":
        return pl.Series(values.to_numpy(dtype=np.float64, na_value=np.nan))
    if kind in "iub" and isinstance(values.dtype, np.dtype):
        return pl.Series(values.to_numpy())
    cells = zip(values.tolist(), values.isna().tolist(), strict=True)
    return pl.Series([None if absent else str(cell) for cell, absent in cells], dtype=pl.String)

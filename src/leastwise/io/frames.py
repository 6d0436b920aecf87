"""A pandas or Polars frame as a table. pandas is never imported."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.io.column_types import as_text, from_periods, plain
from leastwise.io.limits import check_width
from leastwise.io.names import distinct_names
from leastwise.io.table import ReadOptions, Table


def from_frame(frame: Any, name: str, options: ReadOptions) -> Table:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if type(frame).__module__.startswith("pandas") and hasattr(frame, "to_frame"):
        frame = frame.to_frame("y" if frame.name is None else frame.name)
    if hasattr(frame, "column_names") and hasattr(frame, "__arrow_c_stream__"):
        frame = pl.DataFrame(frame)
    if isinstance(frame, pl.Series):
        frame = frame.to_frame(frame.name or "y")
    if isinstance(frame, pl.DataFrame):
        check_width(frame.width, name)
        pairs = [(_label(column), column) for column in map(plain, frame)]
        labels = [label for label, _ in pairs if label is not None]
        columns = [column for label, column in pairs if label is not None]
    elif hasattr(frame, "iloc"):
        check_width(frame.shape[1], name)
        pairs = [*_index_columns(frame), *frame.items()]
        labels = [str(label) for label, _ in pairs]
        columns = [plain(_from_pandas(values)) for _, values in pairs]
    else:
        raise InputError(
            f"A table is a path, or a pandas, Polars or Arrow frame, not a {type(frame).__name__}."
        )
    named = [c.alias(label) for c, label in zip(columns, distinct_names(labels), strict=True)]
    return Table(pl.DataFrame(named), name, options=options)


def _label(column: pl.Series) -> str | None:
    """An index without a name, as pandas saves it in a file, is read as it is from a frame."""
    if not re.fullmatch(r"__index_level_\d+__", column.name):
        return column.name
    return _index_label(column.dtype.is_integer(), column.dtype in (pl.Date, pl.Datetime))


def _index_label(whole: bool, dated: bool) -> str | None:
    return None if whole else "date" if dated else "rownames"


def _index_columns(frame: Any) -> Iterator[tuple[Any, Any]]:
    """The levels of a pandas index that say more than a row's position."""
    for level, label in enumerate(frame.index.names):
        values = frame.index.get_level_values(level).to_series()
        if label is None:
            dated = values.dtype.kind == "M" or values.dtype.name.startswith("period")
            label = _index_label(values.dtype.kind in "iu", dated)
        if label is not None and label not in frame.columns:
            yield label, values


def _from_pandas(values: Any) -> pl.Series:
    """A pandas column, without pyarrow."""
    kind = values.dtype.kind
    if values.dtype.name == "category":
        levels = as_text(plain(_from_pandas(values.cat.categories.to_series())))
        codes = pl.Series(values.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None)
        return levels.gather(codes).cast(pl.Categorical)
    if hasattr(values.dtype, "pyarrow_dtype"):
        return pl.Series(values.array.__arrow_array__())
    if hasattr(values, "sparse"):
        return _from_pandas(values.sparse.to_dense())
    if values.dtype.name.startswith("period"):
        ordinals = pl.Series(values.array.asi8).set(pl.Series(values.isna().to_numpy()), None)
        return from_periods(ordinals, values.array.freqstr)
    if kind == "M" and (zone := values.dt.tz) is not None:
        moments = _from_pandas(values.dt.tz_convert(None)).dt.replace_time_zone("UTC")
        with suppress(pl.exceptions.PolarsError):  # A zone without a name is written as an offset.
            return moments.dt.convert_time_zone(str(zone))
    elif kind in "mM":
        return pl.Series(
            values.to_numpy(dtype=f"{'datetime' if kind == 'M' else 'timedelta'}64[us]")
        )
    if kind == "f":
        return pl.Series(values.to_numpy(dtype=np.float64, na_value=np.nan))
    if kind in "iub" and isinstance(values.dtype, np.dtype):
        return pl.Series(values.to_numpy())
    cells = zip(values.tolist(), values.isna().tolist(), strict=True)
    return pl.Series([None if absent else str(cell) for cell, absent in cells], dtype=pl.String)


def from_records(array: np.ndarray) -> pl.DataFrame:
    """A structured array."""
    return pl.DataFrame([from_vector(array[name]).alias(name) for name in array.dtype.names or ()])


def from_vector(values: np.ndarray) -> pl.Series:
    wanted = {"f": "float64", "M": "datetime64[us]", "m": "timedelta64[us]"}.get(values.dtype.kind)
    return plain(pl.Series(values.astype(wanted or values.dtype.newbyteorder("="), copy=False)))

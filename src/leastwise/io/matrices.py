"""Tables without names: choosing an array, and finding which way its samples run."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.io.frames import from_records, from_vector
from leastwise.io.limits import MAX_CELLS, check_width
from leastwise.io.names import find_name, positional_names
from leastwise.io.plan import ColumnPlan
from leastwise.io.sources import Arrays
from leastwise.io.table import ReadOptions, Table
from leastwise.notes import Note
from leastwise.text import quote


def choose_array(content: Arrays, name: str | None, flag: str) -> np.ndarray:
    """The named array, or the only one, with two dimensions unless it has named fields."""
    arrays = content.arrays
    if name is None and len(arrays) != 1:
        shapes = ", ".join(
            f"{quote(key)} ({'×'.join(map(str, array.shape))})" for key, array in arrays.items()
        )
        raise InputError(f"{content.source} holds {shapes or 'no array'}. Name one with {flag}.")
    name = find_name(name or next(iter(arrays)), list(arrays), flag, content.source, "array")
    if hasattr(array := arrays[name], "toarray"):
        if array.shape[0] * array.shape[1] > MAX_CELLS:
            raise InputError(
                f"{content.source}: the sparse {quote(name)} has over {MAX_CELLS:,} cells, which "
                "is the limit. Keep fewer rows or columns."
            )
        array = array.toarray()
    fields = [array.dtype[field] for field in array.dtype.names or ()]
    plain = all(dtype.kind in "fiubUMm" for dtype in fields or [array.dtype])
    if not plain or array.ndim not in ((1,) if fields else (1, 2)):
        raise InputError(
            f"{content.source}: {quote(name)} has shape {array.shape} and type {array.dtype}. "
            "Save a vector or a matrix of real numbers."
        )
    return array[:, None] if array.ndim == 1 and not fields else array


def positions(like: ColumnPlan) -> dict[int, list[str]]:
    """What unnamed columns stand for, by their count: all, all but the target, or the inputs."""
    every = [column.name for column in like.columns]
    choices = [like.needed, [name for name in every if name != like.target], every]
    return {len(names): names for names in choices}


def samples_in_columns(
    shape: tuple[int, ...],
    source: str,
    options: ReadOptions,
    count: int | None,
    like: ColumnPlan | None,
) -> bool:
    """Decide by the option, else by the `count` of targets, else by the plan's width."""
    rows, columns = shape
    if options.samples:
        return options.samples == "columns"
    if count is not None and rows != columns:
        return columns == count
    if like is not None:
        widths: Collection[int] = positions(like)
        if like.transposed:
            without_target = len(like.columns) - len(like.names("target"))
            return rows in widths and (rows == without_target or columns not in widths)
        return rows in widths and columns not in widths and (rows == 1 or columns > 2 * rows)
    if count == rows > 1:
        raise InputError(
            f"{source} is {rows}×{columns}, so its samples may be its rows or its columns. "
            "Pass --samples rows or --samples columns."
        )
    return False


def oriented(
    content: Table | np.ndarray,
    source: str,
    options: ReadOptions,
    count: int | None,
    like: ColumnPlan | None,
) -> Table:
    """Cells with one sample per row."""
    if isinstance(content, Table):
        shape = content.frame.shape
        if content.named or not samples_in_columns(shape, source, options, count, like):
            return content
        check_width(shape[0], source)
        frame = content.frame.transpose(column_names=positional_names(shape[0]))
        table = replace(content, frame=frame, lines=None, line_word="column", transposed=True)
    elif content.dtype.names:
        return Table(from_records(content), source, options=options)
    else:
        turned = samples_in_columns(content.shape, source, options, count, like)
        columns = content if turned else content.T
        check_width(len(columns), source)
        series = map(pl.Series.alias, map(from_vector, columns), positional_names(len(columns)))
        frame, word = pl.DataFrame(list(series)), "column" if turned else "row"
        table = Table(
            frame, source, line_word=word, named=False, transposed=turned, options=options
        )
    sideways = Note("{sources:listed} holds one sample per column.", sources=(source,))
    return table.noting(sideways) if table.transposed else table

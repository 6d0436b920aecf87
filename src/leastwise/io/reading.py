"""From a file or a frame to a typed table."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.io.cells import ColumnParser, with_columns
from leastwise.io.column_types import as_text, is_among
from leastwise.io.layout import HEAD_ROWS
from leastwise.io.matrices import choose_array, oriented, positions
from leastwise.io.names import match_names
from leastwise.io.plan import ColumnPlan
from leastwise.io.sources import Arrays
from leastwise.io.table import ReadOptions, Table, refusal
from leastwise.io.totals import ends_in_totals, may_end_in_totals
from leastwise.notes import Note
from leastwise.text import quote_all

CODES = (
    "Column {column}: {codes:listed} lies far outside its other values, and was read as a code for "
    "a missing value, in {rows}. To fit it as a number, train with --keep-extremes."
)


def input_cells(
    content: Table | Arrays,
    array: str | None,
    options: ReadOptions,
    count: int | None,
    like: ColumnPlan | None,
) -> Table:
    """The cells of a source, with one sample per row. `count` is the number of targets."""
    if isinstance(content, Arrays):
        matrix = choose_array(content, array, "--inputs")
        return oriented(matrix, content.source, options, count, like)
    if array is not None:
        raise InputError(
            f"--inputs names an array of a MATLAB or .npz file, and {content.source} is a table. "
            "To leave columns out, use --ignore."
        )
    return oriented(content, content.source, options, count, like)


def typed_table(cells: Table, like: ColumnPlan | None) -> Table:
    """Type every column, and leave out a totals row."""
    if cells.frame.is_empty():
        raise InputError(f"{cells.source} has no rows of data.")
    if like is not None:
        missing = (*like.missing, *cells.options.missing)
        cells = replace(_matched(cells, like), options=replace(cells.options, missing=missing))
    table = type_columns(cells, like)
    if ends_in_totals(table, predicting=like is not None):
        table = type_columns(_without_last(cells), like)
    if like and (problems := [table.problems[n] for n in like.needed if n in table.problems]):
        raise refusal(problems)
    return table


def without_totals(
    cells: Table, predicting: bool, sum_above: Callable[[str], float] | None = None
) -> Table:
    """A file's last batch, less any totals row. `sum_above` is for a file with other batches."""
    if cells.options.totals or cells.lines is None:
        return _without_last(cells) if cells.options.totals == "drop" else cells
    end = replace(cells, frame=cells.frame.tail(HEAD_ROWS), lines=cells.lines[-HEAD_ROWS:])
    end = type_columns(end, None)
    if cells.frame.height > HEAD_ROWS or sum_above:
        if not may_end_in_totals(end):
            return cells
        end = end if sum_above else type_columns(cells, None)
    return _without_last(cells) if ends_in_totals(end, predicting, sum_above) else cells


def _without_last(cells: Table) -> Table:
    last = cells.frame.height - 1
    cells = cells.noting(Note("Skipped the totals row, {lines:listed}.", lines=(cells.line(last),)))
    return cells.keeping(np.arange(last + 1) < last)


def type_columns(cells: Table, like: ColumnPlan | None) -> Table:
    parser, present = ColumnParser(cells), dict.fromkeys(cells.frame.columns)
    if like is None:
        return with_columns(cells, {name: parser.infer(name) for name in present})
    kept = [column for column in like.columns if column.name in present]
    typed = with_columns(cells, {column.name: parser.follow(column) for column in kept})
    return without_codes(typed, like)


def without_codes(table: Table, plan: ColumnPlan) -> Table:
    """A typed table in which the plan's codes for a missing value are missing."""
    for column in plan.columns:
        if column.codes and table.frame.schema.get(column.name, pl.String).is_numeric():
            values = table.frame.get_column(column.name)
            if (coded := is_among(values, column.codes)).any():
                found = tuple(as_text(values.filter(coded).unique().sort()))
                note = Note(CODES, column.name, codes=found, rows=table.cite(None, coded))
                frame = table.frame.with_columns(values.set(coded, None))
                table = replace(table, frame=frame).noting(note)
    return table


def _matched(cells: Table, like: ColumnPlan) -> Table:
    """The columns that the plan uses, under its names."""
    present = cells.frame.columns
    if cells.named:
        found = match_names([column.name for column in like.columns], present)
    elif names := positions(like).get(len(present)):
        found = dict(zip(names, present, strict=True))
    else:
        raise InputError(
            f"{cells.source} has no header and {len(present)} columns, but the model has "
            f"{len(like.needed)} inputs: {quote_all(like.needed)}. Add a header, or pass --header "
            "if the first row is one, or --samples columns if each column is a sample."
        )
    if absent := [name for name in like.needed if name not in found]:
        raise InputError(
            f"{cells.source} lacks the column{'s' * (len(absent) > 1)} {quote_all(absent)}, which "
            f"the model needs. It has {quote_all(present, 20)}."
        )
    ignored = set(like.names("ignored"))
    columns = [cells.frame.get_column(found[name]).alias(name) for name in found.keys() - ignored]
    return replace(cells, frame=pl.DataFrame(columns))

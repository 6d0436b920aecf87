"""Inputs and their target, whether they lie in one table, two arrays or two files."""

from dataclasses import dataclass, replace

import polars as pl
from msgspec.structs import replace as amend

from leastwise.errors import InputError
from leastwise.io.matrices import choose_array, oriented
from leastwise.io.names import distinct_names, find_name
from leastwise.io.plan import ColumnPlan
from leastwise.io.reading import input_cells, typed_table
from leastwise.io.sources import Arrays, Source, open_source
from leastwise.io.table import DEFAULT_OPTIONS, Gaps, ReadOptions, Table
from leastwise.text import quote, quote_all


@dataclass(frozen=True)
class Dataset:
    """A typed table, and its target."""

    table: Table
    target: str | None  # its column in the table; None if there is none


def load_dataset(
    source: Source,
    *,
    target: str | None = None,
    inputs: str | None = None,
    target_file: Source | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    like: ColumnPlan | None = None,
) -> Dataset:
    """Read a table with its target.

    `target` names a column or an array, of `target_file` if that is given and else of `source`.
    `inputs` names the array of inputs. With `like`, the target takes the plan's name for it.
    """
    apart = target_file is not None
    content = open_source(
        source, options, like, Gaps.INNER if apart else Gaps.when(like is not None)
    )
    if apart:
        # A header or lines to skip in the inputs' file say nothing about the target's.
        own = replace(options, header=None, skip=0, sheet=None, separator=None)
        answers = _target_cells(open_source(target_file, own, None, Gaps.INNER), target, own)
    elif isinstance(content, Arrays) and target is not None and len(content.arrays) > 1:
        answers = _target_cells(content, target, options)
        if inputs is None and len(content.arrays) == 2:
            chosen = find_name(target, list(content.arrays), "--target", content.source, "array")
            (inputs,) = content.arrays.keys() - {chosen}
    else:
        return one_table(input_cells(content, inputs, options, None, like), target, like)

    count = answers.frame.height
    cells = input_cells(content, inputs, options, count, like)
    if cells.frame.height != count:
        raise InputError(
            f"The inputs in {cells.source} are {cells.frame.height:,}×{cells.frame.width:,}, but "
            f"{answers.source} has {count:,} targets. There must be one for each sample."
        )
    given = answers.frame.columns[0] if answers.named else "y"
    name = (like and like.target) or distinct_names([*cells.frame.columns, given])[-1]
    answers = replace(answers, frame=answers.frame.to_series().alias(name).to_frame(), named=True)
    inputs_like = target_like = None
    if like is not None:
        inputs_like = amend(like, columns=tuple(c for c in like.columns if c.name != name))
        target_like = amend(like, columns=tuple(c for c in like.columns if c.name == name))
    table = typed_table(_as_given(cells), inputs_like)
    answers = typed_table(_as_given(answers), target_like)
    joined = replace(
        table.noting(*answers.notes),
        frame=pl.DataFrame([*table.frame, *answers.frame]),
        spellings=table.spellings | answers.spellings,
        problems=table.problems | answers.problems,
    )
    return Dataset(joined, name)


def _as_given(cells: Table) -> Table:
    """Two files pair up row by row, so neither may lose a row unless both do."""
    return replace(cells, options=replace(cells.options, totals=cells.options.totals or "keep"))


def one_table(cells: Table, target: str | None, like: ColumnPlan | None) -> Dataset:
    """Type cells that hold their own target, unless they were typed whole."""
    if cells.spellings:
        return Dataset(cells, target)
    if target is not None and not cells.frame.is_empty() and (like is None or cells.named):
        source = cells.source
        if not cells.named:
            source += ", which has no header (pass --header if it does),"
        target = find_name(target, cells.frame.columns, "--target", source, "column")
        if like is not None and like.target is not None and target != like.target:
            others = [column for column in cells.frame if column.name not in (target, like.target)]
            renamed = cells.frame.get_column(target).alias(like.target)
            cells = replace(cells, frame=pl.DataFrame([*others, renamed]))
    table = typed_table(cells, like)
    if like is not None:
        target = like.target if like.target in table.frame.columns else None
    return Dataset(table, target)


def _target_cells(content: Table | Arrays, target: str | None, options: ReadOptions) -> Table:
    """One column of cells, from a row, a column or a named column."""
    found = choose_array(content, target, "--target") if isinstance(content, Arrays) else content
    shape = found.frame.shape if isinstance(found, Table) else found.shape
    along = replace(options, samples="columns" if shape[0] == 1 else "rows")
    cells = replace(oriented(found, content.source, along, None, None), notes=())
    if cells.frame.is_empty():
        raise InputError(f"{cells.source} has no rows of data.")
    if cells.frame.width == 1:
        return cells
    if target is None or isinstance(content, Arrays):
        what = cells.source if target is None else f"{cells.source}: {quote(target)}"
        raise InputError(
            f"{what} has the columns {quote_all(cells.frame.columns)}, but a target is a single "
            "row or column. Name one with --target."
        )
    name = find_name(target, cells.frame.columns, "--target", cells.source, "column")
    return replace(cells, frame=cells.frame.get_column(name).to_frame())

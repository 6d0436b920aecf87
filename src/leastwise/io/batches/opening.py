"""From a file, a glob, a folder or a frame to its partitions."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

import polars as pl

from leastwise.errors import InputError
from leastwise.io.batches import partitions
from leastwise.io.batches.partitions import DaskPiece, Held, Partition, Query, Slice, WholeFile
from leastwise.io.batches.text import TextFile, TextStream, chain_ranges, count_range, unpacked
from leastwise.io.failures import format_errors
from leastwise.io.folders import find_files, folder_columns
from leastwise.io.paths import local_path
from leastwise.io.plan import ColumnPlan
from leastwise.io.sources import BINARY, Source, is_columnar, scan_columnar
from leastwise.io.table import ReadOptions, Table

Mapper = Callable[..., Iterable[Any]]
"""Like `map`, but perhaps on other threads or machines. It can first compute Dask objects."""


def open_partitions(
    source: Source, options: ReadOptions, model: ColumnPlan | None, mapper: Mapper
) -> list[Partition] | None:
    """None for one file that cannot be read in batches. `model` is the plan to predict with."""
    dropped = int(options.totals == "drop")
    if isinstance(source, pl.LazyFrame):
        with partitions.query_errors():
            rows = source.select(pl.len()).collect(engine="streaming").item()
        return [Query(frame=source, rows=max(rows - dropped, 0), options=options)]
    if not isinstance(source, str | os.PathLike):
        return _dask_pieces(source, options, dropped, mapper)
    files = find_files(source)
    opened = list(
        mapper(partial(_open_file, options, model), [(p.absolute(), str(p)) for p in files])
    )
    if isinstance(opened[0], WholeFile) and local_path(source).is_file():
        return None
    # What needs reading to be counted is counted in one more round.
    jobs = [list(_counting_jobs(found)) for found in opened]
    counts = iter(mapper(_call, [job for own in jobs for job in own]))
    found: list[Partition] = []
    for path, content, own in zip(files, opened, jobs, strict=True):
        parts = content if isinstance(content, list) else list(islice(counts, len(own)))
        if isinstance(content, TextFile) and content.start is not None:
            parts = list(chain_ranges(content, parts))
        constants = folder_columns(path, source)
        found += [replace(part, constants=constants) for part in parts]
    return found


def held_partitions(table: Table) -> list[Partition]:
    return [Held(table=piece, rows=piece.frame.height) for piece in partitions.pieces(table)]


def _open_file(
    options: ReadOptions, model: ColumnPlan | None, file: tuple[Path, str]
) -> TextFile | WholeFile | list[Partition]:
    path, name = file
    with unpacked(path, name) as content:
        magic, bare = content.read(16), isinstance(content, io.BufferedReader)
    if bare and is_columnar(magic):
        with format_errors(name, "Parquet or Arrow"):
            frame = scan_columnar(path, magic)
            rows = frame.select(pl.len()).collect().item() - (options.totals == "drop")
            width = len(frame.collect_schema())
        size = max(partitions.SLICE_CELLS // max(width, 1), 4 * width)
        where = partial(Slice, path=path, name=name, magic=magic, options=options)
        return [where(start=start, rows=min(size, rows - start)) for start in range(0, rows, size)]
    sideways = options.samples == "columns" or (model is not None and model.transposed)
    if magic.startswith(BINARY) or name.lower().endswith(".mat") or sideways:
        return WholeFile(rows=0, path=path, name=name, options=options, model=model)
    return TextFile.open(path, name, options, model)


def _counting_jobs(content: TextFile | WholeFile | list[Partition]) -> Iterator[Callable[[], Any]]:
    if isinstance(content, WholeFile):
        yield partial(_counted, content)
    elif isinstance(content, TextFile) and content.start is None:
        yield partial(TextStream.of, content)
    elif isinstance(content, TextFile):
        yield from (partial(count_range, content, *ends) for ends in content.ranges())


def _counted(file: WholeFile) -> WholeFile:
    return replace(file, rows=sum(table.frame.height for table in file.tables(None)))


def _length(_: None, frame: Any) -> int:
    return len(frame)


def _call(job: Callable[[], Any]) -> Any:
    return job()


def _dask_pieces(frame: Any, options: ReadOptions, dropped: int, mapper: Mapper) -> list[Partition]:
    if not hasattr(frame, "columns"):
        raise InputError(f"A Dask table is a DataFrame, not a {type(frame).__name__}.")
    # The lengths come from the same pieces that will be read: Dask may fuse a frame's partitions.
    pieces = frame.to_delayed()
    sizes = list(mapper(_length, [None] * len(pieces), pieces, DaskPiece.at_once))
    if any(sizes):
        sizes[max(k for k, size in enumerate(sizes) if size)] -= dropped
    return [
        DaskPiece(frame=piece, rows=size, start=start, options=options)
        for piece, size, start in zip(pieces, sizes, accumulate([0, *sizes]), strict=False)
        if size
    ]

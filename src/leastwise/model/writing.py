"""A model's predictions for a table of any size, as a frame or as CSV."""

import os
import re
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import add
from pathlib import Path

import polars as pl

from leastwise.errors import InputError
from leastwise.io import writing
from leastwise.io.batches.excerpts import stacked
from leastwise.io.dataset import one_table
from leastwise.io.passes import Batches, Partitioned
from leastwise.io.paths import local_path
from leastwise.io.sources import Source
from leastwise.io.table import Table
from leastwise.model.scoring import Predicts
from leastwise.notes import Note, merged
from leastwise.text import printable

_FLAGGED = "{flagged:,} of {total:,} rows have flags, and deserve less trust."
_CONTROL = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)  # Not for a terminal.


@dataclass(frozen=True)
class Destination:
    """A file, a folder with a file for each partition (`in_parts`), or None for standard output."""

    path: Path | None
    in_parts: bool

    @classmethod
    def of(cls, path: str | os.PathLike[str] | None, source: Source, remote: bool) -> "Destination":
        if path is None:
            if remote:
                raise InputError("With --scheduler, the workers write the rows. Add --out FOLDER.")
            return cls(None, False)
        out = local_path(path)
        if isinstance(source, str | os.PathLike):
            writing.refuse_to_overwrite(out, [source])
        return cls(out, remote or os.fspath(path).endswith(("/", os.sep)) or out.is_dir())


@dataclass(frozen=True)
class _Written:
    """The counts, the header and the notes of some rows that were written."""

    rows: int = 0
    flagged: int = 0
    header: str = ""
    notes: tuple[Note, ...] = ()

    def __add__(self, other: "_Written") -> "_Written":
        counts = self.rows + other.rows, self.flagged + other.flagged
        notes = self.notes + other.notes
        return _Written(*counts, self.header or other.header, tuple(merged(notes)))


def predict_table(
    model: Predicts, table: Partitioned, level: float
) -> tuple[pl.DataFrame, list[Note]]:
    frames, notes = table.noted_total(
        "Predicting", partial(_predict, model, level), add, model.plan
    )
    frame = frames[0] if len(frames) == 1 else stacked(frames)
    return frame, [*notes, *_flag_notes(_flagged(frame), frame.height)]


def _flagged(predictions: pl.DataFrame) -> int:
    return int((predictions["flags"] != "").sum())


def _flag_notes(flagged: int, total: int) -> list[Note]:
    return [Note(_FLAGGED, flagged=flagged, total=total)] * bool(flagged)


def write_predictions(
    model: Predicts, table: Partitioned, level: float, destination: Destination
) -> list[Note]:
    """Each partition writes a file of its own, and nothing shows until all of them are done.

    The files then become the folder, or are joined into the file or standard output.
    """
    path, in_parts = destination.path, destination.in_parts
    with ExitStack() as stack:
        if in_parts:
            assert path is not None
            folder = stack.enter_context(writing.atomic_folder(path))
        else:
            out = None if path is None else stack.enter_context(writing.atomic_file(path))
            folder = stack.enter_context(_spool(path))
        shown = str(path or folder)
        write = _Writer(model, level, folder, shown, len(table.partitions), in_parts)
        total, names = _Written(), []
        for position, written in enumerate(table.each("Predicting", write, model.plan)):
            total += written
            names += [writing.part_name(position, len(table.partitions))] * bool(written.rows)
        for leftover in folder.glob(".*"):  # Of a worker that died while writing.
            leftover.unlink()
        if not all((folder / name).is_file() for name in names):
            raise InputError(
                f"The workers wrote to another {shown} than this machine sees. Write to a folder "
                "that all of them share."
            )
        table.progress("", 0, 0)
        if not in_parts:
            for chunk in chain(
                [total.header.encode()], *(_consumed(folder / name) for name in names)
            ):
                if out is None:
                    sys.stdout.write(
                        _CONTROL.sub(lambda found: printable(found[0]), chunk.decode())
                    )
                else:
                    out.write(chunk)
    return [*total.notes, *_flag_notes(total.flagged, total.rows)]


def _consumed(path: Path) -> Iterator[bytes]:
    """A file's text in whole lines. It is then deleted, to make room for its copy."""
    with path.open("rb") as file:
        while chunk := file.read(1 << 22):
            yield chunk + file.readline()
    path.unlink()


@contextmanager
def _spool(path: Path | None) -> Iterator[Path]:
    """A folder for the parts: beside the file that they will make, where there must be room."""
    beside = path.resolve().parent if path and (path.is_file() or not path.exists()) else None
    with writing.write_errors(beside or tempfile.gettempdir()):
        spool = tempfile.TemporaryDirectory(".parts", ".", beside, ignore_cleanup_errors=True)
    with spool as folder:
        yield Path(folder)


def _predict(
    model: Predicts, level: float, cells: Table, first: int
) -> tuple[list[pl.DataFrame], tuple[Note, ...]]:
    typed = one_table(cells, None, model.plan).table
    return [model.predict_frame(typed.frame, level)], typed.notes


@dataclass(frozen=True)
class _Writer:
    """The job of writing one partition. `shown` names the output in messages."""

    model: Predicts
    level: float
    folder: Path
    shown: str
    count: int
    in_parts: bool

    def __call__(self, batches: Batches, position: int) -> _Written:
        final, total = self.folder / writing.part_name(position, self.count), _Written()
        draft = final.with_name(f".{secrets.token_hex(8)}")
        with writing.write_errors(self.shown):
            with draft.open("xb") as file:
                for cells, first in batches:
                    (frame,), notes = _predict(self.model, self.level, cells, first)
                    header = self.in_parts and not total.rows
                    file.write(writing.csv_text(frame, header=header).encode())
                    total += _Written(
                        frame.height, _flagged(frame), writing.csv_text(frame.clear()), notes
                    )
                if self.in_parts:
                    file.flush()
                    os.fsync(file.fileno())
            if total.rows:
                draft.replace(final)
        return total

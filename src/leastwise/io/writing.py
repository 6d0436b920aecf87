"""Writing files whole or not at all, and CSV that a spreadsheet will not run."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl

from leastwise.errors import InputError
from leastwise.io.paths import files_of, local_path

_MARKED_BYTES = 4096
_FORMULA = r"^(?:\s*[-=+@]|[\t\r])"
_NUMBER = r"^[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$"


@contextmanager
def write_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has had enough, which is no fault.
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete. Its folder is created."""
    path = local_path(path)
    with write_errors(path):
        if path.exists() and not path.is_file():  # a pipe or a device stays one
            with path.open("wb") as file:
                yield file
            return
        with _drafting(path) as (final, draft):
            with _synced(draft) as file:
                yield file
            draft.replace(final)


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Write files that belong together. None is replaced until all of them are on the disk."""
    with ExitStack() as drafts:
        ready = []
        for path, content in contents.items():
            drafts.enter_context(write_errors(path))
            ready.append(drafts.enter_context(_drafting(path)))
            with _synced(ready[-1][1]) as file:
                file.write(content)
        with ExitStack() as moves:  # Each runs, even if a signal interrupts another.
            for final, draft in ready:
                moves.callback(draft.replace, final)


@contextmanager
def _drafting(path: Path) -> Iterator[tuple[Path, Path]]:
    """The real file behind a path, and an empty draft beside it that is gone afterwards."""
    final, draft = _draft_of(path)
    try:
        draft.touch(exist_ok=False)
        if final.exists():
            draft.chmod(final.stat().st_mode | stat.S_IWUSR)
        yield final, draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def atomic_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A folder that appears as `path` only once it is complete. It replaces nothing."""
    path = local_path(path)
    with write_errors(path):
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(
                f"{os.fspath(path)} exists, and is not an empty folder. Remove it, or name another."
            )
        final, draft = _draft_of(path)
        try:
            draft.mkdir()
            yield draft
            if final.exists():
                final.rmdir()
            draft.rename(final)
        finally:
            # Workers may still be writing. Under another name, they can add nothing to it.
            with suppress(OSError):
                draft = draft.rename(draft.with_suffix(".old"))
            shutil.rmtree(draft, ignore_errors=True)


def part_name(position: int, count: int) -> str:
    """Names that sort in the order of the rows."""
    return f"part-{position:0{max(5, len(str(count)))}}.csv"


def _draft_of(path: Path) -> tuple[Path, Path]:
    final = path.resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    return final, final.with_name(f".{final.name[:50]}.{secrets.token_hex(4)}.part")


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    with atomic_file(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def csv_text(frame: pl.DataFrame, *, header: bool = True) -> str:
    """The frame as CSV. Text that a spreadsheet would run as a formula gets a leading '."""
    names = _inert(pl.Series(frame.columns, dtype=pl.String))
    top = pl.DataFrame([[name] for name in names], orient="col").write_csv(include_header=False)
    columns = [_inert(column.alias("")).alias(str(j)) for j, column in enumerate(frame)]
    return (top if header else "") + pl.DataFrame(columns).write_csv(include_header=False)


def _inert(cells: pl.Series) -> pl.Series:
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    cells = cells.cast(pl.String).replace("", None)  # Polars would write "" in quotes
    risky = (cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)).fill_null(False)
    return ("'" + cells).zip_with(risky, cells)


def refuse_to_overwrite(
    path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]
) -> None:
    out = local_path(path)
    if not os.path.isfile(out):
        return
    for source in inputs:
        for file in files_of(source):
            with suppress(OSError):  # An input that is not there is reported by its reader.
                if os.path.samestat(out.stat(), os.stat(file)):
                    raise InputError(
                        f"{os.fspath(path)} is an input of this run. Write somewhere else."
                    )


def refuse_foreign(path: Path, mark: str, what: str) -> None:
    """Refuse to replace a file unless it is empty, or has our `mark` near its start."""
    with write_errors(path):
        if not path.exists():
            return
        if path.is_file():
            with path.open("rb") as earlier:
                if not (start := earlier.read(_MARKED_BYTES)) or mark.encode() in start:
                    return
        elif not path.is_dir():  # a pipe or a device
            return
    raise InputError(
        f"{path} exists, and is not a leastwise {what}. Move it, or write somewhere else."
    )


def check_writable(folder: str | os.PathLike[str]) -> None:
    """Refuse a folder that cannot be made or written in, before the work whose results it holds."""
    path = local_path(folder).absolute()
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    if not nearest.is_dir():
        raise InputError(f"--out names a folder, and {nearest} is a file. Choose another name.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write in {nearest}. Name another folder with --out.")

"""What a fitted model does with tables, whether it was chosen or stated."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import polars as pl

from leastwise.errors import NoteWarning
from leastwise.inputs import caller_level
from leastwise.io.keywords import reading_keywords
from leastwise.io.passes import Partitioned, Progress, open_table, silent
from leastwise.io.runners import connect
from leastwise.io.sources import Source
from leastwise.model.format.file import write_model
from leastwise.model.scoring import score_table
from leastwise.model.writing import Destination, predict_table, write_predictions
from leastwise.notes import Note
from leastwise.text import printable
from leastwise.uncertainty.conformal import check_level

Result = TypeVar("Result")


class Predicting:
    """It derives its methods from those of a `Predicts`."""

    __slots__ = ()

    def predict(self: Any, table: Source, level: float = 0.9, **reading: Any) -> pl.DataFrame:
        """A row for each row of `table`: its identifiers, prediction, lower, upper and flags.

        `table` is a path or a frame. The keywords are `inputs`, `scheduler` and the options for
        reading. The result is held in memory; `write_predictions` has no such limit. Each note
        that the command would print is a `NoteWarning`.
        """
        with self._opened(table, level, **reading) as opened:
            return _warned(*predict_table(self, opened, level))

    def write_predictions(
        self: Any,
        table: Source,
        path: str | os.PathLike[str] | None,
        level: float = 0.9,
        **reading: Any,
    ) -> list[str]:
        """Write what `predict` gives as CSV, whole or not at all, and return notes on it.

        A `path` that is a folder or ends in a slash gets a file for each partition, as does any
        path with a `scheduler`. None is standard output.
        """
        destination = Destination.of(path, table, reading.get("scheduler") is not None)
        with self._opened(table, level, **reading) as opened:
            return [str(note) for note in write_predictions(self, opened, level, destination)]

    def evaluate(self: Any, table: Source, level: float = 0.9, **reading: Any) -> dict[str, float]:
        """The errors, and the coverage of the intervals, on rows whose target is known.

        The keywords are `target`, `inputs`, `target_file`, `scheduler` and the options for reading.
        """
        return _warned(*self.score(table, level, **reading))

    def score(
        self: Any, table: Source, level: float, **reading: Any
    ) -> tuple[dict[str, float], list[Note]]:
        """As `evaluate`, with notes on the reading and on the rows that were left out."""
        with self._opened(table, level, **reading) as opened:
            return score_table(self, opened, level)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, whole or not at all. In a folder, its name is model.json."""
        write_model(self, path)

    @contextmanager
    def _opened(
        self: Any,
        source: Source,
        level: float,
        scheduler: Any = None,
        progress: Progress = silent,
        **reading: Any,
    ) -> Iterator[Partitioned]:
        check_level(level)
        keywords = reading_keywords(reading)
        with connect(scheduler, source) as runner:
            table = open_table(source, runner, progress, **keywords, like=self.plan)
            if table.whole is not None:
                progress("", 0, 0)
            yield table


def _warned(result: Result, notes: list[Note]) -> Result:
    for note in notes:
        warnings.warn(printable(str(note)), NoteWarning, stacklevel=caller_level())
    return result

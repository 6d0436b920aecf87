"""`compare`: the whole job in one call."""

import os
from dataclasses import dataclass
from typing import Any

from leastwise.report.terminal import comparison_text
from leastwise.tables.reading import Source
from leastwise.tables.writing import refuse_to_overwrite, write_atomically
from leastwise.workflow.compare import run_comparison
from leastwise.workflow.options import Options
from leastwise.workflow.outcome import Outcome


@dataclass(frozen=True, repr=False)
class Comparison(Outcome):
    """The result of `compare`. It prints like the command, and shows its report in a notebook.

    Attributes
    ----------
    ranking
        A Polars frame with a row for each method and baseline, the chosen one first.
    best
        The chosen model, with `predict`, `evaluate` and `save`.
    verdict, warnings, notes
        Lists of sentences.
    validation
        How the rows were held out, with `promised_rmse`.
    columns
        A Polars frame of each column's role, and the reason for it.
    test
        The scores on the test set, or None.
    """

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one HTML file that needs no network."""
        from leastwise.report.page import render_page

        refuse_to_overwrite(path, self.input_files)
        write_atomically(path, render_page(self))

    def __repr__(self) -> str:
        return comparison_text(self)

    def _repr_html_(self) -> str:
        from leastwise.report.page import render_embedded

        return render_embedded(self)


def compare(table: Source, target: str | None = None, **options: Any) -> Comparison:
    """Tune the six methods on the same folds of a table, and choose among them.

    `table` is a file, a glob, a folder, or a pandas, Polars or Dask frame; a large or lazy one is
    read in batches. The options are the flags of `leastwise fit`, such as `test=`, `methods=`,
    `time=`, `group=`, `weights=` and `scheduler=`, which also takes a Dask client.
    """
    outcome = run_comparison(table, Options.from_keywords({"target": target, **options}))
    return Comparison(**{name: getattr(outcome, name) for name in Outcome.__dataclass_fields__})

"""`compare`: the whole job in one call."""

import os
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from leastwise.diagnostics.equation import equation_of, readable_winner
from leastwise.errors import InputError
from leastwise.io.sources import Source
from leastwise.io.writing import refuse_to_overwrite, write_atomically
from leastwise.report.results import comparison_text
from leastwise.selection import findings
from leastwise.selection.compare import run_comparison
from leastwise.selection.options import Options
from leastwise.selection.outcome import Outcome
from leastwise.uncertainty.summary import Summary


class Comparison:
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
    readable
        The best model that has an equation, or None if none was tried: its `method`, `features`,
        `log_target`, `equation` and `promised_rmse`, and its `cost` as a share of the chosen error.
    estimator
        The winner as a fitted estimator, on the encoded columns that `summary` names.
    """

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome
        self.ranking, self.best, self.test = outcome.ranking, outcome.best, outcome.test
        self.validation = outcome.validation
        self.verdict = [str(note) for note in findings.verdict(outcome)]
        self.warnings = [str(note) for note in findings.warnings(outcome)]
        self.notes = [str(note) for note in findings.notes(outcome)]
        columns = [(c.name, c.role, str(c.reason)) for c in outcome.best.plan.columns]
        self.columns = pl.DataFrame(columns, ["name", "role", "reason"], orient="row")

    @cached_property
    def estimator(self) -> Any:
        """The winner as a fitted estimator, or None for the mean.

        For a blend, it is the largest member. It takes the encoded columns that its summary names,
        and predicts on the fitted scale.
        """
        from leastwise.estimators.base import estimator_of

        if not self._outcome.beats_the_mean:
            return None
        winner = self._outcome.winner
        fitted = winner.settings, winner.training, winner.fit, winner.summaries
        return estimator_of(winner.specification.method, *fitted)

    @cached_property
    def readable(self) -> dict[str, Any] | None:
        outcome = self._outcome
        if not (winner := readable_winner(outcome)):
            return None
        chosen, spec = outcome.selection, winner.specification
        promised = (chosen.readable or chosen).promised
        return {
            "method": spec.method.name,
            "features": spec.map.name,
            "log_target": spec.log,
            "equation": " ".join(equation_of(winner, str(self.best.plan.target)).lines()),
            "promised_rmse": promised["rmse"],
            "cost": chosen.readable_cost,
        }

    def summary(self) -> Summary:
        """The winner's coefficients, with errors that respect any groups or order.

        A blend's is that of its largest member, with a note on the others.
        """
        if not self._outcome.beats_the_mean:
            raise InputError("The winner is the mean, which has no coefficients.")
        found = self._outcome.winner.summary()
        if not self.best.members:
            return found
        note = f"This is the largest member of the chosen model: {self._outcome.selection}."
        return replace(found, notes=(note, *found.notes))

    def as_dict(self) -> dict[str, Any]:
        """What `leastwise fit --json` prints."""
        return {
            "target": self.best.plan.target,
            "verdict": " ".join(self.verdict),
            "ranking": self.ranking.to_dicts(),
            "validation": self.validation,
            "readable": self.readable,
            "columns": self.columns.to_dicts(),
            "warnings": self.warnings,
            "notes": self.notes,
            **({"test": self.test} if self.test else {}),
        }

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one HTML file that needs no network."""
        from leastwise.report.page import render_page

        refuse_to_overwrite(path, self._outcome.input_files)
        write_atomically(path, render_page(self._outcome))

    def __repr__(self) -> str:
        return comparison_text(self._outcome)

    def _repr_html_(self) -> str:
        from leastwise.report.page import render_embedded

        return render_embedded(self._outcome)


def compare(table: Source, target: str | None = None, **options: Any) -> Comparison:
    """Tune the methods on the same folds of a table, and choose among them.

    `table` is a file, a glob, a folder, or a pandas, Polars or Dask frame; a large or lazy one is
    read in batches. The options are the flags of `leastwise fit`, such as `test=`, `methods=`,
    `time=`, `group=`, `weights=` and `scheduler=`, which also takes a Dask client.
    """
    return Comparison(run_comparison(table, Options.from_keywords({"target": target, **options})))

"""Everything that a comparison found, as plain tables and sentences."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.estimators.base import Regressor
from leastwise.text import counted, listing, number
from leastwise.uncertainty.conformal import HeldOut
from leastwise.uncertainty.summary import Summary
from leastwise.workflow.choice import Judge, Pick
from leastwise.workflow.contest import Contest, Field
from leastwise.workflow.data import Labelled
from leastwise.workflow.dependence import Dependence
from leastwise.workflow.large.summary import BatchedFit
from leastwise.workflow.methods import Family
from leastwise.workflow.model import Model
from leastwise.workflow.options import Options
from leastwise.workflow.predictor import Predictor
from leastwise.workflow.ranking import LAST_VALUE
from leastwise.workflow.schemes import Scheme

METHOD_NAMES = {
    "least-squares": "least squares",
    "ridge": "ridge regression",
    "lasso": "LASSO",
    "robust": "robust regression",
    "bayesian": "Bayesian regression",
    "local": "local regression",
    "mean": "the mean",
    LAST_VALUE: "the last value",
}
MAP_NAMES = {
    "linear": "the inputs as they are",
    "logs": "logs of the skewed inputs",
    "squares": "squares",
    "categories": "category × number terms",
    "cross": "cross terms",
    "splines": "splines",
    "radial": "radial features",
}
_FEW_ROWS, _FEW_GROUPS = 30, 10


@dataclass(frozen=True)
class FoldModel:
    """The winner, refitted without `rows`. `held_out.X` is in the final model's encoding."""

    predictor: Predictor
    rows: Labelled
    held_out: HeldOut


@dataclass(frozen=True, repr=False)
class Outcome:
    """`sample` is what the search saw: all the usable `rows`, or a random part of them."""

    source: str
    input_files: list[str]
    options: Options
    rows: int
    sample: Labelled
    dependence: Dependence
    scheme: Scheme
    field: Field
    contest: Contest
    judge: Judge
    pick: Pick
    ranking: pl.DataFrame
    promised: dict[str, float]
    fold_models: list[FoldModel]
    estimator: Regressor | None
    best: Model
    test: dict[str, float] | None
    reading_notes: list[str]
    early_warnings: list[str]
    folds_of_all_rows: int = 0

    @property
    def validation(self) -> dict[str, Any]:
        return {
            "scheme": self.scheme.name,
            "description": self.scheme.description,
            "folds": len(self.scheme.folds),
            "rows": self.rows,
            "rows_searched": len(self.sample),
            "candidates": int(self.contest.starts[-1]) - 1,
            "metric": self.options.metric,
            "seed": self.options.seed,
            "neighbour_correlation": self.dependence.correlation,
            "promised_rmse": self.promised["rmse"],
            "promised_mae": self.promised["mae"],
        }

    @property
    def columns(self) -> pl.DataFrame:
        rows = [(column.name, column.role, column.reason) for column in self.sample.plan.columns]
        return pl.DataFrame(rows, ["name", "role", "reason"], orient="row")

    @cached_property
    def verdict(self) -> list[str]:
        """The result, in plain sentences."""
        metric, target = self.options.metric, repr(self.sample.plan.target)
        name, promised = metric.upper(), self.promised[metric]
        if self.best.method == "mean":
            sentences = [
                f"Nothing beats the mean: no method predicts {target} clearly better than its "
                f"average does. Expect an {name} of about {number(promised, 3)} on new rows."
            ]
        else:
            baseline = self._score("mean")
            share = 1 - promised / baseline
            sentences = [
                f"The best model of {target} is "
                f"{describe(self.contest.families[self.pick.chosen])}.",
                f"Expect an {name} of about {number(promised, 3)} on new rows, "
                f"{min(abs(share), 0.99):.0%}{' or more' if abs(share) > 0.99 else ''} "
                f"{'below' if share >= 0 else 'above'} the {number(baseline, 3)} of predicting the "
                "mean.",
            ]
            if tied := self.ranking.filter(pl.col("tied") & ~pl.col("chosen"))["method"].to_list():
                names = listing([METHOD_NAMES[method] for method in tied])
                sentences.append(
                    f"It is tied with {names}, and is the simplest and steadiest of them."
                )
        if self.test:
            sentences.append(
                f"On {counted(int(self.test['n']), 'test row')} its {name} is "
                f"{number(self.test[metric], 3)}, and its {100 * self.test['level']:g}% intervals "
                f"cover {self.test['coverage']:.0%}."
            )
        return sentences

    @cached_property
    def warnings(self) -> list[str]:
        """What may make the result misleading, each with its remedy."""
        found, metric = list(self.early_warnings), self.options.metric
        if self.dependence.found:
            found.append(
                "Neighbouring rows have similar errors (rank correlation "
                f"{self.dependence.correlation:.2f}), so contiguous folds were used: shuffled ones "
                "would promise too much. If a column holds the time or the group, name it with "
                "--time or --group."
            )
        if self.scheme.name == "forward" and self._score(LAST_VALUE) < self.ranking[metric][0]:
            found.append(
                f"Repeating the last known value ({metric.upper()} "
                f"{number(self._score(LAST_VALUE), 3)}) "
                "beats every model. Add earlier values of the target as inputs, or predict its "
                "change."
            )
        if self.rows < _FEW_ROWS:
            found.append(f"With {self.rows} rows, the ranking and the promise are rough. Add rows.")
        elif (
            self.scheme.name == "grouped"
            and (groups := len(np.unique(self.scheme.units))) < _FEW_GROUPS
        ):
            found.append(
                f"With {groups} groups, the ranking and the promise are rough. Add groups."
            )
        if (
            self.test
            and self.test["n"] >= _FEW_ROWS
            and self.test[metric] > 1.5 * self.promised[metric]
        ):
            found.append(
                "The test error is far above the promise. Check whether the test rows differ from "
                "the training rows, and whether --time or --group applies."
            )
        return found

    @cached_property
    def notes(self) -> list[str]:
        """What was skipped, assumed or sampled."""
        notes = [*self.reading_notes, *self.field.notes]
        if len(self.sample) < self.rows:
            fitted = "a sample again" if self.best.method == "local" else "all rows"
            tuned = f", with its penalty tuned on {self.folds_of_all_rows} folds of them"
            notes.append(
                f"The search, the feature map, the intervals and the plots used a random sample of "
                f"{len(self.sample):,} of {self.rows:,} rows, for their cost. The winner was then "
                f"fitted on {fitted}{tuned * bool(self.folds_of_all_rows)}."
            )
        if self.best.method == "local":
            notes.append(
                "The model holds training rows, which local regression needs. Share it as you "
                "would the data."
            )
        elif self.best.features == "radial":
            notes.append("The model holds cluster centres, and some may be single training rows.")
        return notes

    def summary(self) -> Summary:
        """The winner's coefficients, with errors that respect any groups or order."""
        return self._summary

    def as_dict(self) -> dict[str, Any]:
        """What `leastwise fit --json` prints."""
        return {
            "target": self.sample.plan.target,
            "verdict": " ".join(self.verdict),
            "ranking": self.ranking.to_dicts(),
            "validation": self.validation,
            "columns": self.columns.to_dicts(),
            "warnings": self.warnings,
            "notes": self.notes,
            **({"test": self.test} if self.test else {}),
        }

    @cached_property
    def _summary(self) -> Summary:
        estimator, predictor = self.estimator, self.best.predictor
        if estimator is None:
            raise InputError("The winner is the mean, which has no coefficients.")
        estimator.feature_names_in_ = np.array(
            predictor.view.names(predictor.encoder.terms), object
        )
        if (
            self.best.method in ("least-squares", "robust")
            and self.scheme.ordered
            and not self.sample.plan.group
            and not isinstance(estimator, BatchedFit)
        ):
            return estimator.summary("serial")
        return estimator.summary()

    def _score(self, method: str) -> float:
        return float(self.ranking.filter(pl.col("method") == method)[self.options.metric][0])


def describe(family: Family) -> str:
    """Such as "ridge regression on splines, fitted to the log of the target"."""
    text = METHOD_NAMES[family.method]
    text += f" on {MAP_NAMES[family.features]}" if family.features in MAP_NAMES else ""
    return text + (", fitted to the log of the target" if family.log else "")

"""Everything that a comparison found, as data."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from leastwise.columns.labelled import Labelled
from leastwise.columns.training_table import TrainingTable
from leastwise.methods.base import Settings
from leastwise.model.model import Model
from leastwise.model.pipeline import Predictor
from leastwise.notes import Note
from leastwise.selection.candidates import Specification
from leastwise.selection.choice import Choice, Selector
from leastwise.selection.cross_validation import CrossValidation
from leastwise.selection.dependence import Dependence
from leastwise.selection.options import Options
from leastwise.selection.schemes import Scheme
from leastwise.selection.winner import Winner
from leastwise.uncertainty.conformal import HeldOut


@dataclass(frozen=True)
class Selection:
    """The search: its folds, every candidate's errors, its choice, and the errors to expect."""

    dependence: Dependence
    scheme: Scheme
    selector: Selector
    choice: Choice
    ranking: pl.DataFrame
    promised: dict[str, float]

    @property
    def scores(self) -> CrossValidation:
        return self.selector.scores

    @property
    def candidate(self) -> tuple[Specification, Settings]:
        return self.scores.candidate(self.choice.column)

    def score_of(self, method: str) -> float:
        return float(self.ranking.filter(pl.col("method") == method)[self.selector.metric][0])


@dataclass(frozen=True)
class FoldModel:
    """The winner, refitted without `rows`. `held_out.X` is in the final model's encoding."""

    predictor: Predictor
    rows: Labelled
    held_out: HeldOut


@dataclass(frozen=True, repr=False)
class Outcome:
    """One comparison, from its options to its model. `findings` makes its verdict."""

    options: Options
    input_files: list[str]
    table: TrainingTable
    selection: Selection
    fold_models: list[FoldModel]
    winner: Winner
    best: Model
    test: dict[str, float] | None
    notes: list[Note]
    warnings: list[Note]

    @property
    def sample(self) -> Labelled:
        """What the search saw: all the usable rows, or a random part of them."""
        return self.table.sample

    @property
    def scheme(self) -> Scheme:
        return self.selection.scheme

    @property
    def ranking(self) -> pl.DataFrame:
        return self.selection.ranking

    @property
    def beats_the_mean(self) -> bool:
        return not self.winner.specification.is_baseline

    @property
    def validation(self) -> dict[str, Any]:
        return {
            "scheme": self.scheme.name,
            "description": str(self.scheme.description),
            "folds": len(self.scheme.folds),
            "rows": self.table.rows,
            "rows_searched": len(self.sample),
            "candidates": int(self.selection.scores.starts[-1]) - 1,
            "metric": self.options.metric,
            "seed": self.options.seed,
            "neighbour_correlation": self.selection.dependence.correlation,
            "promised_rmse": self.selection.promised["rmse"],
            "promised_mae": self.selection.promised["mae"],
        }

"""Everything that a comparison found, as data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from leastwise.columns.labelled import Labelled
from leastwise.columns.training_table import TrainingTable
from leastwise.model.model import Model
from leastwise.notes import Note
from leastwise.selection.dependence import Dependence
from leastwise.selection.options import Options
from leastwise.selection.schemes import Scheme
from leastwise.selection.search import FoldModel, SearchResult, Selection
from leastwise.selection.unseen import growth_for_new_levels
from leastwise.selection.winner import Winner


@dataclass(frozen=True, repr=False)
class Outcome:
    """One comparison, from its options to its model. `findings` makes its verdict."""

    options: Options
    input_files: list[str]
    table: TrainingTable
    dependence: Dependence
    search: SearchResult
    known: Selection | None  # The search for more rows of known subjects, if that did better.
    best: Model
    test: dict[str, float] | None
    notes: list[Note]
    warnings: list[Note]

    @property
    def selection(self) -> Selection:
        return self.search.selection

    @property
    def fold_models(self) -> list[FoldModel]:
        return self.search.fold_models

    @property
    def winner(self) -> Winner:
        """The chosen candidate, or the largest member of the chosen blend."""
        return self.search.winners[0]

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
    def test_score(self) -> float:
        """By the metric. Without a family, the deviance is the squared error."""
        return self.test.get(self.options.metric, self.test["mse"]) if self.test else float("nan")

    @property
    def beats_the_mean(self) -> bool:
        return not self.winner.specification.is_baseline

    @cached_property
    def growth_for_new_levels(self) -> dict[str, float]:
        return growth_for_new_levels(self.best.predictor, self.sample)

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
            "family": self.best.family,
            "seed": self.options.seed,
            "neighbour_correlation": self.dependence.correlation,
            "promised_rmse": self.selection.promised["rmse"],
            "promised_mae": self.selection.promised["mae"],
            "promised_deviance": self.selection.promised.get("deviance"),
            "promised_rmse_known_subjects": self.known and self.known.promised["rmse"],
            "promised_rmse_new_levels": {
                name: times * self.selection.promised["rmse"]
                for name, times in self.growth_for_new_levels.items()
            }
            or None,
        }

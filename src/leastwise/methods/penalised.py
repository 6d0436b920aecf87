"""What ridge and LASSO share: a path of penalties, and the choice of one by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from leastwise.linalg.arrays import Floats
from leastwise.linalg.line import Line
from leastwise.linalg.problem import Problem
from leastwise.methods.base import Axes, Fit, Method, Settings
from leastwise.methods.curve import Linear
from leastwise.training import Training
from leastwise.tuning.held_out import Validation
from leastwise.tuning.losses import Losses
from leastwise.tuning.search import FoldErrors, Grid, Search, search
from leastwise.uncertainty.summary import tidy

NO_TESTS = (
    "The penalty biases the estimates toward zero, so standard errors and p-values would mislead."
)


@dataclass(frozen=True, kw_only=True)
class PathFit(Fit):
    """A fit, with the levels and coefficients at all the `penalties` that it was chosen from."""

    curve: Linear
    penalties: Floats
    levels: Floats
    coefs: Floats
    searched: Search | None

    def path_table(self, freedom: Floats) -> tuple[pl.DataFrame, dict[str, float]]:
        """A row for each penalty, and the figures of the chosen one. A fixed one has no errors."""
        found, unscored = self.searched, np.full(len(self.penalties), np.nan)
        table = tidy(
            penalty=self.penalties,
            degrees_of_freedom=freedom,
            cv_error=found.errors if found else unscored,
            cv_std_error=found.standard_errors if found else unscored,
            chosen=self.penalties == self.settings["penalty"],
        )
        chosen = table.filter("chosen").row(0, named=True)
        figures = {**self.settings, "degrees_of_freedom": chosen["degrees_of_freedom"]}
        return table, figures | ({"cv_rmse": chosen["cv_error"] ** 0.5} if found else {})


class PathMethod(Method):
    """A method whose solver gives the fits at many penalties at once."""

    hyperparameters, shrinks = ("penalty",), True

    def path(self, problem: Problem, penalties: Floats, rough: bool = False) -> Floats:
        """The scaled coefficients at each penalty, as rows."""
        raise NotImplementedError

    def penalties_for(self, problem: Problem) -> Grid:
        raise NotImplementedError

    def shrinkage(self, problem: Problem, penalty: float) -> float:
        raise NotImplementedError

    def held_out(self, training: Training, folds: Validation, penalties: Floats) -> FoldErrors:
        return folds.errors(self.path, penalties)

    def fit(
        self, training: Training, penalty: Any = None, rule: str = "min", **settings: Any
    ) -> PathFit:
        if (penalty is not None and not np.ndim(penalty)) or len(training) < 2:
            problem, found = training.problem, None
            given = self.penalties_for(problem).values[:1] if penalty is None else penalty
            penalties = np.atleast_1d(np.asarray(given, np.float64))
            best = int(penalties.argmax())
        else:
            folds = training.validation()
            problem, found = folds.whole, self._search(training, folds, penalty, rule == "one-se")
            penalties, (best,) = found.candidates, found.best
        levels, coefs = problem.unscale(self.path(problem, penalties, training.rough))
        line = Line(problem.centre, float(levels[best]), coefs[best].copy())
        return PathFit(
            curve=Linear(training.prepared.basis, line),
            settings={"penalty": float(penalties[best])},
            shrinkage=self.shrinkage(problem, float(penalties[best])),
            penalties=penalties,
            levels=levels,
            coefs=coefs,
            searched=found,
        )

    def along(self, training: Training, axes: Axes, **options: Any) -> Callable[[Floats], Floats]:
        problem = training.problem
        levels, coefs = problem.unscale(self.path(problem, axes["penalty"], training.rough))
        return lambda terms: (terms - problem.centre) @ coefs.T + levels

    def retuned(self, training: Training, settings: Settings) -> Settings:
        """The least held-out squared error or, as ordered rows drift, the strongest that ties."""
        folds = training.validation(relearn=False)
        found = self._search(training, folds)
        if not training.ordered:
            return {"penalty": found.value}
        errors = folds.by_fold(self.path, found.candidates)
        sums = np.array([fold.first for fold in errors])
        losses = Losses(np.array([fold.weight for fold in errors]), sums, sums)
        every, counts = np.arange(sums.shape[1]), np.ones(len(sums))
        tied = losses.tied("rmse", every, np.array(found.best), counts)
        return {"penalty": float(found.candidates[tied].max())}

    def _search(
        self, training: Training, folds: Validation, given: Any = None, one_se: bool = False
    ) -> Search:
        grid = self.penalties_for(folds.whole) if given is None else Grid(given)
        return search(grid, partial(self.held_out, training, folds), one_standard_error=one_se)

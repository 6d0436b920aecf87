"""What the penalised methods share: a path of penalties, and the choice of one on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import polars as pl

from leastwise.errors import AccuracyWarning
from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.methods.base import Axes, Fit, Method, Settings
from leastwise.methods.curve import Linear
from leastwise.methods.paths import Paths
from leastwise.notes import Note
from leastwise.solvers.lines import Lines, Separation
from leastwise.solvers.penalised import Purpose
from leastwise.solvers.penalty import TOLERANCE
from leastwise.training import Training
from leastwise.tuning.losses import Losses
from leastwise.tuning.search import Grid, Search, search
from leastwise.uncertainty.leverage import shrinkage_of
from leastwise.uncertainty.summary import tidy

NO_TESTS = (
    "The penalty biases the estimates toward zero, so standard errors and p-values would mislead."
)
_DOUBT = (
    "The fit met its optimality conditions only to {violation:.1e} of the largest useful penalty. "
    "Drop nearly dependent columns, or use a larger penalty."
)
_SELECTION_SHRINKAGE = 0.1  # A ridge that takes about as much freedom as an l1 penalty does.


@dataclass(frozen=True, kw_only=True)
class PathFit(Fit):
    """A fit, with the `penalties` that it was chosen from.

    `lines` has the fit at each, unless they are so costly that `paths` is left to find them.
    """

    curve: Linear
    paths: Paths
    penalties: Floats
    lines: Lines | None
    searched: Search | None
    separation: Separation | None = None

    def path_table(
        self, freedom: Floats, loss: str = "rmse"
    ) -> tuple[pl.DataFrame, dict[str, float]]:
        """A row for each penalty, and the figures of the chosen one. A fixed one has no errors."""
        found, unscored = self.searched, np.full(len(self.penalties), np.nan)
        table = tidy(
            penalty=self.penalties,
            degrees_of_freedom=freedom,
            cv_error=found.errors if found else unscored,
            cv_std_error=found.standard_errors if found else unscored,
            chosen=self.penalties == self.settings["penalty"],
        )
        chosen = table.filter("chosen").fill_null(np.nan).row(0, named=True)
        figures = {**self.settings, "degrees_of_freedom": chosen["degrees_of_freedom"]}
        score = chosen["cv_error"] ** (0.5 if loss == "rmse" else 1.0)
        return table, figures | ({f"cv_{loss}": score} if found else {})

    def all_lines(self, training: Training) -> Lines:
        return self.lines or self.paths.solve(training.problem, self.penalties, "model")

    def counts(self, training: Training) -> Floats:
        """Of the coefficients that are not zero: at each penalty, unless the rows are sparse."""
        intercept = training.prepared.intercept
        if self.lines or not training.problem.sparse:
            return self.all_lines(training).counts() + intercept
        own = np.count_nonzero(self.curve.line.coef) + intercept
        return np.where(self.penalties == self.settings["penalty"], own, np.nan)


class PathMethod(Method):
    """A method whose solver gives the fits at many penalties at once."""

    hyperparameters: ClassVar[tuple[str, ...]] = ("penalty",)
    shrinks = True

    def objectives(self, training: Training, **settings: Any) -> Sequence[Paths]:
        """Those to choose among. The first wins a tie."""
        raise NotImplementedError

    def fit(
        self, training: Training, penalty: Any = None, rule: str = "min", **settings: Any
    ) -> PathFit:
        objectives, found = self.objectives(training, **settings), None
        paths, fixed = objectives[0], penalty is not None and not np.ndim(penalty)
        if (fixed and len(objectives) == 1) or len(training) < 2:
            problem = training.problem
            given = paths.grid(problem).values[:1] if penalty is None else penalty
            penalties = np.atleast_1d(np.asarray(given, np.float64))
            best = int(penalties.argmax())
        else:
            folds = objectives[-1].validation(training)
            grids = [
                own.grid(folds.whole) if penalty is None else Grid(np.atleast_1d(penalty))
                for own in objectives
            ]
            searches = [
                search(
                    grid,
                    partial(own.held_out, training, folds),
                    one_standard_error=rule == "one-se",
                )
                for own, grid in zip(objectives, grids, strict=True)
            ]
            winner = int(np.argmin([own.errors.min() for own in searches]))
            problem, paths, found = folds.whole, objectives[winner], searches[winner]
            penalties, (best,) = found.candidates, found.best
        purpose: Purpose = "search" if training.rough else "model"
        alone = paths.is_screened(problem.rows) and len(penalties) > 1
        lines = paths.solve(problem, penalties[[best]] if alone else penalties, purpose)
        given = {"penalty_weights": paths.weights, "bounds": paths.bounds}
        chosen = {"penalty": float(penalties[best]), "l1_ratio": paths.l1}
        return PathFit(
            curve=Linear(training.prepared.basis, lines.line(0 if alone else best)),
            settings={name: chosen[name] for name in self.hyperparameters},
            options={name: value for name, value in given.items() if value is not None},
            cautions={} if training.rough else doubts(lines),
            shrinkage=_shrinkage(problem, paths, chosen["penalty"]),
            paths=paths,
            penalties=penalties,
            lines=None if alone else lines,
            searched=found,
            # With a penalty, only unpenalised terms can separate, and they do so at every one.
            separation=lines.separation if penalties.all() or not penalties[best] else None,
        )

    def along(self, training: Training, axes: Axes, **options: Any) -> Callable[[Floats], Floats]:
        others = {name: values for name, values in axes.items() if name != "penalty"}
        objectives = self.objectives(training, **others, **options)
        found = [own.solve(training.problem, axes["penalty"], "search") for own in objectives]
        return lambda terms: np.hstack([lines.at_terms(terms) for lines in found])

    def retuned(self, training: Training, settings: Settings) -> Settings:
        """The least held-out squared error or, as ordered rows drift, the strongest that ties."""
        (paths,) = self.objectives(
            training, **{n: v for n, v in settings.items() if n != "penalty"}
        )
        folds = paths.validation(training, relearn=False)
        found = search(paths.grid(folds.whole), partial(paths.held_out, training, folds))
        if not training.ordered:
            return settings | {"penalty": found.value}
        errors = paths.by_fold(folds, found.candidates)
        sums = np.array([fold.first for fold in errors])
        losses = Losses(np.array([fold.weight for fold in errors]), sums, sums)
        every, counts = np.arange(sums.shape[1]), np.ones(len(sums))
        tied = losses.tied("rmse", every, np.array(found.best), counts)
        return settings | {"penalty": float(found.candidates[tied].max())}


def doubts(lines: Lines) -> dict[type[Warning], Note]:
    worst = float(lines.violation.max())
    return {} if worst <= TOLERANCE else {AccuracyWarning: Note(_DOUBT, violation=worst)}


def _shrinkage(problem: Problem, paths: Paths, penalty: float) -> float:
    return max(shrinkage_of(problem, penalty * paths.l2), _SELECTION_SHRINKAGE * (paths.l1 > 0))

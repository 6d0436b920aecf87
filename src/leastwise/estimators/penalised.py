"""What ridge and LASSO share: a path of penalties, and the choice of one by cross-validation."""

from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.estimators.base import Regressor, read_candidates
from leastwise.estimators.curve import Linear
from leastwise.estimators.training import Recipe, Training
from leastwise.features.prepared import Prepared
from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.tuning.held_out import Validation
from leastwise.tuning.search import Errors, Grid, search
from leastwise.uncertainty.summary import tidy

_RULES = ("min", "one-se")


class PathRegressor(Regressor):
    def __init__(
        self,
        penalty: Any = None,
        *,
        features: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        cv: Any = None,
        rule: str = "min",
    ) -> None:
        self.penalty = penalty
        self.features = features
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv
        self.rule = rule

    @staticmethod
    def _path(problem: Problem, penalties: Floats) -> Floats:
        raise NotImplementedError

    @staticmethod
    def _grid(problem: Problem) -> Grid:
        raise NotImplementedError

    def _shrinkage(self, problem: Problem) -> float:
        raise NotImplementedError

    def _held_out(self, validation: Validation, prepared: Prepared, penalties: Floats) -> Errors:
        return validation.errors(self._path, penalties)

    def _fit(self, training: Training, prepared: Prepared) -> tuple[Linear, Recipe]:
        given = read_candidates("penalty", self.penalty, zero=True)
        if self.rule not in _RULES:
            raise InputError(f'rule={self.rule!r} is not known. Give "min" or "one-se".')
        self.cv_error_: Floats | None = None
        self.cv_std_error_: Floats | None = None
        if (given is not None and given.ndim == 0) or not len(training.folds):
            problem = prepared.problem()
            self.candidates_ = (
                self._grid(problem).values[:1] if given is None else np.atleast_1d(given)
            )
            best = int(self.candidates_.argmax())
        else:
            validation = training.validation(prepared)
            problem = validation.whole
            found = search(
                self._grid(problem) if given is None else Grid(given),
                lambda penalties: self._held_out(validation, prepared, penalties),
                one_standard_error=self.rule == "one-se",
            )
            self.candidates_, (best,) = found.candidates, found.best
            self.cv_error_, self.cv_std_error_ = found.errors, found.standard_errors
        self.penalty_ = float(self.candidates_[best])
        scaled = self._path(problem, self.candidates_)
        levels, coefs = problem.unscale(scaled)
        raw = prepared.raw_coefficients(problem.centre, np.vstack([levels, coefs.T]))
        self.intercept_path_, self.coef_path_ = raw[0], raw[1:].T
        recipe = Recipe.at_penalty(self._path, self.penalty_, self._shrinkage(problem))
        return self._expose(prepared, problem.line(scaled[best])), recipe

    def _path_table(self, freedom: Floats) -> pl.DataFrame:
        """A row for each candidate. The held-out errors are null if the penalty was fixed."""
        penalties = self.candidates_
        unscored = np.full(len(penalties), np.nan)
        return tidy(
            penalty=penalties,
            degrees_of_freedom=freedom,
            cv_error=unscored if self.cv_error_ is None else self.cv_error_,
            cv_std_error=unscored if self.cv_std_error_ is None else self.cv_std_error_,
            chosen=penalties == self.penalty_,
        )

    def _statistics(self, prepared: Prepared, path: pl.DataFrame) -> dict[str, float]:
        chosen = path.filter("chosen").row(0, named=True)
        figures = {"n": len(prepared.rows), "penalty": self.penalty_}
        figures["degrees_of_freedom"] = chosen["degrees_of_freedom"]
        return figures | ({} if self.cv_error_ is None else {"cv_rmse": chosen["cv_error"] ** 0.5})


NO_TESTS = (
    "The penalty biases the estimates toward zero, so standard errors and p-values would mislead."
)

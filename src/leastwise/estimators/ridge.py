"""Ridge regression."""

import numpy as np

from leastwise.estimators.penalised import NO_TESTS, PathRegressor
from leastwise.estimators.terms import effect_table, term_table
from leastwise.estimators.training import Training
from leastwise.features.prepared import Prepared
from leastwise.inputs import input_names
from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.linalg.spectrum import spectrum_of
from leastwise.solvers.ridge import ridge_path
from leastwise.tuning.held_out import Validation
from leastwise.tuning.penalties import ridge_errors, ridge_grid
from leastwise.tuning.search import Errors
from leastwise.uncertainty.reach import shrinkage_of
from leastwise.uncertainty.summary import Summary


class Ridge(PathRegressor):
    """Minimises Σ wᵢ rᵢ² + λ‖θ‖², with rᵢ = yᵢ − b − φ(xᵢ)ᵀθ.

    Parameters
    ----------
    penalty : float, sequence or None
        λ, or candidates for it. None takes candidates from the data.
    features : feature map, transformer, function or None
        φ. It is fitted anew in each fold.
    fit_intercept : bool
        Whether to fit b, which is never penalised.
    standardize : bool
        Whether the penalty acts on columns scaled by their standard deviation in each fold.
    cv : int, "loo", splitter, list of splits or None
        The folds; five shuffled ones by default. "loo" is exact leave-one-out, by a shortcut.
    rule : "min" or "one-se"
        Take the least held-out error, or the largest λ within one standard error of it.

    Attributes
    ----------
    coef_, intercept_, penalty_
        θ, b and λ.
    candidates_, cv_error_, cv_std_error_
        Each λ tried, with its pooled held-out squared error.
    coef_path_, intercept_path_
        The fit on all rows at each candidate.
    """

    _path = staticmethod(ridge_path)
    _grid = staticmethod(ridge_grid)

    def _held_out(self, validation: Validation, prepared: Prepared, penalties: Floats) -> Errors:
        return ridge_errors(validation, prepared.standardize, penalties)

    def _shrinkage(self, problem: Problem) -> float:
        return shrinkage_of(problem, self.penalty_)

    def _summarise(self, training: Training) -> Summary:
        prepared, inputs = training.prepare(), input_names(self)
        spectrum = spectrum_of(prepared.problem(), self.candidates_.min())
        freedom = spectrum.degrees_of_freedom(self.candidates_) + prepared.intercept
        path = self._path_table(freedom)
        table = term_table(prepared, inputs, np.r_[self.intercept_, self.coef_])
        effects = effect_table(prepared, inputs, self.curve_, table)
        statistics = self._statistics(prepared, path)
        return Summary("Ridge regression.", table, effects, statistics, (NO_TESTS,), path=path)

"""From the search's choice to a fit on all rows, for a table that is held whole."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from leastwise.estimators.base import Regressor
from leastwise.estimators.lasso import lasso_path
from leastwise.features.design import Design
from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.solvers.ridge import ridge_path
from leastwise.tables.encoding import Encoder
from leastwise.tuning.held_out import Fold, validate_columns
from leastwise.tuning.penalties import lasso_grid, ridge_grid
from leastwise.tuning.search import Errors, search
from leastwise.workflow.choice import TIE_ERRORS, TIE_MARGIN, Losses
from leastwise.workflow.contest import Field
from leastwise.workflow.data import Labelled
from leastwise.workflow.encoded import Encoded, fit_predictor
from leastwise.workflow.methods import Family, Settings
from leastwise.workflow.options import Options
from leastwise.workflow.predictor import Predictor
from leastwise.workflow.schemes import Scheme, make_scheme

PATHS = {"ridge": ridge_path, "lasso": lasso_path}
_GRIDS = {"ridge": ridge_grid, "lasso": lasso_grid}
_MOST_SEARCH_ROWS, _FEWEST_SEARCH_ROWS = 30_000, 3000
_SEARCH_MULTIPLY_ADDS = 1e9


@dataclass(frozen=True)
class Winner:
    """`folds` is how many folds of all rows chose its penalty; 0 if none did."""

    predictor: Predictor
    estimator: Regressor | None
    settings: Settings
    folds: int = 0


@dataclass(frozen=True)
class Whole:
    """Rows in memory. `sample` is what the search sees: all of them, unless they are wide."""

    everything: Encoded
    sample: Labelled

    @classmethod
    def of(cls, data: Labelled, seed: int) -> "Whole":
        everything = Encoded.of(data)
        size = search_size(everything.X.shape[1])
        if len(data) <= size:
            return cls(everything, data)
        rows = np.random.default_rng(seed).choice(len(data), size, replace=False)
        return cls(everything, data.take(np.sort(rows)))

    def __len__(self) -> int:
        return len(self.runs)

    @property
    def runs(self) -> Labelled:
        return self.everything.data

    @property
    def least(self) -> float:
        return self.runs.least

    @property
    def encoder(self) -> Encoder:
        return self.everything.encoder

    @property
    def searched(self) -> Encoded:
        return self.everything if self.sample is self.runs else Encoded.of(self.sample)


def search_size(width: int) -> int:
    affordable = _SEARCH_MULTIPLY_ADDS / max(width, 1) ** 2
    return int(np.clip(affordable, _FEWEST_SEARCH_ROWS, _MOST_SEARCH_ROWS))


def fit_whole(
    data: Whole, family: Family, settings: Settings, scheme: Scheme, field: Field, options: Options
) -> Winner:
    encoded, count = data.everything.on_scale(family.log), 0
    if len(data.sample) < len(data) and retunes(family, options):
        view, features = encoded.survey.design(family.features, local=False)
        prepared = Design(features).prepare(encoded.rows(view))
        contiguous = scheme.name == "contiguous"
        folds = make_scheme(encoded.data, contiguous, options.folds, options.seed).folds
        validation = validate_columns(prepared.rows, folds, True, prepared.scaling)
        count = len(folds)
        each = map(validation.fold, range(count))
        settings = {"penalty": tune_penalty(family.method, validation.whole, each, scheme.ordered)}
    fitted = fit_predictor(encoded, family, settings, options.metric, field.local_rows)
    return Winner(*fitted, settings, count)


def retunes(family: Family, options: Options) -> bool:
    return family.method in PATHS and options.penalty is None


def rescaled(family: Family, settings: Settings, options: Options, growth: float) -> Settings:
    """The settings for `growth` times the rows, where those cannot be folded."""
    if family.method == "lasso" and options.penalty is None:  # Its noise grows as √n.
        return {"penalty": settings["penalty"] * growth**0.5}
    return settings


def tune_penalty(method: str, whole: Problem, folds: Iterable[Fold], cautious: bool) -> float:
    """The penalty with the least held-out squared error, or the strongest that is tied with it."""
    folds, path = list(folds), PATHS[method]

    def by_fold(penalties: Floats) -> list[Errors]:
        return [fold.errors(path(fold.problem, penalties)) for fold in folds]

    found = search(_GRIDS[method](whole), lambda penalties: Errors.pooled(by_fold(penalties)))
    if not cautious:
        return found.value
    errors = by_fold(found.candidates)
    sums = np.array([fold.first for fold in errors])
    losses, totals = Losses(np.array([fold.weight for fold in errors]), sums, sums), sums.sum(0)
    (best,) = found.best
    noise = losses.noise(sums - sums[:, [best]], np.ones(len(sums)))
    near = totals <= totals[best] * (1 + TIE_MARGIN) ** 2
    return float(found.candidates[near & (totals - totals[best] <= TIE_ERRORS * noise)].max())

"""What a method must say of itself. The estimator, the search and the passes over files ask it."""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl

from leastwise.families import Family
from leastwise.inputs import caller_level
from leastwise.linalg.arrays import Floats
from leastwise.methods.curve import Curve, Linear
from leastwise.methods.terms import effect_table, term_table
from leastwise.notes import Note
from leastwise.text import capital
from leastwise.training import Training
from leastwise.uncertainty.conformal import MOST_HELD_OUT
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.summary import Summary

Settings = dict[str, float]
Axes = Mapping[str, Floats]
"""Values of each hyperparameter. The candidates are all their combinations, the last fastest."""


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A fitted curve, the `settings` and `options` that would give it again, and what to warn of.

    `shrinkage` is as in `fit_leverage`. `most_held_out` is how many rows it can afford to predict.
    `learned` is what it tuned besides the settings; given that, `fit` need not tune it again.
    With a `family`, the curve is on the scale of its link.
    """

    curve: Curve
    settings: Settings = field(default_factory=dict)
    cautions: dict[type[Warning], Note] = field(default_factory=dict)
    shrinkage: float = 0.0
    most_held_out: int = MOST_HELD_OUT
    options: dict[str, Any] = field(default_factory=dict)
    learned: Any = None
    family: Family | None = None

    def estimates(self, training: Training) -> Floats:
        """The intercept and the coefficients of the raw terms."""
        assert isinstance(self.curve, Linear)
        line = self.curve.line
        high = np.concatenate(([line.level], line.coef))[:, None]
        return training.prepared.raw_coefficients(line.centre, high)[:, 0]

    def as_column(self, terms: Floats) -> Floats:
        return self.curve.at_terms(terms)[:, None]

    def warn(self) -> None:
        for category, note in self.cautions.items():
            warnings.warn(str(note), category, stacklevel=caller_level())


@dataclass(frozen=True)
class Size:
    """The size of a search: the rows in it and in the whole table, and the encoded columns.

    `spread` is the standard deviation of the target, on the scale that it is fitted on.
    A method that links takes the target's `family`, and its `mean`.
    """

    rows: int
    all_rows: int
    columns: int
    spread: float
    family: Family | None = None
    mean: float = 0.0


class Method:
    """A way to fit a curve. Only `name`, `label`, `estimator` and `fit` have no default."""

    name: ClassVar[str]
    label: ClassVar[str]  # As it reads within a sentence.
    estimator: ClassVar[str]  # "module:Class". It is imported only if a user asks for it.
    hyperparameters: ClassVar[tuple[str, ...]] = ()

    # Whether it can take about as many terms as rows.
    penalised: ClassVar[bool] = True
    # Whether it has a penalty that trades fit for caution, and that `retuned` chooses again.
    shrinks: ClassVar[bool] = False
    # Whether it bends by itself. It is then costly and has no equation, and takes no expanded map.
    nonparametric: ClassVar[bool] = False
    # Whether its curve is on the scale of a family's link, to which offsets are added.
    links: ClassVar[bool] = False
    warps: ClassVar[bool] = False  # Whether it mends the skew of its inputs by itself.
    # Where its summary's intervals come from. A posterior's take the rows to be independent.
    inference: ClassVar[Literal["sandwich", "posterior"] | None] = None
    plainest: ClassVar[bool] = False  # Whether it wins a tie among straight lines in few inputs.
    most_columns: ClassVar[int | None] = None  # In a comparison, which keeps the strongest.
    most_inputs: ClassVar[int | None] = None  # The same, where a category counts as one.
    chunks: ClassVar[int] = 1  # How many of `Training.chunks` its summary asks for.

    def fit(self, training: Training, **settings: Any) -> Fit:
        """A number fixes a hyperparameter, an array lists candidates, and None leaves it open."""
        raise NotImplementedError

    def variants(self, fixed: Collection[str]) -> list["Method"]:
        """The forms in which it enters a comparison, given the hyperparameters that are fixed."""
        return [self]

    def grid(self, size: Size) -> Axes:
        """The values that a comparison tries, the smoothest first, on every map and fold."""
        return {}

    def affords(self, size: Size, terms: int) -> bool:
        """Whether a comparison has time for it on a map with so many terms."""
        return True

    def options(self, size: Size, fixed: Collection[str], final: bool) -> dict[str, Any]:
        """What a comparison passes to `fit` and `along`, in a fold or for the `final` model."""
        return {}

    def along(self, training: Training, axes: Axes, **options: Any) -> Callable[[Floats], Floats]:
        """A function from rows of terms to `fit`'s values, with a column for each candidate."""
        curves = [
            self.fit(training, **settings, **options).curve for settings in combinations(axes)
        ]
        return lambda terms: np.column_stack([curve.at_terms(terms) for curve in curves])

    def retuned(self, training: Training, settings: Settings) -> Settings:
        """The settings for all these rows, given those that were best on a sample of them."""
        return settings

    def rescaled(self, settings: Settings, growth: float) -> Settings:
        """The settings for `growth` times as many rows, without tuning again."""
        return settings

    def coefficients(self, training: Training, fit: Any) -> pl.DataFrame:
        """The terms and estimates of its summary, without what is costly."""
        return term_table(training, fit.estimates(training).reshape(-1))

    def summary(self, training: Training, fit: Any, options: ErrorOptions) -> Summary:
        return self.summarised(training, fit, self.coefficients(training, fit), fit.settings)

    def summarised(
        self,
        training: Training,
        fit: Fit,
        table: Any,
        statistics: Mapping[str, float],
        *notes: str,
        title: str = "",
        **tables: Any,
    ) -> Summary:
        """The summary around a `term_table`."""
        return Summary(
            title or f"{capital(self.label)}.",
            table,
            effect_table(training, fit.curve, table, self.links),
            {"n": len(training), **statistics},
            (*map(str, fit.cautions.values()), *notes),
            **tables,
        )


def combinations(axes: Axes) -> tuple[Settings, ...]:
    return tuple(dict(zip(axes, map(float, row), strict=True)) for row in product(*axes.values()))

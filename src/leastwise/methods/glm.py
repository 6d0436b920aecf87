"""Generalised linear models: Poisson, logistic, gamma and Tweedie regression."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import SeparationWarning
from leastwise.families import USUAL_POWER, Family
from leastwise.linalg.arrays import Floats, Mask
from leastwise.methods.base import Axes, Method, Size
from leastwise.methods.curve import Linear
from leastwise.methods.deviance_paths import DeviancePaths
from leastwise.methods.penalised import NO_TESTS, PathFit, PathMethod
from leastwise.methods.terms import term_table
from leastwise.methods.unpenalised import UNFACTORED, diagnosis
from leastwise.notes import Note
from leastwise.solvers.likelihood.lines import independent_columns, solve_unpenalised
from leastwise.solvers.penalised import MOST_SPARSE_FACTORED, by_columns
from leastwise.text import capital
from leastwise.training import Training
from leastwise.uncertainty.covariance import Covariance, ErrorOptions
from leastwise.uncertainty.generalised import LikelihoodInference, LinkedLine, likelihood_statistics
from leastwise.uncertainty.summary import INTERCEPT, Summary, tidy

_MOST_TERMS = 400
_SEPARATED = (
    "The estimates of {terms:quoted 12} do not exist: the fit of {rows:count row} is perfect "
    "(separation), and would go on improving as they grew. The predictions and any other estimates "
    "hold. Merge or drop such levels, or give a penalty. If every level of a category is named, "
    "the one to merge is its reference."
)
_HELD = "Some coefficients are bounded or left out, so there are no standard errors."
_DOUBT = (
    "The likelihood is too flat in some direction for its maximum to be found. Drop nearly "
    "dependent columns, or give a penalty."
)
_OVERDISPERSED = (
    "The targets vary {times:number 2} times as much as this family allows, so classical errors "
    "are too small. Use robust ones."
)
_MOST_DISPERSION = 1.5


@dataclass(frozen=True, kw_only=True)
class GeneralizedFit(PathFit):
    """A fit on the link's scale. Without a penalty it has a `rank`, and any `dependent` terms."""

    family: Family
    rank: int | None = None
    dependent: tuple[str, ...] = ()

    @property
    def line(self) -> LinkedLine:
        return LinkedLine(self.curve.line, self.family)

    def estimates(self, training: Training) -> Floats:
        """NaN for one that does not exist."""
        found = super().estimates(training)
        return np.where(self.unbounded(training), np.nan, found) if self.separation else found

    def unbounded(self, training: Training) -> Mask:
        """Of the intercept and the raw terms."""
        if not (found := self.separation):
            return np.zeros(len(self.curve.line.coef) + 1, bool)
        moves = np.abs(
            training.prepared.raw_coefficients(found.centre, found.direction[:, None])[:, 0]
        )
        moves[0] *= moves[0] > 1e-9 * (np.abs(found.centre) @ np.abs(found.direction[1:]))
        return moves > 0

    def separated(self, training: Training) -> tuple[str, ...]:
        if not self.separation:
            return ()
        names = [INTERCEPT, *training.prepared.basis.names(training.input_names)]
        return tuple(names[j] for j in np.flatnonzero(self.unbounded(training)))


class GeneralizedMethod(PathMethod):
    """The least weighted deviance, plus any elastic-net penalty. A comparison tries a ridge."""

    name, label = "glm", "a generalised linear model"
    estimator = "leastwise.estimators.generalised:GeneralizedLinear"
    hyperparameters = "penalty", "l1_ratio"
    links = True

    def objectives(self, training: Training, **settings: Any) -> list[DeviancePaths]:
        family = Family.named(settings["family"], settings.get("power", USUAL_POWER))
        limits = settings.get("penalty_weights"), settings.get("bounds")
        sample = None if training.in_memory else training.prepared.rows
        given = settings.get("l1_ratio", 0.0)
        ratios = [1.0, 0.9, 0.5, 0.1] if given is None else np.ravel(given).tolist()
        return [DeviancePaths(a, 1 - a, *limits, family=family, sample=sample) for a in ratios]

    def grid(self, size: Size) -> Axes:
        assert size.family
        return {
            "penalty": size.rows * size.family.curvature(size.mean) * np.logspace(0.5, -4.5, 11)
        }

    def variants(self, fixed: Collection[str]) -> list[Method]:
        return [self] if {"penalty", "l1_ratio"} & set(fixed) else [_PlainMethod(), self]

    def options(self, size: Size, fixed: Collection[str], final: bool) -> dict[str, Any]:
        assert size.family
        return {"family": size.family.name} | (
            {"power": size.family.power} if size.family.name == "tweedie" else {}
        )

    def along(self, training: Training, axes: Axes, **options: Any) -> Callable[[Floats], Floats]:
        return (
            super().along(training, axes, **options)
            if axes
            else self.fit(training, **options).as_column
        )

    def affords(self, size: Size, terms: int) -> bool:
        return terms <= _MOST_TERMS

    def fit(
        self, training: Training, penalty: Any = 0.0, rule: str = "min", **settings: Any
    ) -> GeneralizedFit:
        paths, rows = self.objectives(training, **settings)[0], training.prepared.rows
        weights = settings.get("penalty_weights")
        free = paths.bounds is None and (weights is None or np.isfinite(weights).all())
        plain = penalty is not None and not np.ndim(penalty) and penalty == 0 and free
        if plain and not by_columns(rows, MOST_SPARSE_FACTORED):
            fit = _unpenalised(training, paths)
        else:
            found = replace(super().fit(training, penalty, rule, **settings), family=paths.family)
            fit = GeneralizedFit(**vars(found))
        options = {"family": paths.family.name, "power": settings.get("power", USUAL_POWER)}
        fit = replace(fit, options=fit.options | options, paths=replace(fit.paths, sample=None))  # type: ignore[call-arg]
        if fit.separation:
            note = Note(_SEPARATED, terms=fit.separated(training), rows=fit.separation.rows)
            fit.cautions[SeparationWarning] = note
        return fit

    def covariance(
        self, training: Training, fit: GeneralizedFit, options: ErrorOptions
    ) -> tuple[Covariance, float]:
        return LikelihoodInference(training, fit.line, options).covariance, 0.0

    def coefficients(self, training: Training, fit: GeneralizedFit) -> pl.DataFrame:
        return _with_ratios(term_table(training, fit.estimates(training), True), fit.family)

    def summary(self, training: Training, fit: GeneralizedFit, options: ErrorOptions) -> Summary:
        family, title = fit.family, capital(fit.family.label)
        title += f" with power {family.power:g}." if family.name == "tweedie" else "."
        figures = likelihood_statistics(
            training, fit.line, np.nan if fit.rank is None else fit.rank
        )
        if fit.rank is None:
            counts = fit.counts(training)
            path, own = fit.path_table(counts if fit.paths.l1 == 1 else counts * np.nan, "deviance")
            unfactored = by_columns(training.prepared.rows, MOST_SPARSE_FACTORED)
            why = NO_TESTS if fit.settings["penalty"] else UNFACTORED if unfactored else _HELD
            table = self.coefficients(training, fit)
            return self.summarised(training, fit, table, own | figures, why, title=title, path=path)
        inference, estimates = (
            LikelihoodInference(training, fit.line, options),
            fit.estimates(training),
        )
        found = inference.covariance
        columns = found.columns(estimates, options.level)
        columns = {
            name: np.where(np.isnan(estimates), np.nan, own) for name, own in columns.items()
        }
        table, notes = (
            _with_ratios(term_table(training, estimates, True, **columns), family),
            [*found.notes],
        )
        times = figures["pearson_dispersion"]
        if options.errors == "classical" and not family.has_dispersion and times > _MOST_DISPERSION:
            notes.append(str(Note(_OVERDISPERSED, times=times)))
        title = f"{title} {found.sentence(options.level)}"
        return self.summarised(
            training, fit, table, figures, *notes, title=title, rows=tidy(**inference.influence())
        )


class _PlainMethod(GeneralizedMethod):
    """The same without a penalty, and so with standard errors."""

    penalised, shrinks, inference, plainest = False, False, "sandwich", True

    def grid(self, size: Size) -> Axes:
        return {}


def _unpenalised(training: Training, paths: DeviancePaths) -> GeneralizedFit:
    rows, intercept = training.rows, training.prepared.intercept
    columns, sample = independent_columns(rows, intercept, lambda: training.problem)
    purpose: Any = "search" if training.rough else "model"
    lines = solve_unpenalised(columns, rows, paths.family, purpose, sample or paths.sample)
    doubt = _DOUBT if lines.violation.any() else None
    return GeneralizedFit(
        curve=Linear(training.prepared.basis, lines.line(0)),
        settings={"penalty": 0.0, "l1_ratio": paths.l1},
        paths=paths,
        penalties=np.zeros(1),
        lines=lines,
        searched=None,
        separation=lines.separation,
        family=paths.family,
        **diagnosis(training, len(columns.factor.kept), columns.dependent, doubt),
    )


def _with_ratios(table: pl.DataFrame, family: Family) -> pl.DataFrame:
    """What one more unit of each term multiplies the mean, or the odds, by."""
    names = {"estimate": family.ratio, "lower": "ratio_lower", "upper": "ratio_upper"}
    ratios = [pl.col(own).exp().alias(name) for own, name in names.items() if own in table.columns]
    return table.select(pl.exclude("standardized_effect"), *ratios, "standardized_effect")


METHOD = GeneralizedMethod()

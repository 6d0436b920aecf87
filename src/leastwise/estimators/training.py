"""What a fit remembers of its training, to work out intervals and summaries on first use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.estimators.curve import Curve, Intervals, Linear, hold_out
from leastwise.features.basis import Basis
from leastwise.features.design import Design
from leastwise.features.prepared import Prepared
from leastwise.inputs import Sample, read_groups
from leastwise.linalg.arrays import Indices
from leastwise.linalg.threads import parallel_map
from leastwise.tuning.folds import Folds, shuffled_folds
from leastwise.tuning.held_out import Fold, Path, Validation, validate_columns
from leastwise.tuning.splitters import make_folds
from leastwise.uncertainty.conformal import HeldOut, calibrate
from leastwise.uncertainty.reach import fit_reach


@dataclass(frozen=True)
class Recipe:
    """How to repeat a fit on other rows with its hyperparameters fixed.

    `shrinkage` is as in `fit_reach`.
    """

    refit: Callable[[Prepared], Curve]
    shrinkage: float
    most_held_out: int = 20_000

    @classmethod
    def at_penalty(cls, path: Path, penalty: float, shrinkage: float) -> "Recipe":
        def refit(others: Prepared) -> Linear:
            problem = others.problem()
            return Linear(others.basis, problem.line(path(problem, np.array([penalty]))[0]))

        return cls(refit, shrinkage)


@dataclass(frozen=True)
class Training:
    """`basis` is the final fit's own: a random feature map would never give it again."""

    sample: Sample
    design: Design
    basis: Basis
    cv: Any
    groups: Indices | None

    @cached_property
    def folds(self) -> Folds:
        return make_folds(self.cv, self.sample.rows, self.groups)

    def prepare(self, fold: int | None = None) -> Prepared:
        """All the rows, or one fold's training rows, through a feature map fitted on them alone."""
        rows = self.sample.rows
        if fold is None:
            return self.design.prepare_in(self.basis, rows)
        return self.design.prepare(rows.take(self.folds.train(fold)))

    def kept_groups(self, groups: Any = None) -> Indices | None:
        """The labels given here or else to `fit`, for the rows of positive weight."""
        groups = self.groups if groups is None else read_groups(groups, len(self.sample.rows.y))
        return None if groups is None else groups[self.sample.rows.positions()]

    def validation(self, prepared: Prepared) -> Validation:
        if self.design.features is None:
            return validate_columns(prepared.rows, self.folds, prepared.intercept, prepared.scaling)

        def fold(number: int) -> Fold:
            others = self.prepare(number)
            return Fold(
                others.problem(), others.expand(self.sample.rows.take(self.folds.tests[number]))
            )

        return Validation(prepared.problem(), self.folds, fold, fixed_columns=False)

    def intervals(self, recipe: Recipe) -> Intervals:
        rows = self.sample.rows
        folds = shuffled_folds(len(rows), 10) if self.folds.leaves_one_out else self.folds
        tests = thinned(folds.tests, recipe.most_held_out)

        def held_out(number: int) -> HeldOut:
            others = self.design.prepare(rows.take(folds.train(number)))
            reach = fit_reach(others, recipe.shrinkage)
            return hold_out(recipe.refit(others), reach, rows.take(tests[number]))

        calibration = calibrate(parallel_map(held_out, range(len(folds))))
        return Intervals(fit_reach(self.prepare(), recipe.shrinkage), calibration)

    def check_unchanged(self) -> None:
        if not self.sample.unchanged():
            raise InputError(
                "The training arrays have changed since fit, and this result is worked out from "
                "them on first use. Fit again, or fit on a copy."
            )


def thinned(tests: list[Indices], most: int) -> list[Indices]:
    """A seeded sample of each fold's held-out rows, so that about `most` are left in all."""
    share, random = most / max(sum(map(len, tests)), 1), np.random.default_rng(0)
    if share >= 1:
        return tests
    sizes = [int(np.ceil(share * len(test))) for test in tests]
    return [
        np.sort(random.choice(test, size, replace=False))
        for test, size in zip(tests, sizes, strict=True)
    ]

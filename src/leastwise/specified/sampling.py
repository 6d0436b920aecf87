"""How far a stated model's estimates would vary from sample to sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from leastwise.formulas.expressions import Node
from leastwise.formulas.levels import coded
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.spread import Spread
from leastwise.training import Training
from leastwise.uncertainty.covariance import Covariance, square_root, t_tests
from leastwise.uncertainty.summary import tidy


@dataclass(frozen=True)
class Sampling:
    """The `spread` of the fitted line, and a `root` of the raw coefficients' covariance.

    Tests have so many degrees of `freedom`, unless each coefficient has its own `freedoms`.
    A posterior has no `tests`.
    """

    spread: Spread
    root: Floats
    freedom: float
    description: str
    freedoms: Floats | None = None
    notes: tuple[str, ...] = ()
    tests: bool = True

    @classmethod
    def of(cls, found: Covariance) -> "Sampling":
        spread, root = found.basis.spread(found.root), found.basis.to_raw(found.root)
        freedom = found.freedom
        if np.isnan(freedom) and found.freedoms is not None and np.isfinite(found.freedoms).any():
            freedom = float(np.nanmin(found.freedoms))
        return cls(spread, root, freedom, found.description, found.freedoms, found.notes)

    @property
    def has_errors(self) -> bool:
        return bool(self.description)

    def rows(
        self, estimates: Floats, errors: Floats, level: float, freedom: Any = None
    ) -> pl.DataFrame:
        """The columns of a table of estimates."""
        freedom = self.freedom if freedom is None else freedom
        errors = np.where(np.isnan(freedom + estimates), np.nan, errors)
        statistic, p_value, lower, upper = t_tests(estimates, errors, freedom, level)
        if not self.tests:
            statistic = p_value = errors * np.nan
        return tidy(
            estimate=estimates,
            std_error=errors,
            statistic=statistic,
            p_value=p_value,
            lower=lower,
            upper=upper,
        )


UNKNOWN = Sampling(Spread(np.empty(0), np.empty((1, 0))), np.empty((0, 0)), np.nan, "")
"""That of a method which has no standard errors."""


def cluster_codes(clusters: Sequence[Node], frame: pl.DataFrame) -> list[Indices]:
    return [coded(node.keys(frame))[0] for node in clusters]


def two_way(
    first: Covariance, training: Training, second: Indices, under: Callable[[Training], Covariance]
) -> Covariance:
    """Cameron, Gelbach and Miller's sum, with the fewer clusters' correction on each part.

    `first` is clustered by the training's own groups. A negative variance is set to zero.
    """
    both = training.clusters().astype(np.int64) * (int(second.max()) + 1) + second
    parts = [first, *(under(replace(training, groups=groups)) for groups in (second, both))]
    one, other, overlap = (
        part.root @ part.root.T * part.freedom / (part.freedom + 1) for part in parts
    )
    freedom = min(part.freedom for part in parts[:2])
    text = f"clustered in {first.freedom + 1:,.0f} and {parts[1].freedom + 1:,.0f} groups (CR1)"
    return Covariance(
        first.basis, square_root((one + other - overlap) * (freedom + 1) / freedom), freedom, text
    )

"""A stated model once it is fitted."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from leastwise.formulas.layout import Layout
from leastwise.linalg.arrays import Floats
from leastwise.linalg.spread import Spread
from leastwise.methods.base import Fit
from leastwise.model.stated import Absorbed
from leastwise.notes import Note
from leastwise.specified.choices import Choices
from leastwise.specified.rows import Complete
from leastwise.specified.sampling import Sampling
from leastwise.specified.statement import Statement
from leastwise.training import Training
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.summary import INTERCEPT, tidy


@dataclass(frozen=True)
class Fitted:
    """The `estimates` are those of the intercept and the layout's columns, if it has any.

    `unit` is the line's spread under noise of variance 1. `dropped` names the dependent terms.
    """

    statement: Statement
    choices: Choices
    options: ErrorOptions
    data: Complete
    layout: Layout
    training: Training
    fit: Fit
    estimates: Floats
    sampling: Sampling
    statistics: dict[str, float]
    dropped: tuple[str, ...]
    unit: Spread | None = None
    effects: tuple[Absorbed, ...] = ()
    notes: list[Note] = field(default_factory=list)

    @property
    def shown(self) -> slice:
        """Those of the estimates that are coefficients of the model."""
        return slice(int(not self.statement.intercept or bool(self.effects)), len(self.estimates))

    @property
    def names(self) -> list[str]:
        return [INTERCEPT, *self.layout.names()][self.shown]

    @property
    def terms(self) -> list[str]:
        """The formula's term that each coefficient belongs to."""
        return [INTERCEPT, *(column.term for column in self.layout.columns)][self.shown]

    @property
    def root(self) -> Floats:
        estimates = self.estimates[self.shown, None]
        return (
            estimates * np.nan
            if not self.sampling.has_errors
            else self.sampling.root[self.shown] + 0 * estimates
        )

    def table(self) -> pl.DataFrame:
        own, errors = self.sampling.freedoms, np.linalg.norm(self.root, axis=1)
        rows = self.sampling.rows(
            self.estimates[self.shown],
            errors,
            self.options.level,
            None if own is None else own[self.shown],
        )
        return rows.insert_column(0, pl.Series("term", self.names, pl.String))

    def known(self, frame: pl.DataFrame) -> Floats:
        """What the offset and the absorbed effects add to the curve at these rows."""
        offset = self.statement.offset
        return sum(
            (part.at(frame)[0] for part in self.effects),
            offset.numbers(frame) if offset else np.zeros(len(frame)),
        )

    def residuals(self) -> pl.DataFrame:
        """Of the rows at hand, on the scale that the response is written on."""
        data, family = self.data.sample, self.choices.family
        X, weights = self.layout.inputs(data.frame), data.row_weights()
        fitted = self.fit.curve.predict(X) + self.known(data.frame)
        scaled, information = family.working(data.y, fitted) if family else (data.y - fitted, 1.0)
        fitted, weights = family.mean(fitted) if family else fitted, weights * information
        columns, scaled = (
            {"row": data.places, "fitted": fitted, "residual": data.y - fitted},
            scaled * np.sqrt(weights),
        )
        freedom = self.statistics.get("df_residual", self.data.rows) * len(data) / self.data.rows
        with np.errstate(divide="ignore", invalid="ignore"):
            scaled /= (
                1.0 if family and not family.has_dispersion else np.sqrt(scaled @ scaled / freedom)
            )
            if self.unit is None or self.effects:
                return tidy(**columns, standardized_residual=scaled)
            leverage = weights * self.unit.variance(self.layout.expand(X))
            return tidy(
                **columns, standardized_residual=scaled / np.sqrt(1 - leverage), leverage=leverage
            )

"""Fit the model that a formula states, and set such models side by side."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.formulas.expressions import undone
from leastwise.inputs import caller_level, read_quantiles, whole_number
from leastwise.io.sources import Source
from leastwise.io.writing import write_atomically
from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import serial_blas
from leastwise.model.stated import Stated
from leastwise.report.regression import equation, render_regression, title
from leastwise.report.side_by_side import ModelTable
from leastwise.specified import effects, hypotheses
from leastwise.specified.choices import Choices
from leastwise.specified.fitted import Fitted
from leastwise.specified.fitting import at_quantile, fit_stated
from leastwise.specified.running import Caution, run_regression, stated_model
from leastwise.text import printable
from leastwise.uncertainty.conformal import check_level
from leastwise.uncertainty.summary import INTERCEPT, Summary

if TYPE_CHECKING:
    from leastwise.plots.style import Picture

_QUANTILES = np.arange(1, 20) / 20


class Estimates(pl.DataFrame):
    """A Polars table of estimates with their intervals, which can `plot()` itself."""

    _drawing: tuple[str, tuple[str, ...]] = ("interval_plot", ("Estimates", "estimate"))

    @classmethod
    def of(cls, table: pl.DataFrame, drawing: str, *labels: str) -> "Estimates":
        made = cls(table.get_columns())
        made._drawing = drawing, labels
        return made

    def plot(self) -> "Picture":  # type: ignore[override]
        from leastwise.plots import estimates

        return getattr(estimates, self._drawing[0])(self, *self._drawing[1])


class Regression:
    """A fitted formula. It prints as its equation and its table.

    Attributes
    ----------
    table
        A row for each coefficient: term, estimate, std_error, statistic, p_value, lower and upper.
        With several quantiles, it has each one's rows, and all else is for the most central.
    covariance
        That of the coefficients, in the table's order.
    statistics
        Figures for the whole fit, by name. `dropped` counts the rows that were left out.
    dropped_terms
        Those that follow from earlier ones.
    absorbed
        A row for each absorbed level, with its effect about their mean.
    model
        What `predict`, `evaluate` and `save` use.
    """

    def __init__(self, fitted: Fitted, cautions: list[Caution]) -> None:
        self._fitted, self.formula = fitted, fitted.statement.text
        self.statistics, self.dropped_terms = fitted.statistics, list(fitted.dropped)
        self.notes = [*map(str, fitted.notes), *fitted.sampling.notes]
        self.warnings = [str(note) for _, note in cautions]
        several = np.ndim(asked := fitted.choices.settings.get("quantile", 0.5))
        self.table = (
            self.quantiles(asked)
            if several
            else Estimates.of(fitted.table(), "interval_plot", "Coefficients", "estimate")
        )

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()

    @property
    def equation(self) -> str:
        return " ".join(equation(self._fitted))

    @property
    def covariance(self) -> Floats:
        return self._fitted.root @ self._fitted.root.T

    @property
    def absorbed(self) -> pl.DataFrame:
        schema: Any = {"column": pl.String, "level": pl.String, "effect": pl.Float64}
        parts = (
            {"column": str(e.category.source), "level": e.category.levels, "effect": e.values}
            for e in self._fitted.effects
        )
        return pl.concat(
            [pl.DataFrame(schema=schema), *(pl.DataFrame(part, schema) for part in parts)]
        )

    @cached_property
    def model(self) -> Stated:
        return stated_model(self._fitted)

    def test(self, hypothesis: str | Sequence[str]) -> hypotheses.Test:
        """A joint test, such as "educ = 0.08, female = 0". A term stands for all its parts."""
        return hypotheses.joint_test(self._fitted, hypothesis)

    def term_tests(self) -> pl.DataFrame:
        """For each term, the test that all of its coefficients are zero."""
        return hypotheses.term_tests(self._fitted)

    def contrast(self, expression: str | Sequence[str], level: float | None = None) -> Estimates:
        """A row like those of `table` for a sum of coefficients, such as "a + a:b"."""
        found = hypotheses.contrasts(self._fitted, expression, self._level(level))
        return Estimates.of(found, "interval_plot", "Contrasts", "estimate")

    @serial_blas
    def effect(
        self,
        name: str,
        at: Any = None,
        *,
        given: Mapping[str, Any] | None = None,
        level: float | None = None,
    ) -> Estimates:
        """The curve along one input, with its band, in the target's units.

        `at` lists its values. Other inputs are as `given`, or at their mean or commonest level.
        """
        found = effects.curve_of(self._fitted, name, at, dict(given or {}), self._level(level))
        return Estimates.of(found, "curve_plot", str(undone(self._fitted.statement.response)[0]))

    @serial_blas
    def slopes(self, level: float | None = None) -> Estimates:
        """The average slope in each number, and each level's average gain on the reference."""
        unit = f"change in {self._fitted.statement.response}"
        return Estimates.of(
            effects.slopes_of(self._fitted, self._level(level)),
            "interval_plot",
            "Average effects",
            unit,
        )

    @serial_blas
    def quantiles(self, quantiles: Any = _QUANTILES) -> Estimates:
        """The coefficients at each quantile, beside those of least squares."""
        own = self._fitted
        if own.choices.family or own.effects:
            raise InputError("Quantile regression takes neither a family nor absorbed effects.")
        plain = fit_stated(
            own.statement,
            Choices.of("least-squares", None, None, {}),
            replace(own.options, errors=own.training.usual_errors),
            own.data,
            own.layout,
        )
        means = plain.table()["estimate"].alias("least_squares")
        tables = (
            at_quantile(own, q)
            .table()
            .insert_column(1, pl.lit(q).alias("quantile"))
            .with_columns(means)
            for q in np.ravel(read_quantiles(quantiles)).tolist()
        )
        return Estimates.of(pl.concat(tables), "quantile_plot")

    @serial_blas
    def residuals(self) -> pl.DataFrame:
        """Each fitted row's number, fitted value and residual; of a large file, a sample's."""
        return self._fitted.residuals()

    def plot(self, kind: str = "residuals") -> "Picture":
        """The "residuals", the "coefficients", or the coefficients against the "quantiles"."""
        from leastwise.plots.checks import residual_plots
        from leastwise.plots.estimates import interval_plot

        terms = self._fitted.table().filter(pl.col("term") != INTERCEPT)
        kinds: dict[str, Callable[[], Picture]] = {
            "residuals": lambda: residual_plots(self.residuals()),
            "coefficients": partial(interval_plot, terms, "Coefficients", "estimate"),
            "quantiles": lambda: (
                self.table if "quantile" in self.table.columns else self.quantiles()
            ).plot(),
        }
        if kind not in kinds:
            raise InputError(
                f'kind={kind!r} is not known. Give "residuals", "coefficients" or "quantiles".'
            )
        return kinds[kind]()

    def predict(self, table: Source, level: float = 0.9, **reading: Any) -> pl.DataFrame:
        """A row for each row of `table`: its prediction, lower, upper and flags."""
        return self.model.predict(table, level, **reading)

    def evaluate(self, table: Source, level: float = 0.9, **reading: Any) -> dict[str, float]:
        """The errors, and the coverage of the intervals, on rows whose target is known."""
        return self.model.evaluate(table, level, **reading)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, for `load` and the commands `predict` and `evaluate`."""
        self.model.save(path)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write a page with the tables and the plots."""
        write_atomically(path, render_regression(self._fitted, self.notes, self.warnings, None))

    def _level(self, level: float | None) -> float:
        check_level(level := self._fitted.options.level if level is None else level)
        return level

    def _summary(self) -> Summary:
        names = pl.DataFrame({"input": self.table["term"].filter(self.table["term"] != INTERCEPT)})
        heading = f"{printable(self.equation)}\n{title(self._fitted)}"
        return Summary(heading, self.table, names, self.statistics, (*self.notes, *self.warnings))


def regress(
    formula: str,
    table: Source,
    family: str = "gaussian",
    method: str = "least-squares",
    weights: str | None = None,
    offset: str | None = None,
    cluster: str | Sequence[str] | None = None,
    errors: str | None = None,
    **options: Any,
) -> Regression:
    """Fit exactly the model that is written, such as "log(wage) ~ educ + poly(exper, 2) | firm".

    Parameters
    ----------
    table
        A path or a frame. Its incomplete rows are dropped and counted.
    family : "gaussian", "poisson", "binomial", "gamma" or "tweedie"
    method
        Any of `compare`'s but the blend. A hyperparameter that is not given is tuned.
    weights, offset
        A column, or an expression such as "1/x^2" or "log(years)".
    cluster
        One column or two, whose groups share their errors.
    errors : "robust", "classical", "HC0" to "HC3", "cluster", "CR1", "serial" or "bootstrap"
        The default is "robust", or "cluster" where there are clusters.
    options
        `penalty`, `l1_ratio`, `quantile`, `threshold`, `bandwidth`, `prior_variance`,
        `noise_variance`, `power`, `lags`, `level` (0.95), `scheduler` and the options for reading.
    """
    fitted, cautions = run_regression(
        formula, table, family, method, weights, offset, cluster, errors, **options
    )
    for category, note in cautions:
        warnings.warn(printable(str(note)), category, stacklevel=caller_level())
    return Regression(fitted, cautions)


def table(
    models: Regression | Sequence[Regression] | Mapping[str, Regression],
    digits: int = 3,
    stars: bool = True,
) -> ModelTable:
    """Models side by side, to print or to `save`. A mapping's keys head the columns."""
    listed = [models] if isinstance(models, Regression) else models
    named = (
        listed
        if isinstance(listed, Mapping)
        else {f"({k})": own for k, own in enumerate(listed, 1)}
    )
    if not named or not all(isinstance(own, Regression) for own in named.values()):
        raise InputError("table takes a list, or a mapping by name, of what regress returns.")
    return ModelTable.of(
        {str(name): own._fitted for name, own in named.items()},
        whole_number("digits", digits, 1, 17),
        stars,
    )

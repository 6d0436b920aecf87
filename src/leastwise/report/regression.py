"""A stated model in words: its equation, its figures and its page."""

from base64 import b64encode
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from leastwise.formulas.expressions import undone
from leastwise.specified.effects import curve_of, slopes_of
from leastwise.specified.fitted import Fitted
from leastwise.specified.hypotheses import term_tests
from leastwise.text import capital, counted, number
from leastwise.uncertainty.summary import INTERCEPT

if TYPE_CHECKING:
    from leastwise.plots.style import Picture

FIGURES = {"n": "rows", "r2": "R²", "within_r2": "within R²", "residual_sd": "residual SD"}
FIGURES |= {"deviance": "deviance", "aic": "AIC", "bic": "BIC"}
_MOST_TERMS, _MOST_CURVES = 20, 8


def title(fitted: Fitted) -> str:
    """The method, and what its errors are."""
    choices, settings = (
        fitted.choices,
        {name: value for name, value in fitted.fit.settings.items() if value or name != "l1_ratio"},
    )
    label = (
        choices.family.label
        if choices.family
        else "quantile regression"
        if "quantile" in settings
        else choices.method.label
    )
    settings = {} if choices.family and choices.is_unbiased else settings
    text = capital(label) + "".join(
        f", {name.replace('_', ' ')} {number(value)}" for name, value in settings.items()
    )
    text += f", on {counted(fitted.data.rows, 'row')}."
    if not fitted.sampling.has_errors:
        return text + " A penalty biases the estimates, so they have no errors." * bool(
            len(fitted.estimates)
        )
    return (
        f"{text} Standard errors are {fitted.sampling.description}; intervals are "
        f"{100 * fitted.options.level:g}%."
    )


def equation(fitted: Fitted) -> list[str]:
    """The left side with the first term, and then each other one."""
    statement, family = fitted.statement, fitted.choices.family
    left = (
        f"{'logit' if family.is_binomial else 'log'}(mean {statement.response})"
        if family
        else str(statement.response)
    )
    parts = [
        f"{'-' if size < 0 else '+'} "
        f"{number(abs(size), 6)}{'' if name == INTERCEPT else f' × {name}'}"
        for name, size in zip(fitted.names, fitted.estimates[fitted.shown], strict=True)
        if size
    ]
    parts = (
        [*parts[:_MOST_TERMS], f"+ … ({len(parts) - _MOST_TERMS:,} more)"]
        if len(parts) > _MOST_TERMS
        else parts
    )
    parts += [f"+ f({', '.join(statement.inputs)})"] * (not len(fitted.estimates))
    parts += [f"+ {statement.offset.bare()}"] if statement.offset else []
    first, *rest = [*parts, *(f"+ the effect of {node}" for node in statement.absorbed)] or ["0"]
    return [f"{left} = {first.removeprefix('+ ').replace('- ', '-', first.startswith('-'))}", *rest]


def render_regression(
    fitted: Fitted, notes: list[str], warnings: list[str], test: dict[str, float] | None
) -> str:
    """A page in the style of a comparison's."""
    from leastwise.plots.checks import residual_plots
    from leastwise.plots.estimates import curve_plot, interval_plot
    from leastwise.report.blocks import (
        Aside,
        Block,
        Bullets,
        Cell,
        Image,
        Lines,
        Section,
        TableBlock,
        folded_after,
    )
    from leastwise.report.page import fill_page

    def image(figure: "Picture", alt: str) -> Image:
        return Image(b64encode(figure._repr_png_()).decode(), alt)

    def tabulated(frame: pl.DataFrame) -> list[Block]:
        frame = pl.DataFrame([column for column in frame if column.count()])
        rows = [[row[0], *map(number, row[1:])] for row in frame.iter_rows()]
        header = [name.replace("_", " ") for name in frame.columns]
        return (
            folded_after(TableBlock(header, "t" + "n" * (frame.width - 1), rows), 25, "rows")
            if rows
            else []
        )

    statement, level, table = fitted.statement, fitted.options.level, fitted.table()
    target, terms = str(undone(statement.response)[0]), table.filter(pl.col("term") != INTERCEPT)
    model: list[Block] = [Lines(equation(fitted)), *tabulated(table)]
    model += [
        image(
            interval_plot(terms, "Coefficients", "estimate"), "Each coefficient with its interval"
        )
    ] * bool(len(terms))
    tested = fitted.choices.is_unbiased and len(terms)
    tests = (
        [
            *tabulated(term_tests(fitted)),
            Aside(
                "Each asks whether all of a term's coefficients are zero, given the other terms."
            ),
        ]
        if tested
        else []
    )
    effects = [
        f"The average change in {statement.response} for one more unit of each number, or from "
        "each category's first level.",
        *tabulated(slopes_of(fitted, level)),
    ]
    effects += [
        image(curve_plot(curve_of(fitted, c, None, {}, level), target), f"{target} by {c}")
        for c in statement.inputs[:_MOST_CURVES]
    ]
    effects.append(
        Aside(
            "In each curve, other numbers are at their means, and other categories at their "
            "commonest level."
        )
    )
    figures = {
        "statistic": [name.replace("_", " ") for name in fitted.statistics],
        "value": np.array(list(fitted.statistics.values()), float),
    }
    scores = (
        tabulated(
            pl.DataFrame({"measure": list(test), "value": np.array(list(test.values()), float)})
        )
        if test
        else []
    )
    sections = [
        Section("Warnings", "Before you rely on it", [Bullets(warnings, True)] * bool(warnings)),
        Section("Model", "The model", model),
        Section("Tests", "A test of each term", tests),
        Section("Effects", "What each input does", effects * bool(statement.inputs)),
        Section(
            "Residuals",
            "The residuals",
            [image(residual_plots(fitted.residuals()), "Four plots of the residuals")],
        ),
        Section("Test", "On the test rows", scores),
        Section(
            "Figures",
            "The fit in figures",
            [*tabulated(pl.DataFrame(figures)), *[Bullets(notes)] * bool(notes)],
        ),
    ]
    key = [
        Cell(number(fitted.statistics[name]), label)
        for name, label in FIGURES.items()
        if name in fitted.statistics
    ]
    return fill_page(
        target,
        PurePath(fitted.data.source.name).name,
        [statement.text, title(fitted)],
        key[:4],
        sections,
        True,
    )

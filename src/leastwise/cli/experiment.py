"""`leastwise experiment`."""

import sys
import warnings
from enum import StrEnum
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any

import typer

from leastwise.cli.flags import (
    COLUMNS,
    EXTREMES,
    READING,
    TARGET,
    Data,
    Json,
    flag,
    print_json,
    with_flags,
)
from leastwise.errors import InputError

_NO_GLYPHS = (
    "The plot's font lacks some letters of the names, and shows boxes for them. Set font.family in "
    "Matplotlib's settings to a font that has them."
)


class Kind(StrEnum):
    LEARNING = "learning"
    OUTLIERS = "outliers"
    COMPLEXITY = "complexity"
    TUNING = "tuning"
    EVIDENCE = "evidence"


# The function behind each kind, and the methods that it runs unless told otherwise.
_PLANS = {
    Kind.LEARNING: ("learning_curve", "least-squares,ridge,lasso,robust,bayesian"),
    Kind.OUTLIERS: ("outlier_sensitivity", "least-squares,ridge,lasso,robust,bayesian"),
    Kind.COMPLEXITY: ("complexity", "least-squares,ridge,lasso"),
    Kind.TUNING: ("tuning_curves", "ridge,lasso,bayesian"),
    Kind.EVIDENCE: ("evidence_surface", "bayesian"),
}
_FLAGS = {
    "methods": flag(
        list[str], "NAMES", "As for fit. Local and gaussian-process run only if named."
    ),
    "metric": flag(str, "rmse|mae", "The error to measure.  [default: rmse]"),
    "folds": flag(int, "N", "The number of folds.  [default: 5]"),
    "validation": flag(str, "KIND", "auto, shuffled or contiguous.  [default: auto]"),
    "seed": flag(int, "N", "Seeds the folds, subsets and outliers.  [default: 0]"),
}


@with_flags(TARGET, _FLAGS, EXTREMES, COLUMNS, READING)
def experiment(
    kind: Annotated[Kind, typer.Argument(metavar="KIND", help="The experiment.")],
    data: Data,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the result here: .png, .svg or .pdf.")
    ] = None,
    json: Json = False,
    **keywords: Any,
) -> None:
    """Show why a method wins on a table, and when it would fail.

    \b
    learning    error against the number of training rows
    outliers    the damage that wrong targets do
    complexity  error and coefficients against the degree of a polynomial
    tuning      error and coefficients against the penalty or bandwidth
    evidence    the marginal likelihood over the two Bayesian variances

    \b
    Example:
      leastwise experiment learning houses.csv --target price --plot learning.png
    """
    from leastwise import experiments
    from leastwise.experiments.tables import set_up
    from leastwise.io.writing import csv_text, refuse_to_overwrite, write_atomically
    from leastwise.notes import Note
    from leastwise.report import terminal
    from leastwise.report.progress import progress_bar
    from leastwise.selection.options import Options

    function, methods = _PLANS[kind]
    options = Options.from_keywords({"methods": methods, **keywords})
    if plot is not None:
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"--plot takes a .png, .svg or .pdf file, not {plot}.")
        refuse_to_overwrite(plot, options.files(data))
    with progress_bar() as progress:
        progress("Fitting", 0, 0)
        setup = set_up(data, options)
        extra = {} if kind is Kind.EVIDENCE else setup.held_out
        rows, run = (setup.estimators, setup.X, setup.y), getattr(experiments, function)
        found = run(*rows, sample_weight=setup.weights, seed=options.seed, **extra)
    if plot is not None:
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "Glyph .* missing from")
            found.plot().savefig(image := BytesIO(), format=plot.suffix[1:].lower())
        if any("Glyph" in str(warning.message) for warning in caught):
            setup.notes.append(Note(_NO_GLYPHS))
        write_atomically(plot, image.getvalue())
    if json:
        print_json(found.table.to_dicts())
    elif sys.stdout.isatty():
        terminal.show_frame(terminal.console(), found.table)
    else:
        sys.stdout.write(csv_text(found.table))
    terminal.show_messages([*setup.notes, *found.notes])

"""`leastwise regress`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from leastwise.cli import flags
from leastwise.cli.flags import Data, Json, flag
from leastwise.methods import METHODS

_MODEL = {
    "family": flag(
        str, "NAME", "gaussian, poisson, binomial, gamma or tweedie.  [default: gaussian]"
    ),
    "method": flag(str, "NAME", f"One of: {', '.join(METHODS)}.  [default: least-squares]"),
    "weights": flag(str, "TERM", 'A column of weights, or an expression such as "1/x^2".'),
    "offset": flags.SETTINGS["offset"],
    "cluster": flag(str, "COLS", "One column or two, whose groups share their errors."),
    "errors": flag(
        str, "KIND", "robust, classical, HC0 to HC3, cluster, CR1, serial or bootstrap."
    ),
    "lags": flag(int, "N", "How far serial errors reach.  [default: estimated]"),
    "level": flag(
        float, "SHARE", "The confidence of the coefficients' intervals.  [default: 0.95]"
    ),
    "quantile": flag(float, "SHARE", "The quantile of --method robust.  [default: 0.5]"),
    "threshold": flag(
        float, "X", "Where Huber's loss turns, in units of the noise.  [default: 1.345]"
    ),
}


@flags.with_flags(_MODEL, flags.SETTINGS, flags.READING, flags.CLUSTER)
def regress(
    data: Data,
    formula: Annotated[
        str, typer.Argument(metavar="FORMULA", help='Such as "y ~ x + z", in quotes.')
    ],
    test: Annotated[
        str | None, typer.Option(metavar="FILE", help="Rows to score the model on.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the model and a report here.")
    ] = None,
    json: Json = False,
    **keywords: Any,
) -> None:
    """Fit the model that a formula states, and show its coefficients.

    \b
    Examples:
      leastwise regress wages.csv "log(wage) ~ educ + poly(exper, 2) + female*married"
      leastwise regress panel.csv "y ~ x | firm + year" --cluster firm
      leastwise regress train.csv "y ~ poly(x, 5)" --method ridge --penalty 0.5 --test test.csv
    """
    from leastwise.regression import Regression
    from leastwise.report import terminal
    from leastwise.report.progress import progress_bar
    from leastwise.report.regression import FIGURES, equation, render_regression, title
    from leastwise.specified.running import run_regression
    from leastwise.text import number

    if out is not None:
        out = flags.results_folder(out, [data, *filter(None, [test])])
    with progress_bar() as progress:
        fitted, cautions = run_regression(formula, data, progress=progress, **keywords)
        result, scores = Regression(fitted, cautions), None
        if test is not None:
            reading = {
                name: own for name, own in keywords.items() if name in flags.READING | flags.CLUSTER
            }
            scores, remarks = result.model.score(test, 0.9, progress=progress, **reading)
            result.notes += [f"Test set: {note}" for note in remarks]
    if out is not None:
        from leastwise.io.writing import write_together
        from leastwise.model.format.file import FILE_NAME, model_bytes

        page = render_regression(fitted, result.notes, result.warnings, scores)
        write_together(
            {out / FILE_NAME: model_bytes(result.model), out / "report.html": page.encode()}
        )
    if json:
        found = {
            "formula": result.formula,
            "table": result.table.to_dicts(),
            "statistics": result.statistics,
        }
        flags.print_json(
            found | {"notes": result.notes + result.warnings} | ({"test": scores} if scores else {})
        )
    else:
        console = terminal.console()
        terminal.say(console, " ".join(equation(fitted)), style="bold")
        terminal.say(console, title(fitted))
        if len(result.table):
            console.print()
            terminal.show_frame(console, result.table)
        console.print()
        shown = (
            f"{label} {number(result.statistics[key])}"
            for key, label in FIGURES.items()
            if key in result.statistics
        )
        terminal.say(console, ", ".join(shown))
        if scores:
            console.print()
            terminal.show_scores(console, scores, "test")
    terminal.show_messages(result.notes, result.warnings)
    if out is not None:
        terminal.say(
            terminal.console(messages=True),
            f"{out / FILE_NAME} and {out / 'report.html'}",
            "Saved",
            "green",
        )

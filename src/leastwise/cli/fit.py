"""`leastwise fit`."""

from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from leastwise.cli import flags
from leastwise.cli.flags import Data, Json
from leastwise.errors import InputError
from leastwise.maps import MAPS
from leastwise.methods import BLEND, METHODS

_FOLDER = "leastwise-results"
_TEST = {
    "test": flags.flag(str, "FILE", "Rows to score the winner on. They never affect the choice."),
    "test_inputs": flags.flag(str, "ARRAY", "The array of test inputs."),
    "test_target": flags.flag(str, "ARRAY", "The array, or column, of test targets."),
    "test_target_file": flags.flag(str, "FILE", "A separate file that holds the test targets."),
}
_SEARCH = {
    "methods": flags.flag(list[str], "NAMES", f"Some of: {', '.join(METHODS)}, {BLEND}."),
    "features": flags.flag(list[str], "NAMES", f"Some of: {', '.join(MAPS)}."),
    "log_target": flags.flag(
        bool, None, "Always, or never, model the target's log.", "--log-target/--no-log-target"
    ),
    "family": flags.flag(
        str,
        "NAME",
        "gaussian, poisson, binomial, gamma or tweedie.  [default: as the target looks]",
    ),
    **flags.SETTINGS,
    "metric": flags.flag(str, "rmse|mae|deviance", "What the choice minimises.  [default: rmse]"),
    "prefer": flags.flag(
        str,
        "accurate|simple",
        "The least error, or the best model with an equation and no training rows, which is also "
        "quicker to find.  [default: accurate]",
    ),
    "folds": flags.flag(
        int, "N", "The number of folds.  [default: 5; 10 for up to 1,000 shuffled rows]"
    ),
    "validation": flags.flag(str, "KIND", "auto, shuffled or contiguous.  [default: auto]"),
    "seed": flags.flag(int, "N", "Seeds the folds and any sampling.  [default: 0]"),
    "level": flags.flag(
        float, "SHARE", "The intervals scored in the report and on a test set.  [default: 0.9]"
    ),
}


@flags.with_flags(
    flags.TARGET, _TEST, _SEARCH, flags.EXTREMES, flags.COLUMNS, flags.READING, flags.CLUSTER
)
def fit(
    data: Data,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help=f"Where to write.  [default: a new {_FOLDER} folder]"),
    ] = None,
    json: Json = False,
    **keywords: Any,
) -> None:
    """Compare the methods on a table, and save the best with a report.

    Writes DIR/model.json and DIR/report.html.

    \b
    Examples:
      leastwise fit houses.csv --target price
      leastwise fit sales.xlsx --target units --time week --ignore notes
      leastwise fit data.mat --inputs trainx --target trainy --test-inputs testx --test-target testy
    """
    from leastwise.comparison import Comparison
    from leastwise.io.writing import (
        check_writable,
        write_together,
    )
    from leastwise.model.format.file import FILE_NAME, model_bytes
    from leastwise.report import terminal
    from leastwise.report.page import render_page
    from leastwise.report.progress import progress_bar
    from leastwise.report.results import show_comparison
    from leastwise.selection.compare import run_comparison
    from leastwise.selection.options import Options

    options = Options.from_keywords(keywords)
    if out is None:
        check_writable(".")
    out = out and flags.results_folder(out, options.files(data))
    with progress_bar() as progress:
        outcome = run_comparison(data, options, progress)
        progress("Drawing the report", 0, 1)
        page, model = render_page(outcome), model_bytes(outcome.best)
    folder = out or _new_folder()
    try:
        write_together({folder / FILE_NAME: model, folder / "report.html": page.encode()})
    finally:
        if out is None and not any(folder.iterdir()):
            folder.rmdir()
    result = Comparison(outcome)
    if json:
        flags.print_json(result.as_dict())
    else:
        show_comparison(terminal.console(), outcome)
    terminal.show_messages(result.notes, result.warnings)
    saved = f"{folder / FILE_NAME} and {folder / 'report.html'}"
    terminal.say(terminal.console(messages=True), saved, "Saved", "green")


def _new_folder() -> Path:
    """Making the folder claims it, so that two runs at once cannot share one."""
    for number in count(1):
        folder = Path(_FOLDER if number == 1 else f"{_FOLDER}-{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"Cannot create {folder}: {error.strerror}. Pass --out.") from error
        break
    return folder

"""`leastwise predict`."""

from typing import Annotated, Any

import typer

from leastwise.cli.flags import CLUSTER, INPUTS, READING, Data, Level, ModelPath, with_flags


@with_flags(INPUTS, READING, CLUSTER)
def predict(
    model: ModelPath,
    data: Data,
    level: Level = 0.9,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Write here, not to standard output. A name that ends in /, or any name with "
            "--scheduler, is a new folder with a file for each partition.",
        ),
    ] = None,
    **reading: Any,
) -> None:
    """Predict each row, with an interval and flags, as CSV.

    Columns are matched by name. The output has the identifiers, then prediction, lower, upper and
    flags, in the order of the input's rows.

    \b
    Example:
      leastwise predict leastwise-results/model.json new.csv --out predictions.csv
    """
    from leastwise.io.writing import refuse_to_overwrite
    from leastwise.model.format.file import model_path
    from leastwise.model.model import load
    from leastwise.report.progress import progress_bar
    from leastwise.report.terminal import show_messages

    if out is not None:
        refuse_to_overwrite(out, [model_path(model)])
    fitted = load(model)
    with progress_bar() as progress:
        notes = fitted.write_predictions(data, out, level, progress=progress, **reading)
    show_messages(notes)

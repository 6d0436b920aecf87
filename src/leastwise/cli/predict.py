"""`leastwise predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from leastwise.cli.flags import INPUTS, READING, Data, Level, ModelPath, with_flags


@with_flags(INPUTS, READING)
def predict(
    model: ModelPath,
    data: Data,
    level: Level = 0.9,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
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
    from leastwise.report.terminal import show_messages
    from leastwise.tables.writing import csv_text, refuse_to_overwrite, write_csv
    from leastwise.workflow.model import load
    from leastwise.workflow.storage import model_path

    if out is not None:
        refuse_to_overwrite(out, [model_path(model), data])
    fitted = load(model)
    table = fitted.read(data, **reading)
    predictions = fitted.predict_table(table, level)
    if out is None:
        sys.stdout.write(csv_text(predictions))
    else:
        write_csv(predictions, out)
    flagged = int((predictions["flags"] != "").sum())
    doubt = f"{flagged:,} of {len(predictions):,} rows have flags, and deserve less trust."
    show_messages([*table.notes, *[doubt] * bool(flagged)])

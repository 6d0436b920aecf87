"""`leastwise evaluate`."""

from typing import Any

from leastwise.cli import flags
from leastwise.cli.flags import Data, Json, Level, ModelPath


@flags.with_flags(flags.TARGET, flags.READING, flags.CLUSTER)
def evaluate(
    model: ModelPath, data: Data, level: Level = 0.9, json: Json = False, **reading: Any
) -> None:
    """Score a saved model on rows whose target is known.

    \b
    Example:
      leastwise evaluate leastwise-results/model.json later.csv
    """
    from leastwise.model.model import load
    from leastwise.report import terminal
    from leastwise.report.progress import progress_bar

    fitted = load(model)
    with progress_bar() as progress:
        scores, notes = fitted.score(data, level, progress=progress, **reading)
    if json:
        flags.print_json(scores)
    else:
        terminal.show_scores(terminal.console(), scores, "measure")
    terminal.show_messages(notes)

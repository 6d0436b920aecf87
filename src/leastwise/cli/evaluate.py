"""`leastwise evaluate`."""

from typing import Any

from leastwise.cli.flags import (
    CLUSTER,
    READING,
    TARGET,
    Data,
    Json,
    Level,
    ModelPath,
    print_json,
    with_flags,
)


@with_flags(TARGET, READING, CLUSTER)
def evaluate(
    model: ModelPath, data: Data, level: Level = 0.9, json: Json = False, **reading: Any
) -> None:
    """Score a saved model on rows whose target is known.

    \b
    Example:
      leastwise evaluate leastwise-results/model.json later.csv
    """
    from leastwise.report import terminal
    from leastwise.workflow.model import load

    fitted = load(model)
    with terminal.progress_bar() as progress:
        scores, notes = fitted.score(data, level, progress=progress, **reading)
    if json:
        print_json(scores)
    else:
        terminal.show_scores(terminal.console(), scores, "measure")
    terminal.show_messages(notes)

"""`leastwise describe`."""

from typing import Any

from leastwise.cli import flags
from leastwise.cli.flags import Data, Json


@flags.with_flags(flags.TARGET, flags.COLUMNS, flags.READING, flags.CLUSTER)
def describe(data: Data, json: Json = False, **keywords: Any) -> None:
    """Show how a table is read, and what each column holds.

    With --target, it adds each input's rank correlation with the target, and warns of leaks.

    \b
    Example:
      leastwise describe houses.csv --target price
    """
    from leastwise.diagnostics.description import describe_table
    from leastwise.report import terminal
    from leastwise.report.progress import progress_bar
    from leastwise.selection.options import Options

    with progress_bar() as progress:
        found = describe_table(data, Options.from_keywords(keywords), progress)
    if json:
        columns = found.columns.to_dicts()
        said = {"warnings": list(map(str, found.warnings)), "notes": list(map(str, found.notes))}
        flags.print_json({"rows": found.rows, "columns": columns, **said})
    else:
        out = terminal.console()
        terminal.say(
            out, f"{found.rows:,} rows, {len(found.columns):,} columns", found.source, "bold"
        )
        out.print()
        terminal.show_frame(
            out, found.columns.select("column", "role", "missing", "distinct", "reason")
        )
        out.print()
        terminal.show_frame(out, found.statistics)
    terminal.show_messages(found.notes, found.warnings)

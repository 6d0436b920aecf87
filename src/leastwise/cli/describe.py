"""`leastwise describe`."""

from typing import Any

from leastwise.cli.flags import (
    CLUSTER,
    COLUMNS,
    READING,
    TARGET,
    Data,
    Json,
    print_json,
    with_flags,
)


@with_flags(TARGET, COLUMNS, READING, CLUSTER)
def describe(data: Data, json: Json = False, **keywords: Any) -> None:
    """Show how a table is read, and what each column holds.

    With --target, it adds each input's rank correlation with the target, and warns of leaks.

    \b
    Example:
      leastwise describe houses.csv --target price
    """
    from leastwise.report import terminal
    from leastwise.workflow.description import describe_table
    from leastwise.workflow.options import Options

    with terminal.progress_bar() as progress:
        found = describe_table(data, Options.from_keywords(keywords), progress)
    if json:
        columns = found.columns.to_dicts()
        print_json(
            {
                "rows": found.rows,
                "columns": columns,
                "warnings": found.warnings,
                "notes": found.notes,
            }
        )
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

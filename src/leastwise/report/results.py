"""A comparison as terminal text."""

from io import StringIO
from itertools import groupby

import polars as pl
from rich.console import Console
from rich.table import Table
from rich.text import Text

from leastwise.diagnostics.coefficients import coefficients
from leastwise.diagnostics.equation import equation_of, readable_winner
from leastwise.report.terminal import say, show_messages, show_scores, text_table
from leastwise.selection import findings
from leastwise.selection.outcome import Outcome
from leastwise.selection.ranking import metric_name
from leastwise.text import number, printable

_SHOWN_TERMS = 8


def show_comparison(out: Console, outcome: Outcome) -> None:
    _show_columns(out, outcome)
    validation = outcome.validation
    scored = f"{validation['candidates']:,} candidates, scored on {len(outcome.sample):,} rows"
    say(out, f"{scored} in {validation['description']}.", "Validation", "bold")
    out.print()
    _show_ranking(out, outcome)
    out.print()
    _show_coefficients(out, outcome)
    if outcome.test:
        show_scores(out, outcome.test, "test set")
        out.print()
    say(out, " ".join(map(str, findings.verdict(outcome))), style="bold")


def comparison_text(outcome: Outcome) -> str:
    out = Console(file=(text := StringIO()), width=110, force_jupyter=False, color_system=None)
    show_comparison(out, outcome)
    show_messages(findings.notes(outcome), findings.warnings(outcome), out)
    return text.getvalue().rstrip()


def _show_columns(out: Console, outcome: Outcome) -> None:
    """Columns with the same role and reason share an entry."""
    order = [
        "target",
        "number",
        "category",
        "date",
        "offset",
        "weight",
        "group",
        "identifier",
        "ignored",
    ]
    columns = sorted(outcome.best.plan.columns, key=lambda column: order.index(column.role))
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for role, members in groupby(columns, lambda column: column.role):
        names: dict[str, list[str]] = {}
        for column in members:
            names.setdefault(printable(str(column.reason)), []).append(printable(column.name))
        entries = (
            Text.assemble(", ".join(same), (f" ({why})", "dim")) for why, same in names.items()
        )
        grid.add_row(role, Text("; ").join(entries))
    out.print(grid)
    out.print()


def _show_coefficients(out: Console, outcome: Outcome) -> None:
    if (table := coefficients(outcome)) is None:
        if (winner := readable_winner(outcome)) and outcome.beats_the_mean:
            first, *terms = equation_of(winner, str(outcome.sample.plan.target)).lines(_SHOWN_TERMS)
            say(out, first, "Best equation", "bold")
            for term in terms:
                say(out, f"    {term}")
            out.print()
        return
    table, rows = pl.concat([table[:1], table[1:].filter(pl.col("estimate").ne_missing(0))]), []
    for row in table[: 1 + _SHOWN_TERMS].iter_rows(named=True):
        ends = (
            f"{number(row['lower'])} to {number(row['upper'])}"
            if row.get("lower") is not None
            else ""
        )
        rows.append([row["term"], number(row["estimate"]), ends])
    header = ["term", "coefficient", "95% interval" * ("lower" in table.columns)]
    out.print(text_table(header, rows, [0]))
    more = [f"The report lists {len(table) - len(rows):,} more."] * (len(rows) < len(table))
    if remarks := [*more, *map(str, outcome.winner.remarks())]:
        say(out, " ".join(remarks), style="dim")
    out.print()


def _show_ranking(out: Console, outcome: Outcome) -> None:
    metric, rows = outcome.options.metric, []
    other = "mae" if metric == "rmse" else "rmse"
    for row in outcome.ranking.iter_rows(named=True):
        features = "" if row["features"] in ("none", "mixed") else row["features"]
        scores = number(row[metric]), number(row["std_error"], 2), number(row[other])
        r2 = "–" if row["r2"] is None else f"{row['r2']:.3f}"
        tag = "chosen" if row["chosen"] else "tied" if row["tied"] else ""
        rows.append(
            [
                row["method"] + f" ({row['family']})" * bool(row["family"]),
                features + ", log target" * row["log_target"],
                *scores,
                r2,
                tag,
            ]
        )
    header = ["method", "features", metric_name(metric), "±", other.upper(), "R²", ""]
    table = text_table(header, rows, [0, 1, 6])
    table.rows[0].style = "bold green"
    out.print(table)

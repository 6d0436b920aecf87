"""Flags that several commands share. They reach a command as keywords, and only if given."""

import csv
import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="Delimited text, Parquet, Excel, NumPy or MATLAB; a folder or a quoted glob of such "
        "files; - for standard input.",
    ),
]
ModelPath = Annotated[
    str, typer.Argument(metavar="MODEL", help="The model.json that fit wrote, or its folder.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of tables.")]
Level = Annotated[
    float, typer.Option(metavar="SHARE", help="The share that intervals should cover.")
]


def flag(kind: Any, metavar: str | None, text: str, *names: str) -> Any:
    return Annotated[
        kind | None, typer.Option(*names, metavar=metavar, help=text, show_default=False)
    ]


def _names(text: str) -> Any:
    return flag(list[str], "COLS", text)


INPUTS = {"inputs": flag(str, "ARRAY", "The array of inputs in a MATLAB or .npz file.")}
TARGET = {
    "target": flag(str, "COL", "The column, or array, to predict."),
    "target_file": flag(str, "FILE", "A separate file that holds the target."),
    **INPUTS,
}
SETTINGS = {
    "power": flag(float, "X", "The power of --family tweedie, from 1 to 2.  [default: 1.5]"),
    "offset": flag(str, "TERM", 'A known part of the prediction, such as "log(exposure)".'),
    "penalty": flag(float, "X", "Fix the penalty of each method that has one."),
    "l1_ratio": flag(
        float, "SHARE", "Fix the LASSO's share in the penalty of elastic-net and glm."
    ),
    "bandwidth": flag(float, "X", "Fix the local bandwidth, in standard deviations."),
    "prior_variance": flag(float, "X", "Fix the Bayesian prior variance."),
    "noise_variance": flag(float, "X", "Fix the Bayesian noise variance."),
}
EXTREMES = {
    "keep_extremes": flag(
        bool, None, "Fit wild values, and codes such as -999, as they are.", "--keep-extremes"
    ),
}
COLUMNS = {
    "time": flag(str, "COL", "Validate forward along this column of dates or numbers."),
    "group": flag(str, "COL", "Keep rows with the same value here in the same fold."),
    "weights": flag(str, "COL", "Weight the rows by this column."),
    "ignore": _names("Leave these columns out. Separate names by commas, or repeat the flag."),
    "identifiers": _names("Copy these to the predictions, and do not learn from them."),
    "numeric": _names("Read these as numbers."),
    "categorical": _names("Read these as categories."),
    "dates": _names("Read these as dates."),
}
READING = {
    "separator": flag(str, "CHAR", "What separates cells: a character, tab or space."),
    "decimal": flag(str, "MARK", "The decimal mark: . or ,"),
    "encoding": flag(str, "NAME", "The text encoding, such as cp1250."),
    "header": flag(bool, None, "Whether the first row names the columns.", "--header/--no-header"),
    "day_first": flag(
        bool, None, "How to read dates like 01/02/2024.", "--day-first/--month-first"
    ),
    "sheet": flag(str, "NAME", "The sheet of a workbook, by name or number."),
    "missing": flag(list[str], "TEXT", "Another spelling of a missing value, such as -999."),
    "skip": flag(int, "N", "Lines to skip above the table."),
    "totals": flag(str, "drop|keep", "What to do with a last row that looks like totals."),
    "samples": flag(str, "rows|columns", "Where a bare matrix holds its samples."),
}
CLUSTER = {
    "scheduler": flag(
        str, "ADDRESS", "Read the data on this Dask cluster, such as tcp://host:8786."
    )
}


def with_flags(*groups: Mapping[str, Any]) -> Callable[[Command], Command]:
    """Put these flags in place of a command's `**keywords`."""
    flags = {name: kind for group in groups for name, kind in group.items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            for name in COLUMNS.keys() & given.keys():
                if isinstance(given[name], list):  # Quotes protect a comma inside a name.
                    given[name] = [cell.strip() for row in csv.reader(given[name]) for cell in row]
            unset = {name for name in flags if given.get(name) in (None, [])}
            command(**{name: value for name, value in given.items() if name not in unset})

        *own, _ = inspect.signature(command).parameters.values()
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [
            inspect.Parameter(n, keyword, default=None, annotation=kind)
            for n, kind in flags.items()
        ]
        run.__dict__["__signature__"] = inspect.Signature([*own, *added])
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
        return run

    return decorate


def results_folder(out: Path, sources: list[str]) -> Path:
    """The folder, once it is known that a model and a report there would destroy nothing."""
    from leastwise.io.paths import local_path
    from leastwise.io.writing import check_writable, refuse_foreign, refuse_to_overwrite
    from leastwise.model.format.file import FILE_NAME, FORMAT
    from leastwise.report.page import MARK

    check_writable(out := local_path(out))
    for name, mark, what in (FILE_NAME, FORMAT, "model"), ("report.html", MARK, "report"):
        refuse_to_overwrite(out / name, sources)
        refuse_foreign(out / name, mark, what)
    return out


def print_json(value: object) -> None:
    import msgspec

    print(msgspec.json.format(msgspec.json.encode(value, enc_hook=float)).decode())

"""The `leastwise` command."""

import io
import os
import signal
import sys
from typing import Annotated

import typer

from leastwise.cli.describe import describe
from leastwise.cli.evaluate import evaluate
from leastwise.cli.experiment import experiment
from leastwise.cli.fit import fit
from leastwise.cli.predict import predict
from leastwise.cli.regress import regress
from leastwise.errors import InputError
from leastwise.text import printable
from leastwise.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in fit, regress, predict, evaluate, describe, experiment:
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"leastwise {__version__}")
        raise typer.Exit


@app.callback()
def _leastwise(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Tune and honestly compare regression methods on a table, then predict with intervals.

    \b
    Start with:
      leastwise fit houses.csv --target price
    """


def _stop(number: int, frame: object) -> None:
    """Unwind, so that drafts are removed, and exit as a shell expects after this signal."""
    sys.exit(128 + number)


def main() -> None:
    # A notebook exports its own backend to the commands that it runs, which only write files.
    os.environ["MPLBACKEND"] = "agg"
    for name in "SIGTERM", "SIGHUP":
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), _stop)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        try:
            app(windows_expand_args=False)
        finally:
            sys.stdout.flush()
    except InputError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:  # such as a full disk behind standard output
        if not isinstance(error, BrokenPipeError):
            print(f"Error: {printable(str(error))}.", file=sys.stderr)
        sys.stdout = io.StringIO()  # Python would try the rest again as it exits.
        sys.exit(1)
    except MemoryError:
        print("Error: out of memory. Use fewer columns, or narrow --features.", file=sys.stderr)
        sys.exit(1)

"""Reproduce the studies, each as a Markdown page with its figures."""

import argparse
import sys
import warnings
from pathlib import Path

import leastwise as lw
from studies import crowd, housing, polynomial, shrinkage

STUDIES = {"polynomial": polynomial, "crowd": crowd, "shrinkage": shrinkage, "housing": housing}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m studies", description=__doc__)
    parser.add_argument("name", nargs="?", choices=STUDIES, help="one study (default: all four)")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of course data")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        default=Path("leastwise-results/studies"),
        help="where the pages go (default: %(default)s)",
    )
    parser.add_argument("--seed", type=int, default=0, help="for every random draw (default: 0)")
    options = parser.parse_args(arguments)
    if options.data is not None and not options.data.is_dir():
        parser.error(f"--data {options.data} is not a folder")
    if not 0 <= options.seed < 2**32:
        parser.error(f"--seed must be from 0 to {2**32 - 1}")

    status = 0
    for name in [options.name] if options.name else STUDIES:
        try:
            with warnings.catch_warnings():
                # The studies fit too few rows and too narrow kernels on purpose.
                for expected in (lw.RankWarning, lw.BoundaryWarning, lw.FallbackWarning):
                    warnings.simplefilter("ignore", expected)
                page = STUDIES[name].study(options.data, options.seed)
            print(page.save(options.out, name))
        except (lw.InputError, OSError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            if options.name or options.data or isinstance(error, OSError):
                status = 2
    return status


if __name__ == "__main__":
    sys.exit(main())

"""The promise, the error and the coverage of `compare` on untidy tables, at its defaults.

    uv run python -m benchmarks.untidy [--seeds N] [WORD ...]

Words choose the situations whose names hold them. Errors are geometric means over the seeds.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import reduce
from multiprocessing import get_context

import numpy as np

import leastwise as lw
from benchmarks.situations import CLEAN, DRIFTING, LARGE, UNTIDY, heavy_tailed
from leastwise.columns.roles import ColumnOverrides
from leastwise.columns.training_table import read_training
from leastwise.io.passes import open_training, silent
from leastwise.io.runners import Runner
from leastwise.io.table import ReadOptions

SITUATIONS = CLEAN | UNTIDY | DRIFTING | LARGE
_LARGE_SEEDS, _TAIL_SEEDS = 3, 500


def measure(name: str, seed: int, **options) -> dict[str, float]:
    draw = SITUATIONS[name](np.random.default_rng([seed, *name.encode()]))
    result = lw.compare(draw.table, "y", test=draw.fresh, **options)
    promise = reduce(lambda found, key: (found or {}).get(key), draw.promise, result.validation)
    unusual = result.validation["scheme"] != "shuffled" or result.warnings
    return {
        "promise": (promise or result.best.promised_rmse) if draw.promise else np.nan,
        "error": result.test["rmse"],
        "informed": lw.metrics.rmse(draw.fresh["y"], draw.informed),
        "coverage": result.test["coverage"],
        "alarm": bool(unusual or result.best.predictor.effects.parts),
    }


def summarise(runs: list[dict[str, float]]) -> dict[str, float]:
    columns = {key: np.array([run[key] for run in runs], float) for key in runs[0]}
    shares = {key: columns.pop(key).mean() for key in ("coverage", "alarm")}
    return shares | {key: np.exp(np.log(values).mean()) for key, values in columns.items()}


def misses(name: str, found: dict[str, float]) -> list[str]:
    """The figures that are outside their bounds. A drift, or a far corner, has no promise."""
    low, high = (0.8, 0.97) if name in DRIFTING else (0.85, 0.95)
    bad = {
        "promise": name not in DRIFTING and abs(found["promise"] / found["error"] - 1) > 0.2,
        "error": found["error"] > 1.1 * found["informed"],
        "coverage": not low <= found["coverage"] <= high,
    }
    return [key for key, missed in bad.items() if missed]


def loses_rows(table, target: str = "y") -> bool:
    """Whether reading a table for a comparison sets any of its values aside."""
    opened = open_training(table, Runner(), silent, target=target, options=ReadOptions())
    read = read_training(opened, ColumnOverrides(), 0)
    return len(read.aside) > 0 or any(column.codes for column in read.sample.plan.columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--seeds", type=int, default=20)
    given = parser.parse_args()
    print("| Situation | Promise | Error | Informed | Covered | Outside bounds |\n|" + " --- |" * 6)
    alarms = []
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for name in (name for name in SITUATIONS if any(word in name for word in given.words)):
            seeds = range(min(given.seeds, _LARGE_SEEDS) if name in LARGE else given.seeds)
            runs = list(pool.map(measure, [name] * len(seeds), seeds))
            found = summarise(runs)
            alarms += [run["alarm"] for run in runs if name in CLEAN]
            errors = " | ".join(f"{found[key]:,.4g}" for key in ("promise", "error", "informed"))
            cells = f"{errors.replace('nan', '–')} | {found['coverage']:.1%}"
            print(f"| {name} | {cells} | {', '.join(misses(name, found))} |", flush=True)
    if alarms:
        print(f"\nClean tables raised {sum(alarms)} false alarms in {len(alarms)} runs.")
    for kind in ("log-normal", "Pareto", "mostly zero"):
        if any(word in f"{kind} tails" for word in given.words):
            tables = (heavy_tailed(np.random.default_rng(s), kind) for s in range(_TAIL_SEEDS))
            lost = sum(map(loses_rows, tables))
            print(f"A {kind} target lost a value in {lost} of {_TAIL_SEEDS} tables.")


if __name__ == "__main__":
    main()

"""Rows per second and peak memory on large files, beside Polars reading them and scikit-learn.

leastwise tunes ridge and LASSO on linear features, and fits the winner on every row. Each figure
comes from a process of its own, and leaves out its imports and the start of any cluster.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

COLUMNS = 50
FILE_ROWS = 2_000_000
CHUNK_ROWS = 250_000
OPTIONS = {"methods": "ridge,lasso", "features": "linear"}
# scikit-learn holds the frame, the array, a scaled copy and each fold's copy.
COPIES_IN_SCIKIT_LEARN = 5
CONTENDERS = {
    "polars": "Polars, only reading",
    "local": "leastwise, no cluster",
    "1": "leastwise, 1 worker",
    "2": "leastwise, 2 workers",
    "sklearn": "scikit-learn, all in memory",
}


def table(rows, seed):
    import numpy as np
    import polars as pl

    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, COLUMNS - 1))
    X[:, 1:] += 0.5 * X[:, :-1]
    y = X[:, ::3] @ np.linspace(1, -1, X[:, ::3].shape[1]) + random.normal(size=rows)
    names = [f"x{j}" for j in range(COLUMNS - 1)]
    return pl.DataFrame(X, names, orient="row").with_columns(y=y).select(pl.all().round(6))


def write_files(folder, kind, rows):
    import polars as pl

    for start in range(0, rows, FILE_ROWS):
        starts = range(start, min(start + FILE_ROWS, rows), CHUNK_ROWS)
        frame = pl.concat(table(min(CHUNK_ROWS, rows - first), first) for first in starts)
        getattr(frame, f"write_{kind}")(folder / f"part-{start // FILE_ROWS}.{kind}")


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024)


def warm_up():
    """Import the solvers and load their compiled loops."""
    import leastwise as lw

    lw.compare(table(300, 0), "y", **OPTIONS)


def measure(contender, folder, kind):
    import polars as pl

    files, read, client = sorted(folder.iterdir()), getattr(pl, f"read_{kind}"), None
    with ExitStack() as stack:
        if contender.isdigit():
            from distributed import Client, LocalCluster

            cluster = LocalCluster(
                n_workers=int(contender),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                env={"POLARS_MAX_THREADS": "1"},
            )
            client = stack.enter_context(Client(stack.enter_context(cluster)))
            client.run(warm_up)
        if contender == "sklearn":
            from sklearn.linear_model import LassoCV, RidgeCV
            from sklearn.preprocessing import scale
        elif contender != "polars":
            import leastwise as lw

            warm_up()
        start = time.perf_counter()
        if contender == "polars":
            for file in files:
                read(file)
        elif contender == "sklearn":
            frame = read(files) if kind == "parquet" else pl.concat(map(read, files))
            X, y = scale(frame.drop("y").to_numpy()), frame["y"].to_numpy()
            RidgeCV([len(y) * 10.0**power for power in range(-7, 3)]).fit(X, y)
            LassoCV(cv=5).fit(X, y)
        else:
            lw.compare(folder, "y", scheduler=client, **OPTIONS)
        seconds = time.perf_counter() - start
        worker = max(client.run(peak_bytes).values()) if client else None
    return {"seconds": seconds, "memory": peak_bytes(), "worker": worker}


def in_own_process(*arguments):
    command = [sys.executable, "-m", "benchmarks.streaming", "--step", *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def report(kind, rows, scratch):
    with TemporaryDirectory(dir=scratch) as folder:
        in_own_process("write", folder, kind, rows)
        size = sum(file.stat().st_size for file in Path(folder).iterdir())
        os.sync()
        fits = COPIES_IN_SCIKIT_LEARN * 8 * COLUMNS * rows < psutil.virtual_memory().available
        in_own_process("polars", folder, kind, rows)  # Every contender finds the same cache.
        for contender, name in CONTENDERS.items():
            cells = [f"{kind}, {size / 1e9:.1f} GB", f"{rows:,}", name]
            if contender == "sklearn" and not fits:
                print("|", " | ".join([*cells, "does not fit", *["–"] * 4]), "|", flush=True)
                continue
            found = in_own_process(contender, folder, kind, rows)
            if contender == "polars":
                reading = found["seconds"]
            cells += [
                f"{found['seconds']:.1f}",
                f"{rows / found['seconds']:,.0f}",
                f"{found['seconds'] / reading:.1f}×",
                f"{found['memory'] / 1e6:,.0f}",
                "–" if found["worker"] is None else f"{found['worker'] / 1e6:,.0f}",
            ]
            print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000_000, 20_000_000])
    parser.add_argument(
        "--formats", nargs="+", choices=["csv", "parquet"], default=["csv", "parquet"]
    )
    parser.add_argument("--scratch", help="where to write the files: 10 GB for 20 million rows")
    parser.add_argument("--step", nargs=4, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.step:
        step, folder, kind, rows = given.step
        if step == "write":
            print(json.dumps(write_files(Path(folder), kind, int(rows))))
        else:
            print(json.dumps(measure(step, Path(folder), kind)))
        return
    print(f"{COLUMNS} columns, {os.cpu_count()} cores, one thread for each worker.\n")
    header = ["Files", "Rows", "Contender", "Seconds", "Rows per second", "Time against reading"]
    header += ["Peak MB", "Peak MB of a worker"]
    print("|", " | ".join(header), "|\n|", " | ".join(["---"] * len(header)), "|")
    for kind in given.formats:
        for rows in given.rows:
            report(kind, rows, given.scratch)


if __name__ == "__main__":
    main()

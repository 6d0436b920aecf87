"""Run leastwise and its peers on the same data, and print a Markdown table."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse

from benchmarks.accuracy import shortfalls
from benchmarks.cases import SUITES, Case, make_data

HERE = Path(__file__).parent
# These pin OpenBLAS to older, slower kernels.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_OTHERS = ("glum", "rustystats", "skglm")


@dataclass(frozen=True)
class Row:
    case: Case
    results: dict[str, dict]
    shortfalls: dict[str, float]

    @property
    def rival(self) -> str | None:
        peers = self.results.keys() - {"leastwise"}
        return min(peers, key=lambda name: self.results[name]["seconds"], default=None)

    @property
    def ratio(self) -> float:
        return self.results[self.rival]["seconds"] / self.results["leastwise"]["seconds"]

    def cells(self) -> list[str]:
        def both(show) -> str:
            return " / ".join(show(name) for name in ("leastwise", self.rival) if name)

        def megabytes(name: str) -> str:
            memory = self.results[name]["memory"]
            return "?" if memory is None else f"{memory / 1e6:,.0f}"

        def timed(name: str) -> str:
            found = self.results.get(name)
            return f"{name} {duration(found['seconds']) if found else 'absent'}"

        short = self.rival and self.ratio < self.case.floor
        return [
            self.case.name,
            duration(self.results["leastwise"]["seconds"]),
            timed(self.rival) if self.rival else "–",
            f"**{self.ratio:.1f}×**{' (short)' * short}" if self.rival else "–",
            f"{self.case.floor:g}×",
            both(megabytes),
            both(lambda name: f"{self.shortfalls[name]:.0e}".replace("0e+00", "0")),
            ", ".join(timed(name) for name in self.case.peers if name != self.rival),
        ]


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def run_case(case: Case, programs: dict[str, str]) -> Row:
    data, results = make_data(case), {}
    keywords = {key: value for key, value in case.options.items() if key != "depth"}
    keywords |= {"degree": 2} if case.form == "cross terms" else {}
    spec = {name: getattr(case, name) for name in ("task", "rows", "columns", "form")}
    environment = {name: value for name, value in os.environ.items() if name not in _UNSET}
    with TemporaryDirectory() as folder:
        Path(folder, "spec.json").write_text(json.dumps(spec | {"keywords": keywords}))
        for name, values in data.items():
            if sparse.issparse(values):  # Its values, their rows, and where each column starts.
                np.r_[values.data, values.indices, values.indptr].tofile(Path(folder, "X.csc"))
            else:
                values.tofile(Path(folder, f"{name}.bin"))
        for name in ("leastwise", *case.peers):
            if name.startswith(("glmnet", "quantreg", "MASS")):
                shape = str(case.columns), str(keywords.get("quantile", 0.5)), case.task
                command = [programs["rscript"], HERE / "contenders.R", name, folder, *shape]
            else:
                command = [
                    programs.get(name)
                    or (name in _OTHERS and programs["others"])
                    or sys.executable,
                    HERE / "contenders.py",
                    name,
                    folder,
                ]
            if shutil.which(command[0]):
                output = subprocess.check_output(command, env=environment, text=True)
                if found := json.loads(output.splitlines()[-1]):
                    results[name] = found
    return Row(case, results, shortfalls(case, data, results))


def draw(rows: list[Row], path: str) -> None:
    from leastwise.plots import style

    rows = [row for row in reversed(rows) if row.rival]
    figure, (axes,) = style.new_figure(size=(8.4, 1.1 + 0.3 * len(rows)))
    ratios, places = [row.ratio for row in rows], range(len(rows))
    axes.barh(places, [ratio - 1 for ratio in ratios], 0.62, left=1, color=style.BLUE)
    for place, row in enumerate(rows):
        text = f" {row.ratio:.1f}× {row.rival}"
        axes.text(
            max(row.ratio, 1), place, text, va="center", size=style.SMALL_SIZE, color=style.INK
        )
    axes.set_yticks(places, [row.case.name for row in rows])
    style.log_scale(axes, "x")
    axes.set_xlim(min(1, *ratios), 6 * max(ratios))
    axes.grid(False, axis="y")
    style.label(axes, "Times faster than the fastest peer")
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    parser.add_argument("--adelie", help="the Python of an environment that has adelie")
    parser.add_argument("--intelex", help="the Python of one that has scikit-learn-intelex")
    parser.add_argument("--others", help=f"the Python of one that has {', '.join(_OTHERS)}")
    parser.add_argument("--rscript", default="Rscript", help="an R with glmnet, quantreg and MASS")
    parser.add_argument("--chart", help="draw the first suite in this image file")
    given = parser.parse_args()
    if unknown := set(given.suites) - SUITES.keys():
        parser.error(f"no suite is called {unknown.pop()}")
    header = [
        "Work",
        "leastwise",
        "Fastest peer",
        "Speed-up",
        "Floor",
        "Extra MB, ours / its",
        "Shortfall, ours / its",
        "Other peers",
    ]
    for number, suite in enumerate(given.suites or SUITES):
        print(f"\n{suite}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
        rows = []
        for case in (case for case in SUITES[suite] if given.only in case.name):
            rows.append(run_case(case, vars(given)))
            print(f"| {' | '.join(rows[-1].cells())} |", flush=True)
        if given.chart and not number:
            draw(rows, given.chart)


if __name__ == "__main__":
    main()

"""`regress` with its standard errors, beside fixest, pyfixest and statsmodels."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ABSORBED = "x0 + x1 + x2 | worker + firm"
CASES = {
    "500,000 rows, 7 terms and 30 levels": (
        "y ~ x0 + x1 + x2 + x3 + x4 + x5 + x6 + C(region)",
        "gaussian",
        "",
    ),
    "1,000,000 rows, two effects, well mixed": (f"y ~ {ABSORBED}", "gaussian", "worker"),
    "The same, 5% moving to nearby firms": (f"y ~ {ABSORBED}", "gaussian", "worker"),
    "Poisson, two effects, well mixed": (f"count ~ {ABSORBED}", "poisson", "worker"),
}
SCRIPT = (
    "import sys, pandas, statsmodels.formula.api as smf;"
    "print(smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit(cov_type='HC3').summary())"
)


def draw(name: str, rows: int | None = None) -> pd.DataFrame:
    random, plain = np.random.default_rng(0), "|" not in CASES[name][0]
    rows = rows or (500_000 if plain else 1_000_000)
    X, noise = random.normal(size=(7 if plain else 3, rows)), random.normal(size=rows)
    columns = {f"x{j}": x for j, x in enumerate(X)}
    if plain:
        region = random.integers(30, size=rows)
        return pd.DataFrame(columns | {"region": region, "y": X.sum(axis=0) + region + noise})
    worker, firm = random.integers(100_000, size=rows), random.integers(5000, size=rows)
    if "nearby" in name:
        firm = (worker // 20 + random.integers(-3, 4, rows) * (random.random(rows) < 0.05)) % 5000
    effects = random.normal(size=100_000)[worker] + random.normal(size=5000)[firm]
    X[0] += effects
    targets = {
        "y": X.sum(axis=0) + effects + noise,
        "count": random.poisson(np.exp(X.sum(axis=0) / 5)),
    }
    return pd.DataFrame(columns | targets | {"worker": worker, "firm": firm})


def estimate(contender: str, name: str, table: pd.DataFrame) -> float:
    formula, family, cluster = CASES[name]
    if contender == "leastwise":
        import leastwise as lw

        found = lw.regress(formula, table, family, cluster=cluster or None).table
        return found.filter(term="x0")["estimate"][0]
    if contender == "statsmodels":
        import statsmodels.formula.api as smf

        return smf.ols(formula, table).fit(cov_type="HC1").params["x0"]
    import pyfixest

    fit = pyfixest.fepois if family == "poisson" else pyfixest.feols
    return fit(formula, table, vcov={"CRV1": cluster} if cluster else "hetero").coef()["x0"]


def best_time(contender: str, name: str) -> None:
    table, times = draw(name), list[float]()
    while len(times) < 2 or (len(times) < 6 and sum(times[1:]) < 3):
        start, found = time.perf_counter(), estimate(contender, name, table)
        times.append(time.perf_counter() - start)
    print(min(times), found)


def output(*words: object) -> str | None:
    try:
        return subprocess.check_output(
            list(map(str, words)), text=True, stderr=subprocess.DEVNULL, timeout=30
        )
    except (subprocess.SubprocessError, OSError):
        return None


def row(name: str, times: dict[str, float], gap: str, failed: list[str]) -> str:
    ours, (peer, *others) = times.pop("leastwise"), sorted(times, key=times.__getitem__)
    rest = ", ".join(
        [
            *(f"{own} {times[own]:.2f} s" for own in others),
            *(f"{own} gave no answer" for own in failed),
        ]
    )
    return (
        f"| {name} | {ours:.3f} s | {peer} {times[peer]:.2f} s | **{times[peer] / ours:.1f}×** | "
        f"{gap} | {rest} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--others", default=sys.executable, help="a Python that has pyfixest")
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.one:
        return best_time(*given.one)
    print(
        "| Work | leastwise | Fastest peer | Speed-up | Gap to fixest | Other peers |",
        "|" + " --- |" * 6,
        sep="\n",
    )
    for name, case in CASES.items():
        pythons = {"leastwise": sys.executable, "pyfixest": given.others} | (
            {} if case[2] else {"statsmodels": sys.executable}
        )
        found = {
            own: output(python, "-m", __spec__.name, "--one", own, name)
            for own, python in pythons.items()
        }
        with tempfile.TemporaryDirectory() as folder:
            for column, values in draw(name).items():
                values.to_numpy(float).tofile(f"{folder}/{column}.bin")
            found["fixest"] = output(given.rscript, Path(__file__).with_suffix(".R"), folder, *case)
        figures = {own: list(map(float, text.split()[-2:])) for own, text in found.items() if text}
        gap = abs(figures["leastwise"][1] / figures.get("fixest", [np.nan] * 2)[1] - 1)
        print(
            row(
                name,
                {own: pair[0] for own, pair in figures.items()},
                f"{gap:.0e}",
                [own for own in found if own not in figures],
            ),
            flush=True,
        )
    with tempfile.TemporaryDirectory() as folder:
        draw(name := next(iter(CASES)), 500).to_csv(file := f"{folder}/table.csv", index=False)
        commands = {"leastwise": ("-m", "leastwise", "regress"), "statsmodels": ("-c", SCRIPT)}
        times = dict.fromkeys(commands, np.inf)
        for own in [*commands] * 4:
            start, _ = (
                time.perf_counter(),
                output(sys.executable, *commands[own], file, CASES[name][0]),
            )
            times[own] = min(times[own], time.perf_counter() - start)
    return print(row("The whole command, 500 rows", times, "", []))


if __name__ == "__main__":
    main()

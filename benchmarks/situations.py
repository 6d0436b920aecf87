"""Untidy tables whose truth is known. Each draws its size, order and noise from the seed."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import log_ndtr

FRESH = 2000


@dataclass(frozen=True)
class Draw:
    """A table with the target `y`, fresh rows, and what a fit that was told the truth says of them.

    `promise` is the path to the figure in `validation` that speaks of those rows.
    """

    table: pl.DataFrame
    fresh: pl.DataFrame
    informed: np.ndarray
    promise: tuple[str, ...] = ("promised_rmse",)


def frame(X, y, **more) -> pl.DataFrame:
    return pl.DataFrame({**more, **{f"x{j}": x for j, x in enumerate(X.T)}, "y": y})


def ones(X):
    return np.column_stack([np.ones(len(X)), X])


def least_squares(X, y, new):
    return ones(new) @ np.linalg.lstsq(ones(X), y)[0]


def mixed(X, y, levels, ratio, new, new_levels):
    """The best linear unbiased prediction, given the effects' variance over the noise's."""
    size = max(levels.max(), new_levels.max()) + 1
    counts, columns = np.bincount(levels, minlength=size), np.column_stack([ones(X), y])
    sums = np.column_stack([np.bincount(levels, column, size) for column in columns.T])
    shrunk = sums / (counts + 1 / ratio)[:, None]
    scatter = columns.T @ columns - sums.T @ shrunk
    coef = np.linalg.solve(scatter[:-1, :-1], scatter[:-1, -1])
    return ones(new) @ coef + (shrunk[:, -1] - shrunk[:, :-1] @ coef)[new_levels]


def maybe_shuffled(rng, table):
    return table[rng.permutation(len(table))] if rng.random() < 0.6 else table


def linear_rows(rng, rows, noise=None, width=None):
    width = width or rng.integers(3, 7)
    X, slopes = rng.normal(size=(rows + FRESH, width)).round(3), rng.uniform(0.5, 1.5, width)
    y = X @ slopes + (noise or rng.uniform(0.5, 2)) * rng.normal(size=len(X))
    return X[:rows], y[:rows], X[rows:], y[rows:]


def clean(rng, curved=False):
    X, y, new, truth = linear_rows(rng, rng.integers(150, 800))
    if not curved:
        return Draw(frame(X, y), frame(new, truth), least_squares(X, y, new))
    y, truth = y + X[:, 0] * X[:, 1], truth + new[:, 0] * new[:, 1]
    terms, more = (np.column_stack([Z, Z[:, 0] * Z[:, 1]]) for Z in (X, new))
    return Draw(frame(X, y), frame(new, truth), least_squares(terms, y, more))


def clean_survey(rng):
    """Few values to a column, so rows repeat by chance; a category and dates without drift."""
    rows = rng.integers(300, 900)
    X = rng.integers(1, 6, (rows + FRESH, 3)).astype(float)
    kind, days = rng.integers(4, size=len(X)), rng.integers(700, size=len(X))
    y = X @ [1.0, 2.0, -1.0] + kind + rng.uniform(0.5, 2) * rng.normal(size=len(X))
    table = frame(X, y, kind=np.array(list("abcd"))[kind], when=dates(days))
    terms = np.column_stack([X, np.eye(4)[kind][:, 1:]])
    return Draw(table[:rows], table[rows:], least_squares(terms[:rows], y[:rows], terms[rows:]))


def designed(rng):
    grid = np.array([(a, b) for a in (20, 40, 60, 80) for b in (1, 2, 3)], float)
    X = np.vstack([np.tile(grid, (rng.integers(8, 20), 1)), grid[rng.integers(12, size=FRESH)]])
    terms, rows = np.column_stack([X, X[:, 0] ** 2, X.prod(axis=1)]), len(X) - FRESH
    y = terms @ [0.5, 1.0, -0.004, 0.05] + rng.uniform(0.3, 1) * rng.normal(size=len(X))
    informed = least_squares(terms[:rows], y[:rows], terms[rows:])
    return Draw(maybe_shuffled(rng, frame(X, y)[:rows]), frame(X, y)[rows:], informed)


def copies(rng, signal=1.0):
    X, y, new, truth = linear_rows(rng, rng.integers(120, 400))
    if not signal:
        y, truth = rng.normal(size=len(y)), rng.normal(size=FRESH)
    table = pl.concat([frame(X, y)] * rng.integers(2, 4))
    table = maybe_shuffled(rng, table[: int(len(table) * rng.choice([0.8, 1.0]))])
    table = table.with_row_index("id") if rng.random() < 0.5 else table
    return Draw(table, frame(new, truth), least_squares(X * signal, y, new * signal))


def replicates(rng):
    """Each specimen is measured a few times, and has an error of its own."""
    X, y, new, truth = linear_rows(rng, rng.integers(120, 300))
    rows, noise = np.arange(len(y)).repeat(rng.integers(2, 5)), rng.uniform(0.1, 0.4)
    y, truth = y[rows] + noise * rng.normal(size=len(rows)), truth + noise * rng.normal(size=FRESH)
    table = maybe_shuffled(rng, frame(X[rows], y))
    return Draw(table, frame(new, truth), least_squares(X[rows], y, new))


def subjects(rng, key=None, known=False):
    count, visits, spread = rng.integers(50, 150), rng.integers(4, 11), rng.uniform(1.5, 3)
    own = np.column_stack([rng.integers(20, 80, 1000), rng.normal(27, 4, 1000).round(1)])
    fresh = rng.integers(*((0, count) if known else (count, 1000)), FRESH)
    who, rows = np.r_[np.arange(count).repeat(visits), fresh], count * visits
    X = np.column_stack([own[who], rng.uniform(0, 5, len(who)).round(1)])
    y = X @ [0.15, 0.4, -1.0] + rng.normal(0, spread, 1000)[who] + rng.normal(0, 0.5, len(who))
    table = frame(X, y, **({key: [f"P{k:04}" for k in who]} if key else {}))
    informed = mixed(X[:rows], y[:rows], who[:rows], 4 * spread**2, X[rows:], who[rows:])
    promise = ("promised_rmse_known_subjects" if known else "promised_rmse",)
    return Draw(maybe_shuffled(rng, table[:rows]), table[rows:], informed, promise)


def dates(days):
    return pl.Series([date(2020, 1, 1) + timedelta(int(day)) for day in days])


def random_walk(rng):
    rows, step, noise = rng.integers(400, 1000), rng.uniform(0.2, 0.6), rng.uniform(0.5, 1.5)
    X = rng.normal(size=(rows + rows // 8, 2))
    level = np.cumsum(step * rng.normal(size=len(X)))
    y = 50 + X @ [2.0, -1.0] + level + noise * rng.normal(size=len(X))
    days = np.arange(1, rows + 1)
    inverse = np.linalg.inv(step**2 * np.minimum.outer(days, days) + noise**2 * np.eye(rows))
    terms = ones(X[:rows])
    coef = np.linalg.solve(terms.T @ inverse @ terms, terms.T @ inverse @ y[:rows])
    last = step**2 * days @ inverse @ (y[:rows] - terms @ coef)
    table = frame(X, y, when=dates(range(len(y))))
    return Draw(maybe_shuffled(rng, table[:rows]), table[rows:], ones(X[rows:]) @ coef + last)


def wild(rng, column, rows=None):
    X, y, new, truth = linear_rows(rng, rows or rng.integers(200, 600), rng.uniform(0.4, 0.8))
    X, new, y, truth = X + 5, new + 5, y + 20, truth + 20
    informed, row = least_squares(X, y, new), rng.integers(len(y))
    if column == "y":
        y[row] *= rng.choice([10, 100, 1000])
    else:
        X[row, 0] = rng.choice([999999, 100 * X[row, 0]])
    return Draw(frame(X, y), frame(new, truth), informed)


def coded_target(rng):
    X, y, new, truth = linear_rows(rng, rng.integers(200, 600))
    gaps = rng.random(len(y)) < rng.uniform(0.02, 0.2)
    informed = least_squares(X[~gaps], y[~gaps], new) + 40
    y = np.where(gaps, rng.choice([-999, -200, -99, 9999]), y + 40)
    return Draw(frame(X, y), frame(new, truth + 40), informed)


def coded_input(rng):
    """The fresh rows have the code too."""
    rows = rng.integers(300, 700)
    X = rng.integers(1, 6, (rows + FRESH, 4)).astype(float)
    y = X @ rng.uniform(0.5, 1.5, 4) + rng.normal(size=len(X))
    gaps = rng.random(len(X)) < rng.uniform(0.03, 0.15)
    terms = np.column_stack([X[:, 1:], np.where(gaps, 3, X[:, 0]), gaps])
    X[gaps, 0] = rng.choice([9, 99, -9, -999])
    table = frame(X.astype(int), y)
    return Draw(table[:rows], table[rows:], least_squares(terms[:rows], y[:rows], terms[rows:]))


def many_levels(rng, rows=None, count=None, unseen=False):
    count = count or rng.integers(150, 600)
    rows, spread = rows or count * rng.integers(3, 10), rng.uniform(1, 3)
    levels = rng.integers(count, size=rows + FRESH)
    levels[rows:] = count + np.arange(FRESH) if unseen else levels[rows:]
    X = rng.normal(size=(len(levels), 3)).round(3)
    y = (
        X @ [2.0, -1.0, 0.5]
        + rng.normal(0, spread, count + FRESH)[levels]
        + rng.normal(size=len(X))
    )
    table = frame(X, y, outlet="S" + pl.Series(levels).cast(pl.String))
    informed = mixed(X[:rows], y[:rows], levels[:rows], spread**2, X[rows:], levels[rows:])
    promise = ("promised_rmse_new_levels", "outlet") if unseen else ("promised_rmse",)
    return Draw(table[:rows], table[rows:], informed, promise)


def unseen_level(rng):
    """Each of some dozens of levels has its indicator, and the fresh rows have none of them."""
    count = rng.integers(30, 60)
    return many_levels(rng, count * rng.integers(10, 20), count, unseen=True)


def few_rows(rng):
    X, y, new, truth = linear_rows(rng, 30, 1.25, 1)
    return Draw(frame(X, y), frame(new, truth), least_squares(X, y, new))


def wide(rng):
    """The informed fit is the posterior mean under the prior that drew the slopes."""
    X = rng.normal(size=(40 + FRESH, 300))
    y = X @ rng.normal(0, 0.1, 300) + rng.normal(size=len(X))
    informed = X[40:] @ X[:40].T @ np.linalg.solve(X[:40] @ X[:40].T + 100 * np.eye(40), y[:40])
    return Draw(frame(X, y)[:40], frame(X, y)[40:], informed)


def product(rng):
    """Fresh rows in the far corner, where every input is within its range."""
    rows, slopes = rng.integers(200, 500), rng.uniform(0.8, 1.2, 5)
    X = np.vstack([rng.uniform(0, 1, (rows, 5)), rng.uniform(0.85, 0.98, (FRESH, 5))])
    logs = 6 + X @ slopes + rng.uniform(0.02, 0.1) * rng.normal(size=len(X))
    table, informed = frame(X, np.exp(logs)), least_squares(X[:rows], logs[:rows], X[rows:])
    return Draw(table[:rows], table[rows:], np.exp(informed), ())


def growth(rng):
    """Fresh rows up to 9% past the range."""
    rows = rng.integers(100, 400)
    X = np.r_[rng.uniform(0, 10, rows), rng.uniform(10, 10.9, FRESH)][:, None]
    logs = 4 + rng.uniform(0.3, 0.5) * X[:, 0] + rng.uniform(0.01, 0.05) * rng.normal(size=len(X))
    table, informed = frame(X, np.exp(logs)), least_squares(X[:rows], logs[:rows], X[rows:])
    return Draw(table[:rows], table[rows:], np.exp(informed), ())


def difference(rng):
    """No training row makes a loss, but fresh ones do."""
    X = rng.uniform(50, 150, (3000, 2))
    y = X @ [1.0, -1.0] + rng.uniform(0.01, 0.5) * rng.normal(size=len(X))
    rows = np.flatnonzero(X[:, 0] > X[:, 1] + 2)[: rng.integers(150, 400)]
    return Draw(frame(X, y)[rows], frame(X, y)[1500:], least_squares(X[rows], y[rows], X[1500:]))


def bounded(rng, side):
    """The informed fit is the censored model's maximum likelihood."""
    X, y, new, truth = linear_rows(rng, rng.integers(250, 600), rng.uniform(0.4, 1))
    cap = np.quantile(y, rng.uniform(0.65, 0.9))
    y, truth, terms = np.minimum(y, cap), np.minimum(truth, cap), ones(X)

    def loss(p):
        z = (y - terms @ p[1:]) / np.exp(p[0])
        return np.where(y < cap, p[0] + z**2 / 2, -log_ndtr(-z)).sum()

    coef = minimize(loss, np.r_[0, np.linalg.lstsq(terms, y)[0]]).x[1:]
    y, truth, informed = (
        100 + 5 * (v - cap) if side == "cap" else 5 * (cap - v)
        for v in (y, truth, np.minimum(ones(new) @ coef, cap))
    )
    return Draw(frame(X, y), frame(new, truth), informed)


def heavy_tailed(rng, kind):
    """A table of which nothing may be set aside."""
    X = rng.normal(size=(rng.integers(100, 1000), 3))
    size = np.exp(X @ [0.5, -0.3, 0.0])
    if kind == "log-normal":
        return frame(X, size * rng.lognormal(3, 2, len(X)))
    if kind == "Pareto":
        return frame(X, size * (1 + rng.pareto(rng.uniform(1, 2.5), len(X))))
    claims = rng.random(len(X)) < rng.uniform(0.05, 0.4)
    return frame(X, (claims * size * rng.lognormal(7, rng.uniform(0.5, 2), len(X))).round(2))


Situation = Callable[[np.random.Generator], Draw]
CLEAN: dict[str, Situation] = {
    "clean, straight": clean,
    "clean, curved": partial(clean, curved=True),
    "clean survey": clean_survey,
    "designed experiment": designed,
}
DRIFTING: dict[str, Situation] = {"random walk": random_walk}
LARGE: dict[str, Situation] = {
    "wild input in 300,000 rows": partial(wild, column="x", rows=300_000),
    "2,000 levels in 100,000 rows": partial(many_levels, rows=100_000, count=2000),
    "1,000,000 levels in 4,000,000 rows": partial(many_levels, rows=4_000_000, count=1_000_000),
}
UNTIDY: dict[str, Situation] = {
    "copies": copies,
    "copies of noise": partial(copies, signal=0.0),
    "replicates": replicates,
    "new subjects, no key": subjects,
    "new subjects, key": partial(subjects, key="ref"),
    "known subjects, key": partial(subjects, key="ref", known=True),
    "known subjects, no key": partial(subjects, known=True),
    "wild target": partial(wild, column="y"),
    "wild input": partial(wild, column="x"),
    "coded target": coded_target,
    "coded input": coded_input,
    "many levels": many_levels,
    "unseen among many levels": partial(many_levels, unseen=True),
    "unseen among few levels": unseen_level,
    "30 rows": few_rows,
    "40 rows, 300 inputs": wide,
    "product, far corner": product,
    "growth past the range": growth,
    "difference below zero": difference,
    "capped": partial(bounded, side="cap"),
    "floored": partial(bounded, side="floor"),
}

"""The quantile solver on batches, with bands far smaller than the table."""

from functools import reduce

import numpy as np
import pytest

from leastwise.linalg.batches import Batch, Parts
from leastwise.linalg.rank import factorise
from leastwise.linalg.rows import Rows
from leastwise.solvers.quantile import batched, solve_quantile
from leastwise.solvers.quantile.whitening import whitening_of

N = 300_000


def problem(name):
    random = np.random.default_rng(0)
    X, counts = random.normal(size=(N, 5)), random.integers(0, 4, (N, 5)).astype(float)
    y = X.sum(axis=1) + random.standard_cauchy(N) * np.exp(X[:, 0])
    rare = np.c_[X, np.arange(N) >= N - 3]
    levels = np.c_[np.eye(4)[counts[:, 0].astype(int)], 1e9 + X[:, 0]]
    return {
        "wild noise": (X, y, None),
        "sorted": (X[y.argsort()], np.sort(y), None),
        "weights": (X, y, random.lognormal(0, 2, N)),
        "rare level": (rare, y + 50 * rare[:, -1], None),
        "ties": (counts, counts.sum(axis=1) + random.integers(-2, 3, N), None),
        "mostly zero": (counts, (random.random(N) < 0.3) * random.exponential(size=N), None),
        "dependent": (levels, y.round(2), None),
    }[name]


@pytest.mark.parametrize("q", [0.5, 0.9])
@pytest.mark.parametrize(
    "name", ["wild noise", "sorted", "weights", "rare level", "ties", "mostly zero", "dependent"]
)
def test_the_optimum_is_certified_in_a_few_passes_that_hold_few_rows(monkeypatch, name, q):
    monkeypatch.setattr(batched, "_MOST_CLOSE_ROWS", 3000)
    (X, y, w), held = problem(name), []

    def batch(rows):
        weights = None if w is None else w[rows]
        return Batch(Rows(X[rows], y[rows], weights), rows, np.zeros_like(rows))

    def run(function, merge):
        return reduce(merge, (function(batch(rows)) for rows in np.array_split(np.arange(N), 7)))

    def watched(function, merge):
        drawn = run(function, merge)
        held.append(sum(len(piece[0]) for piece in drawn.pieces))
        return drawn

    columns = Parts(run).problem(True)
    whitening, centre = whitening_of(columns, factorise(columns), columns.centre), columns.centre
    sample = batch(np.arange(0, N, 100))
    fit = batched.solve_quantile_in_batches(watched, N, sample, whitening, q, centre)
    r = y - fit.level - (X - centre) @ fit.coef
    loss = (np.ones(N) if w is None else w) @ (r * (q - (r < 0)))
    assert fit.certified
    assert loss == pytest.approx(solve_quantile(X, y, w, q, centre=centre).objective, rel=1e-12)
    assert len(held) <= 6
    assert max(held) < N / 10

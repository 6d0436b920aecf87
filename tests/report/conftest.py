from functools import cache
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import leastwise as lw
from leastwise.report.page import render_page

HOSTILE = [
    "<script>document.title='run'</script>",
    '"><img src=x.png>',
    "</svg></style><h2>$x^2$ &amp; {{ 7*7 }}",
    "価格 (円) ширина",
    "^a.*$",
    "long_" * 40,
]
CELLS = ["<b>bold</b>", "' onclick='x", "東京\u202e\x1b[31m"]
FEW = {"methods": ["least-squares", "ridge"], "features": ["linear"], "folds": 4}


def _tables():
    random, n = np.random.default_rng(0), 160
    a, b, c, noise = random.normal(size=(4, n))
    kind = random.integers(3, size=n)
    days = np.datetime64("2021-01-01") + np.arange(n) * 6
    moments = np.datetime64("2024-03-01T08:00", "us") + np.arange(n) * 20_000_000
    gaps = np.arange(n) % 9 == 0
    plain = {"a": a, "b": b, "c": c, "y": 3 * a + b + 0.5 * noise}
    mixed = plain | {
        "b": np.where(gaps, np.nan, b),
        "c": np.where(gaps, np.nan, c),
        "kind": np.array(["x", "y", "z"])[kind],
        "day": days,
        "y": 3 * a + b + 2 * kind + 4 * gaps + np.arange(n) / 40 + 0.5 * noise,
    }
    hostile = dict(
        zip(HOSTILE, [plain["y"] + kind, a, np.array(CELLS)[kind], b, c, a * b], strict=True)
    )
    wide = {f"v{j}": random.normal(size=n) for j in range(130)}
    bent = {"a": a, "b": b, "y": np.sin(2 * a) + a * b + 0.1 * noise}
    return {
        "plain": (plain, FEW | {"methods": "least-squares"}),
        "mixed": (mixed, FEW | {"methods": "ridge"}),
        "hostile": (hostile, FEW | {"target": HOSTILE[0]}),
        "noise": (plain | {"y": noise}, FEW),
        "local": (bent, FEW | {"methods": "local"}),
        "splines": (bent, FEW | {"features": "splines"}),
        "cross": (bent, FEW | {"features": "cross", "methods": "lasso"}),
        "log": (plain | {"y": np.exp(a + 0.1 * noise)}, FEW | {"log_target": True}),
        "robust": (plain, FEW | {"methods": "robust", "metric": "mae", "level": 0.8}),
        "time": (mixed, FEW | {"time": "day"}),
        "group": (plain | {"g": np.arange(n) // 40}, FEW | {"group": "g", "methods": "bayesian"}),
        "weights": (plain | {"w": np.arange(n) % 4}, FEW | {"weights": "w"}),
        "test": (plain, FEW | {"test": pl.DataFrame(plain).head(30)}),
        "one number": ({"a": a, "y": np.sin(2 * a) + 0.2 * noise}, {"folds": 3}),
        "one category": ({"kind": mixed["kind"], "y": kind + 0.3 * noise}, FEW),
        "one date": ({"day": days, "y": np.arange(n) / 30 + noise}, FEW),
        "one hour": ({"at": moments, "y": np.arange(n) / 30 + noise}, FEW),
        "five rows": ({"a": a[:5], "b": b[:5], "y": 3 * a[:5] + 0.01 * noise[:5]}, {}),
        "constant": (plain | {"y": np.full(n, 7.1)}, FEW),
        "perfect": (plain | {"y": 2 * a - b}, FEW),
        "far and tiny": ({"a": 1e9 + a, "b": 1e-30 * b, "y": 1e11 + plain["y"]}, FEW),
        "wide": (wide | {"y": 5 * wide["v129"] + noise}, FEW | {"methods": "ridge"}),
    }


TABLES = _tables()


@cache
def _run(name):
    columns, options = TABLES[name]
    table = pl.DataFrame(columns)
    result = lw.compare(table, **{"target": "y", **options})
    parts = {"result": result, "outcome": result._outcome, "page": render_page(result._outcome)}
    return SimpleNamespace(name=name, table=table, **parts)


@pytest.fixture(scope="session")
def run():
    """A named table, its comparison and its page."""
    return _run


@pytest.fixture(scope="session")
def run_names():
    return list(TABLES)


@pytest.fixture(params=TABLES)
def each_run(request):
    return _run(request.param)


@pytest.fixture(scope="session")
def hostile():
    return SimpleNamespace(names=HOSTILE, cells=CELLS)

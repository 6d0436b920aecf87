"""Tables that are larger than the search's sample, and checks on models of them."""

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

ROWS = 40_000
QUICK = {"methods": "ridge", "features": "linear", "log_target": False, "validation": "shuffled"}


def awkward(rows=ROWS):
    """Sorted, badly scaled, with gaps, and with a level that only the last rows have."""
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, rows))
    a.sort()
    kind = random.choice(["red", "green", "blue"], rows).astype("U9")
    kind[-6:] = "latecomer"
    y = 2 * a - b + c / 2 + (kind == "red") + 5 * (kind == "latecomer")
    y += random.standard_t(4, rows)
    frame = pl.DataFrame(
        {
            "name": [f"row number {k} of the table" for k in range(rows)],
            "tiny": a * 1e-9,
            "epoch": 1.7e9 + b,
            "gappy": np.where(random.random(rows) < 0.1, np.nan, c * 1e7),
            "noise": random.normal(size=rows),
            "kind": kind,
            "w": random.uniform(0.2, 3, rows) * (random.random(rows) > 0.01),
            "y": np.where(random.random(rows) < 0.02, np.nan, y),
        }
    )
    return frame.fill_nan(None)


def write_parts(frame, folder, suffix, count=12):
    folder.mkdir()
    for k, rows in enumerate(np.array_split(np.arange(len(frame)), count)):
        getattr(frame[rows], f"write_{suffix}")(folder / f"part-{k}.{suffix}")
    (folder / "_SUCCESS").touch()
    return folder


def assert_same_result(found, expected, frame):
    assert found.best.plan.inputs == expected.best.plan.inputs
    assert found.best.predictor.encoder.terms == expected.best.predictor.encoder.terms
    assert found.best.predictor.encoder.quantities == expected.best.predictor.encoder.quantities
    assert np.array_equal(found._outcome.sample.places, expected._outcome.sample.places)
    assert found.ranking["method"].equals(expected.ranking["method"])
    assert_allclose(found.ranking["rmse"], expected.ranking["rmse"], rtol=1e-7)
    assert_allclose([*found.best.settings.values()], [*expected.best.settings.values()], rtol=1e-9)
    ours, theirs = (result.best.predict(frame.tail(2000)) for result in (found, expected))
    assert_allclose(ours["prediction"], theirs["prediction"], rtol=1e-9)
    assert_allclose(ours["upper"] - ours["lower"], theirs["upper"] - theirs["lower"], rtol=1e-6)

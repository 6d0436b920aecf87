"""A real cluster of two worker processes on loopback, against this machine alone."""

import faulthandler
import json
import os
import signal
import socket
import time

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import leastwise as lw
from benchmarks.situations import many_levels
from leastwise.io import runners
from leastwise.methods import gaussian_process
from leastwise.selection.compare import run_comparison
from leastwise.selection.options import Options
from tests.streaming.tables import QUICK, assert_same_result, awkward, write_parts

distributed = pytest.importorskip("distributed")
dd = pytest.importorskip("dask.dataframe")
SECONDS = 180


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    faulthandler.dump_traceback_later(SECONDS, exit=True)  # A cluster that hangs ends the run.
    where = {"host": "127.0.0.1", "local_directory": tmp_path_factory.mktemp("workers")}
    unseen = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    unseen["scheduler_kwargs"]["dashboard"] = False
    try:
        with (
            distributed.LocalCluster(
                n_workers=2, threads_per_worker=1, **where, **unseen
            ) as cluster,
            distributed.Client(cluster, set_as_default=False) as client,
        ):
            yield client
    finally:
        faulthandler.cancel_dump_traceback_later()


@pytest.fixture(scope="module")
def address(client):
    return client.scheduler.address


@pytest.fixture(scope="module")
def frame():
    return awkward()


@pytest.fixture(scope="module")
def path(frame, tmp_path_factory):
    frame.write_csv(path := tmp_path_factory.mktemp("large") / "data.csv")
    return path


@pytest.fixture(scope="module")
def alone(frame):
    return lw.compare(frame, "y", **QUICK)


def test_many_levels_and_a_wild_value_give_the_same_on_a_cluster(client, tmp_path):
    draw = many_levels(np.random.default_rng(0), 80_000, 25_000)
    table = draw.table.with_columns(draw.table["x0"].scatter(70_000, 999_999.0))
    folder, options = (
        write_parts(table, tmp_path / "parts", "parquet"),
        {"methods": "ridge", "features": "linear"},
    )
    here, there = (lw.compare(folder, "y", scheduler=s, **options) for s in (None, client))
    assert here.best.predictor.effects.parts
    assert len(here.warnings) == 1
    assert here.warnings == there.warnings
    assert_frame_equal(here.best.predict(draw.fresh), there.best.predict(draw.fresh))


def test_centres_and_cells_give_the_same_on_a_cluster(client, tmp_path, monkeypatch):
    for effort in "FULL", "ROUGH":
        monkeypatch.setattr(
            gaussian_process, effort, gaussian_process.Effort(400, 900, (500, 500), 0)
        )
    X = np.random.default_rng(0).uniform(-2, 2, (36_000, 2))
    y = np.sin(X.prod(axis=1)) + np.random.default_rng(1).normal(size=len(X))
    table = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    folder = write_parts(table, tmp_path / "parts", "parquet")
    for method in "gaussian-process", "local":
        here, there = (
            lw.compare(folder, "y", methods=method, folds=2, scheduler=s) for s in (None, client)
        )
        assert "fitted on all rows" in " ".join(there.notes)
        assert_frame_equal(
            here.best.predict(table[:99]), there.best.predict(table[:99]), abs_tol=1e-6
        )


@pytest.mark.parametrize("method", ["glm", "huber", "elastic-net"])
def test_fits_that_take_several_passes_give_the_same_on_a_cluster(client, tmp_path, method):
    X = np.random.default_rng(0).uniform(-1, 1, (36_000, 2))
    y = np.random.default_rng(1).poisson(np.exp(1 + X[:, 0]))
    table = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    folder, options = write_parts(table, tmp_path / "parts", "parquet"), {"features": "linear"}
    here, there = (
        lw.compare(folder, "y", methods=method, folds=2, scheduler=s, **options)
        for s in (None, client)
    )
    assert_frame_equal(here.best.predict(table[:99]), there.best.predict(table[:99]), rel_tol=1e-8)


def killing(client, wanted):
    """A progress callback that kills one worker once that stage is under way, and its victims."""
    client.wait_for_workers(2, timeout=30)
    processes, killed = list(client.run(os.getpid).values()), []

    def progress(stage, done, total):
        if stage == wanted and 0 < done < total / 2 and not killed:
            killed.append(processes[0])
            os.kill(processes[0], getattr(signal, "SIGKILL", signal.SIGTERM))

    return progress, killed


@pytest.mark.parametrize("method", ["lasso", "least-squares", "robust"])
def test_the_workers_read_and_the_result_is_the_same(frame, path, address, method, monkeypatch):
    options = QUICK | {"methods": method, "weights": "w"}
    expected = lw.compare(path, "y", **options)
    monkeypatch.delattr("leastwise.io.batches.text.TextFile.read")  # In this process only.
    assert_same_result(lw.compare(path, "y", scheduler=address, **options), expected, frame)


def test_a_dask_frame_gives_the_same_with_and_without_a_cluster(frame, alone, client, tmp_path):
    lazy = dd.read_parquet(write_parts(frame, tmp_path / "parts", "parquet", 5))
    for scheduler in None, client:
        assert_same_result(lw.compare(lazy, "y", scheduler=scheduler, **QUICK), alone, frame)
    found = alone.best.predict(lazy, scheduler=client)
    assert_frame_equal(found, alone.best.predict(frame), rel_tol=1e-12)


def test_the_commands_run_on_the_cluster(frame, path, alone, address, run, tmp_path):
    alone.best.save(model := tmp_path / "model.json")
    cluster = "--scheduler", address
    for command in ("evaluate", model, path, "--json"), ("describe", path, "--json"):
        assert json.loads(run(*command, *cluster)[1]) == json.loads(run(*command)[1])
    assert "Add --out" in run("predict", model, path, *cluster)[2]
    assert run("predict", model, path, "--out", tmp_path / "out", *cluster)[0] == 0
    written = pl.read_csv(tmp_path / "out/*.csv").drop("flags")
    assert_frame_equal(written, alone.best.predict(frame).drop("flags"), rel_tol=1e-12)


def test_a_fault_on_a_worker_is_a_clear_error(frame, alone, address, tmp_path):
    folder = write_parts(frame, tmp_path / "parts", "parquet")
    frame.drop("noise").write_parquet(folder / "part-9.parquet")
    with pytest.raises(lw.InputError, match=r"part-9\.parquet has other columns"):
        alone.best.write_predictions(folder, tmp_path / "out", scheduler=address)
    time.sleep(0.5)  # Tasks that were under way must not bring the draft back.
    assert [path.name for path in tmp_path.iterdir()] == ["parts"]


def test_a_fit_survives_a_killed_worker(frame, path, alone, client):
    progress, killed = killing(client, "Fitting the winner on all rows")
    options = Options.from_keywords({"target": "y", "scheduler": client, **QUICK})
    assert_same_result(lw.Comparison(run_comparison(path, options, progress)), alone, frame)
    assert killed


def test_predictions_survive_a_killed_worker(frame, path, alone, client, tmp_path):
    progress, killed = killing(client, "Predicting")
    alone.best.write_predictions(path, tmp_path / "out", scheduler=client, progress=progress)
    assert killed
    assert all(part.name.startswith("part-") for part in (tmp_path / "out").iterdir())
    written = pl.read_csv(tmp_path / "out/*.csv").drop("flags")
    assert_frame_equal(written, alone.best.predict(frame).drop("flags"), rel_tol=1e-12)


def test_a_scheduler_that_is_not_there_is_named(path, monkeypatch):
    monkeypatch.setattr(runners, "CONNECT_SECONDS", 1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # It is held, but takes no connection.
        with pytest.raises(lw.InputError, match="Cannot reach a Dask scheduler"):
            lw.compare(path, "y", scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")

import sys

import pytest

from leastwise.cli.main import main
from leastwise.io import sources
from leastwise.io.batches import partitions, text
from leastwise.io.passes import Partitioned


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """Files of a few megabytes stand for large ones, and are cut into several partitions."""
    monkeypatch.setattr(sources, "_LARGE_BYTES", 1000)
    monkeypatch.setattr(sources, "_LARGE_PACKED_BYTES", 1000)
    monkeypatch.setattr(sources, "_LARGE_CELLS", 1000)
    monkeypatch.setattr(text, "BLOCK_BYTES", 500_000)
    monkeypatch.setattr(partitions, "BATCH_CELLS", 70_000)
    monkeypatch.setattr(partitions, "SLICE_CELLS", 110_000)


@pytest.fixture
def stages(monkeypatch):
    """The name of each pass that has been made."""
    seen, each = [], Partitioned.each

    def counting(self, stage, *arguments):
        seen.append(stage)
        return each(self, stage, *arguments)

    monkeypatch.setattr(Partitioned, "each", counting)
    return seen


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command; give its status, its output and its messages."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["leastwise", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run

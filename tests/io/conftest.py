import pytest

from leastwise.io.table import ReadOptions
from tests.support import read_table


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, like=None, **options: read_table(
        saved(content), ReadOptions(**options), like=like
    )

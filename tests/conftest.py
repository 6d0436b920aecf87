import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=10_000)
settings.register_profile("medium", settings.get_profile("quick"), max_examples=400)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("LEASTWISE_REFERENCE_DATA")
    if not folder:
        pytest.skip("LEASTWISE_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder)

"""The feature maps that a comparison searches. Each has a file of its name here, with a `MAP`."""

from importlib import import_module
from typing import Any

# In rising order of complexity.
MAPS = ["linear", "logs", "squares", "categories", "cross", "splines", "radial"]


def map_named(name: str) -> Any:
    """The `Map` of this name, from the list; or "none" for a baseline, or "mixed" for a blend."""
    return import_module(f"{__name__}.{name.replace('-', '_')}").MAP

"""The methods. Each has a file of its name here, whose `METHOD` describes it and fits it.

This list imports none of them, so that a command pays only for those that it uses.
"""

from importlib import import_module
from typing import Any

METHODS = ["least-squares", "ridge", "lasso", "robust", "bayesian", "local", "gaussian-process"]
METHODS += ["glm", "elastic-net", "huber"]
ON_REQUEST = ("elastic-net", "huber")  # They do not earn their time in a default search.
BLEND = "blend"  # It has no estimator: a comparison makes it of the others.


def method_named(name: str) -> Any:
    """The `Method` of this name, from the list or a baseline."""
    return import_module(f"{__name__}.{name.replace('-', '_')}").METHOD

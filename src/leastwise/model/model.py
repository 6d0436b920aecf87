"""The winner of a comparison, as users hold it."""

import os

from leastwise.model.format.file import read_model
from leastwise.model.pipeline import Pipeline
from leastwise.model.predicting import Predicting
from leastwise.model.stated import Stated


class Model(Predicting, Pipeline, frozen=True):
    """A fitted model. It predicts from raw tables, and loading it runs no code.

    Attributes
    ----------
    method, features, log_target, settings
        What was chosen.
    family
        That of the target: "gaussian", or the one that `glm` was entered with.
    members
        For a blend, the same four of each member, and its `share`.
    promised_rmse
        The error to expect on new rows like the training ones.
    training_rows
        How many rows it was fitted on.
    """

    def __repr__(self) -> str:
        return (
            f"<leastwise model of {self.plan.target!r}: {self.method} on {self.features} features>"
        )


def load(path: str | os.PathLike[str]) -> Model | Stated:
    """Read a model that `save` or a command wrote, from its file or its folder."""
    return read_model(path, Model, Stated)

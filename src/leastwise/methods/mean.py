"""The baseline that every method must beat."""

from operator import add
from typing import Any

import numpy as np

from leastwise.linalg.batches import Batch
from leastwise.linalg.line import Line
from leastwise.linalg.moments import Moments, target_moments
from leastwise.methods.base import Fit, Method
from leastwise.methods.curve import Linear
from leastwise.training import Training


class MeanMethod(Method):
    """The weighted mean of the target, whatever the inputs."""

    name, label = "mean", "the mean"

    def fit(self, training: Training, **settings: Any) -> Fit:
        mean, zeros = training.run(_moments, add).mean, np.zeros(training.prepared.rows.width)
        return Fit(curve=Linear(training.prepared.basis, Line(zeros, float(mean.point[0]), zeros)))


def _moments(batch: Batch) -> Moments:
    return target_moments(batch.rows.targets(), batch.rows.row_weights())


METHOD = MeanMethod()

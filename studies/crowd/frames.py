"""The video frames, their folds and the feature maps."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

import leastwise as lw
from studies.course import read_arrays

CONTIGUOUS = KFold(5)
RAW, RICHEST = "raw features", "cubics with cross terms"
MAPS = {
    RAW: None,
    "squares": lw.Polynomial(2),
    "squares and cubes": lw.Polynomial(3),
    "squares and cross terms": lw.Polynomial(2, interactions=True),
    RICHEST: lw.Polynomial(3, interactions=True),
    "splines": lw.Splines(),
    "radial bumps": lw.RadialBasis(),
}


@dataclass(frozen=True)
class Frames:
    """The targets are counts less `mean`, the mean count in training."""

    X: np.ndarray
    y: np.ndarray
    test_X: np.ndarray
    test_y: np.ndarray
    mean: float

    def errors(self, model: Any) -> np.ndarray:
        return model.predict(self.test_X) - self.test_y

    def mse(self, model: Any) -> float:
        return lw.metrics.mse(self.test_y, model.predict(self.test_X))


def load(folder: Path | None) -> Frames:
    names = ["trainx", "trainy", "testx", "testy", "ym"]
    X, y, test_X, test_y, mean = read_arrays(folder, "count_data.mat", "count_data", names)
    return Frames(X.T, y.ravel(), test_X.T, test_y.ravel(), mean.item())

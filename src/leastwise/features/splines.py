"""Additive splines as a feature map."""

import numpy as np

from leastwise.features.curves import SplineBasis, learn_splines
from leastwise.features.transformer import FeatureMap, check_size
from leastwise.inputs import positive_number, whole_number
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import parallel_map


class Splines(FeatureMap):
    """A smooth additive curve for each input, linear beyond the training data.

    Each input gives itself and curves that are uncorrelated with it and with each other. Rougher
    curves are smaller, so a growing penalty removes them first and leaves a straight line.

    Parameters
    ----------
    knots : int or None
        Knots per input, at quantiles of its distinct values. None takes from 20 for a few inputs
        down to 5 for many.
    stiffness : float
        How many times smaller the gentlest curve is than the straight line.
    """

    def __init__(self, knots: int | None = None, stiffness: float = 30.0) -> None:
        self.knots = knots
        self.stiffness = stiffness

    def learn(self, rows: Rows, *, raw: bool, has_target: bool = True) -> SplineBasis:
        stiffness = positive_number("stiffness", self.stiffness)
        distinct = parallel_map(np.unique, rows.X.T)
        curved = [j for j, values in enumerate(distinct) if len(values) > 2]
        if self.knots is None:
            count = default_knots(len(curved))
        else:
            count = whole_number("knots", self.knots, 3, 1000)
        bends = sum(min(count, len(distinct[j])) - 2 for j in curved)
        check_size(self, len(rows), rows.width + bends)
        return learn_splines(rows, count, stiffness, distinct)


def default_knots(inputs: int) -> int:
    return int(np.clip(120 // max(inputs, 1), 5, 20))

"""Each row's loss, score and curvature, given its linear predictor η. All three are weighted.

The loss is half the deviance, less what does not depend on η. The score is minus its slope.
"""

from typing import NamedTuple

import numpy as np

from leastwise.families import LARGEST_LOG, Family
from leastwise.linalg.arrays import Floats
from leastwise.linalg.exponential import exponentiate
from leastwise.linalg.jit import step_kernel

LOG, LOGIT, HUBER = range(3)


class Loss(NamedTuple):
    """A `kind` above. The `parameter` is the log link's power, or where Huber's loss turns."""

    kind: int
    parameter: float

    @classmethod
    def of(cls, family: Family) -> "Loss":
        return cls(LOGIT if family.is_binomial else LOG, family.power)

    def at(self, etas: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """For each row of `etas`: the total loss, the scores and the curvatures."""
        scores = np.array(etas, order="C")
        curvatures, totals = np.empty(scores.shape), np.zeros(len(scores))
        y, weights = (np.array(values) for values in (y, weights))
        row_terms(*self, y, weights, len(y), scores, curvatures, totals)
        return totals, scores, curvatures


@step_kernel
def row_terms(
    kind: int,
    parameter: float,
    y: Floats,
    weights: Floats,
    count: int,
    etas: Floats,
    curvatures: Floats,
    totals: Floats,
) -> None:
    """Overwrite the first `count` of each row of `etas` with scores, and add to its total.

    Huber's loss has two rows for one fit: that of the rows within the turn, and that of the rest,
    whose curvature is that of the parabola that touches the loss from above.
    """
    if kind == HUBER:
        total = 0.0
        for i in range(count):
            residual = y[i] - etas[0, i]
            within = weights[i] if abs(residual) <= parameter else 0.0
            beyond = (weights[i] - within) * parameter
            total += within * residual * residual / 2 + beyond * (abs(residual) - parameter / 2)
            etas[0, i], etas[1, i] = within * residual, np.copysign(beyond, residual)
            curvatures[0, i], curvatures[1, i] = within, beyond / max(abs(residual), parameter)
        totals[0] += total
        return
    for k in range(len(etas)):
        if kind == LOGIT:
            totals[k] += _logistic(y, weights, count, etas[k], curvatures[k])
        else:
            totals[k] += _power(parameter, y, weights, count, etas[k], curvatures[k])


@step_kernel
def _logistic(y: Floats, weights: Floats, count: int, eta: Floats, curvature: Floats) -> float:
    for i in range(count):
        curvature[i] = max(-abs(eta[i]), -2 * LARGEST_LOG)
    exponentiate(curvature, count)
    total = 0.0
    for i in range(count):
        odds = curvature[i]  # Those of the less likely outcome.
        both = 1 / ((1 + odds) * (2 + odds))
        likely, s = (2 + odds) * both, odds * (1 + odds) * both
        # log(1 + odds) = 2 artanh s, to 1e-13. The library's logarithm does not vectorise.
        u = s * s
        series = 1 / 17 + u * (1 / 19 + u * (1 / 21 + u * (1 / 23 + u * (1 / 25))))
        series = 1 / 9 + u * (1 / 11 + u * (1 / 13 + u * (1 / 15 + u * series)))
        series = 1 + u * (1 / 3 + u * (1 / 5 + u * (1 / 7 + u * series)))
        gap = y[i] - 1 if eta[i] >= 0 else y[i]
        total += weights[i] * (2 * s * series - gap * eta[i])
        eta[i] = weights[i] * (gap + (odds * likely if eta[i] >= 0 else -odds * likely))
        curvature[i] = weights[i] * odds * likely * likely
    return total


@step_kernel
def _power(
    p: float, y: Floats, weights: Floats, count: int, eta: Floats, curvature: Floats
) -> float:
    """With a = y·μ^(1 − p) and b = μ^(2 − p), the score is a − b."""
    for i in range(count):
        curvature[i] = min(max(eta[i], -LARGEST_LOG), LARGEST_LOG) * (1.0 if p == 1 else 1 - p)
    exponentiate(curvature, count)
    total = 0.0
    if p == 1:
        for i in range(count):
            total += weights[i] * (curvature[i] - y[i] * min(eta[i], LARGEST_LOG))
            eta[i], curvature[i] = weights[i] * (y[i] - curvature[i]), weights[i] * curvature[i]
    elif p == 2:
        for i in range(count):
            a = y[i] * curvature[i]
            total += weights[i] * (a + max(eta[i], -LARGEST_LOG))
            eta[i], curvature[i] = weights[i] * (a - 1), weights[i] * a
    else:
        for i in range(count):
            eta[i] = min(max(eta[i], -LARGEST_LOG), LARGEST_LOG) * (2 - p)
        exponentiate(eta, count)
        for i in range(count):
            a, b = weights[i] * y[i] * curvature[i], weights[i] * eta[i]
            total += a / (p - 1) + b / (2 - p)
            eta[i], curvature[i] = a - b, (p - 1) * a + (2 - p) * b
    return total

"""The marginal likelihood of some observations, its gradient, and the search for its peak."""

from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import splu

from leastwise.linalg import triangles
from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import parallel_map, spans
from leastwise.solvers.gaussian_process.coordinates import Points
from leastwise.solvers.gaussian_process.covariance import MATERN, PANEL, Covariance
from leastwise.solvers.gaussian_process.observations import Noise, Observations
from leastwise.solvers.gaussian_process.pairs import add_gradient
from leastwise.solvers.gaussian_process.priors import LEAST_NOISE, Prior

# Single precision is twice as fast, and enough where the noise is this share of the variance.
_SINGLE_NOISE = 3e-4
_GRID = 2.0**16
_FAILED = 1e10
_LONGEST_STEP = 1.5  # In any log hyperparameter.
_WORTH_A_STEP = 0.3  # Twice the rise in the log posterior that it promises.
# Later steps change the evidence, and hardly the predictions. Those on more rows cost far more.
USUAL_ROWS, _EVALUATIONS, _LATER_EVALUATIONS = 1000, 22, 8


def tune(prior: Prior, observed: Observations, most_rows: int) -> tuple[Covariance, Noise]:
    """The most probable hyperparameters, given the first `most_rows` observations."""
    deviations, size = np.zeros(prior.loadings.shape[1]), min(len(observed), most_rows)
    stages = [(size, _EVALUATIONS)]
    if size > 1.3 * USUAL_ROWS:
        stages = [(USUAL_ROWS, _EVALUATIONS), (size, _LATER_EVALUATIONS)]
    if not observed.y.any() and not observed.scatter.any():
        shrinkage = LEAST_NOISE if size > 2 else 1.0  # So few rows do not show that it is constant.
        return prior.model(shrinkage * prior.values(deviations))
    for rows, evaluations in stages:
        evidence = Evidence(prior, observed.take(slice(rows)))
        deviations = _climb(evidence, deviations, evaluations)
    return prior.model(prior.values(deviations))


def _climb(evidence: "Evidence", place: Floats, evaluations: int) -> Floats:
    """BFGS on the log posterior.

    It starts from the prior's guess at the curvature, and so needs a third of the usual steps.
    """

    def objective(deviations: Floats) -> tuple[float, Floats]:
        loss, gradient = evidence.loss(deviations)
        return loss + float(deviations @ deviations) / 2, gradient + deviations

    def newton(gradient: Floats, count: int) -> Floats:
        if not count:
            return guess(gradient)
        step, change = history[count - 1]
        along = step @ gradient / (step @ change)
        earlier = newton(gradient - along * change, count - 1)
        return earlier + (along - change @ earlier / (step @ change)) * step

    guess = splu(evidence.prior.curvature(len(evidence.observed))).solve
    history: list[tuple[Floats, Floats]] = []
    (loss, gradient), share = objective(place), 1.0
    for _ in range(evaluations - 1):
        step = -newton(gradient, len(history))
        if -step @ gradient < _WORTH_A_STEP:
            break
        step *= share * min(1.0, _LONGEST_STEP / np.abs(evidence.prior.loadings @ step).max())
        new_loss, new_gradient = objective(place + step)
        if new_loss < _FAILED and step @ (new_gradient - gradient) > 0:
            history.append((step, new_gradient - gradient))
        if new_loss < loss:
            place, loss, gradient, share = place + step, new_loss, new_gradient, 1.0
        else:
            share /= 2
    return place


def precision_for(
    covariance: Covariance, noise: Noise, observed: Observations, points: Points
) -> type:
    least = noise.own / observed.weights.max() + noise.shared * (observed.groups is None)
    return np.float32 if least > _SINGLE_NOISE * covariance.variances(points).mean() else np.float64


class Evidence:
    """Minus the log marginal likelihood, up to a constant, as a function of a prior's deviations.

    What it sees is rounded to a fine grid. The search then takes the very same steps in any units,
    where otherwise it would magnify their different rounding.
    """

    def __init__(self, prior: Prior, observed: Observations) -> None:
        self.prior = replace(prior, usual=_rounded(prior.usual))
        weights, scatter = np.exp(_rounded(np.log(observed.weights))), observed.scatter.sum()
        self.observed = replace(observed, y=_rounded(observed.y), weights=weights)
        self.scatter, self.freedom = float(np.float32(scatter)), _rounded(observed.freedom.sum())
        values, _, places = prior.coordinates.points(observed.X)
        self.values, self.places = _rounded(values), _rounded(places)
        numbers = prior.coordinates.numbers
        self.counts = np.array([len(scale.knots) - 1 for scale in numbers], np.intp)
        at_knots = [
            np.interp(observed.X[:, s.column], s.knots, range(len(s.knots))) for s in numbers
        ]
        positions = _rounded(np.reshape(at_knots, values.shape))
        whole = np.minimum(positions.astype(np.intp), self.counts[:, None] - 1)
        self.segments = whole + (self.counts.cumsum() - self.counts)[:, None]
        self.fractions = positions - whole

    def loss(self, deviations: Floats, precision: type | None = None) -> tuple[float, Floats]:
        values, observed = self.prior.values(deviations), self.observed
        covariance, noise = self.prior.model(values)
        points = self._points(covariance)
        precision = precision or precision_for(covariance, noise, observed, points)
        matrix = covariance.between(points, dtype=precision)
        noise.add_to(matrix, observed)
        if not triangles.factor(matrix):
            return _FAILED, np.zeros(len(deviations))
        alpha = triangles.solve(matrix, observed.y)
        loss = alpha @ observed.y / 2 + np.log(matrix.diagonal(), dtype=np.float64).sum()
        loss += (self.scatter / noise.own + self.freedom * np.log(noise.own)) / 2
        triangles.invert(matrix)
        by_noise = self._by_noise(noise, matrix, alpha)
        gradient = np.r_[by_noise, self._by_covariance(covariance, points, matrix, alpha)]
        return float(loss), self.prior.loadings.T @ (gradient * values)

    def _points(self, covariance: Covariance) -> Points:
        knots = [scale.warped for scale in covariance.coordinates.numbers]
        low, high = (np.concatenate([[], *(own[end] for own in knots)]) for end in np.s_[:-1, 1:])
        warped = low[self.segments] + self.fractions * (high - low)[self.segments]
        return self.values, warped, self.places

    def _by_noise(self, noise: Noise, inverse: np.ndarray, alpha: Floats) -> Floats:
        groups, diagonal = self.observed.groups, inverse.diagonal() - alpha**2
        own = diagonal @ (1 / self.observed.weights)
        own += self.freedom / noise.own - self.scatter / noise.own**2
        shared = diagonal.sum()
        if groups is not None:
            i, j = np.tril(groups[:, None] == groups, -1).nonzero()
            shared += 2 * np.sum(inverse[i, j] - alpha[i] * alpha[j])
        return np.array([own, shared]) / 2

    def _by_covariance(
        self, covariance: Covariance, points: Points, inverse: np.ndarray, alpha: Floats
    ) -> Floats:
        arguments, numbers = covariance.arguments, len(self.counts)

        def of_panel(part: slice) -> list[Floats]:
            sums = [np.zeros(like.shape) for like in (*arguments, self.values)]
            add_gradient(points, *arguments, part.start, inverse[part], alpha, *sums)
            return sums

        panels = parallel_map(of_panel, spans(len(alpha), PANEL)[::-1])
        (additive, rates, sizes), mixture, warped = (
            np.sum(each, axis=0) for each in zip(*panels, strict=True)
        )
        # A segment's width moves the rows within it by their share, and all later rows in full.
        whole, partly = (
            np.bincount(self.segments.ravel(), pulls.ravel(), self.counts.sum())
            for pulls in (warped, warped * self.fractions)
        )
        through = whole.cumsum()
        widths = partly + through[self.counts.cumsum() - 1].repeat(self.counts) - through
        apart = 2 * covariance.apart * sizes[numbers:]
        variances = np.r_[mixture[1], MATERN @ mixture[2:]]
        return np.r_[sizes[:numbers], additive + mixture[0], rates, widths, apart, variances]


def _rounded(values: Floats) -> Floats:
    return np.rint(values * _GRID) / _GRID

"""The eigendecomposition of ZᵀZ: one of them serves every ridge penalty and every prior."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.linalg.problem import Problem
from leastwise.linalg.rank import Factor, factorise
from leastwise.linalg.spread import Outside, Spread

# The worst relative error that we accept from squaring the data. Usual errors are far smaller.
TOLERANCE = 1e-8


@dataclass(frozen=True)
class Spectrum:
    """ZᵀZ = V diag(values) Vᵀ and cross = VᵀZᵀt, accurate for penalties of `floor` and above.

    V is `basis`, or for wide data `rows`ᵀ·`basis`, which is costly and seldom needed whole.
    """

    values: Floats
    cross: Floats
    basis: Floats
    floor: float
    rows: Floats | None = None

    def vectors(self) -> Floats:
        return self.basis if self.rows is None else self.rows.T @ self.basis

    def coefs(self, penalties: Floats) -> Floats:
        """argmin ‖t − Zθ‖² + λ‖θ‖², a row for each λ."""
        mixed = (self.cross / (self.values + penalties[:, None])) @ self.basis.T
        return mixed if self.rows is None else mixed @ self.rows

    def degrees_of_freedom(self, penalties: Floats) -> Floats:
        return (self.values / (self.values + penalties[:, None])).sum(axis=1)


def spectrum_of(problem: Problem, smallest_penalty: float) -> Spectrum:
    quick = quick_spectrum(problem)
    return quick if quick.floor <= smallest_penalty else careful_spectrum(problem)


def quick_spectrum(problem: Problem) -> Spectrum:
    """From ZᵀZ, or from ZZᵀ for wide data. Each problem pays for it once."""
    problem.spectrum = problem.spectrum or _decompose(problem)
    return problem.spectrum


def _decompose(problem: Problem) -> Spectrum:
    columns = problem.varying.nonzero()[0]
    if not len(columns):
        return Spectrum(np.empty(0), np.empty(0), np.empty((problem.rows.width, 0)), 0.0)
    values, vectors = _kernel_eigenpairs(problem) if problem.wide else _gram_eigenpairs(problem)
    noise = EPS * values[-1]
    floor = max(noise / TOLERANCE - values[0], 0.0)
    values = np.maximum(values, 4 * noise)
    if not problem.wide:
        return Spectrum(values, problem.cross @ vectors, vectors, floor)
    roots = np.sqrt(values)
    cross = (problem.response @ vectors) * roots
    return Spectrum(values, cross, vectors / roots, floor, problem.matrix)


def scaled_root(problem: Problem, factor: Factor) -> tuple[Indices, Floats]:
    """The columns that vary, and a short matrix whose columns have the same products as theirs."""
    columns = np.concatenate([factor.kept, factor.dropped])
    root = np.hstack([factor.triangle, factor.triangle @ factor.relations])
    return columns, root[:, : len(columns)] * np.sqrt(problem.diagonal[columns])


def careful_spectrum(problem: Problem) -> Spectrum:
    """From the singular values of a rank-revealing factor, whatever the columns' units."""
    factor = factorise(problem)
    columns, root = scaled_root(problem, factor)
    vectors = np.zeros((problem.rows.width, len(factor.kept)))
    if not len(columns):
        return Spectrum(np.empty(0), np.empty(0), vectors, 0.0)
    lengths = np.sqrt(problem.diagonal[columns])
    if lengths.max() < 1e3 * lengths.min():
        right, singular, left = np.linalg.svd(root.T, full_matrices=False)
    else:  # Jacobi rotations keep the small singular values of a badly scaled matrix.
        singular, right, left, scales, _, _ = lapack.dgejsv(root.T, joba=2, jobr=0, jobp=0)
        singular, left = singular * (scales[0] / scales[1]), left.T
    vectors[columns] = right
    return Spectrum(singular**2, singular * (left @ factor.projected), vectors, 0.0)


def spread_along(
    problem: Problem, vectors: Floats, variances: Floats, level: float, outside: float
) -> Spread:
    """The spread of a fit with these variances: along each vector, of the level, and elsewhere."""
    loadings = np.zeros((len(vectors) + 1, len(variances) + 1))
    loadings[0, 0] = level**0.5 if problem.intercept else 0.0
    loadings[1:, 1:] = vectors * np.sqrt(variances) * problem.inverse_scale[:, None]
    complete = len(variances) == len(vectors)
    rest = None if complete else Outside(problem.scale, vectors, outside)
    return Spread(problem.centre, loadings, rest)


def _gram_eigenpairs(problem: Problem) -> tuple[Floats, Floats]:
    if problem.varying.all():
        return np.linalg.eigh(problem.gram)
    values, inner = np.linalg.eigh(problem.gram[np.ix_(problem.varying, problem.varying)])
    vectors = np.zeros((problem.rows.width, len(values)))
    vectors[problem.varying] = inner
    return values, vectors


def _kernel_eigenpairs(problem: Problem) -> tuple[Floats, Floats]:
    kernel = problem.kernel()
    if not problem.intercept:
        return np.linalg.eigh(kernel)
    # Centring leaves √w in the null space. Push it below zero, where it is easy to drop.
    null = np.sqrt(problem.rows.row_weights() / problem.weight)
    kernel -= kernel.diagonal().mean() * np.outer(null, null)
    values, vectors = np.linalg.eigh(kernel)
    return values[1:], vectors[:, 1:]

"""Ridge regression: min ‖t − Zθ‖² + λ‖θ‖², and its exact leave-one-out residuals."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.linalg.rank import CHOLESKY_LIMIT, cholesky, factorise, solve_upper
from leastwise.linalg.rows import Rows, centre_on
from leastwise.linalg.spectrum import Spectrum, scaled_root, spectrum_of

# Leaving out a row that moves a column's variance by more than this calls for a fit of its own.
_LARGEST_SHIFT = 0.25
_SMALLEST_SLACK = 1e-6


def ridge_path(problem: Problem, penalties: Floats, slack: float = 1.0) -> Floats:
    """θ for each penalty, as rows. A penalty of 0 gives the least-squares θ of least norm.

    The error may be `slack` times the spectrum's usual tolerance.
    """
    if len(penalties) == 1 and (coef := _by_cholesky(problem, penalties[0])) is not None:
        return coef[None]
    return spectrum_of(problem, slack * penalties.min()).coefs(penalties)


def weighted_ridge(problem: Problem, weights: Floats) -> tuple[Problem, Callable[[Floats], Floats]]:
    """A plain ridge problem for the penalty λ Σ weightsⱼ θⱼ², and the way back from its solutions.

    Columns of weight zero are projected out of the others, and then fit what those leave.
    """
    if problem.wide:
        columns = np.flatnonzero(problem.varying)
        Z, t = problem.matrix[:, columns], problem.response
    else:
        factor = factorise(problem)
        (columns, Z), t = scaled_root(problem, factor), factor.projected
    stretch = np.sqrt(weights[columns])
    free, others = stretch == 0, np.column_stack([Z[:, stretch > 0] / stretch[stretch > 0], t])
    lengths = np.sqrt(problem.diagonal[columns[free]])
    shares = np.linalg.lstsq(Z[:, free] / lengths, others, rcond=1e-11)[0] / lengths[:, None]
    left = others - Z[:, free] @ shares
    left[:, np.linalg.norm(left, axis=0) <= 1e-13 * np.linalg.norm(others, axis=0)] = 0.0
    left = np.vstack([left, np.zeros(left.shape[1])])  # It may have had no row.

    def restored(plain: Floats) -> Floats:
        thetas = np.zeros((len(plain), len(weights)))
        thetas[:, columns[~free]] = plain / stretch[~free]
        thetas[:, columns[free]] = shares[:, -1] - plain @ shares[:, :-1].T
        return thetas

    return Problem(Rows(left[:, :-1], left[:, -1].copy()), False, False), restored


def leave_one_out(
    problem: Problem, spectrum: Spectrum, block: Rows, penalties: Floats, rescaled: bool
) -> Floats:
    """Each row's residual from the fit without it, shaped (rows, penalties).

    With A = ZᵀZ + λ(I + Δ), u = A⁻¹z, f = W/(W − w) and g = Zᵀt, that residual is
    f (t − gᵀu) / (1 − f w zᵀu). Δ is the diagonal change in the columns' variances, where each
    fit scales its own columns (`rescaled`); u then comes from a fixed-point iteration.
    Rows on which this would lose digits get NaN, and the caller refits them.
    """
    weights = block.row_weights()
    if not rescaled and _interpolates(spectrum):
        # Both differences are then λ times a plain sum over the eigenvectors of ZZᵀ.
        left = spectrum.basis[np.searchsorted(problem.rows.positions(), block.positions())]
        shares = (1 / (spectrum.values + penalties[:, None])).T
        slack = np.sqrt(weights)[:, None] * ((left**2 * spectrum.values) @ shares)
        return (left * spectrum.cross) @ shares / slack
    centred = centre_on(replace(block, weights=None), problem.mean)
    z, t = centred[:, :-1] * problem.inverse_scale, centred[:, -1]
    growth = 1 / np.maximum(1 - weights / problem.weight, _SMALLEST_SLACK / 2)
    f = growth if problem.intercept else np.ones(len(block))
    hard = growth > 1 / _SMALLEST_SLACK
    if rescaled:
        shift = growth[:, None] * (1 - (f * weights / problem.weight)[:, None] * z**2) - 1
        hard |= np.abs(shift).max(axis=1) > _LARGEST_SHIFT
        shift[hard] = 0.0
    vectors = spectrum.vectors()
    rotated = z @ vectors
    inverses = 1 / (spectrum.values + penalties[:, None])
    leverage, fitted = rotated**2 @ inverses.T, rotated @ (inverses * spectrum.cross).T
    for k, inverse in enumerate(inverses if rescaled else ()):
        # λA⁻¹ = I − V diag(e/(e + λ)) Vᵀ contracts, so each term is smaller by max|Δ| or more.
        contraction = (vectors * (spectrum.values * inverse)) @ vectors.T - np.eye(len(vectors))
        term = (rotated * inverse) @ vectors.T
        correction, negligible = np.zeros(z.shape), 1e-12 * np.abs(term).mean()
        while max(term.max(), -term.min()) > negligible:
            term *= shift
            term = term @ contraction
            correction += term
        leverage[:, k] += np.einsum("ij,ij->i", correction, z)
        fitted[:, k] += correction @ problem.cross
    slack = 1 - (f * weights)[:, None] * leverage
    hard |= (slack < _SMALLEST_SLACK).any(axis=1)
    slack[hard] = np.nan
    return f[:, None] * (t[:, None] - fitted) / slack


def _interpolates(spectrum: Spectrum) -> bool:
    """Whether the spectrum is that of a well-conditioned ZZᵀ."""
    return spectrum.rows is not None and spectrum.values.max() < 1e5 * spectrum.values.min()


def _by_cholesky(problem: Problem, penalty: float) -> Floats | None:
    system = problem.kernel() if problem.wide else problem.gram.copy()
    diagonal = system.diagonal() + penalty
    if not diagonal.all():
        return None
    lengths = np.sqrt(diagonal)
    system /= lengths
    system /= lengths[:, None]
    np.fill_diagonal(system, 1.0)
    factor = cholesky(system)
    if not factor or not factor[1].sum() < CHOLESKY_LIMIT:
        return None
    right = (problem.response if problem.wide else problem.cross) / lengths
    solution = solve_upper(factor[0], solve_upper(factor[0], right, transposed=True)) / lengths
    return solution @ problem.matrix if problem.wide else solution

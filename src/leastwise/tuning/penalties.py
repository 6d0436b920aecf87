"""The choice of a ridge or LASSO penalty by cross-validation."""

from functools import partial

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.linalg.spectrum import spectrum_of
from leastwise.linalg.threads import parallel_map
from leastwise.solvers.ridge import leave_one_out, ridge_path
from leastwise.tuning.held_out import Validation
from leastwise.tuning.search import Errors, Grid


def ridge_grid(problem: Problem) -> Grid:
    """Eight penalties a decade, around the columns' own sums of squares."""
    squares = problem.diagonal[problem.varying] if problem.varying.any() else np.ones(1)
    top, bottom = 10 * squares.sum(), max(1e-6 * squares.min(), 1e-30 * squares.max())
    count = min(round(8 * np.log10(top / bottom)) + 1, 200)
    return Grid(np.geomspace(top, bottom, count), (1e-12 * bottom, 1e6 * top), 10**0.25, 16)


def largest_lasso_penalty(problem: Problem) -> float:
    """The least penalty at which every coefficient is zero."""
    return 2 * float(np.abs(problem.cross).max(initial=0.0))


def lasso_grid(problem: Problem) -> Grid:
    """100 penalties, falling from the largest useful one by three decades, or two on wide data."""
    top = largest_lasso_penalty(problem) or 1.0
    lengths = np.sqrt(problem.diagonal[problem.varying]) if problem.varying.any() else np.ones(1)
    # A column in small units enters the path only at a penalty as small.
    bottom = top * (1e-2 if problem.wide else 1e-3) * max(lengths.min() / lengths.max(), 1e-20)
    steps = 10 if problem.wide else 30
    return Grid(np.geomspace(top, bottom, 100), (1e-12 * bottom, 4 * top), 10**0.1, steps)


def ridge_errors(validation: Validation, rescaled: bool, penalties: Floats) -> Errors:
    """`rescaled` says that each fold scales its own columns."""
    whole = validation.whole
    shortcut = validation.folds.leaves_one_out and validation.fixed_columns
    if not shortcut or (whole.wide and rescaled):
        return validation.errors(ridge_path, penalties)
    spectrum = spectrum_of(whole, penalties.min())
    residuals_of = partial(leave_one_out, whole, spectrum, penalties=penalties, rescaled=rescaled)
    positions = whole.rows.positions()

    def score(block: Rows) -> Errors:
        residuals = residuals_of(block)
        easy = ~np.isnan(residuals[:, 0])
        parts = [Errors.of(block.row_weights()[easy], residuals[easy] ** 2)]
        for number in np.searchsorted(positions, block.positions()[~easy]):
            fold = validation.fold(number)
            parts.append(fold.errors(ridge_path(fold.problem, penalties)))
        return Errors.pooled(parts)

    return Errors.pooled(parallel_map(score, whole.rows.blocks()))

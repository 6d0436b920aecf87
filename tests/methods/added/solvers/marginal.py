"""Each column's own slope, as if it stood alone."""

import numpy as np


def marginal_slopes(problem):
    return problem.cross / np.where(problem.varying, problem.diagonal, 1.0)

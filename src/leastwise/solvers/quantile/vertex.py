"""Vertices, which are planes through k rows, and the dual certificate that one is optimal.

With B the basis rows zₕ and g = Σ wᵢ ψᵢ zᵢ over all others, the duals λ = −B⁻ᵀg balance the pull.
The vertex is optimal if (q − 1) wₕ ≤ λₕ ≤ q wₕ.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from leastwise.linalg.arrays import EPS, Floats, Indices
from leastwise.solvers.quantile.problem import Plane, Programme, Sweep, scores
from leastwise.solvers.quantile.scans import TIED, tie_breakers

# A nearly singular basis may not call every row a tie, or it could certify anything.
_MOST_AMPLIFICATION = 1e4


@dataclass(frozen=True)
class Vertex:
    basis: Indices
    Z: Floats  # B
    edges: Floats  # B⁻¹: column h moves the plane off basis row h and keeps it on the others.
    plane: Plane
    slack: float


@dataclass(frozen=True)
class Certificate:
    """The duals of a vertex, checked on all rows."""

    sweep: Sweep  # Its pull leaves out the basis.
    room_above: Floats  # q wₕ − λₕ
    room_below: Floats  # λₕ − (q − 1) wₕ
    rounding: Floats  # The error of each λₕ.
    holds: bool


def invert(matrix: Floats) -> Floats:
    factors, pivots, _ = lapack.dgetrf(matrix)
    return lapack.dgetri(factors, pivots, lwork=64 * len(matrix), overwrite_lu=True)[0]


def vertex_through(
    problem: Programme, basis: Indices, slack: float, sides: Floats | None = None
) -> Vertex:
    """The plane through the rows `basis`, allowing `slack` times the expected rounding errors."""
    Z, inputs, y = problem.whitened(basis), problem.inputs(basis), problem.y[basis]
    edges = invert(Z)

    def through(values: Floats) -> Floats:
        theta = problem.transform @ (edges @ values)
        for _ in range(2):  # Refining against the original rows removes the whitening's error.
            theta += problem.transform @ (edges @ (values - theta[0] - inputs @ theta[1:]))
        return theta

    theta = through(y)
    magnitudes = abs(y) + abs(theta[0]) + abs(inputs) @ abs(theta[1:])
    lengths = np.linalg.norm(edges, axis=0)
    error = min(
        np.hypot.reduce(lengths * magnitudes),
        _MOST_AMPLIFICATION * (magnitudes / problem.reach[basis]).max(),
    )
    tilt = through(tie_breakers(problem.numbers(basis)))
    plane = Plane(theta, tilt, float(slack * EPS * error), sides)
    return Vertex(basis, Z, edges, plane, slack)


def certify(problem: Programme, vertex: Vertex) -> Certificate:
    """Check the vertex in one pass, which leaves its residuals in `problem.residuals`."""
    sweep = problem.sweep(vertex.plane)
    q, w, r = problem.q, problem.weights(vertex.basis), problem.residuals[vertex.basis]
    problem.residuals[vertex.basis] = 0.0
    pull = sweep.pull - (w * scores(r, q)) @ vertex.Z
    duals = -pull @ vertex.edges
    above, below = q * w - duals, duals - (q - 1) * w
    rounding = vertex.slack * problem.pull_error * np.linalg.norm(vertex.edges, axis=0)
    holds = bool(np.all((np.minimum(above, below) >= -rounding) & (abs(r) < TIED)))
    return Certificate(Sweep(pull, sweep.objective), above, below, rounding, holds)

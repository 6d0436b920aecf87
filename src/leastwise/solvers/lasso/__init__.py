"""Exact LASSO paths: the θ that minimises ‖t − Zθ‖² + λ‖θ‖₁ at each of a list of penalties.

Use `gram_path` when ZᵀZ is no larger than Z, and `wide_path` otherwise. Among columns that are
equal up to sign, the first takes the whole coefficient. At λ = 0 the result is the limit of the
path: a least-squares solution of least ‖θ‖₁.

The optimality conditions hold to near rounding, with one limit. Where λ is small enough to admit
columns that are dependent to about 1e-7 but not exactly, their coefficients are so large that
rounding them breaches the conditions by about 1e-8·λ_max. `violation` then says so.
"""

from leastwise.solvers.lasso.optimality import LassoPath
from leastwise.solvers.lasso.tall import gram_path
from leastwise.solvers.lasso.wide import wide_path

__all__ = ["LassoPath", "gram_path", "wide_path"]

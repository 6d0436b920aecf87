"""Exact LASSO paths: the θ that minimises ‖t − Zθ‖² + λ‖θ‖₁ at each of a list of penalties.

Use `gram_path` when ZᵀZ is no larger than Z, and `wide_path` otherwise. Among columns that are
equal up to sign, the first takes the whole coefficient. At λ = 0 the result is the limit of the
path: a least-squares solution of least ‖θ‖₁.

The optimality conditions hold to near rounding, with one limit. Where λ is below about 1e-7·λ_max
and columns are dependent to within about 1e-7 without being exactly so, the exact coefficients
are so large that their own rounding breaches the conditions by about 1e-8·λ_max. `violation`
then says so.
"""

from leastwise.solvers.lasso.optimality import LassoPath
from leastwise.solvers.lasso.tall import gram_path
from leastwise.solvers.lasso.wide import wide_path

__all__ = ["LassoPath", "gram_path", "wide_path"]

"""Exact paths by an active-set method: the least ‖t − Zθ‖² + λ·penalty(θ) at each of some λ.

`gram_path` takes any penalty, where ZᵀZ can be held. `wide_path` is for the plain LASSO where it
cannot. Among columns that are equal up to sign, the first takes the whole coefficient. At λ = 0 the
result is the limit of the path: a least-squares solution of least ‖θ‖₁.

The optimality conditions hold to near rounding, unless λ admits columns that are nearly dependent.
Those fits need `repair`.
"""

from leastwise.solvers.lasso.optimality import LassoPath
from leastwise.solvers.lasso.tall import gram_path
from leastwise.solvers.lasso.wide import wide_path

__all__ = ["LassoPath", "gram_path", "wide_path"]

"""Exact quantile regression: minimise Σ wᵢ ρ_q(rᵢ), where ρ_q(r) = r (q − [r < 0])."""

from leastwise.solvers.quantile.solve import QuantileFit, solve_quantile
from leastwise.solvers.quantile.uniqueness import is_unique

__all__ = ["QuantileFit", "is_unique", "solve_quantile"]

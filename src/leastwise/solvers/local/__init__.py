"""Locally weighted regression: a ridge fit at each query, with Gaussian weights on the rows.

At a query x it minimises Σ aᵢ rᵢ² + λ‖θ‖², with aᵢ ∝ wᵢ exp(−‖x − xᵢ‖² / 2τ²) and Σ aᵢ = 1.
One query with one bandwidth τ is called a *system* throughout this package.

`moments` and `normal` solve many systems at once by their normal equations, and estimate the error
of each. Those that fail the estimate go to `stiff`, which takes weights of any ratio.
"""

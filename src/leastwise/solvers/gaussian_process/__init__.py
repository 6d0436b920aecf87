"""Bayesian regression in kernel form.

`coordinates` places each row along each input, and `covariance` turns two rows' places into the
prior covariance of their values. `evidence` tunes that by the marginal likelihood under the weak
`priors`, and `posterior` conditions on the rows: exactly, or through centres.
"""

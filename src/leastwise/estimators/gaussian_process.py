"""Gaussian process regression."""

from dataclasses import dataclass

from leastwise.estimators.posterior import PosteriorRegressor
from leastwise.linalg.arrays import Floats
from leastwise.methods.gaussian_process import METHOD, KernelFit, length_scales
from leastwise.training import Training


@dataclass(eq=False, repr=False)
class GaussianProcess(PosteriorRegressor):
    """Bayesian regression in kernel form, with a length scale for each input.

    The prior is a sum of linear, additive, stepped and smooth parts. The marginal likelihood sets
    their sizes, so there is nothing to tune. It is exact on up to 8,000 distinct rows. With more,
    it is a sum over centres that is fitted to every row. The model keeps training rows.

    Parameters
    ----------
    features : feature map, transformer, function or None
        The terms that the kernel takes in place of the inputs.
    fit_intercept : bool
        Whether the curve has a constant of its own. If not, its prior is centred on zero.
    standardize : bool
        Whether the length scales start from each input's own spread, or from one for all.
    cv : int, splitter, list of splits or None
        The folds that calibrate conformal intervals.

    Attributes
    ----------
    length_scales_
        For each term, the distance in its own units over which the curve can change its shape.
    noise_variance_, log_evidence_
        The noise of a row of weight 1, and the log marginal likelihood.
    centres_
        The rows that carry a kernel.
    """

    _method = METHOD

    def _expose(self, training: Training, fit: KernelFit) -> None:
        self._posterior = posterior = fit.posterior
        self.length_scales_, self.centres_ = length_scales(posterior.mean), posterior.mean.centres
        self.noise_variance_, self.log_evidence_ = posterior.noise_variance, posterior.log_evidence

    def _deviation(self, X: Floats, weights: Floats | float) -> Floats:
        return self._posterior.deviation(self.curve_.basis.expand(X), weights)

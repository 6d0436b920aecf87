"""The families of a generalised linear model: each one's link, variance, deviance and range."""

import msgspec
import numpy as np
from scipy.special import expit, gammaln, log_wright_bessel, logit, xlog1py, xlogy

from leastwise.errors import InputError
from leastwise.linalg.arrays import Floats, Mask
from leastwise.text import listing, suggestion

GAUSSIAN = "gaussian"  # The family of every other method.
FAMILIES = ("poisson", "binomial", "gamma", "tweedie")
USUAL_POWER = 1.5
LARGEST_LOG = 300.0  # The square of its exponential is still a float.
_LARGEST_WRIGHT_LOG = 100.0


class Family(msgspec.Struct, frozen=True):
    """A target whose variance goes as its mean to a `power`, with a log link; or a binomial one."""

    name: str
    power: float = 1.0

    @classmethod
    def named(cls, name: object, power: object = USUAL_POWER) -> "Family":
        word = name.strip().lower() if isinstance(name, str) else None
        if word not in FAMILIES:
            other = " For even noise, use LeastSquares or ElasticNet." * (word == GAUSSIAN)
            raise InputError(
                f"family={name!r} is not known.{suggestion(str(name), FAMILIES)} "
                f"Choose from {listing(FAMILIES)}.{other}"
            )
        if word != "tweedie":
            return cls(word, 2.0 if word == "gamma" else 1.0)
        if not isinstance(power, int | float | np.number) or not 1 <= power <= 2:
            raise InputError(
                f"power={power!r} is not allowed. Give a number from 1 (Poisson) to 2 (gamma)."
            )
        return cls(word, float(power))

    @property
    def is_binomial(self) -> bool:
        return self.name == "binomial"

    @property
    def has_dispersion(self) -> bool:
        """Whether the size of its noise is a parameter, and not settled by the mean."""
        return self.name in ("gamma", "tweedie")

    @property
    def label(self) -> str:
        """As it reads within a sentence."""
        return {"poisson": "Poisson", "binomial": "logistic", "tweedie": "Tweedie"}.get(
            self.name, self.name
        ) + " regression"

    @property
    def ratio(self) -> str:
        """What the exponential of a coefficient is called."""
        return "odds_ratio" if self.is_binomial else "rate_ratio"

    @property
    def most(self) -> float:
        return 1.0 if self.is_binomial else np.inf

    @property
    def range(self) -> str:
        return (
            "from 0 to 1" if self.is_binomial else "above 0" if self.power == 2 else "of 0 or more"
        )

    def allows(self, y: Floats) -> Mask:
        return (y > 0 if self.power == 2 else y >= 0) & (y <= self.most)

    def refusal(self, place: str, value: float) -> InputError:
        """The error for a target outside the range. `place` is such as "y is"."""
        remedy = "Correct such rows, or choose another family."
        if self.is_binomial and value > 1:
            remedy = "Give successes as a share of the trials, with the trials as weights."
        elif value == 0:
            remedy = "For amounts with zeros, use the tweedie family."
        return InputError(f"{place}, but {self.label} needs a target {self.range}. {remedy}")

    def link(self, means: Floats) -> Floats:
        return logit(means) if self.is_binomial else np.log(means)

    def mean(self, predictors: Floats) -> Floats:
        if self.is_binomial:
            return expit(predictors)
        return np.exp(np.clip(predictors, -LARGEST_LOG, LARGEST_LOG))

    def variance(self, means: Floats) -> Floats:
        return means * (1 - means) if self.is_binomial else means**self.power

    def curvature(self, mean: float) -> float:
        """The information in one row about its linear predictor."""
        return float(mean * (1 - mean) if self.is_binomial else mean ** (2 - self.power))

    def working(self, y: Floats, predictors: Floats) -> tuple[Floats, Floats]:
        """The residuals on the link's scale, and their expected weights."""
        predictors = np.clip(predictors, -LARGEST_LOG, LARGEST_LOG)
        means = self.mean(predictors)
        if not self.is_binomial:
            return y / means - 1, means ** (2 - self.power)
        others = expit(-predictors)
        return y / means - (1 - y) / others, means * others

    def deviance(self, y: Floats, means: Floats) -> Floats:
        """Twice what each row's log likelihood lacks of a perfect fit's."""
        p = self.power
        if self.is_binomial:
            found = xlogy(y, y) - xlogy(y, means) + xlog1py(1 - y, -y) - xlog1py(1 - y, -means)
        elif p == 1:
            found = xlogy(y, y / means) - (y - means)
        elif p == 2:
            found = (y / means - 1) - np.log(y / means)
        else:
            ratio = y / means
            found = means ** (2 - p) * (
                (ratio - ratio ** (2 - p)) / (p - 1) + (1 - ratio ** (2 - p)) / (2 - p)
            )
        return 2 * np.maximum(found, 0.0)

    def perfect_log_likelihood(self, y: Floats, weights: Floats, dispersion: float) -> float:
        """That of means equal to the targets. A binomial row's weight is its count of trials."""
        p = self.power
        if self.is_binomial:
            wins, losses = weights * y, weights * (1 - y)
            ways = gammaln(weights + 1) - gammaln(wins + 1) - gammaln(losses + 1)
            return float(np.sum(ways + xlogy(wins, y) + xlogy(losses, 1 - y)))
        if p == 1:
            counts = y / dispersion
            return float(weights @ (xlogy(counts, counts) - counts - gammaln(counts + 1)))
        if p == 2:
            shape = 1 / dispersion
            return float(weights @ (shape * np.log(shape) - shape - gammaln(shape) - np.log(y)))
        y, weights, shape = y[y > 0], weights[y > 0], (2 - p) / (p - 1)
        # A Poisson count of gamma amounts: the sum over that count is Wright's function.
        counts = y ** (2 - p) / ((2 - p) * dispersion)
        return float(weights @ (_log_series(shape, counts) - np.log(y) - counts * (1 + shape)))


def _log_series(shape: float, counts: Floats) -> Floats:
    """Wright's function or, where its argument is no float, the terms around the largest."""
    logs, found = np.log(counts) + shape * np.log(shape * counts), np.empty(len(counts))
    far = np.abs(logs) > _LARGEST_WRIGHT_LOG
    found[~far] = log_wright_bessel(shape, 0.0, np.exp(logs[~far]))
    # The terms lie on a bell, so three to each of its standard deviations give every digit.
    stride = np.maximum(np.floor(np.sqrt(counts[far] / (1 + shape)) / 3), 1.0)
    first, found[far] = np.maximum(np.rint(counts[far]) - 60 * stride, 1.0), -np.inf
    for k in range(121):
        j = first + k * stride
        term = j * logs[far] - gammaln(j + 1) - gammaln(shape * j) + np.log(stride)
        found[far] = np.logaddexp(found[far], term)
    return found

"""Standard errors and measures of fit for a generalised linear model.

At its optimum, such a fit is weighted least squares on the working residuals, so its errors are
those of least squares. The weights are the expected ones, as in R's `glm`.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add
from typing import Any

import numpy as np

from leastwise.families import Family
from leastwise.linalg.arrays import Floats
from leastwise.linalg.line import Line
from leastwise.linalg.rows import Rows
from leastwise.solvers.least_squares import LeastSquaresFit
from leastwise.solvers.likelihood.lines import level_alone
from leastwise.solvers.likelihood.sums import Frame
from leastwise.training import Reweighted, Training
from leastwise.uncertainty.covariance import Covariance, ErrorOptions
from leastwise.uncertainty.least_squares import Inference


@dataclass(frozen=True)
class LinkedLine:
    """A line on the scale of a family's link."""

    line: Line
    family: Family

    def predictors(self, rows: Rows) -> Floats:
        frame = Frame(self.line.centre, np.ones(rows.width))
        return frame.predictors(rows, np.r_[self.line.coef, self.line.level])

    def working(self, rows: Rows) -> Rows:
        residuals, information = self.family.working(rows.targets(), self.predictors(rows))
        y, weights = np.zeros((2, len(rows.y)))
        y[rows.positions()], weights[rows.positions()] = residuals, rows.row_weights() * information
        return replace(rows, y=y, weights=weights, offsets=None)

    def totals(self, rows: Rows) -> Floats:
        """The weight, the deviance and Pearson's χ²."""
        y, etas, weights = rows.targets(), self.predictors(rows), rows.row_weights()
        residuals, information = self.family.working(y, etas)
        deviance = weights @ self.family.deviance(y, self.family.mean(etas))
        return np.array([weights.sum(), deviance, (weights * information * residuals) @ residuals])


class LikelihoodInference:
    """What the working residuals say of an unpenalised fit."""

    def __init__(self, training: Training, fit: LinkedLine, options: ErrorOptions) -> None:
        self.family, width = fit.family, len(fit.line.coef)
        nothing = LeastSquaresFit(
            fit.line.centre, np.zeros((2, width + 1)), 0, np.zeros(0, bool), True
        )
        self.working = Inference(Reweighted.of(training, fit.working), nothing, options)
        if not self.family.has_dispersion:
            self.working.variance = 1.0

    @cached_property
    def covariance(self) -> Covariance:
        """Tests are normal ones, unless the groups are few or the dispersion is estimated."""
        found, options = self.working.covariance, self.working.options
        estimated = options.errors == "classical" and self.family.has_dispersion
        return found if options.units or estimated else replace(found, freedom=np.inf)

    def influence(self) -> dict[str, Any]:
        return {
            name: own
            for name, own in self.working.influence().items()
            if name not in ("fitted", "residual")
        }


def likelihood_statistics(training: Training, fit: LinkedLine, rank: float) -> dict[str, float]:
    """As R gives them. AIC takes the dispersion to be the mean deviance, and counts it."""
    rows, family, count = training.rows, fit.family, len(training)
    weight, deviance, pearson = rows.total(fit.totals, add).tolist()
    null = rows.total(
        LinkedLine(level_alone(rows, family, training.prepared.intercept), family).totals, add
    )[1]
    figures = {"deviance": deviance, "null_deviance": float(null)}
    figures["deviance_explained"] = 1 - deviance / null if null > 0 else np.nan
    if np.isnan(rank):
        return figures
    dispersion = deviance / weight if family.has_dispersion else 1.0
    likelihood = np.nan
    if dispersion > 0:
        likelihood = rows.total(partial(_perfect, family, dispersion), add) - deviance / (
            2 * dispersion
        )
    spread = pearson / (count - rank) if count > rank else np.nan
    figures |= {
        "dispersion": spread if family.has_dispersion else 1.0,
        "pearson_dispersion": spread,
    }
    parameters = rank + family.has_dispersion
    return (
        {"rank": rank, "df_residual": count - rank}
        | figures
        | {
            "log_likelihood": likelihood,
            "aic": 2 * (parameters - likelihood),
            "bic": float(np.log(count)) * parameters - 2 * likelihood,
        }
    )


def _perfect(family: Family, dispersion: float, rows: Rows) -> float:
    return family.perfect_log_likelihood(rows.targets(), rows.row_weights(), dispersion)

"""Exact, fast regression: six methods, honestly compared.

Names load on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leastwise import experiments as experiments
    from leastwise import metrics as metrics
    from leastwise.comparison import Comparison as Comparison
    from leastwise.comparison import compare as compare
    from leastwise.errors import AccuracyWarning as AccuracyWarning
    from leastwise.errors import BoundaryWarning as BoundaryWarning
    from leastwise.errors import FallbackWarning as FallbackWarning
    from leastwise.errors import InputError as InputError
    from leastwise.errors import LeastwiseWarning as LeastwiseWarning
    from leastwise.errors import RankWarning as RankWarning
    from leastwise.errors import SamplingWarning as SamplingWarning
    from leastwise.estimators.bayesian import BayesianRegression as BayesianRegression
    from leastwise.estimators.lasso import Lasso as Lasso
    from leastwise.estimators.least_squares import LeastSquares as LeastSquares
    from leastwise.estimators.local import LocalRegression as LocalRegression
    from leastwise.estimators.quantile import QuantileRegression as QuantileRegression
    from leastwise.estimators.ridge import Ridge as Ridge
    from leastwise.features.polynomial import Polynomial as Polynomial
    from leastwise.features.radial import RadialBasis as RadialBasis
    from leastwise.features.splines import Splines as Splines
    from leastwise.uncertainty.summary import Summary as Summary
    from leastwise.workflow.model import Model as Model
    from leastwise.workflow.model import load as load

__version__ = "0.1.0"

_HOMES = {
    "LeastSquares": "estimators.least_squares",
    "Ridge": "estimators.ridge",
    "Lasso": "estimators.lasso",
    "QuantileRegression": "estimators.quantile",
    "BayesianRegression": "estimators.bayesian",
    "LocalRegression": "estimators.local",
    "Polynomial": "features.polynomial",
    "Splines": "features.splines",
    "RadialBasis": "features.radial",
    "compare": "comparison",
    "Comparison": "comparison",
    "load": "workflow.model",
    "Model": "workflow.model",
    "Summary": "uncertainty.summary",
    "InputError": "errors",
    "LeastwiseWarning": "errors",
    "AccuracyWarning": "errors",
    "BoundaryWarning": "errors",
    "FallbackWarning": "errors",
    "RankWarning": "errors",
    "SamplingWarning": "errors",
}
_MODULES = ("experiments", "metrics")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(f"{__name__}.{_HOMES[name]}"), name))


def __dir__() -> list[str]:
    return sorted(__all__)

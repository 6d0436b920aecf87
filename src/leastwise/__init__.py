"""Exact, fast regression: honestly compared.

Names load on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leastwise import errors
from leastwise.errors import *  # noqa: F403
from leastwise.version import __version__ as __version__

if TYPE_CHECKING:
    from leastwise import experiments as experiments
    from leastwise import metrics as metrics
    from leastwise.comparison import Comparison as Comparison
    from leastwise.comparison import compare as compare
    from leastwise.estimators.bayesian import BayesianRegression as BayesianRegression
    from leastwise.estimators.gaussian_process import GaussianProcess as GaussianProcess
    from leastwise.estimators.generalised import GeneralizedLinear as GeneralizedLinear
    from leastwise.estimators.huber import HuberRegression as HuberRegression
    from leastwise.estimators.least_squares import LeastSquares as LeastSquares
    from leastwise.estimators.local import LocalRegression as LocalRegression
    from leastwise.estimators.penalised import ElasticNet as ElasticNet
    from leastwise.estimators.penalised import Lasso as Lasso
    from leastwise.estimators.penalised import Ridge as Ridge
    from leastwise.estimators.quantile import QuantileRegression as QuantileRegression
    from leastwise.features.transformers import Polynomial as Polynomial
    from leastwise.features.transformers import RadialBasis as RadialBasis
    from leastwise.features.transformers import Splines as Splines
    from leastwise.model.model import Model as Model
    from leastwise.model.model import load as load
    from leastwise.regression import Regression as Regression
    from leastwise.regression import regress as regress
    from leastwise.regression import table as table
    from leastwise.uncertainty.summary import Summary as Summary

_EXPORTS = {
    "estimators.least_squares": ["LeastSquares"],
    "estimators.penalised": ["Ridge", "Lasso", "ElasticNet"],
    "estimators.generalised": ["GeneralizedLinear"],
    "estimators.huber": ["HuberRegression"],
    "estimators.quantile": ["QuantileRegression"],
    "estimators.bayesian": ["BayesianRegression"],
    "estimators.gaussian_process": ["GaussianProcess"],
    "estimators.local": ["LocalRegression"],
    "features.transformers": ["Polynomial", "Splines", "RadialBasis"],
    "comparison": ["compare", "Comparison"],
    "regression": ["regress", "Regression", "table"],
    "model.model": ["load", "Model"],
    "uncertainty.summary": ["Summary"],
    "errors": [name for name, kind in vars(errors).items() if isinstance(kind, type)],
}
_HOMES = {name: home for home, names in _EXPORTS.items() for name in names}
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

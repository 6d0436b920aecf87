"""Error and coefficients as the degree of a polynomial grows."""

from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures

from leastwise.errors import InputError
from leastwise.estimators.base import Regressor
from leastwise.experiments.arguments import read_numbers
from leastwise.experiments.models import (
    coefficient_rows,
    configured,
    final_key,
    final_step,
    fitted,
    named_models,
)
from leastwise.experiments.result import Experiment, experiment, frame, least
from leastwise.experiments.scoring import read_splits, score_all
from leastwise.features.transformers import Polynomial


@experiment
def complexity(
    estimators: Any,
    X: Any,
    y: Any,
    *,
    degrees: Any = (1, 2, 3, 4, 5, 6),
    test: Any = None,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    metric: str = "mse",
    seed: int = 0,
) -> Experiment:
    """Fit each method on polynomials of each degree.

    A polynomial map that the estimator already has keeps its other options. Otherwise the terms
    are the powers of each input. The coefficients are those of a fit on all the training rows.
    """
    models = named_models(estimators, seed)
    splits = read_splits(X, y, sample_weight, test, cv, groups, seed)
    wanted = "whole numbers up to 100"
    degrees = read_numbers("degrees", degrees, wanted, lambda d: 0 <= d <= 100 and d == int(d))
    degrees = sorted(map(int, degrees))
    variants = {key: _of_degree(models[key[0]], key[1]) for key in product(models, degrees)}
    rows, coefficients = [], []
    for name in models:
        errors = score_all([variants[name, degree] for degree in degrees], splits, metric)
        best = least([error["test_error"] for error in errors])
        for degree, error, is_best in zip(degrees, errors, best, strict=True):
            setting = {"method": name, "degree": degree}
            terms = coefficient_rows(fitted(variants[name, degree], splits.data), splits.data)
            norm = np.linalg.norm([term["coefficient"] for term in terms]) if terms else np.nan
            rows.append(setting | error | {"coefficient_norm": float(norm), "best": is_best})
            coefficients += [setting | term for term in terms]
    return Experiment(
        frame(rows), coefficients=frame(coefficients) if coefficients else None, metric=metric
    )


def _of_degree(model: Any, degree: int) -> Any:
    maps = [
        key
        for key, value in model.get_params().items()
        if isinstance(value, Polynomial | PolynomialFeatures)
    ]
    if maps:
        return configured(model, {f"{key}__degree": degree for key in maps})
    final = final_step(model)
    if not isinstance(final, Regressor):
        return _expanding(clone(model), Polynomial(degree))
    if final.features is not None:
        raise InputError(
            f"features={final.features!r} has no degree to vary. Give Polynomial() or no features, "
            "or vary one of this map's own parameters with tuning_curves."
        )
    return configured(model, {final_key(model, "features"): Polynomial(degree)})


def _expanding(model: Any, powers: Polynomial) -> Pipeline:
    """The model with the powers taken just before its final step."""
    if not isinstance(model, Pipeline):
        return Pipeline([("powers", powers), ("model", model)])
    name, last = model.steps[-1]
    return Pipeline([*model.steps[:-1], (name, _expanding(last, powers))])

"""Error and coefficients against a penalty, a bandwidth or any other numeric parameter."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import InputError
from leastwise.estimators.base import Regressor
from leastwise.experiments.arguments import Data, read_numbers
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
from leastwise.text import listing

_MOST_VALUES = 31
_AROUND = np.logspace(-3, 3, _MOST_VALUES)


@experiment
def tuning_curves(
    estimators: Any,
    X: Any,
    y: Any,
    *,
    parameter: Any = None,
    values: Any = None,
    test: Any = None,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    metric: str = "mse",
    seed: int = 0,
) -> Experiment:
    """Fix one parameter at each of its `values` in turn. Anything else left open is tuned anew.

    The default `parameter` is the bandwidth, penalty or prior variance, or scikit-learn's `alpha`;
    the default `values` come from the data. Either may be a dict by method name. A method with
    nothing to vary gets one row, for reference. The coefficients are fitted on all training rows.
    """
    models = named_models(estimators, seed)
    splits = read_splits(X, y, sample_weight, test, cv, groups, seed)
    parameters, grids = _by_name("parameter", parameter, models), _by_name("values", values, models)
    keys = {name: _key_of(model, parameters[name]) for name, model in models.items()}
    for name, key in keys.items():
        asked = isinstance(parameter, Mapping) and name in parameter
        if key is None and (asked or not any(keys.values())):
            raise InputError(
                f"{name} has no parameter {parameters[name] or 'to vary by default'}. Give "
                f"parameter= one of {listing(list(models[name].get_params()), 12)}."
            )
    rows: list[dict[str, Any]] = []
    coefficients = []
    for name, model in models.items():
        if (key := keys[name]) is None:
            (error,) = score_all([model], splits, metric)
            rows.append({"method": name, "parameter": None, "value": None, **error, "best": True})
            continue
        grid = _default_values(model, key, splits.data) if grids[name] is None else grids[name]
        grid = sorted(read_numbers("values", grid, "numbers", lambda value: not np.isnan(value)))
        variants = [configured(model, {key: value}) for value in grid]
        errors = score_all(variants, splits, metric)
        best = least([error["test_error"] for error in errors])
        for value, variant, error, is_best in zip(grid, variants, errors, best, strict=True):
            setting = {"method": name, "parameter": key.rpartition("__")[2], "value": float(value)}
            rows.append(setting | error | {"best": is_best})
            terms = coefficient_rows(fitted(variant, splits.data), splits.data)
            coefficients += [setting | term for term in terms]
    paths: pl.DataFrame | None = frame(coefficients) if coefficients else None
    return Experiment(frame(rows), coefficients=paths, metric=metric)


def _by_name(option: str, value: Any, models: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(models, value)
    for name in value:
        if name not in models:
            raise InputError(f"{option} names {name!r}. The methods are {listing(list(models))}.")
    return {name: value.get(name) for name in models}


def _key_of(model: Any, parameter: Any) -> str | None:
    """What `set_params` calls the parameter, which may be the final step's or a full path."""
    if parameter is not None and not isinstance(parameter, str):
        raise InputError(f'parameter={parameter!r} is not a name. Give one such as "penalty".')
    final = final_step(model)
    usual = final._method.hyperparameters if isinstance(final, Regressor) else ("alpha",)
    choices = [final_key(model, name) for name in (usual if parameter is None else [parameter])]
    return next((key for key in [*choices, parameter] if key in model.get_params()), None)


def _default_values(model: Any, key: str, data: Data) -> Any:
    """The estimator's own candidates, or three decades either side of its value."""
    name, given = key.rpartition("__")[2], model.get_params()[key]
    if np.iterable(given) and not isinstance(given, str):
        return given
    if isinstance(final := final_step(model), Regressor) and name in final._method.hyperparameters:
        tuned = final_step(fitted(configured(model, {key: None}), data))
        chosen = getattr(tuned, f"{name}_")
        if np.ndim(getattr(tuned, "candidates_", 0)) != 1:
            return chosen * _AROUND
        tried = np.sort(tuned.candidates_)
        if name == "penalty":
            tried = np.sort(getattr(tuned, "penalty_candidates_", tried))
        kept = tried[np.linspace(0, len(tried) - 1, _MOST_VALUES - 1).round().astype(int)]
        return [*kept, chosen]
    if name == "alpha" and isinstance(given, int | float):
        return (given or 1.0) * _AROUND
    raise InputError(f"There are no default values for {name}. List them with values=.")

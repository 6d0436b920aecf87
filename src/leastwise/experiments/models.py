"""Any estimator, ours or scikit-learn's, alone or at the end of a pipeline."""

from collections.abc import Mapping
from inspect import Parameter, signature
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline

from leastwise.errors import InputError
from leastwise.estimators.base import Regressor
from leastwise.experiments.arguments import Data, read_seed
from leastwise.linalg.arrays import Floats
from leastwise.linalg.moments import column_moments
from leastwise.linalg.rows import Rows


def named_models(estimators: Any, seed: Any) -> dict[str, Any]:
    """Unfitted copies by name. Any `random_state` left open takes the seed."""
    seed = read_seed(seed)
    if isinstance(estimators, Mapping):
        pairs = [(str(name), model) for name, model in estimators.items()]
    else:
        listed = estimators if isinstance(estimators, list | tuple) else [estimators]
        pairs = [(_name_of(final_step(model)), model) for model in listed]
    if not pairs:
        raise InputError("There are no estimators. Give one, a list, or a dict of them by name.")
    models: dict[str, Any] = {}
    for stem, model in pairs:
        if isinstance(model, type) or not all(
            hasattr(model, method) for method in ("fit", "predict", "get_params")
        ):
            raise InputError(
                f"{repr(model)[:60]} is not an estimator. Give an instance with fit, predict and "
                "get_params, such as leastwise.Ridge(); the estimators come before X and y."
            )
        name, copies = stem, 1
        while name in models:
            copies += 1
            name = f"{stem} {copies}"
        unseeded = [
            key
            for key, value in model.get_params().items()
            if key.rpartition("__")[2] == "random_state" and value is None
        ]
        models[name] = configured(model, dict.fromkeys(unseeded, seed))
    return models


def final_step(model: Any) -> Any:
    return final_step(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def final_key(model: Any, parameter: str) -> str:
    """What `set_params` and `fit` call a parameter of the final step."""
    if not isinstance(model, Pipeline):
        return parameter
    name, step = model.steps[-1]
    return f"{name}__{final_key(step, parameter)}"


def configured(model: Any, parameters: Mapping[str, Any]) -> Any:
    return clone(model).set_params(**parameters)


def fitted(model: Any, data: Data) -> Any:
    """A fitted copy. Groups go to whatever can use them, so that tuning keeps them together too."""
    options: dict[str, Any] = {}
    if data.weights is not None:
        keys = _takers(model, "sample_weight")
        final = final_step(model)
        if "sample_weight" not in _fit_parameters(final):
            if "**" not in _fit_parameters(final):
                raise InputError(
                    f"{type(final).__name__} takes no sample_weight. "
                    "Drop that estimator, or the weights."
                )
            keys.append(final_key(model, "sample_weight"))
        options |= dict.fromkeys(keys, data.weights)
    if data.groups is not None and np.ptp(data.groups):
        options |= dict.fromkeys(_takers(model, "groups"), data.groups)
    return clone(model).fit(data.X, data.y, **options)


def predictions(model: Any, X: Any) -> Floats:
    values = np.asarray(model.predict(X), dtype=np.float64)
    if values.size != len(values) or not np.isfinite(values).all():
        raise InputError(
            f"{type(final_step(model)).__name__} must predict one finite number for each row. "
            "Give a separate estimator for each output or quantile."
        )
    return values.ravel()


def coefficient_rows(model: Any, data: Data) -> list[dict[str, Any]]:
    """Each term's coefficient, and its effect: the coefficient times the term's spread."""
    final = final_step(model)
    coefs = getattr(final, "coef_", None)
    if coefs is None:
        return []
    terms, names = _final_inputs(model, data.X, getattr(data.X, "columns", None))
    terms = np.asarray(terms.toarray() if sparse.issparse(terms) else terms, dtype=np.float64)
    names = [f"x{j}" for j in range(terms.shape[1])] if names is None else list(map(str, names))
    if isinstance(final, Regressor):
        basis = final.curve_.basis.raw()
        terms, names = basis.expand(terms), basis.names(names)
    spreads = column_moments(Rows(terms, data.y, data.weights))[1][:-1]
    return [
        {"term": name, "coefficient": float(coef), "effect": float(coef * spread)}
        for name, coef, spread in zip(names, np.ravel(coefs), spreads, strict=True)
    ]


def _final_inputs(model: Any, X: Any, names: Any) -> tuple[Any, Any]:
    """The columns that reach the final step, with their names where the steps give them."""
    if not isinstance(model, Pipeline):
        return X, names
    for _, step in model.steps[:-1]:
        if step not in (None, "passthrough"):
            X = step.transform(X)
            naming = getattr(step, "get_feature_names_out", None)
            names = naming(names) if naming else getattr(X, "columns", None)
    return _final_inputs(model.steps[-1][1], X, names)


def _name_of(final: Any) -> str:
    if isinstance(final, Regressor):
        quantile = getattr(final, "quantile", 0.5)
        return final._method.name if np.array_equal(quantile, 0.5) else f"quantile {quantile}"
    if isinstance(final, DummyRegressor):
        return str(final.strategy)
    return type(final).__name__


def _takers(model: Any, argument: str) -> list[str]:
    """The keywords that bring an argument to every step whose `fit` names it."""
    if isinstance(model, Pipeline):
        return [f"{name}__{key}" for name, step in model.steps for key in _takers(step, argument)]
    return [argument] if argument in _fit_parameters(model) else []


def _fit_parameters(step: Any) -> frozenset[str]:
    """The names that `fit` takes. "**" stands for any, as in estimators that wrap another."""
    parameters = signature(step.fit).parameters.values() if hasattr(step, "fit") else ()
    return frozenset("**" if p.kind is Parameter.VAR_KEYWORD else p.name for p in parameters)

"""The method, the family and the kind of standard errors that a user asks for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.families import GAUSSIAN, USUAL_POWER, Family
from leastwise.inputs import positive_number, read_candidates, read_quantiles, whole_number
from leastwise.methods import METHODS, method_named
from leastwise.methods.base import Method
from leastwise.specified.statement import Statement
from leastwise.text import listing, suggestion
from leastwise.uncertainty.conformal import check_level
from leastwise.uncertainty.covariance import ERRORS, ErrorOptions

SETTINGS = (
    "penalty",
    "l1_ratio",
    "quantile",
    "threshold",
    "bandwidth",
    "prior_variance",
    "noise_variance",
)
# With a family, these methods are a generalised linear model with these settings.
_LINKED: dict[str, dict[str, Any]] = {
    "least-squares": {"penalty": 0.0},
    "glm": {"penalty": 0.0},
    "ridge": {"penalty": None, "l1_ratio": 0.0},
    "lasso": {"penalty": None, "l1_ratio": 1.0},
    "elastic-net": {"penalty": None, "l1_ratio": 0.5},
}
_OWN = {"robust": ("quantile",), "huber": ("threshold",)}


@dataclass(frozen=True)
class Choices:
    """The method by the user's `name` for it, and the `settings` that its `fit` takes."""

    name: str
    method: Method
    family: Family | None
    settings: dict[str, Any]

    @classmethod
    def of(cls, method: Any, family: Any, power: Any, given: dict[str, Any]) -> "Choices":
        name = str(method).strip().lower().replace("_", "-")
        name = {"quantile": "robust", "ols": "least-squares"}.get(name, name)
        if name not in METHODS:
            raise InputError(
                f"method={method!r} is not known.{suggestion(name, METHODS)} Choose from "
                f"{listing(METHODS, 20)}."
            )
        plain = family is None or str(family).strip().lower() == GAUSSIAN
        found = None if plain else Family.named(family, USUAL_POWER if power is None else power)
        if power is not None and (not found or found.name != "tweedie"):
            raise InputError("--power applies only to --family tweedie.")
        if (found and name not in _LINKED) or (not found and name == "glm"):
            raise InputError(
                f"A family other than gaussian goes with {listing(list(_LINKED))}, and glm needs "
                "one."
            )
        own = method_named(name)
        for word in given.keys() - {*own.hyperparameters, *_OWN.get(name, ())}:
            takers = [
                n for n in METHODS if word in (*method_named(n).hyperparameters, *_OWN.get(n, ()))
            ]
            raise InputError(f"{name} takes no {word}. That is for --method {listing(takers)}.")
        settings = {word: _read(word, value) for word, value in given.items()}
        if found:
            settings = _LINKED[name] | settings | {"family": found.name, "power": found.power}
        return cls(name, method_named("glm") if found else own, found, settings)

    @property
    def is_unbiased(self) -> bool:
        """Whether it has no penalty, so that its coefficients can be tested."""
        if self.family:
            return self.settings["penalty"] is not None and not np.any(self.settings["penalty"])
        return self.method.inference == "sandwich"

    def errors(self, statement: Statement, errors: Any, lags: Any, level: float) -> ErrorOptions:
        """The default allows for uneven noise, or for the clusters."""
        check_level(level)
        known = {kind.lower(): kind for kind in ERRORS}
        if errors is not None and str(errors).strip().lower() not in known:
            raise InputError(f"errors={errors!r} is not known. Choose from {listing(ERRORS, 20)}.")
        usual = "cluster" if statement.clusters else "robust" if lags is None else "serial"
        kind = usual if errors is None else known[str(errors).strip().lower()]
        if errors is not None and not self.is_unbiased:
            raise InputError(
                f"errors= is for a fit without a penalty, and {self.name} has no such errors."
            )
        if kind != "bootstrap" and (ErrorOptions(kind).units == "cluster") != bool(
            statement.clusters
        ):
            raise InputError(
                'cluster= names the groups for errors="cluster", "CR1" or "bootstrap". Give '
                "both, or only cluster=."
            )
        if lags is not None and kind != "serial":
            raise InputError(f'lags= has no effect on errors={kind!r}. Use errors="serial".')
        if kind == "bootstrap" and len(statement.clusters) > 1:
            raise InputError(
                "The bootstrap resamples by one cluster. Name one, or leave errors= out."
            )
        if statement.absorbed:
            linked = self.family and self.family.name == "poisson" and self.is_unbiased
            if not linked and (self.family or self.name != "least-squares"):
                raise InputError(
                    "Effects after a bar are for least squares and unpenalised Poisson "
                    "regression. For another fit, write them as terms: C(firm)."
                )
            if kind in ("HC2", "HC3"):
                raise InputError(
                    f'{kind} needs leverages, which absorbed effects do not have. Use errors="HC1".'
                )
            kind = "HC1" if kind == "robust" else kind
        kind = (
            "CR1"
            if kind == "cluster" and (statement.absorbed or len(statement.clusters) > 1)
            else kind
        )
        return ErrorOptions(
            kind, level, lags=lags if lags is None else whole_number("lags", lags, 0, 10**9)
        )


def _read(word: str, value: Any) -> Any:
    if isinstance(value, str) and value == "auto":
        return None
    if word in ("quantile", "threshold"):
        return read_quantiles(value) if word == "quantile" else positive_number(word, value)
    found = read_candidates(word, value, zero=word in ("penalty", "l1_ratio"))
    if word == "l1_ratio" and found is not None and np.any(found > 1):
        raise InputError(
            f"l1_ratio={value!r} is not allowed. Give a share from 0 (ridge) to 1 (LASSO)."
        )
    return found

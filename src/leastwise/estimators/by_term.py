"""Options that have a value for each term: the weights of a penalty, and bounds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.features.design import Learner
from leastwise.linalg.arrays import Floats
from leastwise.text import quote, quote_all, suggestion

Names = Callable[[], Sequence[str]]


def read_penalty_weights(given: Any, count: int, names: Names) -> Floats | None:
    """None where every weight is 1."""
    if given is None:
        return None
    weights = _by_term("penalty_weights", given, 1.0, count, names)
    if not (usable := weights >= 0).all():
        j = int(usable.argmin())
        raise InputError(
            f"penalty_weights is {weights[j]:g} for {quote(names()[j])}. "
            "Give 0 to leave a term unpenalised, or a positive number."
        )
    return None if np.all(weights == 1) else weights


def read_bounds(given: Any, count: int, names: Names) -> tuple[Floats, Floats] | None:
    """None where nothing is bounded."""
    if given is None:
        return None
    if isinstance(given, Mapping) and all(_is_pair(pair) for pair in given.values()):
        given = [{name: pair[side] for name, pair in given.items()} for side in (0, 1)]
    # A list of pairs is how SciPy bounds each term, and with two terms it would be misread.
    if not _is_pair(given) or (
        isinstance(given, list) and all(type(own) is tuple for own in given)
    ):
        raise InputError(
            f"bounds={given!r} is not allowed. Give (lower, upper), where each is None, a number, "
            "an array, or a mapping by column name."
        )
    lower = _by_term("The lower bound", given[0], -np.inf, count, names)
    upper = _by_term("The upper bound", given[1], np.inf, count, names)
    if not (usable := (lower <= upper) & (lower < np.inf) & (upper > -np.inf)).all():
        j = int(usable.argmin())
        raise InputError(
            f"The bounds of {quote(names()[j])} are {lower[j]:g} and {upper[j]:g}, which allow no "
            "value. Give the lower one first."
        )
    return (lower, upper) if np.isfinite([lower, upper]).any() else None


def differs_by_term(penalty_weights: Any, bounds: Any) -> bool:
    """Whether these options single out some terms, which must then be the raw ones."""
    if bounds is not None and not (_is_pair(bounds) and bounds[0] is None and bounds[1] is None):
        return True
    if hasattr(penalty_weights, "items"):
        return any(weight != 1 for _, weight in penalty_weights.items())
    return penalty_weights is not None and len(set(np.ravel(penalty_weights).tolist())) > 1


@dataclass(frozen=True)
class LearnedOnce:
    """A feature map that keeps the terms of the first rows it sees, so that every fold has them."""

    learn: Learner
    found: list[Any] = field(default_factory=list)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if not self.found:
            self.found.append(self.learn(*arguments, **options))
        return self.found[0]


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list | np.ndarray) and len(value) == 2


def _by_term(what: str, given: Any, default: float, count: int, names: Names) -> Floats:
    """A pandas series with text labels counts as a mapping."""
    if hasattr(given, "items") and (
        isinstance(given, Mapping) or given.index.dtype.kind not in "iu"
    ):
        places, values = {name: j for j, name in enumerate(names())}, [default] * count
        for name, value in given.items():
            if (j := places.get(name, name)) not in range(count):
                raise InputError(
                    f"{what} names {quote(name)}, which is not a term."
                    f"{suggestion(str(name), list(places))} The terms are {quote_all(places)}."
                )
            values[int(j)] = value
        given = values
    try:
        if isinstance(given, list | tuple):
            given = [default if value is None else value for value in given]
        found = np.array(default if given is None else given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers only: {error}") from error
    if found.shape not in ((), (count,)):
        raise InputError(
            f"{what} has shape {found.shape}. Give one number, or one for each of {count} terms."
        )
    return np.broadcast_to(found, count).copy()

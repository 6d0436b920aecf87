"""The covariance of a fit from refits on resampled rows, or on resampled groups."""

from collections.abc import Callable

import numpy as np

from leastwise.errors import InputError
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.line import Line
from leastwise.linalg.rows import merge_roots
from leastwise.linalg.spread import Spread

DRAWS = 499  # A standard error is then within about 3% of its limit.
_FEWEST_USABLE = 0.5


def bootstrap(
    refit: Callable[[Indices], Line | None], centre: Floats, rows: int, groups: Indices | None
) -> tuple[Spread, float, str]:
    """The spread, its degrees of freedom and what it is. `refit` is None where a term is lost."""
    random, found = np.random.default_rng(0), []
    codes = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    if (count := int(codes.max()) + 1) < 2:
        raise InputError("The bootstrap needs at least two rows, or two groups.")
    for _ in range(DRAWS):
        times = np.bincount(random.integers(count, size=count), minlength=count)
        if line := refit(np.arange(rows).repeat(times[codes])):
            found.append(np.r_[line.level + (centre - line.centre) @ line.coef, line.coef])
    if len(found) < _FEWEST_USABLE * DRAWS:
        raise InputError(
            "Most resamples leave some term undetermined, as a rare level does. Merge such levels, "
            'or use errors="robust".'
        )
    deviations = (found - np.mean(found, axis=0)) / (len(found) - 1) ** 0.5
    units = "rows" if groups is None else "groups"
    text = f"from {len(found)} bootstrap resamples of {count:,} {units}"
    return Spread(centre, merge_roots([deviations]).T), count - 1, text

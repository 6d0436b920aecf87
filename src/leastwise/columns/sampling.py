"""Which rows are sampled. That depends on a row's number and the seed, and on nothing else."""

from dataclasses import dataclass

import numpy as np

from leastwise.io.limits import SAMPLE_ROWS
from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.solvers.quantile.scans import tie_breakers

RUNS, RUN_LENGTH = 20, 200  # Stretches of neighbouring rows, to tell whether they share errors.
_SAMPLE_CELLS, _SEARCH_MULTIPLY_ADDS = 8_000_000, 1e9
_FEWEST_ROWS = 3000
_MOST_RUN_STRETCH = 25


def search_size(terms: int) -> int:
    """How many rows the search can afford."""
    return int(np.clip(_SEARCH_MULTIPLY_ADDS / max(terms, 1) ** 2, _FEWEST_ROWS, SAMPLE_ROWS))


@dataclass(frozen=True)
class Sampler:
    """The samples from a table of `total` rows.

    Where under half of the rows are usable, `stretch` times as many are looked at.
    """

    seed: int
    total: int
    size: int
    stretch: int

    @classmethod
    def of(cls, seed: int, total: int, width: int, usable: int | None = None) -> "Sampler":
        size = int(np.clip(_SAMPLE_CELLS // max(width, 1), _FEWEST_ROWS, SAMPLE_ROWS))
        return cls(seed, total, size, -(-total // (2 * usable)) if usable else 1)

    def keys(self, numbers: Indices) -> Floats:
        """A fixed number in [0, 1) for each row. A sample is the rows with the least keys."""
        salt = int(np.random.default_rng([self.seed, 0]).integers(1 << 62))
        return tie_breakers(numbers + salt) + 0.5

    def for_roles(self, numbers: Indices) -> Mask:
        """About `size` of all the rows."""
        return self.keys(numbers) * self.total < self.size

    def for_search(self, numbers: Indices) -> Mask:
        """Enough rows that more than `size` of them are usable."""
        return self.keys(numbers) * self.total < 2.5 * self.size * self.stretch

    def in_runs(self, numbers: Indices) -> Mask:
        """Stretches of neighbouring rows, spread evenly over the table."""
        length = RUN_LENGTH * min(self.stretch, _MOST_RUN_STRETCH)
        starts = np.linspace(0, max(self.total - length, 0), RUNS).astype(np.intp)
        return numbers - starts[np.searchsorted(starts, numbers, "right") - 1] < length

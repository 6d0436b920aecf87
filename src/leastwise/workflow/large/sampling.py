"""Which rows are sampled. That depends on a row's number and the seed, and on nothing else."""

from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.solvers.quantile.scans import tie_breakers
from leastwise.workflow.dependence import RUN_LENGTH, RUNS

_SAMPLE_CELLS = 8_000_000
_MOST_ROWS, _FEWEST_ROWS = 30_000, 3000
_MOST_RUN_STRETCH = 25


def uniforms(numbers: Indices, seed: int, stream: int) -> Floats:
    """A fixed number in [0, 1) for each row. Each `stream` is independent of the others."""
    salt = int(np.random.default_rng([seed, stream]).integers(1 << 62))
    return tie_breakers(numbers + salt) + 0.5


@dataclass(frozen=True)
class Draw:
    """The samples from a table of `total` rows.

    Where under half of the rows are usable, `stretch` times as many are looked at.
    """

    seed: int
    total: int
    size: int
    stretch: int

    @classmethod
    def of(cls, seed: int, total: int, width: int, usable: int | None = None) -> "Draw":
        size = int(np.clip(_SAMPLE_CELLS // max(width, 1), _FEWEST_ROWS, _MOST_ROWS))
        return cls(seed, total, size, -(-total // (2 * usable)) if usable else 1)

    def keys(self, numbers: Indices) -> Floats:
        """A sample of any size is the rows with the least keys."""
        return uniforms(numbers, self.seed, 0)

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

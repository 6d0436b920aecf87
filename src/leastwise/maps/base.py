"""What a feature map must say of itself to enter a comparison."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from leastwise.features.design import Learner
from leastwise.features.monomials import Monomials
from leastwise.linalg.rows import Rows
from leastwise.maps import map_named
from leastwise.maps.screening import Screening
from leastwise.notes import Note


@dataclass(frozen=True)
class Expansion:
    """What a map does to some rows: how it learns, about how many terms it adds, what it skips."""

    learn: Learner | None = None
    added_terms: int = 0
    notes: tuple[Note, ...] = ()

    @classmethod
    def of_products(cls, pairs: list[tuple[int, int]], *notes: Note) -> "Expansion":
        return cls(partial(_learn_products, pairs), len(pairs), notes)


@dataclass(frozen=True)
class Map:
    """A feature map. Its `label` reads after "ridge regression on".

    It `applies` where it would differ from the simpler maps. One that `takes_logs` starts from
    logs of the skewed inputs. One that `bends_freely` can pass through any few points.
    One that is `readable` gives an equation, and holds no training rows.
    """

    name: str
    label: str
    expand: Callable[[Screening], Expansion] | None = None
    applies: Callable[[Screening], bool] = lambda screening: len(screening.numbers) > 0
    takes_logs: bool = True
    bends_freely: bool = False
    readable: bool = True

    def __reduce__(self) -> tuple[Callable, tuple[str]]:
        return map_named, (self.name,)

    def expansion(self, screening: Screening) -> Expansion:
        return self.expand(screening) if self.expand else Expansion()


def _learn_products(pairs: list[tuple[int, int]], rows: Rows, *, raw: bool) -> Monomials:
    singles = [(column,) for column in range(rows.width)]
    return Monomials.learn([*singles, *(tuple(sorted(pair)) for pair in pairs)], rows, raw)

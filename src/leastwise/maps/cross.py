"""The squares, and the products of the strongest numbers."""

from itertools import combinations

from leastwise.maps.base import Expansion, Map
from leastwise.maps.screening import Screening
from leastwise.notes import Note

_MOST = 20
_FEWER = Note("Cross terms were made among the {most} strongest numbers in each fold.", most=_MOST)


def _expand(screening: Screening) -> Expansion:
    pairs = [*screening.squares, *combinations(screening.strongest(screening.numbers, _MOST), 2)]
    return Expansion.of_products(pairs, *[_FEWER] * (len(screening.numbers) > _MOST))


MAP = Map("cross", "cross terms", _expand, lambda screening: len(screening.numbers) > 1)

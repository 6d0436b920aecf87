"""The squares, and the products of the strongest levels with numbers and with each other."""

from itertools import combinations, product

from leastwise.maps.base import Expansion, Map
from leastwise.maps.screening import Screening

_MOST_SLOPES, _MOST_LEVELS, _MOST_PAIRED_LEVELS = 6, 50, 16


def _expand(screening: Screening) -> Expansion:
    levels, terms = screening.strongest(screening.indicators, _MOST_LEVELS), screening.terms
    slopes = product(levels, screening.strongest(screening.numbers, _MOST_SLOPES))
    both = combinations(levels[:_MOST_PAIRED_LEVELS], 2)
    apart = [(a, b) for a, b in both if terms[a].source != terms[b].source]
    return Expansion.of_products([*screening.squares, *slopes, *apart])


def _applies(screening: Screening) -> bool:
    return bool(len(screening.indicators)) and len({term.source for term in screening.terms}) > 1


MAP = Map("categories", "category × number terms", _expand, _applies)

"""The columns, and the square of each number."""

from leastwise.maps.base import Expansion, Map

MAP = Map("squares", "squares", lambda screening: Expansion.of_products(screening.squares))

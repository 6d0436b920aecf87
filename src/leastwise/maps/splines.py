"""An additive spline in each number."""

from functools import partial

from leastwise.features.curves import SplineBasis, default_knots, learn_splines
from leastwise.linalg.rows import Rows
from leastwise.maps.base import Expansion, Map
from leastwise.maps.screening import Screening


def _expand(screening: Screening) -> Expansion:
    numbers = max(len(screening.numbers), 1)
    # With few rows to each knot, some weak penalty would win by luck.
    knots = min(default_knots(numbers), max(4, len(screening.rows) // (8 * numbers)))
    return Expansion(partial(_learn, knots), numbers * (knots - 2))


def _learn(knots: int, rows: Rows, *, raw: bool) -> SplineBasis:
    return learn_splines(rows, knots, stiffness=3.0)


MAP = Map("splines", "splines", _expand, bends_freely=True)

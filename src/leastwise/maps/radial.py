"""The columns, and Gaussian bumps among them."""

from functools import partial

from leastwise.features.centres import DEFAULT_CENTRES, learn_bumps
from leastwise.maps.base import Expansion, Map

_EXPANSION = Expansion(partial(learn_bumps, most=DEFAULT_CENTRES), DEFAULT_CENTRES)
MAP = Map(
    "radial", "radial features", lambda screening: _EXPANSION, bends_freely=True, readable=False
)

"""A weighted mean of a few candidates. A comparison learns its weights, and fits its members."""

from leastwise.methods import BLEND
from leastwise.methods.base import Method


class BlendMethod(Method):
    """What the ranking needs to know of a blend."""

    name, label, nonparametric = BLEND, "a blend", True


METHOD = BlendMethod()

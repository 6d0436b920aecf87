"""What a baseline has in place of a map."""

from leastwise.maps.base import Map

MAP = Map("none", "baseline", takes_logs=False)

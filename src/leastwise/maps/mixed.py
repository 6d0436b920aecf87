"""What a blend has in place of a map."""

from leastwise.maps.base import Map

MAP = Map("mixed", "its members' maps", takes_logs=False, readable=False)

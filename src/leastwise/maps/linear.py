"""The encoded columns."""

from leastwise.maps.base import Map

MAP = Map("linear", "the inputs as they are", applies=lambda screening: True, takes_logs=False)

"""The encoded columns, with logs of the skewed ones that are never negative."""

from leastwise.maps.base import Map

MAP = Map("logs", "logs of the skewed inputs", applies=lambda rows: bool(rows.logs.logged))

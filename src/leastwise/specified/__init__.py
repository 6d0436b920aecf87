"""A model that the user states: its rows, its fit, its tests and its effects."""

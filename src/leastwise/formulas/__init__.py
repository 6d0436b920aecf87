"""Formulas as R users write them, compiled to plain data. Nothing in one is ever run as code."""

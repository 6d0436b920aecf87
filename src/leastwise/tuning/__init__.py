"""Folds, candidate grids and searches."""

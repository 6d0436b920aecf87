"""Figures drawn with Matplotlib, from tidy tables."""

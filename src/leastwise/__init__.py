"""Exact, fast regression."""

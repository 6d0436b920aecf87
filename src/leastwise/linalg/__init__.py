"""Moments, factorisations, compensated arithmetic and the thread pool."""

"""Solvers that read the data a column at a time, where a whole Gram matrix is too large to form."""

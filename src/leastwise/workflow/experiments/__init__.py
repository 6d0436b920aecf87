"""Experiments on any estimators. Each returns tidy tables, and draws nothing."""

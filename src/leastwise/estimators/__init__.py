"""The six methods as scikit-learn estimators."""

"""The methods as scikit-learn estimators: they check the input, call a method, and expose it."""

"""The model file: one frozen schema for each version, with its upgrade from the one before."""

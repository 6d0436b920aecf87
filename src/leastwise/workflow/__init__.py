"""From a table to a compared, calibrated and saved model."""

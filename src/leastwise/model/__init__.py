"""What predicts: its parts as plain data, its file, and its use on tables."""

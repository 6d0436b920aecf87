"""Four studies that use leastwise as its users do. Run them with `python -m studies`."""

"""The comparison: its candidates, its folds and scores, and the choice among them."""

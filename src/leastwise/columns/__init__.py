"""What each column is for, what all its rows hold, and how it is encoded as numbers."""

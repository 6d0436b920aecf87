"""Why the winner of a comparison predicts as it does, and where it fails, as tidy tables.

Every function takes an `Outcome`, reads only the rows that its search saw, and repeats exactly.
"""

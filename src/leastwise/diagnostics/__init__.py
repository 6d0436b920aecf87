"""What a table holds, why the winner predicts as it does, and where it fails, as tidy tables.

A function of an `Outcome` reads only the rows that its search saw, and repeats exactly.
"""

"""How large a table may be."""

from leastwise.errors import InputError

SAMPLE_ROWS = 30_000
"""A table with no more rows is used whole. More would barely change a ranking, a role or a plot."""

MAX_COLUMNS = 20_000
MAX_LEVELS = 2_000_000  # distinct values of one category
MAX_COUNTED = 50_000  # distinct values that are counted exactly over batches
MAX_TERMS = 20_000
MAX_CELLS = 1_000_000_000  # rows × terms of one encoded matrix: 8 GB


def check_width(columns: int, source: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{source} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Keep fewer columns. "
            "If each column is a sample, save the table as .npy or with one sample per row."
        )

"""A column's values as levels: numbered, and put in order."""

import numpy as np
import polars as pl

from leastwise.io.column_types import as_text


def coded(keys: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Each row's place among the distinct values, and those values. A null is the last of them."""
    own = keys.to_physical()
    if (
        own.dtype.is_integer()
        and own.dtype.base_type() != pl.UInt64
        and len(own)
        and not own.has_nulls()
    ):
        values = own.to_numpy().astype(np.int64, copy=False)
        if (span := int(values.max()) - (least := int(values.min())) + 1) <= 4 * len(values) + 1000:
            values, examples = values - least if least else values, np.full(span, -1, np.int32)
            examples[values] = np.arange(len(values), dtype=np.int32)
            present = examples >= 0
            codes = (
                values
                if present.all()
                else (np.cumsum(present, dtype=np.uint32) - np.uint32(1))[values]
            )
            return codes.astype(np.uint32, copy=False), keys.gather(examples[present])
    if keys.dtype.is_numeric() or keys.dtype.is_temporal():
        distinct = keys.drop_nulls().unique().sort()
        codes = distinct.search_sorted(keys).to_numpy()
    else:
        distinct = as_text(keys).drop_nulls().unique().sort()
        codes = as_text(keys).cast(pl.Enum(distinct)).to_physical().fill_null(0).to_numpy()
    if keys.has_nulls():
        codes, distinct = (
            np.where(keys.is_null().to_numpy(), len(distinct), codes),
            distinct.extend_constant(None, 1),
        )
    return codes.astype(np.uint32, copy=False), distinct


def in_order(distinct: pl.Series, given: list[str]) -> list[str]:
    """Numbers and dates rise. Text is in any `given` order, and else alphabetical."""
    if distinct.dtype.is_numeric() or distinct.dtype.is_temporal():
        return as_text(distinct.sort()).unique(maintain_order=True).to_list()
    places = {level: place for place, level in enumerate(given)}
    return sorted(
        as_text(distinct), key=lambda own: (places.get(own, len(places)), own.casefold(), own)
    )

"""Warnings of codes and wild values, which a stated model fits as they are."""

from dataclasses import replace

import numpy as np
from msgspec.structs import replace as amend

from leastwise.columns.codes import blanked, find_codes, with_codes
from leastwise.columns.labelled import Labelled
from leastwise.columns.wild import find_wild
from leastwise.formulas.expressions import name
from leastwise.io.column_types import as_written
from leastwise.notes import Note
from leastwise.specified.rows import Complete
from leastwise.specified.statement import Statement

_ROWS, _FEWEST = 2000, 8
_CODE = (
    "Column {column} holds {codes:listed}, which lies far outside its other values and may be a "
    "code for a missing one. It was fitted as a number; if it is a code, pass --missing {first}."
)
_WILD = (
    "Column {column} has a value so far out that nothing else explains it: {cells:listed}. It was "
    "fitted as it is, and may decide the fit."
)


def suspects(statement: Statement, data: Complete) -> list[Note]:
    """From some of the rows, and those with each number's least and largest value."""
    target, some = statement.plan.target, data.sample
    if len(some) < _FEWEST or target not in statement.plan.names("target"):
        return []
    if data.rows > _ROWS:
        some = some.take(slice(None, None, len(some) // _ROWS + 1))
        some = Labelled.joined(
            [
                replace(own, weights=None, plan=amend(own.plan, columns=()))
                for own in (some, data.extremes.without(some.places))
            ]
        )
    kept = [
        c
        for c in statement.plan.columns
        if c.name == target or (c.role == "number" and c.name in statement.quantities)
    ]
    plan = amend(statement.plan, columns=tuple(kept), repeated=())
    some = replace(some, plan=plan, y=name(str(target)).numbers(some.frame), weights=None)
    codes = {
        column: [f"{as_written(v):.12g}" for v in own]
        for column, own in find_codes(some).items()
        if own
    }
    found = [Note(_CODE, column, codes=own, first=own[0]) for column, own in codes.items()]
    some = blanked(some, with_codes(plan, {c: tuple(map(float, own)) for c, own in codes.items()}))
    whole = data.source.whole
    for column, rows in find_wild(some).items():
        places = [
            whole.line(place) if whole else f"row {place + 1}"
            for place in some.places[rows].tolist()
        ]
        values = np.asarray(name(column).numbers(some.frame))[rows]
        found.append(
            Note(
                _WILD,
                column,
                cells=[f"{v:.10g} ({p})" for v, p in zip(values, places, strict=True)],
            )
        )
    return found

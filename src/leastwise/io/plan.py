"""What each column is for and how it was written: the part of a saved model that reads tables."""

from typing import Literal

import msgspec
import numpy as np

from leastwise.families import Family
from leastwise.io.offsets import Offset
from leastwise.linalg.arrays import Floats
from leastwise.notes import Note

Role = Literal[
    "target", "number", "category", "date", "identifier", "ignored", "weight", "group", "offset"
]
INPUT_ROLES = ("number", "category", "date")
_INSIDE = 1e-4


class Spelling(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a column's cells were written. It settles ambiguous cells in later files."""

    kind: Literal["number", "date", "text"] = "text"
    decimal: str | None = None  # None when no cell showed it
    grouped: bool = False  # the other mark separated thousands
    unit: str = ""  # such as "$", "kg", "%" or "m:ss"
    beyond_one: bool = False  # bare numbers exceeded 1, so a later "25%" means 25 and not 0.25
    day_first: bool | None = None
    zone: str | None = (
        None  # the clock that times are on: a zone, an offset, "local", or None for UTC
    )
    truths: tuple[str, ...] = ()  # the words for no and yes, if the column held nothing else
    na_is_level: bool = False  # as for North America among other regions


class Column(msgspec.Struct, frozen=True):
    """A column of the training table, with its role and the reason for that role."""

    name: str
    role: Role
    reason: Note
    spelling: Spelling = Spelling()
    codes: tuple[float, ...] = ()  # numbers that stand for a missing value


class ColumnPlan(msgspec.Struct, frozen=True):
    """The role of every column of the training table, in that table's order."""

    target: str | None
    columns: tuple[Column, ...]
    time: str | None = None
    missing: tuple[str, ...] = ()  # the user's own words for a missing value
    transposed: bool = False  # the training inputs held one sample per column
    encoding: str | None = None  # the training file's code page, if it had one
    repeated: tuple[str, ...] = ()  # rows that agree in these are copies, or of one subject
    linked: tuple[str, ...] = ()  # rows that agree in these may share an effect
    drifts: bool = False  # the `time` was not given, but the target was found to drift along it
    family: Family | None = None  # that of a target which is a count, a share or an amount
    usual_target: float = 0.0  # its mean
    offset: Offset | None = None

    def names(self, *roles: str) -> list[str]:
        return [column.name for column in self.columns if column.role in roles]

    @property
    def inputs(self) -> list[str]:
        return self.names(*INPUT_ROLES)

    @property
    def needed(self) -> list[str]:
        """The columns that a prediction takes."""
        return self.names(*INPUT_ROLES, "offset")

    def deviance(self, y: Floats, predictions: Floats) -> Floats:
        """Each row's; without a family, its squared error.

        A prediction at an end of the range is moved a little inside, or one miss would be infinite.
        """
        if not (family := self.family):
            return (y - predictions) ** 2
        low = np.minimum(np.where(y > 0, y, np.inf), _INSIDE * self.usual_target)
        high = 1 - _INSIDE * (1 - self.usual_target) if family.is_binomial else np.inf
        return family.deviance(y, np.clip(predictions, low, high))

    @property
    def identifiers(self) -> list[str]:
        return self.names("identifier")

    @property
    def group(self) -> str | None:
        return next(iter(self.names("group")), None)

    @property
    def grouping(self) -> tuple[str, ...]:
        """The columns in which the rows of a group agree; none if the rows are independent."""
        return self.repeated if self.group is None else (self.group,)

    @property
    def weights(self) -> str | None:
        return next(iter(self.names("weight")), None)

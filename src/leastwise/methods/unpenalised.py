"""What the unpenalised methods share: a rank, and sandwich standard errors."""

from dataclasses import dataclass
from typing import Any

from leastwise.errors import AccuracyWarning, RankWarning
from leastwise.linalg.arrays import Mask
from leastwise.methods.base import Fit, Method
from leastwise.notes import Note
from leastwise.training import Training
from leastwise.uncertainty.covariance import Covariance, ErrorOptions

_DEPENDENT = (
    "These columns are constant or depend linearly on others: {terms:quoted 12}. The fitted values "
    "are unique but their coefficients are not, so those of least norm are given. Drop the "
    "redundant columns, or use Ridge."
)
UNFACTORED = (
    "These sparse columns are too many to factor, so there is no rank and there are no errors."
)


@dataclass(frozen=True, kw_only=True)
class UnpenalisedFit(Fit):
    """A fit with the rank of its design, the intercept included, and its dependent terms.

    The rank of very many sparse columns is not known.
    """

    rank: int | None
    dependent: tuple[str, ...]


class UnpenalisedMethod(Method):
    """A method whose estimates are unbiased, and so can be tested."""

    penalised, inference = False, "sandwich"

    def covariance(
        self, training: Training, fit: Any, options: ErrorOptions
    ) -> tuple[Covariance, float]:
        """That of the curve, and the variance of the noise in a row of weight 1 if it has one."""
        raise NotImplementedError


def diagnosis(training: Training, rank: int, dependent: Mask, doubt: str | None) -> dict[str, Any]:
    """The fields of an `UnpenalisedFit`. `doubt` says that the solver's check of itself failed."""
    cautions: dict[type[Warning], Note] = {AccuracyWarning: Note(doubt)} if doubt else {}
    terms: tuple[str, ...] = ()
    if dependent.any():
        names = training.prepared.basis.names(training.input_names)
        terms = tuple(names[j] for j in dependent.nonzero()[0])
        cautions[RankWarning] = Note(_DEPENDENT, terms=terms)
    return {"rank": rank + training.prepared.intercept, "dependent": terms, "cautions": cautions}

"""A model's errors and coverage on a table of any size."""

from functools import partial
from typing import Any, Protocol

import numpy as np
import polars as pl

from leastwise import metrics
from leastwise.columns.labelled import Labelled, dropped_notes, usable_rows
from leastwise.columns.roles import no_targets, no_weights
from leastwise.io.dataset import one_table
from leastwise.io.passes import Partitioned
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import Table
from leastwise.linalg.arrays import Floats
from leastwise.linalg.batches import KeyedSums, add_by_name
from leastwise.linalg.moments import target_moments
from leastwise.notes import Note

# Past so many rows in batches, errors are counted in bins that share 11 bits after the point.
_MOST_EXACT_ROWS, _DROPPED_BITS = 250_000, 41
_NO_DEVIANCE = "There is no deviance: this model is for a target {range}, and some here are not."
_BINNED = Note(
    "The median absolute error is read from a histogram, and is within 0.05% of the true."
)


class Predicts(Protocol):
    """What a model needs in order to be scored and to write its predictions."""

    @property
    def plan(self) -> ColumnPlan: ...

    def predict_frame(self, frame: pl.DataFrame, level: float) -> pl.DataFrame: ...

    def values(self, frame: pl.DataFrame, level: float) -> Floats:
        """Each row's prediction, and the lower and upper end of its interval."""

    def labelled(self, table: Table) -> tuple[Labelled, int, int, Table]:
        """The rows to score, how many lack a target or a weight, and the table with any notes."""


def score_table(
    model: Predicts, table: Partitioned, level: float
) -> tuple[dict[str, float], list[Note]]:
    """The scores, and notes on the reading and on the rows that were left out."""
    binned = table.whole is None and table.rows > _MOST_EXACT_ROWS
    job = partial(_sums, model, level, table.target, binned)
    sums, notes = table.noted_total("Scoring", job, add_by_name, model.plan)
    rows, unlabelled, idle = sums["counts"].tolist()
    if not rows:
        raise (no_weights if idle else no_targets)(table.name, model.plan)
    weight, variation = sums["target"].mean.weight, float(sums["target"].scatter[0, 0])
    mse, mae, coverage = (sums["losses"] / weight).tolist()
    sizes, masses = sums["sizes"].keys, sums["sizes"].sums
    shares = masses / masses.max() if np.ptp(masses) else None
    scores = {"n": rows, "mse": mse, "rmse": mse**0.5, "mae": mae}
    scores["median_absolute_error"] = metrics.median_absolute_error(sizes, 0 * sizes, shares)
    scores["r2"] = 1 - mse * weight / variation if variation else np.nan
    if model.plan.family:
        scores["deviance"] = float(sums["deviance"] / weight)
        if np.isnan(scores["deviance"]):
            notes = [*notes, Note(_NO_DEVIANCE, range=model.plan.family.range)]
    notes = [*notes, *dropped_notes(unlabelled, idle), *[_BINNED] * binned]
    return scores | {"coverage": coverage, "level": level}, notes


def check_scorable(plan: ColumnPlan, table: Partitioned) -> None:
    """Raise for what the rows at hand show to be wrong."""
    typed = one_table(table.whole or table.head, table.target, plan).table
    usable_rows(typed, plan, whole=table.whole is not None)


def _sums(
    model: Predicts, level: float, target: str | None, binned: bool, cells: Table, first: int
) -> tuple[dict[str, Any], tuple[Note, ...]]:
    typed = one_table(cells, target, model.plan).table
    data, unlabelled, idle, typed = model.labelled(typed)
    sums: dict[str, Any] = {"counts": np.array([len(data), unlabelled, idle])}
    if len(data):
        predictions, lower, upper = model.values(data.frame, level).T
        weights, sizes = data.row_weights(), np.abs(data.y - predictions)
        covered = (lower <= data.y) & (data.y <= upper)
        sums["losses"] = np.array([sizes**2, sizes, covered]) @ weights
        sums |= {"target": target_moments(data.y, data.weights), "sizes": KeyedSums(sizes, weights)}
        if family := model.plan.family:  # A target outside its range has no deviance.
            inside = family.allows(data.y).all()
            sums["deviance"] = (
                weights @ model.plan.deviance(data.y, predictions) if inside else np.nan
            )
        if binned:
            bins = sizes.view(np.int64) >> _DROPPED_BITS
            middles = (2 * bins + (sizes > 0)) << (_DROPPED_BITS - 1)
            sums["sizes"] = KeyedSums(middles.view(np.float64), weights).reduced()
    return sums, typed.notes

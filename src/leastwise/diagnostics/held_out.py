"""The winner's predictions for rows that it was not fitted on, and how its intervals fare."""

from functools import partial
from itertools import cycle

import numpy as np
import polars as pl
from msgspec.structs import replace
from scipy.special import bdtrik

from leastwise.diagnostics.shared import equal_parts, means_by, positions_of
from leastwise.linalg.arrays import Floats
from leastwise.linalg.threads import parallel_map
from leastwise.selection.outcome import Outcome
from leastwise.selection.search import calibrated
from leastwise.tuning.losses import Losses

_CALIBRATIONS = 3
_FEWEST_TO_CALIBRATE = 10
_CHANCES, _ROWS_PER_CHANCE = 10, 30
_PARTS, _ROWS_PER_PART = 5, 20


def held_out_rows(outcome: Outcome) -> pl.DataFrame:
    """`position` in the sample, `row` in the table (from 1), and the prediction with its interval.

    Where `cross_fitted`, no row had a part in calibrating its own interval.
    """
    folds = outcome.fold_models
    positions = np.concatenate([positions_of(outcome, fold.rows) for fold in folds])
    actual = outcome.sample.y[positions]
    predicted = np.concatenate([fold.held_out.predictions for fold in folds])
    lower, upper = _intervals(outcome).T
    columns = {
        "position": positions,
        "row": outcome.sample.places[positions] + 1,
        "weight": outcome.sample.row_weights()[positions],
        "actual": actual,
        "predicted": predicted,
        "residual": actual - predicted,
        "lower": lower,
        "upper": upper,
    }
    return pl.DataFrame(columns).sort("position")


def cross_fitted(outcome: Outcome) -> bool:
    """Whether each third of the folds leaves enough rows in the others to calibrate on."""
    sizes = [len(fold.rows) for fold in outcome.fold_models]
    largest = max(sum(sizes[part::_CALIBRATIONS]) for part in range(_CALIBRATIONS))
    return sum(sizes) - largest >= _FEWEST_TO_CALIBRATE


def coverage(outcome: Outcome, rows: pl.DataFrame) -> pl.DataFrame:
    """The share of `held_out_rows` inside their intervals: of all, then by size of prediction.

    `chance` is the standard error that `covered` would have if the intervals were right, or its
    own where the rows of a group or block fail together.
    """
    count = 1 if not outcome.beats_the_mean else min(_PARTS, len(rows) // _ROWS_PER_PART)
    parts = equal_parts(rows["predicted"].to_numpy(), max(count, 1))
    pieces = [rows.filter(parts == part) for part in range(parts.max() + 1)] if parts.any() else []
    return pl.DataFrame([_coverage(outcome, piece) for piece in (rows, *pieces)])


def reliability(outcome: Outcome, rows: pl.DataFrame) -> pl.DataFrame:
    """For a 0/1 outcome, the `observed` share in parts by `predicted` chance.

    Were those chances right, 95% of such shares would lie from `lower` to `upper`.
    """
    predicted, actual, weights = (
        rows[name].to_numpy() for name in ("predicted", "actual", "weight")
    )
    parts = equal_parts(predicted, int(np.clip(len(rows) // _ROWS_PER_CHANCE, 2, _CHANCES)))
    chances, observed = (means_by(parts, values, weights) for values in (predicted, actual))
    counts = np.rint(np.bincount(parts, weights) ** 2 / np.bincount(parts, weights**2))
    lower, upper = (
        np.ceil(bdtrik(share, counts, chances.clip(1e-9, 1 - 1e-9))).clip(0, counts) / counts
        for share in (0.025, 0.975)
    )
    return pl.DataFrame(
        {"predicted": chances, "observed": observed, "lower": lower, "upper": upper}
    )


def worst_rows(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    """The `held_out_rows` with the largest errors, the largest first."""
    return rows.sort(pl.col("residual").abs(), descending=True, maintain_order=True).head(count)


def is_exact(rows: pl.DataFrame) -> bool:
    """Whether the errors are only rounding."""
    actual = rows["actual"].to_numpy()
    rounding = 1e-12 * np.ptp(actual) + 8 * np.spacing(np.abs(actual).max())
    return bool(np.abs(rows["residual"].to_numpy()).max() <= rounding)


def _coverage(outcome: Outcome, rows: pl.DataFrame) -> dict[str, float]:
    weights, actual, predicted, lower, upper = (
        rows[name].to_numpy() for name in ("weight", "actual", "predicted", "lower", "upper")
    )
    inside, level = (lower <= actual) & (actual <= upper), outcome.options.level
    losses = Losses.of(inside[:, None], outcome.scheme.units[rows["position"].to_numpy()], weights)
    binomial = np.sqrt(level * (1 - level) * (weights @ weights)) / weights.sum()
    return {
        "from": predicted.min(),
        "to": predicted.max(),
        "rows": len(rows),
        "covered": np.average(inside, weights=weights),
        "chance": max(binomial, losses.standard_errors("mae")[0]),
        "width": np.average(upper - lower, weights=weights),
    }


def _intervals(outcome: Outcome) -> Floats:
    folds = [fold.held_out for fold in outcome.fold_models]
    models = [outcome.best]
    if cross_fitted(outcome):
        others = [
            [fold for k, fold in enumerate(folds) if k % _CALIBRATIONS != part]
            for part in range(min(_CALIBRATIONS, len(folds)))
        ]
        found = parallel_map(
            partial(calibrated, outcome.best.predictor, outcome.sample.plan.family), others
        )
        models = [replace(outcome.best, calibration=c) for c in found]
    level = outcome.options.level
    each = zip(cycle(models), folds, strict=False)
    return np.vstack([m.bounds(fold.X, fold.predictions, fold.leverage, level) for m, fold in each])

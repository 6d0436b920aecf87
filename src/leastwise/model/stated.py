"""A model that was stated by a formula, as it is saved. It predicts exactly what was written."""

import msgspec
import numpy as np
import polars as pl
from scipy.special import gammaincinv, stdtrit

from leastwise.columns.encoding import OUTSIDE, UNSEEN
from leastwise.columns.labelled import Labelled
from leastwise.errors import InputError
from leastwise.families import GAUSSIAN
from leastwise.formulas.expressions import Node, name, undone
from leastwise.formulas.layout import Category, Layout
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import Table
from leastwise.linalg.arrays import Floats
from leastwise.linalg.spread import Spread
from leastwise.linalg.threads import serial_blas, spans
from leastwise.methods.curve import Curve
from leastwise.model.flags import Doubt, flag_text
from leastwise.model.predicting import Predicting
from leastwise.notes import Note
from leastwise.text import quote_all
from leastwise.uncertainty.conformal import Calibration
from leastwise.uncertainty.leverage import Leverage

_BATCH_CELLS = 1 << 22
_UNSCORED = "Left out the rows that have no prediction, for a gap or an unseen level: {rows}."


class Absorbed(msgspec.Struct, frozen=True):
    """Each level's effect, and its variance over that of the noise.

    Where no row links some levels to the others, `groups` says which belong together.
    """

    category: Category
    values: Floats
    variances: Floats
    groups: Floats | None = None

    def __post_init__(self) -> None:
        if not len(self.category.levels) == len(self.values) == len(self.variances):
            raise ValueError("its effects do not match their levels")

    def at(self, frame: pl.DataFrame) -> Floats:
        """Each row's effect, variance and group; NaN for an unseen level."""
        codes = self.category.codes(frame)
        columns = (
            self.values,
            self.variances,
            0 * self.values if self.groups is None else self.groups,
        )
        return np.where(codes < 0, np.nan, [own[codes] for own in columns])


class Classical(msgspec.Struct, frozen=True, tag="classical"):
    """Even noise of this `variance` at a weight of 1, and the line's spread under noise of 1."""

    unit: Spread
    variance: float
    freedom: float


class Conformal(msgspec.Struct, frozen=True, tag="conformal"):
    """Intervals from held-out errors."""

    leverage: Leverage
    calibration: Calibration


class Stated(Predicting, msgspec.Struct, frozen=True):
    """A model from `regress`. It predicts from raw tables, and loading it runs no code.

    Attributes
    ----------
    formula, method, settings, family, training_rows
        What was fitted, and on how many rows.
    """

    formula: str
    method: str
    settings: dict[str, float]
    training_rows: int
    plan: ColumnPlan
    response: Node
    offset: Node | None
    weights: Node | None
    curve: Curve
    effects: tuple[Absorbed, ...]
    noise: Classical | Conformal | None
    ranges: dict[str, tuple[float, float]]

    def __post_init__(self) -> None:
        if not isinstance(self.curve.basis, Layout):
            raise ValueError("its curve has no formula")

    def __repr__(self) -> str:
        return f"<leastwise model {self.formula!r}: {self.method}>"

    @property
    def family(self) -> str:
        return self.plan.family.name if self.plan.family else GAUSSIAN

    def predict_frame(self, frame: pl.DataFrame, level: float) -> pl.DataFrame:
        answers = self.values(frame, level)
        table = pl.DataFrame(answers, ["prediction", "lower", "upper"], orient="row").fill_nan(None)
        return table.with_columns(flag_text(self._doubts(frame, answers), len(frame)))

    def values(self, frame: pl.DataFrame, level: float) -> Floats:
        """Each row's prediction and interval; NaN where the model has no answer."""
        layout, found = self._layout, np.full((len(frame), 3), np.nan)
        for part in spans(len(frame), _BATCH_CELLS // (len(layout.columns) + 1)):
            own = frame[part]
            X, effects = (
                layout.inputs(own),
                np.array([np.zeros((3, len(own))), *(e.at(own) for e in self.effects)]),
            )
            known = effects[:, 0].sum(axis=0) + (self.offset.numbers(own) if self.offset else 0.0)
            usable = (
                np.isfinite(X).all(axis=1)
                & (X[:, len(layout.numbers) :] >= 0).all(axis=1)
                & np.isfinite(known)
            )
            usable &= (effects[1:, 2] == effects[-1, 2]).all(axis=0)
            if usable.any():
                with serial_blas:
                    doubt = effects[:, 1].sum(axis=0)[usable]
                    found[part][usable] = self._answers(
                        X[usable], known[usable], doubt, self._weights(own)[usable], level
                    )
        with np.errstate(over="ignore"):
            return undone(self.response)[1](found)

    def labelled(self, table: Table) -> tuple[Labelled, int, int, Table]:
        if absent := [
            column for column in self.response.columns if column not in table.frame.columns
        ]:
            raise InputError(
                f"{table.source} lacks the target column {quote_all(absent)}. Name it with "
                "--target."
            )
        for column in set(self.response.columns) & table.problems.keys():
            raise InputError(str(table.problems[column]))
        y, weights = (
            undone(self.response)[0].numbers(table.frame),
            np.nan_to_num(self._weights(table.frame), nan=1.0),
        )
        known, answered = np.isfinite(y), np.isfinite(self.values(table.frame, 0.5)[:, 0])
        if (lost := known & ~answered).any():
            table = table.noting(Note(_UNSCORED, rows=table.cite(None, pl.Series(lost))))
        data = Labelled(self.plan, table.frame, y, weights, np.arange(len(y)))
        return (
            data.take(np.flatnonzero(known & answered & (weights > 0))),
            int(np.sum(~known)),
            int(np.sum(known & (weights <= 0))),
            table,
        )

    def try_a_row(self) -> None:
        X = np.r_[self._layout.centre, np.zeros(len(self._layout.categories))][None]
        self._answers(X, np.zeros(1), np.zeros(1), np.ones(1), 0.9)

    @property
    def _layout(self) -> Layout:
        assert isinstance(self.curve.basis, Layout)
        return self.curve.basis

    def _weights(self, frame: pl.DataFrame) -> Floats:
        if not self.weights or not set(self.weights.columns) <= set(frame.columns):
            return np.full(len(frame), np.nan if self.weights else 1.0)
        return self.weights.numbers(frame)

    def _answers(
        self, X: Floats, known: Floats, doubt: Floats, weights: Floats, level: float
    ) -> Floats:
        family, noise, line = self.plan.family, self.noise, self.curve.predict(X)
        means = family.mean(line + known) if family else line + known
        if isinstance(noise, Conformal):
            at = means if family else line
            ends = noise.calibration.interval(X, at, self.curve.leverage(noise.leverage, X), level)
            return np.column_stack([means, ends + (means - at)[:, None]])
        if noise is None:
            return means[:, None] * [1.0, np.nan, np.nan]
        doubt, tails = (
            doubt + noise.unit.variance(self._layout.expand(X)),
            np.array([1 - level, 1 + level]) / 2,
        )
        own = 1 / np.where(weights > 0, weights, np.nan)
        if not family:
            return np.column_stack(
                [
                    means,
                    means[:, None]
                    + np.sqrt(noise.variance * (own + doubt))[:, None]
                    * stdtrit(noise.freedom, tails),
                ]
            )
        scales = (noise.variance * (own + doubt * means))[
            :, None
        ]  # A gamma of that mean and variance.
        lower, upper = (scales * gammaincinv(means[:, None] / scales, tails)).T
        return np.column_stack(
            [means, np.minimum(np.floor(lower), means), np.maximum(np.rint(upper), means)]
        )

    def _doubts(self, frame: pl.DataFrame, answers: Floats) -> list[Doubt]:
        gaps = {column: frame[column].is_null().to_numpy() for column in self.plan.needed}
        found: list[Doubt] = [("missing", column, rows) for column, rows in gaps.items()]
        for category in (*self._layout.categories, *(part.category for part in self.effects)):
            given = ~np.any([gaps[column] for column in category.source.columns], axis=0)
            found.append((UNSEEN, str(category.source), given & (category.codes(frame) < 0)))
        explained = np.any([np.zeros(len(frame), bool), *(rows for *_, rows in found)], axis=0)
        found.append(("no value for these inputs", None, np.isnan(answers[:, 0]) & ~explained))
        for column, (low, high) in self.ranges.items():
            found.append(
                (OUTSIDE, column, ((values := name(column).numbers(frame)) < low) | (values > high))
            )
        unweighed = isinstance(self.noise, Classical) & ~(self._weights(frame) > 0)
        return [*found, ("no weight for an interval", None, unweighed)]

"""Every candidate's held-out predictions, on the same folds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from leastwise.errors import InputError
from leastwise.features.design import Design
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.moments import column_moments
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import parallel_map
from leastwise.text import listing
from leastwise.workflow.data import Labelled
from leastwise.workflow.encoded import Encoded, needs_factor
from leastwise.workflow.maps import MOST_CROSSED, MOST_LOCAL
from leastwise.workflow.methods import Family, FoldFits, Settings, make_grid
from leastwise.workflow.options import Options, Progress
from leastwise.workflow.predictor import encode
from leastwise.workflow.schemes import Scheme

_MOST_COLUMNS_TO_EXPAND = 1000
_MOST_ROBUST_CELLS = 40_000_000
_MOST_ROBUST_TERMS = 400
_LOCAL_MULTIPLY_ADDS = 3e9


class AllRows(Protocol):
    """What the search needs to know of the table that its rows were drawn from."""

    def __len__(self) -> int: ...

    @property
    def least(self) -> float:
        """The least target."""


@dataclass(frozen=True)
class Field:
    """The families to score, how many rows a local model may keep, and what was left out."""

    families: list[Family]
    local_rows: int
    notes: list[str]


@dataclass(frozen=True)
class Contest:
    """`errors` is target − prediction, with a row for each of `rows` and a column per candidate.

    It is stored in single precision, in units of `unit`.
    """

    families: list[Family]
    rows: Indices
    errors: np.ndarray
    unit: float

    @cached_property
    def starts(self) -> Indices:
        """Each family's first column, and then the count of columns."""
        return np.cumsum([0, *(len(family.grid) for family in self.families)])

    def candidate(self, column: int) -> tuple[Family, Settings]:
        number = int(np.searchsorted(self.starts, column, "right")) - 1
        return self.families[number], self.families[number].grid[column - self.starts[number]]

    def residuals(self, column: int) -> Floats:
        return self.errors[:, column].astype(np.float64) * self.unit


def make_field(encoded: Encoded, options: Options, whole: AllRows) -> Field:
    """Choose the families from the shape of the rows to search, which are a sample of `whole`."""
    (rows, width), y, all_rows, least = encoded.X.shape, encoded.data.y, len(whole), whole.least
    if options.log_target and not least > 0:
        raise InputError(f"--log-target needs a positive target, but it goes down to {least:g}.")
    # Over a narrow range, a log is as good as a straight line.
    worth_a_log = least > 0 and y.max() > 1.5 * least
    scales = (
        [False, True][: 1 + worth_a_log] if options.log_target is None else [options.log_target]
    )
    maps = [name for name in options.features if encoded.survey.applies(name)] or ["linear"]
    notes = []
    if width > _MOST_COLUMNS_TO_EXPAND and {"linear", "logs"} & set(maps) and len(maps) > 1:
        maps = [name for name in maps if name in ("linear", "logs")]
        notes.append(
            f"Only straight-line maps were tried, as {width:,} columns are too many to expand."
        )
    if "cross" in maps and encoded.survey.numbers > MOST_CROSSED:
        notes.append(
            f"Cross terms were made among the {MOST_CROSSED} strongest numbers in each fold."
        )
    local_inputs = min(width, MOST_LOCAL)
    local_rows = max(1000, int(_LOCAL_MULTIPLY_ADDS / (rows * ((local_inputs + 1) ** 2 / 2 + 30))))
    targets = {
        log: Rows(encoded.X[:, :0], np.log(y) if log else y, encoded.data.weights) for log in scales
    }
    spreads = {log: float(column_moments(target)[1][0]) for log, target in targets.items()}
    families, costly = [Family("mean", "none", False)], []
    for name in maps:
        terms = encoded.survey.size(name)
        for method in options.methods:
            plain = name == maps[0]
            if method == "local" and not (plain or name == "logs"):
                continue
            if method in ("least-squares", "robust") and not plain and terms > rows / 4:
                continue  # Without a penalty, so many terms only fit the noise.
            too_large = terms > _MOST_ROBUST_TERMS or terms * all_rows > _MOST_ROBUST_CELLS
            if method == "robust" and too_large and not plain:
                costly.append(name)
                continue
            for log in scales:
                count = min(rows, local_rows) if method == "local" else rows
                grid = make_grid(method, options, count, local_inputs, spreads[log])
                features = "linear" if method == "local" and name != "logs" else name
                families.append(Family(method, features, log, grid))
    if costly:
        notes.append(f"Robust regression was skipped on the {listing(costly)} maps, for its cost.")
    if "local" in options.methods and width > MOST_LOCAL:
        notes.append(
            f"Local regression used the {MOST_LOCAL} strongest of {width:,} columns in each fold, "
            "for its cost."
        )
    if "local" in options.methods and all_rows > local_rows:
        notes.append(
            f"Local regression used a random sample of at most {local_rows:,} rows, for its cost."
        )
    return Field(families, local_rows, notes)


def run_contest(
    data: Labelled, scheme: Scheme, field: Field, options: Options, progress: Progress
) -> Contest:
    folds, families = scheme.folds, field.families
    unit = float(np.ptp(data.y)) or 1.0
    starts = np.cumsum([0, *map(len, folds.tests)])
    errors = np.empty((starts[-1], sum(len(family.grid) for family in families)), np.float32)
    contest = Contest(families, np.concatenate(folds.tests), errors, unit)
    designs: dict[tuple[str, bool, bool], list[int]] = defaultdict(list)
    for number, family in enumerate(families[1:], 1):
        designs[family.features, family.log, family.method == "local"].append(number)
    done = iter(range(1, len(folds) * len(designs) + 1))

    def run_fold(fold: int) -> None:
        train, test = Encoded.of(data.take(folds.train(fold))), data.take(folds.tests[fold])
        X = encode(train.encoder, test.frame)
        scales = {log: train.on_scale(log) for log in (False, True)}
        block = errors[starts[fold] : starts[fold + 1]]
        block[:, 0] = (test.y - train.data.mean) / unit
        if not X.shape[1]:  # No input varies in these rows, so every method is the mean.
            block[:, 1:] = block[:, :1]
            return

        def run_design(numbers: list[int]) -> None:
            group = [families[number] for number in numbers]
            found = _held_out(scales[group[0].log], X, group, field.local_rows, options)
            for number, values in zip(numbers, found, strict=True):
                scaled = np.clip((test.y[:, None] - values) / unit, -1e15, 1e15)
                block[:, contest.starts[number] : contest.starts[number + 1]] = scaled
            progress("Comparing", next(done), len(folds) * len(designs))

        parallel_map(run_design, designs.values())

    # An odd fold out would leave a thread idle, so the threads share its designs instead.
    parallel_map(run_fold, range(len(folds) - len(folds) % 2))
    if len(folds) % 2:
        run_fold(len(folds) - 1)
    return contest


def _held_out(
    train: Encoded, X: Floats, families: Sequence[Family], local_rows: int, options: Options
) -> list[Floats]:
    """Predictions at X by families that share a map and a scale."""
    local = families[0].method == "local"
    view, features = train.survey.design(families[0].features, local)
    prepared = Design(features).prepare(train.rows(view, local_rows if local else None))
    probes = train.guard.probes(X)
    points = prepared.basis.expand(view.apply(probes.points))
    fits, found = FoldFits(prepared, options.penalty is not None), []
    for family in families:
        evaluate = fits.fit(family)
        factor: Floats | float = 1.0
        if needs_factor(family, options.metric):
            factor = train.factors(evaluate(prepared.rows.take(train.factor_rows).dense().X))
        found.append(train.guard.predictions(probes, evaluate(points), factor))
    return found

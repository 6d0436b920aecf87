"""Every candidate's held-out errors, on the same folds."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from leastwise.columns.labelled import Labelled
from leastwise.io.passes import Progress, silent
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.threads import parallel_map
from leastwise.methods.base import Fit, Settings
from leastwise.model.random_effects import RandomEffects
from leastwise.selection.candidates import BLENDED, Candidate, Specification
from leastwise.selection.fitting import Encoded
from leastwise.selection.pooled import PooledEffects
from leastwise.text import listing
from leastwise.tuning.folds import Folds
from leastwise.tuning.losses import Losses


@dataclass(frozen=True)
class CrossValidation:
    """The `errors`, target − prediction, with a row for each of `rows` and a column per candidate.

    They are in single precision and in units of `unit`, so predictions would keep fewer digits.
    """

    specifications: list[Specification]
    rows: Indices
    errors: np.ndarray
    unit: float
    effects: list[dict[bool, RandomEffects]]  # Each fold's, on the target's log or not.
    fits: dict[tuple[int, Specification], Fit]  # Each fold's, where one is costly and has no grid.
    blend: tuple[tuple[int, float], ...] = ()  # The columns and shares in the last specification.
    crossed: np.ndarray | None = None  # Its errors when each fold's weights come from the others.

    @cached_property
    def starts(self) -> Indices:
        """Each specification's first column, and then the count of columns."""
        return np.cumsum([0, *(len(spec.grid) for spec in self.specifications)])

    @property
    def follows_drift(self) -> bool:
        return any(own.drift for fold in self.effects for own in fold.values())

    def steps(self) -> np.ndarray:
        """How each error differs from that of the row before."""
        return np.diff(self.errors, axis=0, prepend=self.errors[:1])

    def candidate(self, column: int) -> tuple[Specification, Settings]:
        number = int(np.searchsorted(self.starts, column, "right")) - 1
        spec = self.specifications[number]
        return spec, spec.grid[column - self.starts[number]]

    def losses(
        self, data: Labelled, units: Indices, metric: str, errors: np.ndarray | None = None
    ) -> Losses:
        """Those of its errors, or of others like them. `data` and `units` are the sample's."""
        own = self.errors if errors is None else errors
        return losses_of(own, self.unit, data, units, self.rows, metric)

    def members(self, column: int) -> list[Candidate]:
        """The candidate itself or, for the blend, those in it, the largest share first."""
        parts = self.blend if self.candidate(column)[0] is BLENDED else [(column, 1.0)]
        return [Candidate(*self.candidate(own), share) for own, share in parts]

    def describe(self, column: int) -> str:
        """Such as "a blend of a Gaussian process (70%) and LASSO on splines (30%)"."""
        if (spec := self.candidate(column)[0]) is not BLENDED:
            return str(spec)
        parts = (f"{own.in_a_list} ({share:.0%})" for own, _, share in self.members(column))
        return f"{spec.method.label} of {listing(list(parts))}"

    def residuals(self, column: int) -> Floats:
        return self.errors[:, column].astype(np.float64) * self.unit


def losses_of(
    errors: np.ndarray, unit: float, data: Labelled, units: Indices, rows: Indices, metric: str
) -> Losses:
    """Of errors at some `rows`, in a `unit`. The deviance is costly, so only its metric has it."""
    y = data.y[rows, None]

    def deviance(part: slice) -> Floats:
        return data.plan.deviance(y[part], y[part] - unit * errors[part].astype(np.float64)) / unit

    return Losses.of(
        errors, units[rows], data.row_weights()[rows], deviance if metric == "deviance" else None
    )


def cross_validate(
    data: Labelled,
    folds: Folds,
    specs: list[Specification],
    metric: str,
    progress: Progress = silent,
    pooled: PooledEffects | None = None,
) -> CrossValidation:
    """The first specification is the mean."""
    unit = float(np.ptp(data.y)) or 1.0
    starts = np.cumsum([0, *map(len, folds.tests)])
    errors = np.empty((starts[-1], sum(len(spec.grid) for spec in specs)), np.float32)
    found = CrossValidation(
        specs, np.concatenate(folds.tests), errors, unit, [{} for _ in folds.tests], {}
    )
    designs: dict[Hashable, list[int]] = defaultdict(list)
    for number, spec in enumerate(specs[1:], 1):
        alone = spec.method.name if spec.method.nonparametric else None
        designs[spec.map.name, spec.log, spec.family, spec.method.most_columns, alone].append(
            number
        )
    costly_first = sorted(designs.values(), key=lambda own: not specs[own[0]].method.nonparametric)
    done = iter(range(1, len(folds) * len(designs) + 1))

    def run_fold(fold: int) -> None:
        source = partial(pooled.of_fold, fold) if pooled else None
        train = Encoded.of(data.take(folds.train(fold)), source)
        test = data.take(folds.tests[fold])
        X = train.encoder.transform(test.frame)
        scales, known = {log: train.on_scale(log) for log in (False, True)}, test.offsets()

        def missed(values: Floats) -> Floats:
            if (offset := data.plan.offset) and known is not None:
                values = offset.added(values, known[:, None])
            return np.clip((test.y[:, None] - values) / unit, -1e15, 1e15)

        block = errors[starts[fold] : starts[fold + 1]]
        block[:, :1] = missed(np.full((len(test), 1), train.baseline))
        if not X.shape[1]:  # No input varies in these rows, so every method is the mean.
            block[:, 1:] = block[:, :1]
            return

        found.effects[fold] |= {spec.log: scales[spec.log].effects for spec in specs[1:]}
        offsets = {log: own.total(test.frame) for log, own in found.effects[fold].items()}

        def run_design(numbers: list[int]) -> None:
            group, log = [specs[number] for number in numbers], specs[numbers[0]].log
            predictions = _held_out(train.seen_by(group[0]), X, offsets[log], group, metric)
            for number, (values, fit) in zip(numbers, predictions, strict=True):
                if fit:
                    found.fits[fold, specs[number]] = fit
                scaled = missed(values)
                block[:, found.starts[number] : found.starts[number + 1]] = scaled
            progress("Comparing", next(done), len(folds) * len(designs))

        parallel_map(run_design, costly_first)

    # An odd fold out would leave a thread idle, so the threads share its designs instead.
    parallel_map(run_fold, range(len(folds) - len(folds) % 2))
    if len(folds) % 2:
        run_fold(len(folds) - 1)
    return found


def _held_out(
    train: Encoded, X: Floats, offsets: Floats | float, specs: Sequence[Specification], metric: str
) -> list[tuple[Floats, Fit | None]]:
    """Predictions at X by specifications that see the same rows, and so share their moments."""
    inputs, training = train.training(specs[0])
    probes, found = train.box.probes(X), []
    points = training.prepared.basis.expand(inputs.apply(probes.points))
    for spec in specs:
        evaluate: Callable[[Floats], Floats]
        fit = None
        if spec.method.nonparametric and not spec.axes:
            whole = spec.method.fit(training, **spec.options)
            fit = Fit(curve=whole.curve, learned=whole.learned)  # The rest of it may be large.
            evaluate = fit.as_column
        else:
            evaluate = spec.method.along(training, spec.axes, **spec.options)
        corrections = train.corrections(spec, metric, training, evaluate)
        fitted = evaluate(points) + probes.each(train.target.on_curve(offsets))
        found.append(
            (train.target.held(train.target.predictions(probes, fitted, *corrections)), fit)
        )
    return found

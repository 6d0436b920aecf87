"""From the search's choice to its fit on all the rows."""

from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from leastwise.columns.training_table import TrainingTable
from leastwise.linalg.threads import serial_blas
from leastwise.methods.base import Fit, Method, Settings, Size
from leastwise.model.predictor import Predictor
from leastwise.notes import Note
from leastwise.selection.batched import MOST_CELLS_IN_FLIGHT, BatchedTraining, Preparation
from leastwise.selection.candidates import Candidate, Specification
from leastwise.selection.fitting import Encoded
from leastwise.selection.options import Options
from leastwise.selection.schemes import FoldRule, Scheme, make_scheme
from leastwise.text import capital
from leastwise.training import Training
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.summary import Summary

_TESTS = "std_error", "t", "p_value", "df", "lower", "upper"
_LOGGED = (
    "The coefficients are for the natural log of the target, so 0.01 is a change of about 1%. A "
    "prediction is the exponential of their sum, times {factor:number}."
)
_OF_THE_LOG = Note("These figures are for the natural log of the target.")
_RATES = Note(
    "The coefficients are for the log of the mean: one unit multiplies it by their exponential."
)
_ODDS = Note(
    "The coefficients are for the log of the odds: one unit multiplies them by their exponential."
)
_ADDED = "The offset {offset:quoted} is added to these terms."
_PER_UNIT = "These terms give the target for each unit of {exposure:quoted}."
_STRETCHED = (
    "Rows at a bound flatten the fit, so a prediction is {shift:number} plus {factor:number} times "
    "the sum of the terms, held at that bound."
)
_EFFECTS = (
    "The effects of {columns:quoted} are added to these terms. They were estimated first, so there "
    "are no standard errors: those would be too small."
)
_SEARCHED = Note(
    "A search chose this model on these rows, and any p-values and intervals do not allow for that."
)
_DEPENDENT = Note("There are no intervals, as these rows are not independent.")


@dataclass(frozen=True)
class Winner:
    """The chosen candidate and its fit. `folds` of all the rows chose its penalty, if any did."""

    specification: Specification
    settings: Settings
    training: Training
    fit: Fit
    predictor: Predictor
    folds: int
    summaries: dict[ErrorOptions, Summary] = field(default_factory=dict)

    @serial_blas
    def summary(self) -> Summary:
        """With the standard errors that suit any groups or order."""
        options, method = ErrorOptions(self.training.usual_errors), self.specification.method
        if options not in self.summaries:
            self.summaries[options] = method.summary(self.training, self.fit, options)
        summary = self.summaries[options]
        if method.inference and not self.has_intervals:
            nulls = [
                pl.lit(None, pl.Float64).alias(c) for c in _TESTS if c in summary.table.columns
            ]
            title = f"{capital(method.label)}."
            summary = replace(summary, title=title, table=summary.table.with_columns(nulls))
        return replace(summary, notes=(*map(str, self.remarks()), *summary.notes))

    @property
    def has_intervals(self) -> bool:
        """Whether its coefficients have them. A posterior takes the rows to be independent."""
        valid = ["sandwich", *["posterior"] * (self.training.usual_errors == "robust")]
        return self.specification.method.inference in valid and not self.predictor.effects.parts

    def remarks(self) -> list[Note]:
        """What must be said wherever its coefficients are shown with their errors."""
        if self.has_intervals:
            return [*self.reading(), _SEARCHED]
        dependent = self.specification.method.inference and not self.predictor.effects.parts
        return self.reading() + [_DEPENDENT] * bool(dependent)

    def reading(self) -> list[Note]:
        """What must be known to read its coefficients."""
        spec, predictor, found = self.specification, self.predictor, []
        target, effects = predictor.target, tuple(part.column for part in predictor.effects.parts)
        if spec.method.nonparametric:
            return [_OF_THE_LOG] * spec.log
        if spec.family:
            found.append(_ODDS if spec.family.is_binomial else _RATES)
        elif spec.log:
            found.append(Note(_LOGGED, factor=target.factor))
        elif target.factor != 1:
            found.append(Note(_STRETCHED, shift=target.shift, factor=target.factor))
        if offset := predictor.offset:
            kind = _ADDED if spec.family or not offset.multiplies else _PER_UNIT
            found.append(Note(kind, offset=str(offset), exposure=offset.exposure))
        if effects:
            found.append(Note(_EFFECTS, columns=effects))
        shown = [levels for levels in predictor.encoder.categories if len(levels.neutral) > 2]
        if references := tuple(
            f"{c.column}={c.kept[0] or '(missing)'}" for c in shown if c.reference
        ):
            found.append(Note("Levels are measured from {levels:quoted}.", levels=references))
        elif shown:
            found.append(Note("Among a category's levels, only the differences matter."))
        return found


def fit_winners(
    table: TrainingTable,
    encoded: Encoded,
    members: list[Candidate],
    scheme: Scheme,
    options: Options,
) -> list[Winner]:
    """`encoded` is the table's rows at hand."""
    return [
        _fit(table, encoded.for_model(spec, len(members) == 1), spec, settings, scheme, options)
        for spec, settings, _ in members
    ]


def _fit(
    table: TrainingTable,
    encoded: Encoded,
    spec: Specification,
    settings: Settings,
    scheme: Scheme,
    options: Options,
) -> Winner:
    method, data = spec.method, encoded.data
    inputs, training = encoded.training(spec)
    training = replace(
        training,
        names=inputs.names(encoded.encoder.terms),
        rough=False,
        groups=encoded.groups,
        split=partial(scheme.rule.folds, data),
        numbers=data.places,
        ordered=scheme.ordered,
    )
    growth = table.rows / len(table.sample)
    retunes = method.shrinks and not method.links and growth > 1 and "penalty" not in options.fixed
    if not table.in_memory:
        model = encoded.encoder, inputs, training.prepared.basis, encoded.target, encoded.effects
        steps = Preparation(data.plan, *model, table.mean_weight, table.aside)
        rule, cuts = _parts(table, scheme, training, method.chunks, retunes, options.seed)
        training = BatchedTraining(**vars(training), table=table, steps=steps, rule=rule, cuts=cuts)
    if method.nonparametric:
        settings = rescaled(method, settings, growth, options)
    folds = 0
    if retunes:
        settings = method.retuned(training, settings)
        folds = len(scheme.folds) if training.in_memory else training.validation().count
    size = Size(len(data), table.rows, training.prepared.rows.width, 1.0, spec.family)
    fit = method.fit(training, **settings, **method.options(size, options.fixed, final=True))
    fit.warn()
    predictor = encoded.predictor(spec, inputs, training, fit, options.metric)
    winner = Winner(spec, settings, replace(training), fit, predictor, folds)
    if method.inference == "sandwich" and not training.in_memory:
        winner.summary()  # It takes a pass, and the table may be gone by the time it is wanted.
    return winner


def rescaled(method: Method, settings: Settings, growth: float, options: Options) -> Settings:
    """For `growth` times the rows that they were tuned on. What the user fixed stays."""
    fixed = {name: value for name, value in options.fixed.items() if name in settings}
    return method.rescaled(settings, growth) | fixed


def _parts(
    table: TrainingTable, scheme: Scheme, training: Training, chunks: int, folded: bool, seed: int
) -> tuple[FoldRule, int]:
    """The rule for the parts whose moments are gathered, and into how many chunks each is cut."""
    affordable = max(MOST_CELLS_IN_FLIGHT // (training.prepared.rows.width + 1) ** 2, 2)
    if not folded and chunks == 1:
        return FoldRule(), 1
    if len(scheme.folds) > affordable:
        scheme = make_scheme(table.sample, scheme.ordered, affordable, seed)
    parts = scheme.rule.count if scheme.rule.grouped else len(scheme.folds)
    return scheme.rule, max(min(chunks // parts, affordable // 8 // len(scheme.folds)), 1)

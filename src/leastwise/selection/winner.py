"""From the search's choice to its fit on all the rows."""

from dataclasses import dataclass, field, replace
from functools import partial

from leastwise.columns.training_table import TrainingTable
from leastwise.linalg.threads import serial_blas
from leastwise.methods.base import Fit, Settings
from leastwise.model.pipeline import Predictor
from leastwise.selection.batched import MOST_CELLS_IN_FLIGHT, BatchedTraining, Preparation
from leastwise.selection.candidates import Specification
from leastwise.selection.fitting import Encoded
from leastwise.selection.options import Options
from leastwise.selection.schemes import FoldRule, Scheme, make_scheme
from leastwise.training import Training
from leastwise.uncertainty.covariance import ErrorOptions
from leastwise.uncertainty.summary import Summary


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
        return self.summaries[options]


def fit_winner(
    table: TrainingTable,
    encoded: Encoded,
    spec: Specification,
    settings: Settings,
    scheme: Scheme,
    options: Options,
) -> Winner:
    """`encoded` is the table's rows at hand."""
    encoded, method, data = encoded.on_scale(spec.log), spec.method, encoded.data
    inputs, training = encoded.training(spec)
    training = replace(training, names=inputs.names(table.encoder.terms), rough=False)
    retunes = method.shrinks and len(table.sample) < table.rows and "penalty" not in options.fixed
    if spec.most_rows is None or table.rows <= spec.most_rows:
        groups, split = data.codes(data.plan.group), partial(scheme.rule.folds, data)
        training = replace(
            training, groups=groups, split=split, numbers=data.places, ordered=scheme.ordered
        )
        if not table.in_memory:
            basis = training.prepared.basis
            steps = Preparation(
                data.plan, table.encoder, inputs, basis, encoded.target, table.mean_weight
            )
            rule, cuts = _parts(table, scheme, training, method.chunks, retunes, options.seed)
            training = BatchedTraining(
                **vars(training), table=table, steps=steps, rule=rule, cuts=cuts
            )
    folds = 0
    if retunes:
        settings = method.retuned(training, settings)
        folds = len(scheme.folds) if training.in_memory else training.validation().count
    fit = method.fit(training, **settings)
    fit.warn()
    predictor = encoded.predictor(spec, inputs, training, fit, options.metric)
    winner = Winner(spec, settings, replace(training), fit, predictor, folds)
    if method.inference == "sandwich" and not training.in_memory:
        winner.summary()  # It takes a pass, and the table may be gone by the time it is wanted.
    return winner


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

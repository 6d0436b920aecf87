"""From a raw table to a chosen, calibrated model."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from leastwise.columns.leaks import find_leaks
from leastwise.columns.training_table import TrainingTable, read_training
from leastwise.errors import AccuracyWarning, InputError, LeastwiseWarning
from leastwise.inputs import check_fittable
from leastwise.io.passes import Partitioned, Progress, open_table, open_training, silent
from leastwise.io.plan import ColumnPlan
from leastwise.io.runners import Runner, connect
from leastwise.io.sources import Source
from leastwise.linalg.threads import parallel_map, serial_blas
from leastwise.model.model import Model
from leastwise.model.scoring import check_scorable, score_table
from leastwise.notes import Note
from leastwise.selection.candidates import list_candidates
from leastwise.selection.choice import Selector
from leastwise.selection.cross_validation import cross_validate
from leastwise.selection.dependence import choose_scheme
from leastwise.selection.fitting import Encoded, fit_predictor
from leastwise.selection.options import Options
from leastwise.selection.outcome import FoldModel, Outcome, Selection
from leastwise.selection.ranking import make_ranking
from leastwise.selection.winner import fit_winner
from leastwise.tuning.folds import thinned
from leastwise.tuning.losses import Losses
from leastwise.uncertainty.conformal import MOST_HELD_OUT, Calibration, HeldOut, calibrate

_MOST_OPTIMISM = 1.25


def run_comparison(source: Source, options: Options, progress: Progress = silent) -> Outcome:
    with connect(options.scheduler, source) as runner:
        progress("Reading", 0, 1)
        opened = open_training(source, runner, progress, **options.location)
        table = read_training(opened, options.columns, options.seed)
        sample, plan = table.sample, table.sample.plan
        # A fault in the test set should show before the search, not after.
        test = _read_test(source, plan, options, runner, progress)
        found = find_leaks(sample.frame, plan, sample.y)
        with serial_blas, _accuracy_warnings(found):
            X = table.encoder.transform(table.at_hand.frame)
            encoded = Encoded(table.at_hand, table.encoder, X, table.ends)
            searched = encoded if len(sample) == table.rows else Encoded.of(sample)
            selection, notes = _select(table, searched, options, progress)
            progress("Fitting the winner", 0, 1)
            fold_models = _fold_models(table, selection)
            winner = fit_winner(table, encoded, *selection.candidate, selection.scheme, options)
            spec, promised = winner.specification, selection.promised["rmse"]
            chosen = spec.method.name, spec.map.name, spec.log, winner.settings
            calibration = _calibration(selection, fold_models)
        model = Model(*chosen, promised, table.rows, plan, winner.predictor, calibration)
        scores, remarks = score_table(model, test, options.level) if test else (None, [])
        opened.progress = silent
    notes = [*table.notes, *(Note("Test set: {note}", note=note) for note in remarks), *notes]
    files = options.files(source)
    return Outcome(
        options, files, table, selection, fold_models, winner, model, scores, notes, found
    )


def _select(
    table: TrainingTable, searched: Encoded, options: Options, progress: Progress
) -> tuple[Selection, list[Note]]:
    sample = table.sample
    if not searched.X.shape[1]:
        raise InputError("No input varies from row to row, so there is nothing to predict from.")
    check_fittable(sample.y, "The target")
    check_fittable(searched.X, "The table", [term.source for term in searched.encoder.terms])
    progress("Choosing the folds", 0, 1)
    scheme, dependence = choose_scheme(sample, table.runs, options)
    specs, notes = list_candidates(searched.screening, options, table.rows, table.ends[0])
    scores = cross_validate(sample, scheme.folds, specs, options.metric, progress)
    losses = Losses.of(scores.errors, scheme.units[scores.rows], sample.row_weights()[scores.rows])
    selector = Selector(scores, losses, options.metric, scheme.ordered)
    choice, (squared, absolute) = selector.choose(), selector.promise(options.seed)
    promised = {"rmse": squared**0.5 * scores.unit, "mae": absolute * scores.unit}
    ranking = make_ranking(sample, scheme, selector, choice)
    return Selection(dependence, scheme, selector, choice, ranking, promised), notes


def _fold_models(table: TrainingTable, selection: Selection) -> list[FoldModel]:
    folds, sample = selection.scheme.folds, table.sample
    tests = thinned(folds.tests, MOST_HELD_OUT)

    def refit(fold: int) -> FoldModel:
        train, rows = Encoded.of(sample.take(folds.train(fold))), sample.take(tests[fold])
        predictor = fit_predictor(train, *selection.candidate, selection.selector.metric)
        X, common = predictor.encoder.transform(rows.frame), table.encoder.transform(rows.frame)
        values, leverage = predictor.predict(X), predictor.leverage.at(X)
        held_out = HeldOut(common, values, rows.y - values, leverage, rows.row_weights())
        return FoldModel(predictor, rows, held_out)

    return parallel_map(refit, range(len(folds)))


def _calibration(selection: Selection, fold_models: list[FoldModel]) -> Calibration:
    """The winner's own held-out errors are flattered by its having won on them."""
    calibration = calibrate([fold.held_out for fold in fold_models])
    optimism = selection.promised["mae"] / (selection.ranking["mae"][0] or 1.0)
    return replace(calibration, scores=calibration.scores * np.clip(optimism, 1.0, _MOST_OPTIMISM))


def _read_test(
    training: Source, plan: ColumnPlan, options: Options, runner: Runner, progress: Progress
) -> Partitioned | None:
    """From a file of its own, whose arrays are named as in training, or from other arrays."""
    if options.test is None and options.test_inputs is None:
        if options.test_target is not None or options.test_target_file is not None:
            raise InputError("A test target needs its inputs: add --test or --test-inputs.")
        return None
    if options.test is None and options.test_target is None and options.test_target_file is None:
        raise InputError("--test-inputs needs --test-target, to name the array of test targets.")
    arrays = options.inputs is not None and options.test_target_file is None
    target = options.test_target or (options.target if arrays else None)
    where: dict = {"target": target, "inputs": options.test_inputs or options.inputs}
    where = options.location | where | {"target_file": options.test_target_file}
    source = training if options.test is None else options.test
    test = open_table(source, runner, progress, **where, like=plan)
    check_scorable(plan, test)
    return test


@contextmanager
def _accuracy_warnings(found: list[Note]) -> Iterator[None]:
    """Collect failed self-checks. Rank and boundary warnings are routine in a search."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", LeastwiseWarning)
        warnings.simplefilter("always", AccuracyWarning)
        yield
    for warning in caught:
        if warning.category is not AccuracyWarning:
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )
    failures = sorted({str(w.message) for w in caught if w.category is AccuracyWarning})
    found += [Note("In one of the fits tried: {failure}", failure=text) for text in failures[:3]]

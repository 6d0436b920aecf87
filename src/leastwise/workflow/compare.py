"""From a raw table to a chosen, calibrated model."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from leastwise.errors import AccuracyWarning, InputError, LeastwiseWarning
from leastwise.estimators.training import thinned
from leastwise.inputs import check_fittable
from leastwise.linalg.threads import parallel_map, serial_blas
from leastwise.tables.dataset import Dataset
from leastwise.tables.leaks import find_leaks
from leastwise.tables.plan import ColumnPlan
from leastwise.tables.reading import Source
from leastwise.uncertainty.conformal import HeldOut, calibrate
from leastwise.workflow.choice import Judge, Losses
from leastwise.workflow.contest import make_field, run_contest
from leastwise.workflow.data import check_target, labelled, training_rows
from leastwise.workflow.dependence import Dependence, find_dependence
from leastwise.workflow.encoded import Encoded, fit_predictor
from leastwise.workflow.large.applying import check_scorable
from leastwise.workflow.large.fitting import fit_large
from leastwise.workflow.large.passes import Batched, open_table, open_training
from leastwise.workflow.large.runners import Runner, connect
from leastwise.workflow.large.training import Large, read_large
from leastwise.workflow.model import Model
from leastwise.workflow.options import Options, Progress
from leastwise.workflow.outcome import FoldModel, Outcome
from leastwise.workflow.predictor import encode
from leastwise.workflow.ranking import make_ranking
from leastwise.workflow.schemes import make_scheme
from leastwise.workflow.winner import Whole, fit_whole

_MOST_OPTIMISM = 1.25


def run_comparison(
    source: Source, options: Options, progress: Progress = lambda *_: None
) -> Outcome:
    with connect(options.scheduler, source) as runner:
        return _compare(source, options, runner, progress)


def _compare(source: Source, options: Options, runner: Runner, progress: Progress) -> Outcome:
    progress("Reading", 0, 1)
    name, data, notes = _read_training(source, options, runner, progress)
    sample, plan = data.sample, data.sample.plan
    # A fault in the test set should show before the search, not after.
    test = _read_test(source, plan, options, runner, progress)
    found = find_leaks(sample.frame, plan, sample.y)
    with serial_blas, _accuracy_warnings(found):
        searched = data.searched
        if not searched.X.shape[1]:
            raise InputError(
                "No input varies from row to row, so there is nothing to predict from."
            )
        check_fittable(sample.y, "The target")
        check_fittable(searched.X, "The table", [term.source for term in searched.encoder.terms])
        progress("Choosing the folds", 0, 1)
        open_question = options.validation == "auto" and not (plan.time or plan.group)
        dependence = find_dependence(data.runs) if open_question else Dependence(None, False)
        contiguous = dependence.found or options.validation == "contiguous"
        scheme = make_scheme(sample, contiguous, options.folds, options.seed)
        field = make_field(searched, options, data)
        contest = run_contest(sample, scheme, field, options, progress)

        progress("Fitting the winner", 0, 1)
        weights = sample.row_weights()[contest.rows]
        losses = Losses.of(contest.errors, scheme.units[contest.rows], weights)
        judge = Judge(contest.families, contest.starts, losses, options.metric, scheme.ordered)
        pick = judge.pick()
        family, settings = contest.candidate(pick.best[pick.chosen])
        squared, absolute = judge.promise(options.seed)
        promised = {"rmse": squared**0.5 * contest.unit, "mae": absolute * contest.unit}
        tests = thinned(scheme.folds.tests, 20_000)

        def refit(fold: int) -> FoldModel:
            train = Encoded.of(sample.take(scheme.folds.train(fold)))
            rows = sample.take(tests[fold])
            predictor, _ = fit_predictor(train, family, settings, options.metric, field.local_rows)
            X = encode(predictor.encoder, rows.frame)
            predictions, leverage = predictor.predict(X), predictor.leverage(X)
            common = data.encoder.transform(rows.frame)
            held_out = HeldOut(
                common, predictions, rows.y - predictions, leverage, rows.row_weights()
            )
            return FoldModel(predictor, rows, held_out)

        fold_models = parallel_map(refit, range(len(scheme.folds)))
        ranking = make_ranking(sample, scheme, contest, judge, pick)
        calibration = calibrate([fold.held_out for fold in fold_models])
        # The winner's own held-out errors are flattered by its having won on them.
        optimism = np.clip(promised["mae"] / (ranking["mae"][0] or 1.0), 1.0, _MOST_OPTIMISM)
        calibration = replace(calibration, scores=calibration.scores * optimism)
        choice = family, settings, scheme, field, options
        winner = fit_large(data, *choice) if isinstance(data, Large) else fit_whole(data, *choice)
    chosen = family.method, family.features, family.log, winner.settings
    model = Model(*chosen, promised["rmse"], len(data), plan, winner.predictor, calibration)
    scores = None
    if test is not None:
        scores, remarks = model.score_opened(test, options.level)
        notes += [f"Test set: {note}" for note in remarks]
    return Outcome(
        source=name,
        input_files=options.files(source),
        options=options,
        rows=len(data),
        sample=sample,
        dependence=dependence,
        scheme=scheme,
        field=field,
        contest=contest,
        judge=judge,
        pick=pick,
        ranking=ranking,
        promised=promised,
        fold_models=fold_models,
        estimator=winner.estimator,
        best=model,
        test=scores,
        reading_notes=notes,
        early_warnings=found,
        folds_of_all_rows=winner.folds,
    )


def _read_training(
    source: Source, options: Options, runner: Runner, progress: Progress
) -> tuple[str, Whole | Large, list[str]]:
    """The table's name, its usable rows, and notes on the reading."""
    table = open_training(source, options, runner, progress)
    if isinstance(table, Batched):
        check_target(table.target, table.head)
        return table.name, *read_large(table, options)
    data, notes = training_rows(table, options)
    return table.table.source, Whole.of(data, options.seed), notes


def _read_test(
    training: Source, plan: ColumnPlan, options: Options, runner: Runner, progress: Progress
) -> Dataset | Batched | None:
    """From a file of its own, whose arrays are named as in training, or from other arrays."""
    if options.test is None and options.test_inputs is None:
        if options.test_target is not None or options.test_target_file is not None:
            raise InputError("A test target needs its inputs: add --test or --test-inputs.")
        return None
    if options.test is None and options.test_target is None and options.test_target_file is None:
        raise InputError("--test-inputs needs --test-target, to name the array of test targets.")
    arrays = options.inputs is not None and options.test_target_file is None
    test = open_table(
        training if options.test is None else options.test,
        runner,
        progress,
        target=options.test_target or (options.target if arrays else None),
        inputs=options.test_inputs or options.inputs,
        target_file=options.test_target_file,
        options=options.reading,
        like=plan,
    )
    if isinstance(test, Batched):
        check_scorable(plan, test)
    else:
        labelled(test.table, plan)
    return test


@contextmanager
def _accuracy_warnings(found: list[str]) -> Iterator[None]:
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
    found += sorted(
        {f"In one of the fits tried: {w.message}" for w in caught if w.category is AccuracyWarning}
    )[:3]

"""From a raw table to a chosen, calibrated model."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from leastwise.errors import AccuracyWarning, InputError, LeastwiseWarning
from leastwise.estimators.training import thinned
from leastwise.linalg.threads import parallel_map, serial_blas
from leastwise.tables.dataset import load_dataset
from leastwise.tables.leaks import find_leaks
from leastwise.tables.reading import Source, Table
from leastwise.uncertainty.conformal import HeldOut, calibrate
from leastwise.workflow.choice import Judge, Losses
from leastwise.workflow.contest import Progress, make_field, run_contest
from leastwise.workflow.data import Labelled, labelled, read_training
from leastwise.workflow.dependence import Dependence, find_dependence
from leastwise.workflow.model import Model
from leastwise.workflow.options import Options
from leastwise.workflow.outcome import FoldModel, Outcome
from leastwise.workflow.predictor import Encoded, encode, fit_predictor
from leastwise.workflow.ranking import make_ranking
from leastwise.workflow.schemes import make_scheme

_MOST_SEARCH_ROWS, _FEWEST_SEARCH_ROWS = 30_000, 3000
_SEARCH_MULTIPLY_ADDS = 1e9
_MOST_OPTIMISM = 1.25


def run_comparison(
    source: Source, options: Options, progress: Progress = lambda *_: None
) -> Outcome:
    progress("Reading", 0, 1)
    table, data, notes = read_training(source, options)
    test = _read_test(
        source, data, options
    )  # A fault in it should show before the search, not after.
    found = find_leaks(data.frame, data.plan, data.y)
    with serial_blas, _accuracy_warnings(found):
        everything = Encoded.of(data)
        if not everything.X.shape[1]:
            raise InputError(
                "No input varies from row to row, so there is nothing to predict from."
            )
        progress("Choosing the folds", 0, 1)
        open_question = options.validation == "auto" and not (data.plan.time or data.plan.group)
        dependence = find_dependence(data) if open_question else Dependence(None, False)
        sample = _search_sample(data, everything.X.shape[1], options.seed)
        contiguous = dependence.found or options.validation == "contiguous"
        scheme = make_scheme(sample, contiguous, options.folds, options.seed)
        field = make_field(everything if sample is data else Encoded.of(sample), options, data)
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
            encoded, rows = (
                Encoded.of(sample.take(scheme.folds.train(fold))),
                sample.take(tests[fold]),
            )
            predictor = fit_predictor(encoded, family, settings, options.metric, field.local_rows)[
                0
            ]
            X = encode(predictor.encoder, rows.frame)
            predictions, leverage = predictor.predict(X), predictor.leverage(X)
            common = everything.encoder.transform(rows.frame)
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
        if family.method == "lasso" and options.penalty is None:  # Its noise grows as √n.
            settings = {"penalty": settings["penalty"] * (len(data) / len(sample)) ** 0.5}
        predictor, estimator = fit_predictor(
            everything, family, settings, options.metric, field.local_rows
        )
    chosen = family.method, family.features, family.log, settings
    model = Model(*chosen, promised["rmse"], len(data), data.plan, predictor, calibration)
    scores = None
    if test is not None:
        scores, left_out = model.evaluate_table(test, options.level)
        notes += [f"Test set: {note}" for note in (*test.notes, *left_out)]
    return Outcome(
        source=table.source,
        input_files=options.files(source),
        options=options,
        data=data,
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
        estimator=estimator,
        best=model,
        test=scores,
        reading_notes=notes,
        early_warnings=found,
    )


def _read_test(training: Source, data: Labelled, options: Options) -> Table | None:
    """From a file of its own, whose arrays are named as in training, or from other arrays."""
    if options.test is None and options.test_inputs is None:
        if options.test_target is not None or options.test_target_file is not None:
            raise InputError("A test target needs its inputs: add --test or --test-inputs.")
        return None
    if options.test is None and options.test_target is None and options.test_target_file is None:
        raise InputError("--test-inputs needs --test-target, to name the array of test targets.")
    arrays = options.inputs is not None and options.test_target_file is None
    dataset = load_dataset(
        training if options.test is None else options.test,
        target=options.test_target or (options.target if arrays else None),
        inputs=options.test_inputs or options.inputs,
        target_file=options.test_target_file,
        options=options.reading,
        like=data.plan,
    )
    labelled(dataset.table, data.plan)
    return dataset.table


def _search_sample(data: Labelled, width: int, seed: int) -> Labelled:
    size = int(np.clip(_SEARCH_MULTIPLY_ADDS / width**2, _FEWEST_SEARCH_ROWS, _MOST_SEARCH_ROWS))
    if len(data) <= size:
        return data
    return data.take(np.sort(np.random.default_rng(seed).choice(len(data), size, replace=False)))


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

"""From a raw table to a chosen, calibrated model."""

import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
from msgspec.structs import asdict, replace
from scipy.special import ndtri

from leastwise.columns.census import usable_batch
from leastwise.columns.leaks import find_leaks
from leastwise.columns.training_table import TrainingTable, read_training
from leastwise.errors import AccuracyWarning, InputError, LeastwiseWarning
from leastwise.io.passes import Partitioned, Progress, open_table, open_training, silent
from leastwise.io.plan import ColumnPlan
from leastwise.io.runners import Runner, connect
from leastwise.io.sources import Source
from leastwise.io.table import Table
from leastwise.linalg.arrays import Indices
from leastwise.linalg.threads import serial_blas
from leastwise.model.model import Model
from leastwise.model.pipeline import KnownSubjects
from leastwise.model.scoring import check_scorable, score_table
from leastwise.notes import Note
from leastwise.selection.dependence import Dependence, as_identifiers, find_dependence
from leastwise.selection.giveaway import given_away
from leastwise.selection.options import Options
from leastwise.selection.outcome import Outcome
from leastwise.selection.roles import CODES, IDLE, find_coded, find_idle, with_role
from leastwise.selection.search import SearchResult, check_searchable, run_search
from leastwise.selection.target_family import RARE, SHARE, is_rare, is_share, with_family

# Known subjects get a model of their own if it promises at most this share of the error.
_WORTH_A_MODEL = 0.9
_MOST_LOST = 0.036  # The coverage that new subjects may lose by being taken for known ones.
_MOST_WIDENING = 1.15  # Wider intervals would cover known subjects too often.


def run_comparison(source: Source, options: Options, progress: Progress = silent) -> Outcome:
    with connect(options.scheduler, source) as runner:
        progress("Reading", 0, 1)
        opened = open_training(source, runner, progress, **options.location)
        found: list[Note] = []
        with serial_blas, _accuracy_warnings(found):
            check_searchable(whole := _read(opened, options))
            if rare := not options.names_metric and is_rare(whole.sample.plan, whole.sample.y):
                options = dataclasses.replace(options, metric="deviance")
            progress("Choosing the folds", 0, 1)
            whole, dependence = _examined(whole, options)
            table = whole.replanned(plan := dependence.plan)
            # A fault in the test set should show before the search, not after.
            test = _read_test(source, plan, options, runner, progress)
            search, known = run_search(table, dependence, options, progress), None
            if dependence.subjects and dependence.repeats and dependence.repeats.is_distinctive:
                labelled = as_identifiers(whole.sample.plan, dependence.repeats.counters)
                linked = _linked(labelled, plan.repeated)
                known = run_search(
                    whole.replanned(linked), Dependence(linked), options, progress, readable=False
                )
            found[:0] = find_leaks(table.sample.frame, plan, table.sample.y)
            found += given_away(search, table.sample, found)
        subjects = _known_subjects(table, dependence, search, known) if known else None
        model = Model(**asdict(search.model), training_rows=table.rows, plan=plan, known=subjects)
        scores, remarks = score_table(model, test, options.level) if test else (None, [])
        opened.progress = silent
    notes = [*table.notes, *(Note("Test set: {note}", note=note) for note in remarks)]
    notes += [SHARE] * (options.family is None and is_share(plan, table.sample.y)) + [RARE] * rare
    again = known.selection if known and subjects else None
    files, notes = options.files(source), notes + search.notes
    return Outcome(options, files, table, dependence, search, again, model, scores, notes, found)


def _read(opened: Partitioned, options: Options, coded: Sequence[str] = ()) -> TrainingTable:
    given = dataclasses.replace(options.columns, categorical=(*options.columns.categorical, *coded))
    table = read_training(opened, given, options.seed, options.keep_extremes)
    table = table.replanned(with_role(table.sample.plan, list(coded), "category", CODES))
    return with_family(table, options)


def _examined(table: TrainingTable, options: Options) -> tuple[TrainingTable, Dependence]:
    """The table with the roles that its target decides, and how its rows depend on each other."""

    def settled(table: TrainingTable) -> tuple[TrainingTable, Dependence]:
        table = table.replanned(with_role(table.sample.plan, find_idle(table), "ignored", IDLE))
        return table, find_dependence(table.sample, table.runs, table.rows, options)

    table, dependence = settled(table)
    coded = find_coded(table.replanned(dependence.plan).sample, dependence.copies)
    return settled(_read(table.source, options, coded)) if coded else (table, dependence)


def _linked(plan: ColumnPlan, subjects: tuple[str, ...]) -> ColumnPlan:
    """With an effect for each subject, unless a category gives it one already."""
    named = len(subjects) == 1 and subjects[0] in plan.names("category")
    return plan if named else replace(plan, linked=subjects)


def _known_subjects(
    table: TrainingTable, dependence: Dependence, new: SearchResult, known: SearchResult
) -> KnownSubjects | None:
    share = known.model.promised_rmse / (new.model.promised_rmse or 1.0)
    assert dependence.repeats
    widening = _widening(share, dependence.repeats.mistaken) if share <= _WORTH_A_MODEL else np.inf
    if widening > _MOST_WIDENING:
        return None
    calibration = replace(known.model.calibration, scores=widening * known.model.calibration.scores)
    seen = table.at_hand.fingerprints()
    if not table.in_memory:
        job = partial(_fingerprints, table.sample.plan)
        seen = table.source.total("Listing the subjects", job, np.union1d, table.sample.plan)
    return KnownSubjects(
        **asdict(replace(known.model, calibration=calibration)),
        fingerprints=np.unique(seen[seen >= 0]).astype(np.float64),
    )


def _widening(share: float, mistaken: float) -> float:
    """What known subjects' intervals need, if their error is this share of that for new ones.

    A new subject that is `mistaken` for a known one has that one's error on top of its own.
    """
    needed = 0.9 - _MOST_LOST / max(mistaken, _MOST_LOST)
    half_width = ndtri((1 + max(needed, 0.0)) / 2) * (2 - share**2) ** 0.5
    return max(float(half_width / ndtri(0.95)) / max(share, 1e-9), 1.0)


def _fingerprints(plan: ColumnPlan, cells: Table, first: int) -> Indices:
    return np.unique(usable_batch(cells, first, plan)[0].fingerprints())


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

"""One search of a table, from its candidates to a calibrated model."""

import dataclasses
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from msgspec.structs import replace

from leastwise.columns.labelled import Labelled
from leastwise.columns.training_table import TrainingTable
from leastwise.errors import InputError
from leastwise.inputs import check_fittable
from leastwise.io.passes import Progress
from leastwise.linalg.threads import parallel_map
from leastwise.methods.base import Settings
from leastwise.model.pipeline import Calibrated
from leastwise.model.predictor import Predictor
from leastwise.notes import Note
from leastwise.selection.candidates import Specification, list_candidates
from leastwise.selection.choice import Choice, Selector
from leastwise.selection.cross_validation import CrossValidation, cross_validate
from leastwise.selection.dependence import Dependence
from leastwise.selection.evidence import has_few_points, has_linear_signal
from leastwise.selection.fitting import Encoded, fit_predictor
from leastwise.selection.options import Options
from leastwise.selection.pooled import PooledEffects, pool_effects
from leastwise.selection.ranking import make_ranking
from leastwise.selection.schemes import Scheme
from leastwise.selection.unseen import level_spreads, usual_variances
from leastwise.selection.winner import Winner, fit_winner
from leastwise.tuning.folds import thinned
from leastwise.tuning.losses import Losses
from leastwise.uncertainty.conformal import MOST_HELD_OUT, Calibration, HeldOut, calibrate

_MOST_OPTIMISM = 1.25
# So few inputs gain next to nothing from a penalty. Their levels may add terms if rows are ample.
_FEW_INPUTS, _ROWS_PER_TERM, _AMPLE_ROWS_PER_TERM = 10, 5, 30


@dataclass(frozen=True)
class Selection:
    """The search: its folds, every candidate's errors, its choice, and the errors to expect."""

    scheme: Scheme
    selector: Selector
    choice: Choice
    ranking: pl.DataFrame
    promised: dict[str, float]
    pooled: PooledEffects | None

    @property
    def scores(self) -> CrossValidation:
        return self.selector.scores

    @property
    def candidate(self) -> tuple[Specification, Settings]:
        return self.scores.candidate(self.choice.column)

    def score_of(self, method: str) -> float:
        return float(self.ranking.filter(pl.col("method") == method)[self.selector.metric][0])

    def encoded(self, rows: Labelled, fold: int | None) -> Encoded:
        """Some of the sample's rows that a fold, or the final model, may train on."""
        return Encoded.of(rows, partial(self.pooled.of_fold, fold) if self.pooled else None)


@dataclass(frozen=True)
class FoldModel:
    """The winner, refitted without `rows`. `held_out.X` is in the final model's encoding."""

    predictor: Predictor
    rows: Labelled
    held_out: HeldOut


@dataclass(frozen=True)
class SearchResult:
    """What a search chose, that candidate in each fold and on all the rows, and the `model`."""

    selection: Selection
    fold_models: list[FoldModel]
    winner: Winner
    model: Calibrated
    notes: list[Note]


def run_search(
    table: TrainingTable, dependence: Dependence, options: Options, progress: Progress
) -> SearchResult:
    X = table.encoder.transform(table.at_hand.frame)
    encoded, sample = Encoded(table.at_hand, table.encoder, X, table.ends), table.sample
    searched = encoded if len(sample) == table.rows else Encoded.of(sample)
    selection, notes = _select(table, searched, dependence, options, progress)
    progress("Fitting the winner", 0, 1)
    if selection.pooled:
        encoded = Encoded(
            table.at_hand, table.encoder, X, table.ends, partial(selection.pooled.of_fold, None)
        )
    winner = fit_winner(table, encoded, *selection.candidate, selection.scheme, options)
    spec, predictor, promised = winner.specification, winner.predictor, selection.promised
    fold_models = _fold_models(sample, selection, predictor)
    y = np.concatenate([fold.rows.y for fold in fold_models])
    held_out = np.concatenate([fold.held_out.predictions for fold in fold_models])
    predictor = replace(predictor, target=predictor.target.trusting(y, held_out, table.ends))
    predictor = replace(predictor, unseen=level_spreads(predictor, sample, promised["rmse"]))
    calibration = calibrated(predictor, [fold.held_out for fold in fold_models])
    # The winner's own held-out errors are flattered by its having won on them.
    optimism = np.clip(promised["mae"] / (selection.ranking["mae"][0] or 1.0), 1.0, _MOST_OPTIMISM)
    calibration = replace(calibration, scores=calibration.scores * optimism)
    if selection.scheme.name == "shuffled":
        share = _with_all_rows(predictor, sample, fold_models)
        promised = {metric: share * error for metric, error in promised.items()}
        selection = dataclasses.replace(selection, promised=promised)
    chosen = spec.method.name, spec.map.name, spec.log, winner.settings
    model = Calibrated(*chosen, promised["rmse"], predictor, calibration, hedges=True)
    return SearchResult(selection, fold_models, winner, model, notes)


def _select(
    table: TrainingTable,
    searched: Encoded,
    dependence: Dependence,
    options: Options,
    progress: Progress,
) -> tuple[Selection, list[Note]]:
    sample, metric = table.sample, options.metric
    scheme = dependence.scheme(sample, options)
    specs, notes = list_candidates(searched.whole, options, table.rows, table.ends[0])
    pooled = None
    if len(sample) < table.rows:
        pooled = pool_effects(table, scheme.rule, sorted({spec.log for spec in specs[1:]}))
    scores = cross_validate(sample, scheme.folds, specs, metric, progress, pooled)
    units, weights, steps = scheme.units[scores.rows], sample.row_weights()[scores.rows], None
    losses = Losses.of(scores.errors, units, weights)
    if scores.follows_drift:
        steps = Losses.of(np.diff(scores.errors, axis=0, prepend=scores.errors[:1]), units, weights)
    rows = searched.whole.rows
    most = max(min(_FEW_INPUTS, len(rows) / _ROWS_PER_TERM), len(rows) / _AMPLE_ROWS_PER_TERM)
    few = len(sample.plan.inputs) <= _FEW_INPUTS and rows.width <= most
    linear_signal = not scheme.ordered and has_linear_signal(rows, scheme.units)
    selector = Selector(scores, losses, metric, scheme.ordered, few, steps)
    selector, choice, (squared, absolute) = selector.decide(
        options.seed, sample.plan.drifts, linear_signal, has_few_points(rows)
    )
    promised = {"rmse": squared**0.5 * scores.unit, "mae": absolute * scores.unit}
    ranking = make_ranking(sample, scheme, selector, choice)
    return Selection(scheme, selector, choice, ranking, promised, pooled), notes


def _with_all_rows(predictor: Predictor, sample: Labelled, folds: list[FoldModel]) -> float:
    """The share of the folds' error that is left once a level's effect has all of its few rows."""
    if not (usual := usual_variances(predictor, sample)):
        return 1.0
    held_out = np.concatenate([fold.predictor.effects.at(fold.rows.frame)[1] for fold in folds])
    return min((1 + sum(usual.values())) / (1 + float(held_out.mean())), 1.0) ** 0.5


def calibrated(predictor: Predictor, folds: list[HeldOut]) -> Calibration:
    return calibrate(folds, bool(predictor.target.log_limits), bool(predictor.effects.drift))


def check_searchable(table: TrainingTable) -> None:
    sample, terms = table.sample, table.encoder.terms
    if not terms:
        raise InputError("No input varies from row to row, so there is nothing to predict from.")
    check_fittable(sample.y, "The target")
    check_fittable(table.encoder.transform(sample.frame), "The table", [t.source for t in terms])


def _fold_models(sample: Labelled, selection: Selection, final: Predictor) -> list[FoldModel]:
    folds = selection.scheme.folds
    tests = thinned(folds.tests, MOST_HELD_OUT)

    def refit(fold: int) -> FoldModel:
        train, rows = (
            Encoded.of(sample.take(folds.train(fold)), selection.scores.effects[fold].__getitem__),
            sample.take(tests[fold]),
        )
        predictor = fit_predictor(train, *selection.candidate, selection.selector.metric)
        X, common = predictor.encode(rows.frame), final.encoder.transform(rows.frame)
        values, leverage = predictor.predict(X), predictor.leverage_of(rows.frame, X)
        groups = selection.scheme.units[tests[fold]] if selection.scheme.name == "grouped" else None
        held_out = HeldOut(common, values, rows.y - values, leverage, rows.row_weights(), groups)
        return FoldModel(predictor, rows, held_out)

    return parallel_map(refit, range(len(folds)))

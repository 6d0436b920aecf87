"""One search of a table, from its candidates to a calibrated model."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from leastwise.columns.encoding import Encoder
from leastwise.columns.labelled import Labelled
from leastwise.columns.training_table import TrainingTable
from leastwise.errors import InputError
from leastwise.families import Family
from leastwise.inputs import check_fittable
from leastwise.io.passes import Progress
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.threads import parallel_map
from leastwise.methods import BLEND
from leastwise.model.pipeline import Calibrated, Ingredient
from leastwise.model.predictor import Predictor
from leastwise.notes import Note
from leastwise.selection.blend import with_blend
from leastwise.selection.candidates import BLENDED, Candidate, Specification, list_candidates
from leastwise.selection.choice import Choice, Selector
from leastwise.selection.cross_validation import CrossValidation, cross_validate
from leastwise.selection.dependence import Dependence
from leastwise.selection.evidence import has_few_points, has_linear_signal
from leastwise.selection.fitting import Encoded, fit_members
from leastwise.selection.options import Options
from leastwise.selection.pooled import PooledEffects, pool_effects
from leastwise.selection.ranking import make_ranking
from leastwise.selection.schemes import Scheme
from leastwise.selection.unseen import level_spreads, usual_variances
from leastwise.selection.winner import Winner, fit_winners
from leastwise.tuning.folds import thinned
from leastwise.tuning.losses import Losses
from leastwise.uncertainty.conformal import MOST_HELD_OUT, Calibration, HeldOut, calibrate

_MOST_OPTIMISM = 1.25
# So few inputs gain next to nothing from a penalty. Their levels may add terms if rows are ample.
_FEW_INPUTS, _ROWS_PER_TERM, _AMPLE_ROWS_PER_TERM = 10, 5, 30


@dataclass(frozen=True)
class Selection:
    """The search: its folds, every candidate's errors, its choice, and the errors to expect.

    `readable` is the choice of `--prefer simple`, where that differs.
    """

    scheme: Scheme
    selector: Selector
    choice: Choice
    ranking: pl.DataFrame
    promised: dict[str, float]
    pooled: PooledEffects | None
    readable: "Selection | None" = None

    @property
    def scores(self) -> CrossValidation:
        return self.selector.scores

    @property
    def specification(self) -> Specification:
        return self.scores.candidate(self.choice.column)[0]

    @property
    def members(self) -> list[Candidate]:
        return self.scores.members(self.choice.column)

    @property
    def readable_cost(self) -> float:
        """The share by which the readable choice promises more error than this one."""
        own, plain = (s.promised[self.selector.metric] for s in (self, self.readable or self))
        return plain / own - 1 if own else 0.0

    def __str__(self) -> str:
        return self.scores.describe(self.choice.column)

    def scaled(self, share: float) -> "Selection":
        """With this share of each error to expect."""
        promised = {metric: share * error for metric, error in self.promised.items()}
        readable = self.readable and self.readable.scaled(share)
        return dataclasses.replace(self, promised=promised, readable=readable)

    def score_of(self, method: str) -> float:
        return float(self.ranking.filter(pl.col("method") == method)[self.selector.metric][0])

    def encoded(self, rows: Labelled, fold: int | None, encoder: Encoder | None = None) -> Encoded:
        """Some of the sample's rows that a fold, or the final model, may train on."""
        return Encoded.of(
            rows, partial(self.pooled.of_fold, fold) if self.pooled else None, encoder
        )


@dataclass(frozen=True)
class FoldModel:
    """The winner, refitted without `rows`. `held_out.X` is in the final model's encoding."""

    predictor: Predictor
    rows: Labelled
    held_out: HeldOut
    learned: list[Any]


@dataclass(frozen=True)
class SearchResult:
    """What a search chose, that in each fold, its members on all the rows, and the `model`."""

    selection: Selection
    fold_models: list[FoldModel]
    winners: list[Winner]
    readable: Winner | None
    model: Calibrated
    notes: list[Note]


def run_search(
    table: TrainingTable,
    dependence: Dependence,
    options: Options,
    progress: Progress,
    readable: bool = True,
) -> SearchResult:
    """Unless `readable` is off, it also fits the best readable model."""
    X = table.encoder.transform(table.at_hand.frame)
    encoded, sample = (
        Encoded(table.at_hand, table.encoder, X, ends := _net_ends(table)),
        table.sample,
    )
    searched = encoded if len(sample) == table.rows else Encoded.of(sample)
    selection, notes = _select(table, searched, dependence, options, progress, readable)
    progress("Fitting the winner", 0, 1)
    if selection.pooled:
        encoded = Encoded(
            table.at_hand, table.encoder, X, ends, partial(selection.pooled.of_fold, None)
        )
    members, spec = selection.members, selection.specification
    winners = fit_winners(table, encoded, members, selection.scheme, options)
    predictor = Predictor.blended([w.predictor for w in winners], [m.share for m in members], ends)
    fold_models = _fold_models(sample, selection, predictor)
    y = np.concatenate([fold.rows.net().y for fold in fold_models])
    held_out = np.concatenate(
        [dataclasses.replace(f.rows, y=f.held_out.predictions).net().y for f in fold_models]
    )
    predictor, promised = predictor.trusting(y, held_out, ends), selection.promised
    predictor = replace(predictor, unseen=level_spreads(predictor, sample, promised["rmse"]))
    calibration = calibrated(predictor, sample.plan.family, [fold.held_out for fold in fold_models])
    # The winner's own held-out errors are flattered by its having won on them.
    optimism = np.clip(promised["mae"] / (selection.ranking["mae"][0] or 1.0), 1.0, _MOST_OPTIMISM)
    calibration = replace(calibration, scores=calibration.scores * optimism)
    if selection.scheme.name == "shuffled":
        selection = selection.scaled(_with_all_rows(predictor, sample, fold_models))
    plain = None
    if selection.readable:
        (plain,) = fit_winners(
            table, encoded, selection.readable.members, selection.scheme, options
        )
    parts = tuple(
        Ingredient(own.method.name, own.map.name, own.log, winner.settings, share)
        for (own, _, share), winner in zip(members, winners, strict=True)
        if spec is BLENDED
    )
    chosen = spec.method.name, spec.map.name, spec.log, {} if parts else winners[0].settings
    model = Calibrated(*chosen, selection.promised["rmse"], predictor, calibration, True, parts)
    return SearchResult(selection, fold_models, winners, plain, model, notes)


def _select(
    table: TrainingTable,
    searched: Encoded,
    dependence: Dependence,
    options: Options,
    progress: Progress,
    readable: bool,
) -> tuple[Selection, list[Note]]:
    sample, metric = table.sample, options.metric
    scheme = dependence.scheme(sample, options)
    specs, notes = list_candidates(
        searched.whole, options, table.rows, _net_ends(table)[0], sample.plan
    )
    pooled = None
    if len(sample) < table.rows:
        pooled = pool_effects(table, scheme.rule, sorted({spec.log for spec in specs[1:]}))
    scores = cross_validate(sample, scheme.folds, specs, metric, progress, pooled)
    units, weights, steps = scheme.units[scores.rows], sample.row_weights()[scores.rows], None
    if options.blends:
        sizes = list(map(len, scheme.folds.tests))
        judged = weights * _precisions(scores, sample, scheme) if metric == "deviance" else weights
        scores = with_blend(scores, sizes, judged, "mae" if metric == "mae" else "rmse")
    losses = scores.losses(sample, scheme.units, metric)
    if scores.follows_drift:
        steps = Losses.of(scores.steps(), units, weights)
    rows = searched.whole.rows
    most = max(min(_FEW_INPUTS, len(rows) / _ROWS_PER_TERM), len(rows) / _AMPLE_ROWS_PER_TERM)
    few = len(sample.plan.inputs) <= _FEW_INPUTS and rows.width <= most
    linear_signal = not scheme.ordered and has_linear_signal(rows, scheme.units)
    crossed = (
        None
        if scores.crossed is None
        else scores.losses(sample, scheme.units, metric, scores.crossed)
    )
    evidence = options.seed, sample.plan.drifts, linear_signal, has_few_points(rows)

    def select(simple: bool, eligible: Indices | None = None) -> Selection:
        selector = Selector(
            scores, losses, metric, scheme.ordered, few, steps, simple, eligible, crossed
        )
        selector, choice, means = selector.decide(*evidence)
        promised = {
            name: scores.unit * mean ** (0.5 if name == "rmse" else 1)
            for name, mean in means.items()
        }
        ranking = make_ranking(sample, scheme, selector, choice)
        return Selection(scheme, selector, choice, ranking, promised, pooled)

    forced = np.array([len(specs)]) if options.methods == (BLEND,) else None
    found = select(options.prefer == "simple", forced)
    if readable and not found.specification.is_readable and any(s.is_readable for s in specs[1:]):
        found = dataclasses.replace(found, readable=select(True))
    return found, notes


def _net_ends(table: TrainingTable) -> tuple[float, float]:
    """The target's, without any offset. A difference may have either sign, in rows not at hand."""
    if not (offset := table.sample.plan.offset):
        return table.ends
    y = table.at_hand.net().y
    least = (
        0.0 if not table.ends[0] else y.min() if offset.family else min(y.min(), -np.ptp(y) / 100)
    )
    return float(least), float(y.max())


def _precisions(scores: CrossValidation, sample: Labelled, scheme: Scheme) -> Floats | float:
    """The weights with which squared errors stand for the deviance, near the best candidate."""
    if not (family := sample.plan.family):
        return 1.0
    best = int(scores.losses(sample, scheme.units, "deviance").scores("deviance").argmin())
    means, usual = sample.y[scores.rows] - scores.residuals(best), sample.plan.usual_target
    return 1 / family.variance(0.95 * means.clip(0, family.most) + 0.05 * usual)


def _with_all_rows(predictor: Predictor, sample: Labelled, folds: list[FoldModel]) -> float:
    """The share of the folds' error that is left once a level's effect has all of its few rows."""
    if not (usual := usual_variances(predictor, sample)):
        return 1.0
    held_out = np.concatenate([fold.predictor.effects.at(fold.rows.frame)[1] for fold in folds])
    return min((1 + sum(usual.values())) / (1 + float(held_out.mean())), 1.0) ** 0.5


def calibrated(predictor: Predictor, family: Family | None, folds: list[HeldOut]) -> Calibration:
    """A family counts only where the model itself keeps to its range."""
    target = predictor.target
    scaled = bool(target.link or predictor.offset)
    kept = scaled or (target.firm and (target.floor == 0 or bool(family and family.is_binomial)))
    return calibrate(
        folds, target.is_log, bool(predictor.effects.drift), family if kept else None, scaled
    )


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
        fits = [selection.scores.fits.get((fold, m.specification)) for m in selection.members]
        predictor, learned = fit_members(train, selection.members, selection.selector.metric, fits)
        X, common = predictor.encode(rows.frame), final.encoder.transform(rows.frame)
        values, leverage = predictor.predict(X), predictor.leverage_of(rows.frame, X)
        groups = selection.scheme.units[tests[fold]] if selection.scheme.name == "grouped" else None
        held_out = HeldOut(common, values, rows.y - values, leverage, rows.row_weights(), groups)
        return FoldModel(predictor, rows, held_out, learned)

    return parallel_map(refit, range(len(folds)))

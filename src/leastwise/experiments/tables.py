"""A raw table, made ready for the experiments."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from leastwise.columns.encoding import Encoder
from leastwise.columns.labelled import in_time_order
from leastwise.columns.training_table import read_training
from leastwise.errors import InputError
from leastwise.io.dataset import load_dataset
from leastwise.io.passes import Partitioned
from leastwise.io.plan import ColumnPlan
from leastwise.io.sources import Source
from leastwise.linalg.arrays import Floats
from leastwise.methods import method_named
from leastwise.notes import Note
from leastwise.selection.dependence import find_dependence
from leastwise.selection.options import Options
from leastwise.tuning.folds import DEFAULT_FOLDS

MOST_ROWS = 2000


class TableEncoder(TransformerMixin, BaseEstimator):
    """The comparison's encoding, as a pipeline's first step, so that each fit learns its own."""

    def __init__(self, plan: ColumnPlan) -> None:
        self.plan = plan

    def fit(self, X: pl.DataFrame, y: Any = None, sample_weight: Floats | None = None) -> Self:
        self.encoder_ = Encoder.fit(X, self.plan, sample_weight)
        return self

    def transform(self, X: pl.DataFrame) -> Floats:
        return self.encoder_.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return np.array([term.name for term in self.encoder_.terms], dtype=object)


@dataclass(frozen=True)
class Setup:
    """The arguments of an experiment. `held_out` is for those that measure error."""

    estimators: dict[str, Pipeline]
    X: pl.DataFrame
    y: Floats
    weights: Floats | None
    held_out: dict[str, Any]
    notes: list[Note]


def set_up(source: Source, options: Options) -> Setup:
    """The methods on linear features, with the folds that a comparison would use."""
    dataset = load_dataset(source, **options.location)
    table = read_training(
        Partitioned.holding(dataset), options.columns, options.seed, options.keep_extremes
    )
    runs, notes = table.at_hand, table.notes
    data, plan = runs.thinned(MOST_ROWS, options.seed), runs.plan
    if len(data) < len(runs):
        kind = "Used a random sample of {most:,} rows, as an experiment fits many times."
        notes.append(Note(kind, most=MOST_ROWS))
    dependence = find_dependence(data, runs, len(runs), options)
    data = in_time_order(replace(data, plan=(plan := dependence.plan)))
    scheme = dependence.scheme(data, replace(options, folds=options.folds or DEFAULT_FOLDS))
    splits = [(scheme.folds.train(k), test) for k, test in enumerate(scheme.folds.tests)]
    held_out = {"cv": splits, "groups": data.groups(), "metric": options.metric}
    # An experiment may spoil the target, or shift it, out of any family's range.
    if not (names := [name for name in options.members if not method_named(name).links]):
        raise InputError("Experiments do not take glm. Choose other --methods.")
    kinds = {name: resolve_name(method_named(name).estimator) for name in names}
    estimators = {n: Pipeline([("encode", TableEncoder(plan)), ("fit", kinds[n]())]) for n in kinds}
    notes.append(Note("Held-out error comes from {folds}.", folds=scheme.description))
    return Setup(estimators, data.frame.select(plan.inputs), data.y, data.weights, held_out, notes)

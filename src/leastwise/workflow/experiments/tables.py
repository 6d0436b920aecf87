"""A raw table, made ready for the experiments."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from leastwise.linalg.arrays import Floats
from leastwise.tables.encoding import Encoder
from leastwise.tables.plan import ColumnPlan
from leastwise.tables.reading import Source
from leastwise.workflow.data import read_training
from leastwise.workflow.dependence import find_dependence
from leastwise.workflow.methods import ESTIMATORS
from leastwise.workflow.options import Options
from leastwise.workflow.schemes import make_scheme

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
    notes: list[str]


def set_up(source: Source, options: Options) -> Setup:
    """The methods on linear features, with the folds that a comparison would use."""
    _, data, notes = read_training(source, options)
    plan = data.plan
    open_question = options.validation == "auto" and not (plan.time or plan.group)
    contiguous = (
        find_dependence(data).found if open_question else options.validation == "contiguous"
    )
    if len(data) > MOST_ROWS:
        notes.append(
            f"Used a random sample of {MOST_ROWS:,} rows, as an experiment fits many times."
        )
        chosen = np.random.default_rng(options.seed).choice(len(data), MOST_ROWS, replace=False)
        data = data.take(np.sort(chosen))
    scheme = make_scheme(data, contiguous, options.folds or 5, options.seed)
    splits = [(scheme.folds.train(k), test) for k, test in enumerate(scheme.folds.tests)]
    held_out = {"cv": splits, "groups": data.codes(plan.group), "metric": options.metric}
    estimators = {
        method: Pipeline([("encode", TableEncoder(plan)), ("fit", ESTIMATORS[method]())])
        for method in options.methods
    }
    notes.append(f"Held-out error comes from {scheme.description}.")
    return Setup(estimators, data.frame.select(plan.inputs), data.y, data.weights, held_out, notes)
